import numpy as np
import pytest

from stream_pca.sources import Video
from stream_pca.sources.decimation import MAX_STEP_S
from tests.sources.media import write_video

FRAME_COUNT = 49


def write_moving_texture(path, fps, b_frame_count):
    def configure_stream(stream):
        stream.codec_context.options = {"x264-params": f"bframes={b_frame_count}:b-adapt=0"}

    texture = np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8)
    texture = texture.repeat(4, axis=0).repeat(4, axis=1)
    images = [np.roll(texture, index, axis=1) for index in range(FRAME_COUNT)]
    return write_video(path, images, configure_stream=configure_stream, fps=fps)


def read_images_by_offset(path, *, decimate):
    with Video(path) as video:
        return {each.offset_s: each.get_gray() for each in video.iterate_frames(decimate=decimate)}


@pytest.mark.parametrize(("fps", "b_frame_count"), [(25, 1), (25, 3), (50, 7)])
def test_decimation_keeps_exact_frames_at_bounded_steps(tmp_path, fps, b_frame_count):
    path = write_moving_texture(tmp_path / "clip.mp4", fps, b_frame_count)
    expected, actual = (read_images_by_offset(path, decimate=each) for each in (False, True))
    assert len(expected) == FRAME_COUNT
    assert len(actual) < 0.6 * FRAME_COUNT
    assert np.diff(list(actual)).max() <= MAX_STEP_S
    assert (min(actual), max(actual)) == (min(expected), max(expected))
    for offset_s, image in actual.items():
        np.testing.assert_array_equal(image, expected[offset_s])


@pytest.mark.parametrize(
    ("file_name", "fps", "b_frame_count"),
    [("slow.mp4", 10, 3), ("plain.mp4", 25, 0), ("no_pts.avi", 25, 3), ("raw.h264", 25, 3)],
)
def test_slow_and_unordered_streams_are_decoded_in_full(tmp_path, file_name, fps, b_frame_count):
    path = write_moving_texture(tmp_path / file_name, fps, b_frame_count)
    assert len(read_images_by_offset(path, decimate=True)) == FRAME_COUNT
