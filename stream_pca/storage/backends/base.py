"""The interface of a database backend."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple, Protocol

from sqlalchemy import Connection


class StoreTimeouts(NamedTuple):
    """How long a store waits for other connections."""

    busy_s: float = 120
    """For a writer. The slowest is the VACUUM that follows `forget`, at about 100 MB/s."""
    exclusive_s: float = 3
    """For exclusive access to a SQLite file. Another process may be reading the store's format."""
    idle_writer_s: int = 30
    """PostgreSQL then terminates an idle write transaction, which would block all hosts."""


DEFAULT_TIMEOUTS = StoreTimeouts()


class DatabaseBackend(Protocol):
    """The constructor creates or upgrades the tables. Every failure raises `StoreError`."""

    location: str
    """Identifies the database in messages. Contains no secret."""
    host: str
    """Distinguishes this data directory from the others that share the database."""

    def begin_transaction(self, *, write: bool) -> AbstractContextManager[Connection]:
        """Yield a connection that reads one snapshot or, with `write`, is the only writer."""

    def acquire_lock(self, name: str, *, wait: bool) -> AbstractContextManager[None]:
        """See `Store.acquire_lock`."""

    def acquire_exclusive_access(self, purpose: str) -> AbstractContextManager[None]:
        """Exclude other writers. Raises `BusyError` if another process has the store open."""

    def get_used_bytes(self) -> int: ...

    def read_last_ids(self) -> dict[str, int]:
        """Return the highest id that each table has ever assigned."""

    def vacuum(self) -> None:
        """See `Store.vacuum`."""

    def export_file(self, file: Path) -> None:
        """Write a consistent snapshot into the empty `file`, as a SQLite store."""

    def import_file(self, file: Path) -> None:
        """Atomically replace all rows by those of `file`. Requires `acquire_exclusive_access`."""

    def close(self) -> None: ...
