"""Accepted argument types, extreme image shapes, and the attribution of errors to an input."""

from io import BytesIO

import av
import cv2
import numpy as np
import PIL.Image
import pytest

from stream_pca import Recognizer
from stream_pca.errors import InputError, ModelError, UsageError
from stream_pca.services.inputs import expand_inputs, is_url
from stream_pca.sources import open_media
from stream_pca.synthetic import render_portrait
from tests.scenes import ANA, render_scene, save_image, write_clip
from tests.services.queries import identify_names


def create_noise(width, height):
    return np.random.default_rng(0).integers(0, 255, (height, width, 3), np.uint8)


def write_lossless_video(path, image):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("png", 10)
        encoder = stream.codec_context
        encoder.height, encoder.width, encoder.pix_fmt = *image.shape[:2], "rgb24"
        for _ in range(3):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="bgr24")))
        container.mux(stream.encode(None))
    return path


@pytest.mark.parametrize(("width", "height"), [(60000, 1), (1, 60000), (1, 1), (60000, 3)])
def test_an_extreme_shape_has_no_face(recognizer, tmp_path, caplog, width, height):
    image = create_noise(width, height)
    photo = save_image(tmp_path / "image.png", image)
    assert recognizer.identify(photo) == []
    for file in (photo, write_lossless_video(tmp_path / "video.mov", image)):
        assert list(recognizer.watch(file, annotate=tmp_path / "annotated.mp4")) == []
        with open_media(tmp_path / "annotated.mp4") as annotated:
            assert list(annotated)
        (refusal,) = recognizer.enroll("Ana", file).refused
        assert not refusal.unreadable
        assert recognizer.learn(file).refused == ()
    assert caplog.records == []


@pytest.mark.parametrize("conversion", [cv2.COLOR_BGR2GRAY, cv2.COLOR_BGR2BGRA])
def test_gray_and_bgra_arrays_are_accepted(enrolled_recognizer, conversion):
    image = cv2.cvtColor(render_portrait(ANA, 9), conversion)
    assert identify_names(enrolled_recognizer, image) == ["Ana"]


def encode_png(image, **options):
    image.save(buffer := BytesIO(), "PNG", **options)
    return buffer.getvalue()


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P", "L", "I;16"])
def test_bytes_and_pil_images_are_read_as_their_file(tmp_path, mode):
    upright = render_scene(ANA)
    image = PIL.Image.fromarray(np.rot90(upright[..., ::-1]))
    if mode == "I;16":
        image = PIL.Image.fromarray(np.asarray(image.convert("L"), np.uint16) * 257)
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    (path := tmp_path / "image.png").write_bytes(encode_png(image.convert(mode), exif=exif))
    with PIL.Image.open(path) as opened:
        file, *others = expand_inputs([path, path.read_bytes(), opened])
        assert opened.size == image.size  # the caller's image is unchanged
    assert all(np.array_equal(each.read_image(), file.read_image()) for each in others)
    assert others[0].compute_content_hash() == file.compute_content_hash()
    assert mode != "RGB" or np.array_equal(file.read_image(), upright)


def test_unreadable_bytes_and_pil_images_do_not_stop_a_batch(recognizer):
    content = encode_png(PIL.Image.fromarray(render_portrait(ANA)[..., ::-1]))
    truncated = content[: len(content) // 2]
    unreadable = [b"", b"no image", truncated, PIL.Image.open(BytesIO(truncated))]
    result = recognizer.enroll("Ana", *unreadable, PIL.Image.new("RGB", (0, 0)), bytearray(content))
    assert result.added == 1 and [each.unreadable for each in result.refused] == [True] * 5


def test_bytes_of_a_video_are_tracked(enrolled_recognizer, tmp_path):
    content = write_clip(tmp_path / "a.mp4", (1, ANA)).read_bytes()
    assert [sighting.name for sighting in enrolled_recognizer.watch(content)] == ["Ana"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"C:\Users\ana@corp\a.jpg", False),
        ("C:/photos/a.jpg", False),
        (r"\\nas\photos\a.jpg", False),
        (r"rtsp:\camera\stream", True),
        (r"admin:\secret@camera", True),
        ("a:secret@camera", True),
    ],
)
def test_windows_path_is_not_a_url(text, expected):
    assert is_url(text) is expected


def test_a_float_array_raises(recognizer):
    with pytest.raises(UsageError, match="float64"):
        recognizer.identify(render_portrait(ANA) / 255)


def test_identify_rejects_a_video(recognizer, tmp_path):
    with pytest.raises(InputError, match="video"):
        recognizer.identify(write_clip(tmp_path / "a.mp4", (1, ANA)))


class FailingDetector:
    def detect_faces(self, image, min_size_px):
        raise RuntimeError("out of memory")


def test_a_detector_error_is_not_attributed_to_the_file():
    with Recognizer(detector=FailingDetector()) as recognizer:
        with pytest.raises(ModelError):
            recognizer.enroll("Ana", render_portrait(ANA))
        with pytest.raises(ModelError):
            recognizer.learn(render_portrait(ANA))
        with pytest.raises(ModelError):
            list(recognizer.identify_all(render_portrait(ANA)))
