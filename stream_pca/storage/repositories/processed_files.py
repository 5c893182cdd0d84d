"""The files of watched directories that have been processed."""

import hashlib
import os
from collections.abc import Callable, Iterable
from typing import TypeAlias

from sqlalchemy import bindparam, select

from stream_pca.storage.repositories.base import Repository
from stream_pca.storage.schema import processed_files

Version: TypeAlias = tuple[int, int]
"""The size and the `st_mtime_ns` of a file."""


class ProcessedFileRepository(Repository):
    """`directory_key` identifies a directory and its use: a file can be enrolled and recognized.

    Hosts can have different files under one path, so each host writes its own row. A row of any
    host marks that version of the file as processed.
    """

    def load_processed_predicate(self, directory_key: str) -> Callable[[str, Version], bool]:
        """Return `is_processed` as a function of path and version, on a snapshot of the rows."""
        rows = self._db.execute(select(processed_files).filter_by(folder=hash_text(directory_key)))
        versions = {(row.path, row.size, row.mtime_ns) for row in rows}
        return lambda path, version: (hash_text(path), *version) in versions

    def is_processed(self, directory_key: str, path: str, version: Version) -> bool:
        key = {"folder": hash_text(directory_key), "path": hash_text(path)}
        rows = self._db.execute(select(processed_files).filter_by(**key))
        return any((row.size, row.mtime_ns) == version for row in rows)

    def mark_processed(self, directory_key: str, path: str, version: Version) -> None:
        size, mtime_ns = version
        key = {"folder": hash_text(directory_key), "path": hash_text(path), "host": self._host}
        self._replace_row(processed_files, **key, size=size, mtime_ns=mtime_ns)

    def prune_missing(
        self, directory_key: str, present_paths: Iterable[str], *, now: float, timeout_s: float
    ) -> None:
        """Record which of this host's files are missing. Delete those missing for `timeout_s`."""
        columns, present_hashes = processed_files.c, set(map(hash_text, present_paths))
        is_local = (columns.folder == hash_text(directory_key)) & (columns.host == self._host)
        rows = self._db.execute(select(columns.path, columns.missing_since).where(is_local))
        changes = [
            {"path_hash": path_hash, "missing_since": now if missing_since is None else None}
            for path_hash, missing_since in rows
            if (missing_since is None) != (path_hash in present_hashes)
        ]
        if changes:
            has_path = columns.path == bindparam("path_hash")
            self._db.execute(processed_files.update().where(is_local, has_path), changes)
        has_timed_out = columns.missing_since < now - timeout_s
        self._db.execute(processed_files.delete().where(is_local, has_timed_out))


def hash_text(text: str) -> bytes:
    return hashlib.blake2b(os.fsencode(text), digest_size=16).digest()
