"""Flushes files and directory entries to the disk, so that they survive a power loss."""

import os
import sys
from pathlib import Path


def sync_file(file: Path) -> None:
    """Flush the content of `file`, which must be writable. Raises `OSError`."""
    with file.open("r+b") as stream:  # Windows cannot flush a read-only handle.
        os.fsync(stream.fileno())


def sync_directory(directory: Path) -> None:
    """Flush the entries of `directory`, which makes a rename durable. Raises `OSError`.

    This does nothing on Windows, where `os.open` cannot open a directory.
    """
    if sys.platform != "win32":
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
