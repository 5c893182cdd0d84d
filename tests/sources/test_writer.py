import os
from pathlib import Path

import av
import numpy as np
import pytest

from stream_pca.errors import InputError
from stream_pca.sources import VideoWriter, open_media
from tests.sources.media import compute_mean_error, create_gradient_image


@pytest.mark.parametrize("name", ["cam-12:30.mp4", os.fsdecode(b"\xff%d.mp4"), "문 [1]?.MP4"])
def test_frames_round_trip_for_any_file_name(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    image = create_gradient_image(97, 65)
    with VideoWriter(Path(name)) as writer:
        for offset_s in 0, 0.1, 0.1, 2:
            writer.write(image, offset_s)
        writer.write(np.full((100, 50, 3), 255, np.uint8), 2.5)
    with open_media(Path(name)) as video:
        frames = list(video)
    assert [frame.offset_s for frame in frames] == pytest.approx([0, 0.1, 0.1, 2, 2.5], abs=1e-3)
    assert compute_mean_error(frames[0].get_color()[:65, :97], image) < 4
    assert frames[-1].get_color()[32, [10, 48, 87], 0] == pytest.approx([0, 255, 0], abs=8)
    with av.open(f"file:{name}") as container:
        decoder = container.streams.video[0].codec_context
        assert (decoder.name, decoder.pix_fmt) == ("h264", "yuv420p")


@pytest.mark.parametrize("name", ["missing/a.mp4", "."])
def test_unwritable_path_raises_input_error(name, tmp_path):
    with pytest.raises(InputError, match="directory"), VideoWriter(tmp_path / name) as writer:
        writer.write(create_gradient_image(), 0)


@pytest.mark.parametrize(
    ("shape", "expected_shape"), [((3, 60_000), (2, 16384)), ((32768, 40), (16384, 20))]
)
def test_frame_above_encoder_limit_is_scaled_down(shape, expected_shape, tmp_path):
    with VideoWriter(tmp_path / "a.mp4") as writer:
        writer.write(np.zeros((*shape, 3), np.uint8), 0)
    with open_media(tmp_path / "a.mp4") as video:
        assert [(frame.height, frame.width) for frame in video] == [expected_shape]
