"""The store as one SQLite file, which the processes of one host share."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, NullPool, QueuePool, StaticPool, create_engine
from sqlalchemy.exc import OperationalError

from stream_pca.errors import BusyError, StoreError
from stream_pca.storage.backends import sqlite_files
from stream_pca.storage.backends.base import StoreTimeouts
from stream_pca.storage.directories import STORE_FILE_NAME, create_private_directory
from stream_pca.storage.errors import CorruptStoreError, translate_errors
from stream_pca.storage.locks import SETUP_LOCK, acquire_file_lock
from stream_pca.storage.migrations import read_format, upgrade_schema
from stream_pca.storage.schema import STORE_FORMAT

_CHECKPOINT_RETRY_S = 0.05


class SqliteBackend:
    """Implements `DatabaseBackend` on a file in WAL mode."""

    host = ""

    def __init__(self, directory: Path, timeouts: StoreTimeouts) -> None:
        self._directory, self._file = directory, directory / STORE_FILE_NAME
        self._timeouts, self.location = timeouts, str(directory)
        self._engine = sqlite_files.create_file_engine(
            self._file, "rw", timeouts.busy_s, poolclass=QueuePool, max_overflow=-1
        )
        # The first connection to a file in WAL mode allocates 32 kB for the shared WAL index.
        # With `readonly_shm`, SQLite builds that index in memory, and still acquires its locks.
        self._full_disk_engine = sqlite_files.create_file_engine(
            self._file, "ro&readonly_shm=1", timeouts.busy_s, poolclass=NullPool
        )
        try:
            with translate_errors(self._file):
                self._create_or_upgrade_schema()
        except StoreError:
            self.close()
            raise

    @contextmanager
    def begin_transaction(self, *, write: bool) -> Iterator[Connection]:
        with self._open_connection(write=write) as connection, connection.begin():
            # A deferred transaction fails without waiting if another process writes first.
            connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
            yield connection

    def acquire_lock(self, name: str, *, wait: bool) -> AbstractContextManager[None]:
        return acquire_file_lock(self._directory, name, wait=wait)

    @contextmanager
    def acquire_exclusive_access(self, purpose: str) -> Iterator[None]:
        """In WAL mode even an idle connection holds a shared lock, whichever release opened it."""
        shared_engine, timeout_s = self._engine, self._timeouts.exclusive_s
        shared_engine.dispose()
        with sqlite_files.connect_exclusively(self._file, purpose, timeout_s) as driver:
            self._engine = create_engine(
                "sqlite://", creator=lambda: driver, poolclass=StaticPool, hide_parameters=True
            )
            try:
                yield
            finally:
                self._engine = shared_engine

    def get_used_bytes(self) -> int:
        """Return the size of the file without its free pages."""
        with self.begin_transaction(write=False) as connection:
            page_count, free_page_count, page_size = (
                int(connection.exec_driver_sql(f"PRAGMA {name}").scalar_one())
                for name in ("page_count", "freelist_count", "page_size")
            )
        return (page_count - free_page_count) * page_size

    def read_last_ids(self) -> dict[str, int]:
        with self.begin_transaction(write=False) as connection:
            return sqlite_files.read_last_ids(connection)

    def vacuum(self) -> None:
        with self._open_connection(write=True) as connection:
            connection.exec_driver_sql("VACUUM")
            deadline_s = time.monotonic() + self._timeouts.busy_s
            # SQLite waits for readers and writers, but not for another connection's checkpoint.
            while connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                if time.monotonic() >= deadline_s:
                    raise BusyError(f"erasure is incomplete: another program reads {self._file}")
                time.sleep(_CHECKPOINT_RETRY_S)

    def export_file(self, file: Path) -> None:
        with self._open_connection(write=False) as source:
            # The path is bound as bytes, since it may not be valid UTF-8.
            source.exec_driver_sql("VACUUM INTO CAST(? AS TEXT)", (bytes(file),))

    def import_file(self, file: Path) -> None:
        with self._open_connection(write=True) as target:
            driver: Any = target.connection.driver_connection
            with closing(sqlite_files.connect_file(file, "ro")) as source:
                source.backup(driver)  # one transaction, so a crash leaves the old store
            driver.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _open_connection(self, *, write: bool) -> Iterator[Connection]:
        with translate_errors(self._file), ExitStack() as stack:
            try:
                connection = self._engine.connect()
            except OperationalError as error:
                if write or _get_error_code(error) != sqlite3.SQLITE_IOERR_SHMSIZE:
                    raise
                # A connection that is opened during this read shares its read-only WAL index.
                stack.callback(self._engine.dispose)
                connection = self._full_disk_engine.connect()
            try:
                yield stack.enter_context(connection)
            except OperationalError as error:
                if _get_error_code(error) & 0xFF == sqlite3.SQLITE_READONLY:
                    # That index persists until all connections of the process are closed.
                    connection.invalidate()
                    self._engine.dispose()
                raise

    def _create_or_upgrade_schema(self) -> None:
        if not self._file.exists():
            create_private_directory(self._directory)
            with self.acquire_lock(SETUP_LOCK, wait=True):
                if not self._file.exists():
                    sqlite_files.create_store_file(self._file)
        sqlite_files.check_file_size(self._file)
        if self._is_up_to_date():
            return
        self._engine.dispose()  # an open connection would block another process's upgrade
        with self.acquire_lock(SETUP_LOCK, wait=True):
            if not self._is_up_to_date():
                self._upgrade_schema()

    def _is_up_to_date(self) -> bool:
        with self.begin_transaction(write=False) as connection:
            stored_format = self._read_format(connection)
            journal_mode = connection.exec_driver_sql("PRAGMA journal_mode").scalar()
        return (stored_format, journal_mode) == (STORE_FORMAT, "wal")

    def _read_format(self, connection: Connection) -> int:
        if (stored_format := read_format(connection, self._file)) is None:
            raise CorruptStoreError(self._file, "the file has no tables")
        return stored_format

    def _upgrade_schema(self) -> None:
        with self.acquire_exclusive_access(f"upgrade the store to format {STORE_FORMAT}"):
            with self._open_connection(write=True) as connection:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")  # a backup is not in WAL mode
                # A revision may recreate a table, and DROP TABLE would cascade to its dependents.
                connection.exec_driver_sql("PRAGMA foreign_keys=OFF")
            with self.begin_transaction(write=True) as connection:
                if (stored_format := self._read_format(connection)) < STORE_FORMAT:
                    upgrade_schema(connection, stored_format)


def _get_error_code(error: OperationalError) -> int:
    return int(getattr(error.orig, "sqlite_errorcode", 0))
