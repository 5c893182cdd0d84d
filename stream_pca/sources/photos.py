"""Decoding of photo files to upright 8-bit BGR images."""

import re
import warnings
from collections.abc import Iterator
from io import SEEK_END, BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from stream_pca.errors import InputError
from stream_pca.records.images import Image
from stream_pca.sources import validation
from stream_pca.sources.validation import TRUNCATED_MESSAGE, TruncatedFileError

if TYPE_CHECKING:
    import PIL.Image

_HEADER_BYTES = 64
"""Covers every signature, including the brand list at the start of an AVIF file."""

# The signature selects a single Pillow decoder. Some other decoders run programs (Ghostscript).
_SIGNATURES = re.compile(
    rb"(?P<JPEG>\xff\xd8\xff)|(?P<PNG>\x89PNG)|(?P<GIF>GIF8[79]a)|(?P<WEBP>RIFF....WEBP)"
    rb"|(?P<TIFF>II[*+]\0|MM\0[*+])|(?P<BMP>BM.{12}[\x0c-\x7c]\0\0\0)|(?P<PPM>P[1-6]\s)"
    rb"|(?P<AVIF>....ftyp(?:....)*avi[fs])|(?P<HEIF>....ftyp(?:he[iv][cxms]|m[is]f1))",
    re.DOTALL,
)
_JPEG_MARKER = re.compile(rb"\xff([\xc0-\xcf\xda-\xfe])(..)", re.DOTALL)
_JPEG_START = re.compile(rb"[\0\r\n]*\xff\xd8(?=\xff)")
_START_OF_FRAME, _START_OF_SCAN, _APP2 = range(0xC0, 0xC4), 0xDA, 0xE2
_END_OF_IMAGE = b"\xff\xd9"
_MIN_MJPEG_FRAME_COUNT, _MJPEG_PROBE_BYTES = 3, 16_000_000
_PREALLOCATED_TAIL = bytes(256)
"""A file that is preallocated for an upload ends in these zeros; compressed data does not."""
_ORIENTATION_TAG = 0x0112
_STRIP_PIXELS = 1 << 18


def detect_photo_format(file: BinaryIO) -> str | None:
    """Read the signature from `file`, and return Pillow's format name, or None for a non-photo."""
    match = _SIGNATURES.match(file.read(_HEADER_BYTES))
    return match.lastgroup if match else None


def read_photo(file: Path | BinaryIO) -> Image:
    """Decode the primary image of a photo file, and apply its EXIF orientation.

    Parameters
    ----------
    file : Path or seekable binary file at position 0
        The content determines the format; the extension is ignored.

    Returns
    -------
    Image
        (height, width, 3) BGR. Transparent pixels are composited on white.

    Raises
    ------
    InputError
        If `file` is unreadable, is not a photo, or exceeds `MAX_PIXELS` or `MAX_PHOTO_BYTES`.
        The subclass `TruncatedFileError` if `file` is incomplete or corrupt.
    """
    if isinstance(file, Path):
        with validation.open_regular_file(file) as opened_file:
            return read_photo(opened_file)
    photo_format = detect_photo_format(file)
    if photo_format is None:
        reason = "not a photo in a known format" if file.tell() else "empty"
        raise InputError(f"the file is {reason}")
    data = _read_all_bytes(file)

    import PIL.Image

    try:
        with open_pil_image(BytesIO(data), photo_format) as image:
            validation.check_image_size(image.width, image.height)
            if _is_truncated(photo_format, data):
                raise TruncatedFileError(TRUNCATED_MESSAGE)
            return convert_pil_image(image)
    except InputError:
        raise
    except PIL.Image.DecompressionBombError:
        raise validation.create_pixel_limit_error(validation.MAX_PIXELS) from None
    except Exception as error:  # The decoders raise many unrelated types for corrupt data.
        raise TruncatedFileError(f"{TRUNCATED_MESSAGE} or damaged") from error


def open_pil_image(file: BinaryIO, photo_format: str) -> "PIL.Image.Image":
    """Parse the header of `file` with the decoder of `photo_format` alone."""
    import PIL.Image

    # Pillow warns about unusual metadata, and about sizes that MAX_PIXELS allows.
    warnings.filterwarnings("ignore", module=r"PIL\.")
    if photo_format == "HEIF":
        import pi_heif

        pi_heif.register_heif_opener()
    return PIL.Image.open(file, formats=[photo_format])


def convert_pil_image(image: "PIL.Image.Image") -> Image:
    """Return `image` as upright BGR pixels. Raises `InputError` if it exceeds `MAX_PIXELS`."""
    validation.check_image_size(image.width, image.height)
    image.load()
    return _copy_to_bgr(_apply_orientation(_convert_to_rgb(image), _get_orientation(image)))


def is_incomplete_photo(file: BinaryIO) -> bool:
    """Return whether `file` may be a partially written photo. JPEG and PNG are not decoded.

    Raises `InputError` if `file` exceeds a size limit.
    """
    photo_format = detect_photo_format(file)
    file.seek(0)
    if photo_format is None:
        return not any(file.read(_HEADER_BYTES))
    if photo_format in {"JPEG", "PNG"}:
        return _is_truncated(photo_format, _read_all_bytes(file))
    try:
        read_photo(file)
    except TruncatedFileError:
        return True
    return False


def is_mjpeg_stream(file: BinaryIO) -> bool:
    """Return whether the JPEG `file` continues with further frames of the same size.

    Two images do not suffice, nor does a file with an MPF index: a photo may be followed by its
    depth map, its gain map or other views.
    """
    file.seek(0)
    data = file.read(_MJPEG_PROBE_BYTES)
    position, frame_headers = 0, set()
    for _ in range(_MIN_MJPEG_FRAME_COUNT):
        if not (start := _JPEG_START.match(data, position)):
            return False
        for marker, payload, position in _iterate_jpeg_segments(data, start.end()):  # noqa: B007
            if marker == _APP2 and payload.startswith(b"MPF\0"):
                return False
            if marker in _START_OF_FRAME:
                frame_headers.add(payload[:5])  # The precision, the height and the width.
        if (position := data.find(_END_OF_IMAGE, position) + 2) < 2:
            return False
    return len(frame_headers) == 1


def _iterate_jpeg_segments(data: bytes, position: int) -> Iterator[tuple[int, bytes, int]]:
    """Yield the marker, payload and end position of each segment, up to the start of scan."""
    while marker := _JPEG_MARKER.search(data, position):
        position = marker.start(2) + int.from_bytes(marker[2])
        yield marker[1][0], data[marker.end() : position], position
        if marker[1][0] == _START_OF_SCAN:
            return


def _read_all_bytes(file: BinaryIO) -> bytes:
    if (size := file.seek(0, SEEK_END)) > validation.MAX_PHOTO_BYTES:
        limit = f"{validation.MAX_PHOTO_BYTES // 10**6:,} megabytes"
        raise InputError(f"the photo file of {size:,} bytes is larger than the limit of {limit}")
    file.seek(0)
    return file.read()


def _is_truncated(photo_format: str, data: bytes) -> bool:
    """Detect the truncated files that Pillow would decode without an error."""
    if photo_format == "JPEG":
        # Skip to the start-of-scan marker, because the EXIF thumbnail has its own end marker. Any
        # data may follow the real end marker: padding, more images or the video of a motion photo.
        for marker, _, position in _iterate_jpeg_segments(data, 2):
            if marker == _START_OF_SCAN:
                return data.rfind(_END_OF_IMAGE, position) < 0
        return True
    if photo_format == "PNG":
        return data.rfind(b"IEND\xaeB`\x82") < 0
    return photo_format in {"AVIF", "GIF", "HEIF", "WEBP"} and data.endswith(_PREALLOCATED_TAIL)


def _convert_to_rgb(image: "PIL.Image.Image") -> "PIL.Image.Image":
    import PIL.Image

    if image.mode.startswith(("I", "F")):  # `Image.convert` would clip these modes to white.
        values = np.nan_to_num(np.asarray(image, np.float32))
        white_level = next((n for n in (1, 255, 65535) if values.max() <= n), values.max())
        image = PIL.Image.fromarray((values.clip(0) * (255 / white_level)).round().astype(np.uint8))
    if image.has_transparency_data:
        background = PIL.Image.new("RGBA", image.size, "white")
        image = PIL.Image.alpha_composite(background, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _copy_to_bgr(image: "PIL.Image.Image") -> Image:
    """Copy in strips, which takes half the time and memory of exporting the whole image."""
    pixels = np.empty((image.height, image.width, 3), np.uint8)
    strip_height = max(1, _STRIP_PIXELS // image.width)
    for top in range(0, image.height, strip_height):
        destination = pixels[top : top + strip_height]
        strip = image.crop((0, top, image.width, top + len(destination)))
        destination.data.cast("B")[:] = strip.tobytes("raw", "BGR")
    return pixels


def _get_orientation(image: "PIL.Image.Image") -> object:
    try:
        return image.getexif().get(_ORIENTATION_TAG)
    except Exception:  # Corrupt metadata must not reject a decodable image.
        return None


def _apply_orientation(image: "PIL.Image.Image", orientation: object) -> "PIL.Image.Image":
    """Replaces `ImageOps.exif_transpose`, which rewrites metadata and fails on some EXIF tags."""
    from PIL.Image import Transpose

    transposes: dict[object, Transpose] = {
        2: Transpose.FLIP_LEFT_RIGHT,
        3: Transpose.ROTATE_180,
        4: Transpose.FLIP_TOP_BOTTOM,
        5: Transpose.TRANSPOSE,
        6: Transpose.ROTATE_270,
        7: Transpose.TRANSVERSE,
        8: Transpose.ROTATE_90,
    }
    return image.transpose(transposes[orientation]) if orientation in transposes else image
