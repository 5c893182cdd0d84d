"""Content-based dispatch between photos and videos."""

from pathlib import Path
from typing import BinaryIO

from stream_pca.records.images import Image
from stream_pca.sources.photos import detect_photo_format, is_mjpeg_stream, read_photo
from stream_pca.sources.validation import open_regular_file
from stream_pca.sources.video import Video


def open_media(path: Path) -> Image | Video:
    """Decode a photo, or open a video that the caller must close. The file extension is ignored.

    Raises `InputError` if `path` is unreadable or is neither.
    """
    with open_regular_file(path) as file:
        if is_photo(file):
            file.seek(0)
            return read_photo(file)
    return Video(path)


def is_photo(file: BinaryIO) -> bool:
    """Return whether `file` is a still image. An animated GIF and an MJPEG stream are videos."""
    photo_format = detect_photo_format(file)
    if photo_format == "GIF":
        return not _is_animated_gif(file)
    return photo_format is not None and not (photo_format == "JPEG" and is_mjpeg_stream(file))


def _is_animated_gif(file: BinaryIO) -> bool:
    from PIL.GifImagePlugin import GifImageFile

    file.seek(0)
    try:
        return bool(GifImageFile(file).is_animated)
    except Exception:  # `read_photo` reports the error.
        return False
