"""Detection of new and modified files in a directory, by polling.

File system notifications are unsuitable: network mounts send none, bursts overflow their queue,
and they stop when the directory is recreated.
"""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

from stream_pca.errors import InputError
from stream_pca.sources import directories
from stream_pca.sources.containers import ContainerStatus, has_zero_tail, read_container_status
from stream_pca.sources.directories import DirectoryListing
from stream_pca.sources.photos import is_incomplete_photo
from stream_pca.sources.validation import open_regular_file
from stream_pca.sources.video import Video

_RECHECK_BATCH_SIZE = 500
"""Known files that each poll checks for an overwrite, which does not change a directory's mtime."""

_MTIME_RESOLUTION_NS = 20_000_000
"""Two changes to a directory within this interval may have the same mtime."""


class FileVersion(NamedTuple):
    """Identifies one version of a file's content."""

    size: int
    mtime_ns: int


class _PendingFile(NamedTuple):
    version: FileVersion
    deadline_s: float
    is_inspected: bool
    """Whether `deadline_s` already accounts for the file being incomplete."""


class DirectoryWatcher:
    """Reports each version of each photo and video below a directory once, when it is stable.

    After the first poll, a poll costs one `stat` per directory, a listing of each changed
    directory, and a fixed number of `stat` calls on other files. Paths are stored as strings,
    because 100,000 `Path` objects are slow. Not thread-safe.

    Parameters
    ----------
    directory : Path
        The root of the tree. It need not exist.
    is_processed : callable
        Returns whether a version was already processed, in which case it is not reported. Called
        for a file that is new to the watcher, or that reappears after a long absence.
    clock : callable
        Returns monotonic seconds.
    settle_time_s : float
        The debounce interval: how long a file's version must stay unchanged.
    incomplete_photo_timeout_s : float
        The additional delay for an incomplete photo, so that a paused upload causes no error. It
        can be short, because such a photo fails to decode and is reported again after it grows.
    incomplete_video_timeout_s : float
        The additional delay for a video that is not known to be complete. Its first part would
        decode, and be processed again with the remainder. A file with an older mtime than this
        skips `settle_time_s`, and in the first poll both timeouts as well.
    """

    def __init__(
        self,
        directory: Path,
        is_processed: Callable[[Path, FileVersion], bool],
        *,
        clock: Callable[[], float] = time.monotonic,
        settle_time_s: float = 0.2,
        incomplete_photo_timeout_s: float = 5.0,
        incomplete_video_timeout_s: float = 20.0,
    ) -> None:
        self._root, self._is_processed, self._clock = directory, is_processed, clock
        self._settle_time_s = settle_time_s
        self._photo_timeout_s = incomplete_photo_timeout_s
        self._video_timeout_s = incomplete_video_timeout_s
        self._reported: dict[str, FileVersion] = {}
        self._pending: dict[str, _PendingFile] = {}
        self._listings: dict[Path, DirectoryListing] = {}
        self._directory_versions: dict[Path, tuple[int, int, int]] = {}
        self._recheck_cursor: Iterator[str] = iter(())
        self._logged_suffixes: set[str] = set()
        self._is_first_poll = True

    @property
    def pending_count(self) -> int:
        """The number of files that were detected but not yet reported."""
        return len(self._pending)

    def iterate_files(self) -> Iterator[str]:
        """Yield the path of every media file that existed at the last poll."""
        for directory, listing in list(self._listings.items()):
            yield from _join_paths(directory, listing.files)

    def poll_files(self) -> list[tuple[Path, FileVersion]]:
        """Return the files that became stable since the last poll, sorted by path. Never sleeps.

        As in `list_media_files`, a directory without read permission is reported itself.
        """
        now_s = self._clock()  # one reading, so that files found together settle in the same poll
        candidates = {*self._get_recheck_batch(), *self._scan_directories(), *self._pending}
        stable = [(Path(f), version) for f in candidates if (version := self._check_file(f, now_s))]
        self._is_first_poll = False
        file_count = sum(len(listing.files) for listing in self._listings.values())
        if len(self._reported) > 2 * file_count + _RECHECK_BATCH_SIZE:  # Evict deleted files.
            reported = self._reported
            self._reported = {f: reported[f] for f in self.iterate_files() if f in reported}
        return sorted(stable, key=lambda item: item[0].parts)

    def _scan_directories(self) -> Iterator[str]:
        """Yield the files that were created or replaced since the last scan."""
        listings = {}
        for directory, listing in directories.walk_directories(self._root, self._get_listing):
            if isinstance(listing, PermissionError):
                yield str(directory)
            elif isinstance(listing, DirectoryListing):
                listings[directory] = listing
                previous = self._listings.get(directory)
                if listing is not previous:
                    directories.log_skipped_files(directory, listing, self._logged_suffixes)
                    inodes = previous.files if previous else {}
                    changed = (f for f, inode in listing.files.items() if inodes.get(f) != inode)
                    yield from _join_paths(directory, changed)
        for removed_directory in self._listings.keys() - listings.keys():
            self._directory_versions.pop(removed_directory, None)
        self._listings = listings

    def _get_listing(self, directory: Path) -> DirectoryListing:
        status = directory.stat()
        version = status.st_ino, status.st_mtime_ns, status.st_ctime_ns
        if self._directory_versions.get(directory) == version and directory in self._listings:
            return self._listings[directory]
        if abs(time.time_ns() - status.st_mtime_ns) > _MTIME_RESOLUTION_NS:
            self._directory_versions[directory] = version
        return directories.list_directory(directory)

    def _get_recheck_batch(self) -> list[str]:
        """Return the next known files, in round-robin order."""
        files = list(islice(self._recheck_cursor, _RECHECK_BATCH_SIZE))
        if len(files) < _RECHECK_BATCH_SIZE:
            self._recheck_cursor = self._iterate_recheck_round()
            files += islice(self._recheck_cursor, _RECHECK_BATCH_SIZE - len(files))
        return files

    def _iterate_recheck_round(self) -> Iterator[str]:
        for directory, listing in list(self._listings.items()):
            # Invalidate the cached listing, because some file systems have no directory mtime.
            self._directory_versions.pop(directory, None)
            yield from _join_paths(directory, listing.files)

    def _check_file(self, file: str, now_s: float) -> FileVersion | None:
        """Update the state of `file`, and return its version if this poll must report it."""
        pending = self._pending.pop(file, None)
        try:
            status = os.stat(file)  # noqa: PTH116
        except OSError:
            return None
        if self._reported.get(file) == (status.st_size, status.st_mtime_ns):
            return None
        version = FileVersion(status.st_size, status.st_mtime_ns)
        if file not in self._reported and self._is_processed(Path(file), version):
            self._reported[file] = version
            return None
        if pending is None or pending.version != version:
            is_old = pending is None and time.time() - status.st_mtime > self._video_timeout_s
            deadline_s = now_s + (0 if is_old else self._settle_time_s)
            # After the first poll, an old mtime may be clock skew on the file server.
            pending = _PendingFile(version, deadline_s, is_old and self._is_first_poll)
        if now_s >= pending.deadline_s and not pending.is_inspected:
            deadline_s = pending.deadline_s + self._get_upload_timeout_s(Path(file))
            pending = _PendingFile(version, deadline_s, is_inspected=True)
        if now_s < pending.deadline_s:
            self._pending[file] = pending
            return None
        self._reported[file] = version
        return version

    def _get_upload_timeout_s(self, path: Path) -> float:
        """Return the additional time that `path` gets to grow: 0 if complete or invalid."""
        is_video = path.suffix.lower() in directories.VIDEO_SUFFIXES
        try:
            if path.stat().st_size:
                with open_regular_file(path) as file:
                    if not (_may_video_grow(path, file) if is_video else is_incomplete_photo(file)):
                        return 0
        except (OSError, InputError):
            return 0
        return self._video_timeout_s if is_video else self._photo_timeout_s


def _join_paths(directory: Path, names: Iterable[str]) -> Iterator[str]:
    """Yield `str(directory / name)` for each name, without constructing a `Path` for each."""
    prefix = str(directory / "_")[:-1]
    return (prefix + name for name in names)


def _may_video_grow(path: Path, file: BinaryIO) -> bool:
    """Raises `InputError` if `file` is neither a video nor a prefix of one."""
    status = read_container_status(file)
    if status is ContainerStatus.UNKNOWN and not has_zero_tail(file):
        Video(path).close()
    return status is not ContainerStatus.COMPLETE
