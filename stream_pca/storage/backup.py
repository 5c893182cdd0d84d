"""Writes a consistent, verified copy of the store as one SQLite file."""

import os
from pathlib import Path

from sqlalchemy import select

from stream_pca.durability import sync_directory, sync_file
from stream_pca.errors import StoreError, UsageError
from stream_pca.storage import schema
from stream_pca.storage.backends import sqlite_files
from stream_pca.storage.directories import STORE_FILE_NAME, create_scratch_directory
from stream_pca.storage.errors import translate_errors
from stream_pca.storage.locks import LEARNER_LOCK, SETUP_LOCK
from stream_pca.storage.migrations import read_format
from stream_pca.storage.store import Store
from stream_pca.storage.verification import find_regression, verify_structure

# In SQLite's file header, this byte is 2 in WAL mode. Every store is in that mode, and no backup.
_WRITE_VERSION_OFFSET = 18


def write_backup(store: Store, file: Path) -> None:
    """Write a backup atomically, without blocking other processes.

    Parameters
    ----------
    store : Store
        The store to copy.
    file : Path
        The destination. A symbolic link is followed.

    Raises
    ------
    UsageError
        If `file` exists and is neither empty nor a backup of `store`.
    StoreError
        If `file` cannot be written, or contains data that `store` has since lost through damage.
    """
    with store.read() as tx:
        store_id = tx.state.get_state().store_id
    with translate_errors(file):
        file = Path(os.path.realpath(file))  # replace the target of a link, and not the link
        if file.parent == store.directory.resolve() and file.name.startswith(STORE_FILE_NAME):
            raise UsageError(f"{file} is reserved for the store itself; name another file")
        _check_destination(file, store_id)
        with create_scratch_directory(file.parent) as scratch_directory:
            copy = scratch_directory / STORE_FILE_NAME
            copy.touch(0o600)
            store.backend.export_file(copy)
            verify_structure(copy, f"the store {store.location}")
            if file.exists() and (regression := find_regression(copy, file)):
                raise StoreError(
                    f"{file} was not replaced, because the store {store.location} has lost data "
                    f"that this backup holds: {regression}. Restore it, or name another file"
                )
            sync_file(copy)  # VACUUM INTO does not call fsync
            _check_destination(file, store_id)
            copy.replace(file)
            sync_directory(file.parent)


def _check_destination(file: Path, store_id: str) -> None:
    if file.is_dir():
        raise UsageError(f"{file} is a directory; name a file to write")
    # Tested before the file is opened: closing it would drop this process's SQLite locks on it.
    lock_files = (file.parent / f"{name}.lock" for name in (SETUP_LOCK, LEARNER_LOCK))
    if any(map(Path.exists, lock_files)) and file.name.startswith(STORE_FILE_NAME):
        raise UsageError(f"{file} is part of a live store; name another file")
    if not file.exists() or (file.is_file() and not file.stat().st_size):
        return
    if (previous_id := _read_backup_store_id(file)) is None:
        raise UsageError(f"{file} exists and is not a readable backup; name another file")
    if previous_id != store_id:
        raise UsageError(f"{file} is a backup of another store; check --data, or name another file")


def _read_backup_store_id(file: Path) -> str | None:
    if not file.is_file():
        return None
    with file.open("rb") as stream:
        if stream.read(_WRITE_VERSION_OFFSET + 1)[_WRITE_VERSION_OFFSET:] != b"\x01":
            return None
    try:
        with sqlite_files.begin_file_transaction(file, "ro") as connection:
            is_store = read_format(connection, file) is not None
            return connection.scalar(select(schema.state.c.store_id)) if is_store else None
    except StoreError:
        return None
