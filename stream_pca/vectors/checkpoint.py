"""Atomic checkpoint files: uncompressed `.npz` archives whose members can be memory-mapped."""

import glob
import os
import struct
import sys
import time
from collections.abc import Collection, Mapping
from pathlib import Path
from tempfile import mkstemp
from typing import IO, Any
from zipfile import BadZipFile, ZipFile, ZipInfo

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray

from stream_pca.durability import sync_directory

ALIGNMENT = 64
"""Members start at a multiple of this offset, because BLAS cannot use unaligned arrays."""

LOCAL_HEADER = struct.Struct("<26xHH")
"""The header of a ZIP member, up to the lengths of its name and its extra field."""

ZIP64_EXTRA_SIZE, PADDING_FIELD_ID = 20, 0xD935
TEMPORARY_SUFFIX = ".partial"

ORPHAN_AGE_S = 3600
"""A temporary file that has not been written for this long belongs to a killed process."""


def write_arrays(path: Path, arrays: Mapping[str, NDArray[Any]]) -> None:
    """Replace `path` atomically and durably. Only its owner may read it. Raises `OSError`."""
    prefix = f".{path.name}."
    for orphan in path.parent.glob(f"{glob.escape(prefix)}*{TEMPORARY_SUFFIX}"):
        if orphan.stat().st_mtime < time.time() - ORPHAN_AGE_S:
            orphan.unlink(missing_ok=True)
    descriptor, name = mkstemp(TEMPORARY_SUFFIX, prefix, path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            _write_archive(file, arrays)
            file.flush()
            os.fsync(descriptor)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)
    sync_directory(path.parent)


def read_arrays(path: Path, mapped_keys: Collection[str]) -> dict[str, NDArray[Any]]:
    """Read the arrays of `write_arrays`, and verify their checksums.

    Those in `mapped_keys` are mapped read-only instead, and not verified. Raises `OSError`, or
    `ValueError` if the file is malformed or contains a pickle.
    """
    if sys.platform == "win32":  # Windows cannot replace a mapped file by the next checkpoint.
        mapped_keys = ()
    arrays = {}
    try:
        with path.open("rb") as file, ZipFile(file) as archive:
            for info in archive.infolist():
                if (key := info.filename.removesuffix(".npy")) in mapped_keys:
                    arrays[key] = _map_member(file, info)
                else:
                    with archive.open(info) as member:
                        arrays[key] = npy_format.read_array(member, allow_pickle=False)
    except (BadZipFile, EOFError, NotImplementedError, RuntimeError, struct.error) as error:
        raise ValueError(f"invalid archive: {error}") from error
    return arrays


def _write_archive(file: IO[bytes], arrays: Mapping[str, NDArray[Any]]) -> None:
    with ZipFile(file, "w") as archive:
        for key, array in arrays.items():
            info = ZipInfo(f"{key}.npy")
            header_size = LOCAL_HEADER.size + len(info.filename) + ZIP64_EXTRA_SIZE + 4
            padding = -(file.tell() + header_size) % ALIGNMENT
            info.extra = struct.pack("<HH", PADDING_FIELD_ID, padding) + bytes(padding)
            with archive.open(info, "w", force_zip64=True) as member:
                npy_format.write_array(member, array, (1, 0), allow_pickle=False)


def _map_member(file: IO[bytes], info: ZipInfo) -> NDArray[Any]:
    file.seek(info.header_offset)
    file.seek(sum(LOCAL_HEADER.unpack(file.read(LOCAL_HEADER.size))), os.SEEK_CUR)
    npy_format.read_magic(file)
    shape, is_fortran_order, dtype = npy_format.read_array_header_1_0(file)
    if dtype.hasobject or is_fortran_order:
        raise ValueError(f"{info.filename} must be a numeric array in C order, got {dtype}")
    return np.asarray(np.memmap(file, dtype, "r", file.tell(), shape))
