"""The entry point to the database: transactions and locks."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from stream_pca.errors import BusyError, UsageError
from stream_pca.settings.secrets import SecretUrl
from stream_pca.storage.backends.base import DEFAULT_TIMEOUTS, DatabaseBackend, StoreTimeouts
from stream_pca.storage.backends.sqlite import SqliteBackend
from stream_pca.storage.changes import model_changes, read_model_version
from stream_pca.storage.codecs.vectors import VectorDecoder
from stream_pca.storage.directories import STORE_FILE_NAME, remove_stale_directories
from stream_pca.storage.locks import DAEMON_LOCK, acquire_file_lock
from stream_pca.storage.transaction import Transaction


class Store:
    """A SQLite or PostgreSQL database, which is created or upgraded on opening. Thread-safe.

    Parameters
    ----------
    directory : Path
        The data directory. It holds this host's lock files and, without `url`, the SQLite file.
    url : SecretUrl, optional
        The URL of a PostgreSQL database.
    timeouts : StoreTimeouts, optional
        How long to wait for other connections.

    Raises
    ------
    StoreError
        If the database is unreachable, is damaged, has a newer format or is not a store.
    UsageError
        If `url` is malformed or the PostgreSQL driver is not installed.
    """

    def __init__(
        self,
        directory: Path,
        url: SecretUrl | None = None,
        *,
        timeouts: StoreTimeouts = DEFAULT_TIMEOUTS,
    ) -> None:
        self.directory, self.file = directory, directory / STORE_FILE_NAME
        self.backend = _open_backend(directory, url, timeouts)
        self.location = self.backend.location
        self.vector_decoder = VectorDecoder()
        remove_stale_directories(directory)

    @contextmanager
    def read(self, fingerprint: str | None = None) -> Iterator[Transaction]:
        """Yield a read-only transaction on one consistent snapshot.

        Parameters
        ----------
        fingerprint : str, optional
            Selects the embeddings of `Transaction.embeddings`. By default, those in use.
        """
        with self.backend.begin_transaction(write=False) as connection:
            yield Transaction(connection, self.backend.host, self.vector_decoder, fingerprint)

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        """Yield a transaction that is committed to disk, or rolled back, when the block ends.

        Writers are serialized, so ids become visible in ascending order and a cursor skips none.
        """
        with self.backend.begin_transaction(write=True) as connection:
            version_before = read_model_version(connection)
            yield Transaction(connection, self.backend.host, self.vector_decoder)
            version_after = read_model_version(connection)
        if version_after != version_before:
            model_changes.increment()

    def acquire_lock(self, name: str, *, wait: bool) -> AbstractContextManager[None]:
        """Hold a lock against all threads of all hosts. A crash releases the lock.

        Parameters
        ----------
        name : str
            The name of the lock. `DAEMON_LOCK` alone is local to each host.
        wait : bool
            Whether to block until the lock is free.

        Raises
        ------
        BusyError
            If the lock is held and `wait` is false. If the lock is lost with its database
            connection, each `read` and `write` of this thread raises this until the block ends.
        """
        if name == DAEMON_LOCK:
            return acquire_file_lock(self.directory, name, wait=wait)
        return self.backend.acquire_lock(name, wait=wait)

    def is_daemon_running(self) -> bool:
        """Return whether a daemon is running on this host's data directory."""
        try:
            with self.acquire_lock(DAEMON_LOCK, wait=False):
                return False
        except BusyError:
            return True

    def get_used_bytes(self) -> int:
        """Return the size of the tables and indexes."""
        return self.backend.get_used_bytes()

    def vacuum(self) -> None:
        """Rewrite the tables, so that their files contain no byte of a deleted row.

        Raises
        ------
        BusyError
            If an open transaction retains deleted rows for longer than `timeouts.busy_s`.
        StoreError
            If the disk is full, or the PostgreSQL role does not own the tables.
        """
        remove_stale_directories(self.directory)
        self.backend.vacuum()

    def close(self) -> None:
        """Close the pooled connections. A later transaction opens a new one."""
        self.backend.close()


def _open_backend(
    directory: Path, url: SecretUrl | None, timeouts: StoreTimeouts
) -> DatabaseBackend:
    if url is None:
        return SqliteBackend(directory, timeouts)
    try:
        from stream_pca.storage.backends.postgres import PostgresBackend
    except ImportError as error:
        raise UsageError(
            "the `database` setting requires the PostgreSQL driver: "
            'run pip install ".[postgres]" in the source directory'
        ) from error
    return PostgresBackend(directory, url, timeouts)
