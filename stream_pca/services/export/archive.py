"""A ZIP archive as a stream of chunks, and its atomic write to a file."""

import os
import time
from collections.abc import Iterable, Iterator
from io import RawIOBase
from pathlib import Path
from typing import IO, Any, TypeAlias, cast
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

from stream_pca.errors import UsageError
from stream_pca.storage.directories import STORE_FILE_NAME, create_scratch_directory
from stream_pca.storage.errors import translate_errors

ARCHIVE_COMMENT = b"stream-pca export"
"""The last bytes of every export. Only such a file is overwritten."""

Member: TypeAlias = tuple[str, bytes | Iterable[str]]
"""A path in the archive, with a JPEG or with chunks of text."""


class _ChunkBuffer(RawIOBase):
    """An unseekable file, so that `ZipFile` never returns to bytes that were already sent."""

    def __init__(self) -> None:
        self._chunks: list[bytes] = []

    def write(self, content: Any) -> int:
        self._chunks.append(bytes(content))
        return len(content)

    def pop_chunks(self) -> Iterator[bytes]:
        content, self._chunks = b"".join(self._chunks), []
        if content:
            yield content


def iterate_zip_chunks(members: Iterable[Member]) -> Iterator[bytes]:
    """Yield the archive of `members`. After an exception, the output has no central directory."""
    buffer = _ChunkBuffer()
    with ZipFile(cast(IO[bytes], buffer), "w") as archive:
        archive.comment = ARCHIVE_COMMENT
        for path, content in members:
            info = ZipInfo(path, max(time.localtime()[:6], (1980, 1, 1, 0, 0, 0)))
            if isinstance(content, bytes):
                archive.writestr(info, content, ZIP_STORED)
            else:
                info.compress_type = ZIP_DEFLATED
                with archive.open(info, "w", force_zip64=True) as stream:
                    for text in content:
                        stream.write(text.encode(errors="backslashreplace"))
                        yield from buffer.pop_chunks()
            yield from buffer.pop_chunks()
    yield from buffer.pop_chunks()


def check_destination(path: Path) -> Path:
    """Return `path` with links resolved. Raises `UsageError` if it must not be written."""
    path = Path(os.path.realpath(path))
    if not path.parent.is_dir():
        raise UsageError(f"cannot write {path}: the directory {path.parent} does not exist")
    # Tested before the file is opened: closing it would drop this process's SQLite locks on it.
    if path.name.startswith(STORE_FILE_NAME):
        raise UsageError(f"{path} is reserved for a store; name another file")
    with translate_errors(path):
        if path.exists() and not (path.is_file() and _is_replaceable(path)):
            raise UsageError(f"{path} exists and is not an export; name another file")
    return path


def write_private_file(path: Path, chunks: Iterable[bytes]) -> None:
    """Replace `path` atomically by a file with mode 0600. Raises `StoreError` if that fails."""
    with translate_errors(path), create_scratch_directory(path.parent) as scratch_directory:
        staged_path = scratch_directory / "export.zip"
        staged_path.touch(0o600)
        with staged_path.open("wb") as stream:
            stream.writelines(chunks)
            stream.flush()
            os.fsync(stream.fileno())
        staged_path.replace(path)


def _is_replaceable(path: Path) -> bool:
    with path.open("rb") as stream:
        stream.seek(max(0, path.stat().st_size - len(ARCHIVE_COMMENT)))
        return stream.read() in (b"", ARCHIVE_COMMENT)
