import os
import struct
import zlib
from io import BytesIO

import numpy as np
import pytest
from PIL import Image, ImageOps

from stream_pca.errors import InputError
from stream_pca.sources import TruncatedFileError, Video, open_media, read_photo
from tests.sources.media import (
    compute_mean_error,
    convert_to_pillow,
    create_exif,
    create_gradient_image,
    create_noisy_frames,
    encode_heic,
    encode_image,
    write_file,
)

EXPECTED_IMAGE = create_gradient_image()
PHOTO = convert_to_pillow(EXPECTED_IMAGE)
NOISY_PHOTO = convert_to_pillow(create_noisy_frames(1, 320, 240)[0])
FORMATS = ["JPEG", "PNG", "WEBP", "AVIF", "GIF", "TIFF", "BMP", "PPM"]


def decode_photo(data):
    return read_photo(BytesIO(data))


@pytest.mark.parametrize("photo_format", FORMATS)
def test_format_is_detected_from_content(photo_format, tmp_path):
    path = write_file(tmp_path / os.fsdecode(b"\xff [1].mp4"), encode_image(PHOTO, photo_format))
    assert compute_mean_error(open_media(path), EXPECTED_IMAGE) < 4


@pytest.mark.parametrize("photo_format", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied(photo_format, orientation):
    inverse = PHOTO.copy()
    inverse.info["exif"] = create_exif({6: 8, 8: 6}.get(orientation, orientation)).tobytes()
    stored = Image.fromarray(np.asarray(ImageOps.exif_transpose(inverse)))
    data = encode_image(stored, photo_format, exif=create_exif(orientation))
    assert compute_mean_error(decode_photo(data), EXPECTED_IMAGE) < 4


@pytest.mark.parametrize("quarter_turns", [0, 3])
def test_heic_decodes_to_upright_photo(quarter_turns, tmp_path):
    data = encode_heic(tmp_path, np.rot90(EXPECTED_IMAGE, -quarter_turns), quarter_turns)
    assert compute_mean_error(open_media(write_file(tmp_path / "a.mov", data)), EXPECTED_IMAGE) < 12
    with pytest.raises(TruncatedFileError):
        decode_photo(data[:-20])


@pytest.mark.parametrize(
    "data",
    [
        encode_image(PHOTO, "JPEG", progressive=True),
        encode_image(PHOTO.convert("CMYK"), "JPEG"),
        encode_image(PHOTO.quantize(), "PNG"),
        encode_image(PHOTO.convert("RGBA"), "PNG"),
        encode_image(PHOTO, "MPO", save_all=True, append_images=[NOISY_PHOTO]),
        encode_image(PHOTO, "JPEG", exif=b"Exif\0\0II*\0\x08\0\0\0\xff\xffbroken"),
        encode_image(PHOTO, "JPEG") + bytes(5000),
        encode_image(PHOTO, "JPEG") + b"\0\0\0\x18ftypmp42 and a motion photo's video",
    ],
    ids=["progressive", "cmyk", "palette", "alpha", "mpo", "corrupt_exif", "padded", "motion"],
)
def test_format_variants_decode_to_same_image(data, tmp_path):
    assert compute_mean_error(open_media(write_file(tmp_path / "a", data)), EXPECTED_IMAGE) < 4


@pytest.mark.parametrize("photo_format", ["PNG", "TIFF", "PPM"])
def test_16_bit_values_are_scaled_without_clipping(photo_format):
    gray = EXPECTED_IMAGE[..., 0]
    data = encode_image(Image.fromarray(gray.astype(np.uint16) * 257), photo_format)
    assert np.array_equal(decode_photo(data), np.dstack([gray] * 3))


def test_transparent_pixels_become_white():
    assert decode_photo(encode_image(Image.new("RGBA", (4, 4), (9, 9, 9, 0)), "PNG")).min() == 255


@pytest.mark.parametrize("variant", [*FORMATS, "progressive"])
def test_partial_upload_is_rejected(variant):
    thumbnail = b"Exif\0\0" + encode_image(PHOTO, "JPEG")
    options = {"JPEG": {"exif": thumbnail}, "progressive": {"progressive": True}}.get(variant, {})
    data = encode_image(NOISY_PHOTO, variant.replace("progressive", "JPEG"), quality=95, **options)
    assert decode_photo(data).shape == (240, 320, 3)
    for length in np.random.default_rng(1).integers(1, len(data) - 300, 25):
        with pytest.raises(InputError):
            decode_photo(data[:length])
        if variant not in {"TIFF", "BMP", "PPM"}:  # In these formats, zeros are black pixels.
            with pytest.raises(InputError):
                decode_photo(data[:length].ljust(len(data), b"\0"))


@pytest.mark.parametrize("photo_format", FORMATS)
def test_corrupt_file_decodes_or_raises_input_error(photo_format, tmp_path):
    rng = np.random.default_rng(2)
    for _ in range(30):
        data = np.frombuffer(encode_image(PHOTO, photo_format), np.uint8).copy()
        data[rng.integers(0, 200, 2)] = rng.integers(0, 256, 2)
        try:
            media = open_media(write_file(tmp_path / "a", data.tobytes()))
        except InputError as error:
            assert str(tmp_path) not in str(error)
        else:
            assert isinstance(media, Video) or media.shape[2] == 3


@pytest.mark.parametrize("size_px", [11_000, 60_000])
def test_pixel_limit_is_enforced_from_header(size_px):
    data = bytearray(encode_image(PHOTO, "PNG"))
    data[16:24] = struct.pack(">2I", size_px, size_px)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(InputError, match="120 megapixels"):
        decode_photo(data)


def test_48_megapixel_photo_is_accepted():
    assert decode_photo(encode_image(Image.new("L", (8000, 6000)), "JPEG")).shape == (6000, 8000, 3)


@pytest.mark.parametrize("open_path", [open_media, read_photo])
@pytest.mark.parametrize(
    ("create_path", "cause"),
    [
        (lambda path: path.touch(), "empty"),
        (lambda path: path.write_text("BMW owners' club\n" * 50), "known format"),
        (lambda path: path.mkdir(), "is a directory"),
        (os.mkfifo, "regular file"),
        (lambda _path: None, "No such file"),
    ],
)
def test_non_media_path_is_rejected_with_cause(open_path, create_path, cause, tmp_path):
    create_path(tmp_path / "a")
    with pytest.raises(InputError, match=cause):
        open_path(tmp_path / "a")


@pytest.mark.parametrize(("data", "cause"), [(b"", "empty"), (b"x", "known format")])
def test_non_photo_stream_is_rejected_with_cause(data, cause):
    with pytest.raises(InputError, match=cause):
        decode_photo(data)
