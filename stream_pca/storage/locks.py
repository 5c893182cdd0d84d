"""Named locks. The names are released: versions with other names would not exclude each other."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from stream_pca.errors import BusyError
from stream_pca.storage.errors import translate_errors

DAEMON_LOCK = "daemon"
LEARNER_LOCK = "learner"
SETUP_LOCK = "setup"

_PROBE_TIMEOUT_S = 0.05
"""Longer than another process holds a lock that it acquires only to test whether it is free."""


@contextmanager
def acquire_file_lock(directory: Path, name: str, *, wait: bool) -> Iterator[None]:
    """Hold the lock file `name` in `directory` for the duration of the block.

    Raises `BusyError` if the lock is held elsewhere and `wait` is false.
    """
    lock = FileLock(directory / f"{name}.lock", mode=0o600, thread_local=False)
    with translate_errors(directory):
        try:
            lock.acquire(timeout=-1 if wait else _PROBE_TIMEOUT_S, poll_interval=0.01)
        except Timeout:
            raise create_busy_error(name, directory) from None
    try:
        yield
    finally:
        lock.release()


def create_busy_error(name: str, location: Path | str) -> BusyError:
    advice = ". Stop it first, or use another store with --data" if name == DAEMON_LOCK else ""
    return BusyError(f"a {name} is already running on the store {location}{advice}")
