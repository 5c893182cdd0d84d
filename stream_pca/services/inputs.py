"""Normalization of the media arguments of the API: files, directories, bytes and images."""

import hashlib
import logging
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BufferedReader, BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeAlias, cast

import numpy as np

from stream_pca.errors import InputError, StreamPCAError, UsageError
from stream_pca.records.images import Image
from stream_pca.records.names import escape_undecodable
from stream_pca.sources import (
    Video,
    check_image_size,
    convert_pil_image,
    list_media_files,
    open_media,
    open_regular_file,
    read_photo,
)
from stream_pca.sources.media import is_photo

if TYPE_CHECKING:
    import PIL.Image

log = logging.getLogger(__name__)

CONTENT_HASH_BYTES = 16

# `Path` collapses the two slashes after a URL's scheme into one, which is a backslash on Windows.
# The colon of a drive, as in C:\Users\ana@corp, does not start a password.
_URL_PATTERN = re.compile(
    r"[a-z]{2,}:[/\\]|:(?!(?<=^[a-z]:)\\).*@|[?&](pass|pwd)\w*=", re.IGNORECASE
)


@dataclass(frozen=True, eq=False)
class MediaInput:
    """One photo or video."""

    label: str
    """Identifies the input in messages and results."""
    content: Path | bytes | Image | InputError
    """An `InputError` marks an argument that is unusable. It is raised when the input is read."""

    @classmethod
    def from_path(cls, path: Path) -> Self:
        """Return an input that is labeled with `path`."""
        return cls(escape_undecodable(str(path)), path)

    def open(self) -> Image | Video:
        """Return the pixels, or a video that the caller must close. Raises `InputError`."""
        if isinstance(self.content, InputError):
            raise self.content
        if isinstance(self.content, bytes):
            return _open_bytes(self.content)
        return open_media(self.content) if isinstance(self.content, Path) else self.content

    def read_image(self) -> Image:
        """Return the pixels. Raises `InputError` if the input is unreadable or is a video."""
        if isinstance(content := self.open(), Video):
            content.close()
            raise InputError("the file is a video; use `stream-pca run` for videos")
        return content

    def compute_content_hash(self) -> bytes:
        """Return the truncated SHA-256 of the file or the pixels. Raises `InputError`."""
        if isinstance(self.content, InputError):
            raise self.content
        if isinstance(self.content, Path):
            with open_regular_file(self.content) as file:
                digest = hashlib.file_digest(cast(BufferedReader, file), "sha256")
        else:
            digest = hashlib.sha256(cast(bytes, self.content))  # an array is a buffer too
        return digest.digest()[:CONTENT_HASH_BYTES]


MediaLike: TypeAlias = (
    "str | os.PathLike[str] | bytes | bytearray | memoryview | Image | PIL.Image.Image | MediaInput"
)
"""A file, a directory, a file's contents, a PIL image, or uint8 gray, BGR or BGRA pixels."""


def expand_inputs(media: Iterable[MediaLike]) -> list[MediaInput]:
    """Convert `media` to inputs, replacing each directory by the photos and videos under it.

    Raises
    ------
    UsageError
        If an item has another type, or is an array without the dtype and shape of an image.
    InputError
        If an array exceeds the pixel limit.
    """
    inputs: list[MediaInput] = []
    for item in media:
        if isinstance(item, MediaInput):
            inputs.append(item)
        elif not isinstance(item, str | os.PathLike) or not os.fspath(item):
            inputs.append(MediaInput(f"image {len(inputs) + 1}", _convert_content(item)))
        elif is_url(item):
            inputs.append(MediaInput("a URL", InputError("only `stream-pca run` accepts URLs")))
        elif os.path.isdir(path := Path(item)):  # noqa: PTH112 (Path.is_dir can raise)
            error = InputError("the directory contains no photos or videos")
            files = [MediaInput.from_path(file) for file in list_media_files(path)]
            inputs += files or [MediaInput(escape_undecodable(str(path)), error)]
        else:
            inputs.append(MediaInput.from_path(path))
    return inputs


def expand_single_inputs(*media: MediaLike) -> list[MediaInput]:
    """Like `expand_inputs`, but raise `UsageError` for a directory with several files."""
    if len(inputs := expand_inputs(media)) != len(media):
        raise UsageError("expected a single photo, got a directory with several files")
    return inputs


def is_url(text: str | os.PathLike[str]) -> bool:
    """Return whether `text` is a URL, possibly malformed, and not an existing path.

    Messages must not quote such a text, because it may contain a password.
    """
    return bool(_URL_PATTERN.search(os.fspath(text))) and not os.path.lexists(text)


@contextmanager
def wrap_input_errors(media: MediaInput) -> Iterator[None]:
    """Log an unexpected exception and raise it as `InputError`, so that a batch continues.

    A `StreamPCAError` propagates unchanged. In particular, a `ModelError` is caused by the
    detector or the embedder and not by `media`.
    """
    try:
        yield
    except StreamPCAError:
        raise
    except Exception as error:
        log.error("Internal error while processing %s", media.label, exc_info=True)
        raise InputError(f"processing failed with {type(error).__name__}") from error


def _convert_content(item: object) -> bytes | Image | InputError:
    if isinstance(item, np.ndarray):
        return _convert_to_bgr(item)
    if isinstance(item, bytes | bytearray | memoryview):
        return bytes(item)
    import PIL.Image

    if not isinstance(item, PIL.Image.Image):
        raise UsageError(f"expected a path, bytes, an array or a PIL image, got {item!r:.60}")
    try:
        return convert_pil_image(item)
    except InputError as error:
        return error
    except Exception as error:  # Pillow decodes lazily, and its decoders raise unrelated types.
        return InputError(f"the PIL image is empty, closed or damaged: {error}")


def _open_bytes(content: bytes) -> Image | Video:
    if not content:
        raise InputError("the file is empty")
    return read_photo(BytesIO(content)) if is_photo(BytesIO(content)) else Video(content)


def _convert_to_bgr(pixels: Image) -> Image:
    channels = np.atleast_3d(pixels)
    has_image_shape = pixels.ndim in (2, 3) and pixels.size and channels.shape[2] in (1, 3, 4)
    if pixels.dtype != np.uint8 or not has_image_shape:
        raise UsageError(
            "expected gray, BGR or BGRA pixels as uint8, "
            f"got dtype={pixels.dtype}, shape={pixels.shape}"
        )
    height, width, _ = channels.shape
    check_image_size(width, height)
    return np.ascontiguousarray(np.broadcast_to(channels[..., :3], (height, width, 3)))
