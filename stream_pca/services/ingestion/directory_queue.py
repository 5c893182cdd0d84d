"""The pending files of a watched directory. Each version of a file is processed once."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from stat import S_ISDIR
from typing import TYPE_CHECKING, Literal

from stream_pca.errors import StoreError
from stream_pca.records.results import IngestResult
from stream_pca.services.enrollment.directories import group_files_by_person
from stream_pca.services.recording import TransactionHook
from stream_pca.services.retention.service import RetentionService
from stream_pca.sources import DirectoryWatcher, FileVersion
from stream_pca.storage import Store, Transaction

if TYPE_CHECKING:  # only a daemon with an enrollment directory imports it
    from stream_pca.services.enrollment.service import EnrollmentService

RETRY_INTERVAL_S = 1.0
PRUNE_INTERVAL_S = 24 * 3600

MISSING_FILE_TIMEOUT_S = 90 * 24 * 3600
"""The record of a file that has been missing this long is deleted, which bounds the table."""


class DirectoryIngestQueue:
    """The complete files of a directory that the store does not record as processed.

    Parameters
    ----------
    store : Store
    retention : RetentionService
        Provides the trusted time for pruning.
    clock : callable
        Returns seconds since the epoch.
    directory : Path
    purpose : {"watch", "enroll"}
        Part of the stored key, so that the two uses of one directory are independent.
    once : bool
        Whether to stop scanning when the files that are present at the start are complete.

    Attributes
    ----------
    removed_count : int
        The number of files that have left the queue.
    """

    def __init__(
        self,
        store: Store,
        retention: RetentionService,
        clock: Callable[[], float],
        directory: Path,
        purpose: Literal["watch", "enroll"],
        *,
        once: bool,
    ) -> None:
        self._store, self._retention, self._clock = store, retention, clock
        self._directory, self._once, self._has_polled = directory, once, False
        # The stored paths are relative, so they do not depend on the spelling of `directory`.
        self._key = f"{purpose} {directory.resolve()}"
        self._prefix_length = len(str(directory / "_")) - 1
        self._watcher = DirectoryWatcher(directory, self._is_processed)
        self._preloaded_predicate: Callable[[str, FileVersion], bool] | None = None
        self._pending: dict[Path, FileVersion] = {}
        self._unreadable: dict[Path, FileVersion] = {}
        """Pending files that could not be opened, as when a network share was disconnected."""
        self._last_prune_time = self._last_retry_s = -math.inf
        self.removed_count = 0

    @property
    def is_drained(self) -> bool:
        """Whether every file that has been found is processed."""
        return self._has_polled and not (self._pending or self._watcher.pending_count)

    def poll_files(self) -> list[Path]:
        """Return the pending files. Each is returned again until `remove_file` is called."""
        if not self._has_polled:  # The first scan tests every file, so one query loads them all.
            with self._store.read() as tx:
                self._preloaded_predicate = tx.processed_files.load_processed_predicate(self._key)
        if not (self._once and self._has_polled and not self._watcher.pending_count):
            self._pending.update(self._watcher.poll_files())
        self._has_polled, self._preloaded_predicate = True, None
        if not self._once and time.monotonic() - self._last_retry_s >= RETRY_INTERVAL_S:
            self._requeue_readable_files()
        if abs(self._clock() - self._last_prune_time) >= PRUNE_INTERVAL_S:
            with suppress(StoreError):  # A full disk must not stop the alerts.
                self._prune_missing_files()
        return list(self._pending)

    def has_changed(self, path: Path) -> bool:
        """Return whether a pending file was rewritten. The new version is queued separately."""
        return _read_file_version(path) not in (None, self._pending[path])

    def mark_processed(self, path: Path, tx: Transaction, *, was_read: bool = False) -> None:
        """Record a pending file as processed or, if it cannot be opened, schedule a retry."""
        if was_read or _read_file_version(path):
            self.create_processed_hook(path)(tx)
            self._unreadable.pop(path, None)
        else:
            self._unreadable[path] = self._pending[path]

    def create_processed_hook(self, path: Path) -> TransactionHook:
        """Return a function that records a pending file as processed, also after `remove_file`."""
        relative_path, version = self._get_relative_path(path), self._pending[path]
        return lambda tx: tx.processed_files.mark_processed(self._key, relative_path, version)

    def remove_file(self, path: Path) -> None:
        """Remove `path` from the queue."""
        del self._pending[path]
        self.removed_count += 1

    def enroll_pending_files(self, enrollment: EnrollmentService) -> Iterator[IngestResult]:
        """Enroll each pending file under the name of its subdirectory, with one result per name."""
        for name, paths in group_files_by_person(self._directory, self.poll_files()).items():
            result = enrollment.enroll_subdirectory(name, paths)
            with self._store.write() as tx:  # Enrollment is idempotent, so a crash here is safe.
                for path in paths:
                    self.mark_processed(path, tx)
            for path in paths:
                self.remove_file(path)
            yield result

    def _requeue_readable_files(self) -> None:
        for path in list(self._unreadable):
            if (version := _read_file_version(path)) and version == self._unreadable.pop(path):
                self._pending[path] = version  # The watcher reports each version only once.
        self._last_retry_s = time.monotonic()

    def _prune_missing_files(self) -> None:
        now, present = self._clock(), set(self._watcher.iterate_files())
        with self._store.write() as tx:
            # An untrusted clock must neither age a record nor backdate a new `missing_since`.
            earliest, latest = self._retention.get_time_bounds(tx)
            timeout_s = MISSING_FILE_TIMEOUT_S + latest - earliest
            paths = map(self._get_relative_path, present)
            tx.processed_files.prune_missing(self._key, paths, now=latest, timeout_s=timeout_s)
        if present:  # The directory is mounted, so the absent files were deleted.
            self._unreadable = {p: v for p, v in self._unreadable.items() if str(p) in present}
        self._last_prune_time = now

    def _is_processed(self, path: Path, version: FileVersion) -> bool:
        relative_path = self._get_relative_path(path)
        if self._preloaded_predicate:
            return self._preloaded_predicate(relative_path, version)
        with self._store.read() as tx:
            return tx.processed_files.is_processed(self._key, relative_path, version)

    def _get_relative_path(self, path: Path | str) -> str:
        return str(path)[self._prefix_length :]


def _read_file_version(path: Path) -> FileVersion | None:
    """Return None unless `path` is a readable file."""
    try:
        status = path.stat()
    except OSError:
        return None
    is_readable = os.access(path, os.R_OK) and not S_ISDIR(status.st_mode)
    return FileVersion(status.st_size, status.st_mtime_ns) if is_readable else None
