"""File type checks and size limits, which are applied before decoding."""

import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from stream_pca.errors import InputError

MAX_PIXELS = 120_000_000
"""Admits 108-megapixel phone photos. Decoding this many pixels needs about 1 GB."""

MAX_PHOTO_BYTES = 1_000_000_000
"""Photo files are read into memory. Admits `MAX_PIXELS` of uncompressed 16-bit RGBA."""

MAX_FRAME_PIXELS = 40_000_000
"""Admits 8K video. A decoder buffers a dozen frames or more."""

TRUNCATED_MESSAGE = "the file is cut off"


class TruncatedFileError(InputError):
    """A photo or video file is incomplete, or corrupt in a way that truncation could explain."""


def check_image_size(width: int, height: int, max_pixels: int = MAX_PIXELS) -> None:
    """Raise `InputError` if `width * height` exceeds `max_pixels`."""
    if width * height > max_pixels:
        raise create_pixel_limit_error(max_pixels, f"the {width}x{height} image")


def create_pixel_limit_error(max_pixels: int, subject: str = "the image") -> InputError:
    return InputError(f"{subject} is larger than the limit of {max_pixels // 10**6} megapixels")


@contextmanager
def open_regular_file(path: Path) -> Iterator[BinaryIO]:
    """Open `path` for binary reading.

    Raises `InputError` for an I/O error, an empty file, or anything but a regular file, because
    reading a pipe or a device could block indefinitely.
    """
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            # `list_media_files` includes unlistable directories, so that this raises their error.
            next(path.iterdir(), None)
            raise InputError("the path is a directory")
        if not stat.S_ISREG(status.st_mode):
            raise InputError("the path is not a regular file")
        if not status.st_size:
            raise InputError("the file is empty")
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise InputError(f"the file cannot be read: {error.strerror}") from None
