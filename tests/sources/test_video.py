import subprocess
import sys
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from stream_pca.errors import InputError
from stream_pca.sources import TruncatedFileError, Video, open_media
from tests.sources.media import (
    compute_mean_error,
    convert_to_pillow,
    create_gradient_image,
    create_noisy_frames,
    encode_image,
    write_file,
    write_video,
)

EXPECTED_IMAGE = create_gradient_image()


def read_frames(path):
    with open_media(path) as video:
        return list(video)


def encode_animated_gif(frame_count):
    first, *others = map(convert_to_pillow, create_noisy_frames(frame_count))
    return encode_image(first, "GIF", save_all=True, append_images=others, duration=100)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {"audio_duration_s": 3}),
        ("a.mov", {"codec": "libx265", "pixel_format": "yuv420p10le"}),
        ("a.mkv", {"audio_duration_s": 3}),
        ("b.mp4", {"movflags": "frag_keyframe+empty_moov"}),
        ("b.mkv", {"live": "1"}),
        ("a.webm", {"codec": "libvpx-vp9"}),
        ("a.avi", {"codec": "mjpeg", "pixel_format": "yuvj420p"}),
        ("a.ts", {}),
        ("a.flv", {}),
        ("a.h264", {}),
    ],
)
def test_every_format_gives_same_frames_that_outlive_close(name, options, tmp_path):
    frames = read_frames(write_video(tmp_path / name, create_noisy_frames(12), **options))
    assert [frame.offset_s for frame in frames] == pytest.approx(np.arange(12) / 25, abs=0.002)
    expected_gray = cv2.cvtColor(EXPECTED_IMAGE, cv2.COLOR_BGR2GRAY)
    for frame in frames:
        assert (frame.width, frame.height) == (96, 64)
        assert compute_mean_error(frame.get_color(), EXPECTED_IMAGE) < 6
        assert compute_mean_error(frame.get_gray(), expected_gray) < 8
        assert frame.get_color() is frame.get_color()


def test_odd_dimensions_and_variable_frame_rate_are_preserved(tmp_path):
    timestamps_ms, images = [0, 40, 80, 1000, 1040, 3000], create_noisy_frames(6, 101, 75)
    frames = read_frames(
        write_video(tmp_path / "a.mkv", images, pixel_format="yuv444p", timestamps_ms=timestamps_ms)
    )
    assert [round(1000 * frame.offset_s) for frame in frames] == timestamps_ms
    assert frames[0].get_gray().shape == frames[0].get_color().shape[:2] == (75, 101)


@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize("quarter_turns", range(4))
def test_display_matrix_is_applied(quarter_turns, is_mirrored, tmp_path):
    stored = np.rot90(EXPECTED_IMAGE[:, ::-1] if is_mirrored else EXPECTED_IMAGE, -quarter_turns)

    def set_rotation(stream):
        stream.set_display_rotation(90 * quarter_turns, hflip=is_mirrored)

    path = write_video(tmp_path / "a.mp4", [stored] * 2, configure_stream=set_rotation)
    frame = read_frames(path)[1]
    assert compute_mean_error(frame.get_color(), EXPECTED_IMAGE) < 6
    assert frame.get_gray().shape == (frame.height, frame.width) == (64, 96)


def test_sample_aspect_ratio_is_applied(tmp_path):
    def set_aspect_ratio(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    path, images = tmp_path / "a.mp4", [create_gradient_image(48, 64)]
    (frame,) = read_frames(write_video(path, images, configure_stream=set_aspect_ratio))
    assert compute_mean_error(frame.get_color(), EXPECTED_IMAGE) < 6
    assert frame.get_gray().shape == (frame.height, frame.width)


def test_concatenated_recordings_change_size_with_continuous_offsets(tmp_path):
    segments = [
        write_video(tmp_path / f"{width}.ts", create_noisy_frames(10, width, 64)).read_bytes()
        for width in (96, 128)
    ]
    frames = read_frames(write_file(tmp_path / "concatenated.ts", b"".join(segments)))
    assert [frame.get_color().shape[1] for frame in frames] == [96] * 10 + [128] * 10
    assert np.diff([frame.offset_s for frame in frames]) == pytest.approx(0.04)


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        *[(name, "libx264") for name in ("a.avi", "a.asf", "a.h264", "a.mts", "a.mpg")],
        *[(name, "mpeg2video") for name in ("a.avi", "a.m2v", "a.vob")],
        ("a.avi", "mpeg4"),
        ("a.hevc", "libx265"),
    ],
)
def test_b_frames_and_elementary_streams_have_true_offsets(name, codec, tmp_path):
    def enable_b_frames(stream):
        stream.codec_context.max_b_frames = 3

    images = [np.roll(EXPECTED_IMAGE, index, axis=1) for index in range(30)]
    path = write_video(tmp_path / name, images, codec, configure_stream=enable_b_frames, fps=10)
    assert [frame.offset_s for frame in read_frames(path)] == pytest.approx(np.arange(30) / 10)


@pytest.mark.parametrize("name", ["a.mjpeg", "a.jpg"])
@pytest.mark.parametrize("part_header", [b"", b"--b\r\nContent-type: image/jpeg\r\n\r\n"])
def test_mjpeg_stream_opens_as_video(name, part_header, tmp_path):
    jpegs = [encode_image(convert_to_pillow(each), "JPEG") for each in create_noisy_frames(5)]
    data = b"".join(part_header + jpeg + b"\r\n" for jpeg in jpegs)
    frames = read_frames(write_file(tmp_path / name, data))
    assert len(frames) == 5
    assert compute_mean_error(frames[-1].get_color(), EXPECTED_IMAGE) < 6


def test_photo_with_auxiliary_images_is_not_an_mjpeg_stream(tmp_path):
    first, *others = map(convert_to_pillow, create_noisy_frames(3))
    multi_picture = encode_image(first, "MPO", save_all=True, append_images=others)
    for data in multi_picture, 2 * encode_image(first, "JPEG"):
        assert open_media(write_file(tmp_path / "a.jpg", data)).shape == (64, 96, 3)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mov", {"movflags": "faststart"}),
        ("a.mkv", {"live": "1"}),
    ],
)
def test_longer_silent_audio_is_not_truncation(name, options, tmp_path):
    audio = {"audio_duration_s": 2, "audio_codec": "pcm_s16le"}
    path = write_video(tmp_path / name, create_noisy_frames(12), **audio, **options)
    assert path.read_bytes().endswith(bytes(256))
    assert len(read_frames(path)) == 12


@pytest.mark.parametrize("matrix", [1, 3, 9, 10, 11, 12, 13, 14])
def test_every_color_matrix_converts(matrix, tmp_path):
    def set_matrix(stream):
        stream.codec_context.options = {"x264-params": f"colormatrix={matrix}"}

    path = write_video(tmp_path / "a.h264", [EXPECTED_IMAGE], configure_stream=set_matrix)
    assert compute_mean_error(read_frames(path)[0].get_color(), EXPECTED_IMAGE) < 9


@pytest.mark.parametrize("is_full_range", [False, True])
def test_ycgco_has_true_colors(is_full_range, tmp_path):
    blue, green, red = EXPECTED_IMAGE.transpose(2, 0, 1) * (1 if is_full_range else 219 / 255)
    red_blue = red / 2 + blue / 2
    luma = green / 2 + red_blue / 2 + (0 if is_full_range else 16)
    planes = np.stack([luma, green / 2 - red_blue / 2 + 128, red / 2 - blue / 2 + 128])
    with av.open(str(tmp_path / "a.mp4"), "w") as output:
        stream = output.add_stream("libx264", 25, options={"qp": "0"})
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = 96, 64, "yuv444p"
        encoder.colorspace, encoder.color_range = 8, 1 + is_full_range
        frame = av.VideoFrame.from_ndarray(planes.round().astype(np.uint8), format="yuv444p")
        output.mux(stream.encode(frame) + stream.encode(None))
    assert compute_mean_error(read_frames(tmp_path / "a.mp4")[0].get_color(), EXPECTED_IMAGE) < 1


@pytest.mark.parametrize(
    "segments", [[(48, 2), (96, 1)], [(96, 1), (48, 2)], [(48, 1), (48, 2), (48, 1)]]
)
def test_sample_aspect_ratio_may_change(segments, tmp_path):
    data = b""
    for width, ratio in segments:

        def set_aspect_ratio(stream, ratio=ratio):
            stream.codec_context.sample_aspect_ratio = Fraction(ratio)

        images = create_noisy_frames(10, width, 64)
        data += write_video(
            tmp_path / "a.ts", images, configure_stream=set_aspect_ratio
        ).read_bytes()
    frames = read_frames(write_file(tmp_path / "a.ts", data))
    expected_widths = [width * ratio for width, ratio in segments for _ in range(10)]
    assert [frame.get_color().shape[1] for frame in frames] == expected_widths


def test_animated_gif_opens_as_video(tmp_path):
    with open_media(write_file(tmp_path / "a.jpg", encode_animated_gif(5))) as video:
        assert (video.duration_s, video.fps, len(list(video))) == (0.5, 10, 5)


@pytest.mark.parametrize("is_preallocated", [False, True])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {"movflags": "faststart"}),
        ("a.mkv", {}),
        ("b.mkv", {"live": "1"}),
        ("b.mp4", {"movflags": "frag_every_frame+empty_moov"}),
        ("a.avi", {}),
        ("a.ts", {}),
        ("a.flv", {}),
        ("a.gif", {}),
    ],
)
def test_truncated_file_yields_frames_then_raises(name, options, is_preallocated, tmp_path):
    path = tmp_path / name
    if name == "a.gif":
        data = encode_animated_gif(30)
    else:
        noise = np.random.default_rng(0).integers(0, 256, (30, 64, 96, 3), np.uint8)
        data = write_video(path, noise, **options).read_bytes()
    path.write_bytes(data[: len(data) * 3 // 5 | 1].ljust(len(data) * is_preallocated, b"\0"))
    frames = []
    with open_media(path) as video, pytest.raises(TruncatedFileError, match=r"\d\.\d s"):
        frames.extend(video)
    assert 5 < len(frames) < 30


def test_mp4_without_moov_box_is_truncated(tmp_path):
    path = write_video(tmp_path / "a.mp4", create_noisy_frames(30))
    path.write_bytes(path.read_bytes()[:1000])
    with pytest.raises(TruncatedFileError):
        open_media(path)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
@pytest.mark.parametrize("trailer", [bytes(5000), b"Made with a phone"], ids=["zeros", "text"])
def test_trailing_bytes_are_ignored(name, trailer, tmp_path):
    path = write_video(tmp_path / name, create_noisy_frames(12))
    path.write_bytes(path.read_bytes() + trailer)
    assert len(read_frames(path)) == 12


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.ts"])
def test_corrupt_file_decodes_or_raises_input_error(name, tmp_path):
    rng, path = np.random.default_rng(3), tmp_path / name
    original = write_video(path, create_noisy_frames(10)).read_bytes()
    for _ in range(60):
        data = np.frombuffer(original, np.uint8).copy()
        data[rng.integers(0, len(data), 12)] = rng.integers(0, 256, 12)
        path.write_bytes(data.tobytes())
        try:
            with Video(path) as video:
                frames = list(video)
        except InputError as error:
            assert str(tmp_path) not in str(error)
        else:
            assert all(frame.get_color().shape[:2] == frame.get_gray().shape for frame in frames)
            assert all(np.diff([frame.offset_s for frame in frames]) > 0)


def test_playlist_cannot_open_other_files(tmp_path):
    write_video(tmp_path / "private.mkv", create_noisy_frames(3))
    path = write_file(tmp_path / "a.mp4", b"ffconcat version 1.0\nfile private.mkv\n")
    with pytest.raises(InputError, match="known format"):
        open_media(path)


def test_frame_pixel_limit_is_enforced(tmp_path):
    path = write_file(tmp_path / "a", b"YUV4MPEG2 W9000 H9000 F25:1 C420\nFRAME\n" + b"x" * 999)
    with pytest.raises(InputError, match=r"9000x9000.*40 megapixels"):
        read_frames(path)


def test_import_loads_no_decoder_or_network_client():
    script = (
        "import sys, stream_pca.sources, stream_pca.sinks\n"
        "print(*{'av', 'PIL', 'cv2', 'paho', 'http.client'} & set(sys.modules), end='')"
    )
    assert subprocess.check_output([sys.executable, "-c", script]) == b""
