"""Operations on a SQLite file, which may be a store, a backup or a staged copy."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from sqlalchemy import Connection, Engine, NullPool, create_engine

from stream_pca.errors import BusyError
from stream_pca.storage import schema
from stream_pca.storage.backends.base import DEFAULT_TIMEOUTS
from stream_pca.storage.errors import CorruptStoreError, translate_errors
from stream_pca.storage.locks import SETUP_LOCK, acquire_file_lock

_MIN_PAGE_BYTES = 512


def format_file_uri(file: Path, mode: str) -> str:
    """Return the URI with which SQLite opens `file`. `mode` is the value of its query parameter."""
    # `Path.as_uri` would turn the server of a UNC path into an authority, which SQLite rejects.
    return f"file:{quote(bytes(file.absolute()), safe='')}?mode={mode}"


def connect_file(
    file: Path, mode: str = "rw", timeout_s: float = DEFAULT_TIMEOUTS.busy_s
) -> sqlite3.Connection:
    """Return a driver connection in autocommit mode. `mode` is the parameter of SQLite's URI."""
    uri = format_file_uri(file, mode)
    # The driver's implicit BEGIN is deferred, and precedes only the first write.
    return sqlite3.connect(
        uri, timeout=timeout_s, uri=True, check_same_thread=False, isolation_level=None
    )


def create_file_engine(file: Path, mode: str, timeout_s: float, **pool_options: Any) -> Engine:
    def create_connection() -> sqlite3.Connection:
        with ExitStack() as on_error:
            driver = on_error.enter_context(closing(connect_file(file, mode, timeout_s)))
            _configure_connection(driver)
            on_error.pop_all()
        return driver

    return create_engine(
        "sqlite://", creator=create_connection, hide_parameters=True, **pool_options
    )


@contextmanager
def begin_file_transaction(file: Path, mode: str) -> Iterator[Connection]:
    """Yield one transaction on a file that no other connection uses, such as a backup."""
    engine = create_file_engine(file, mode, DEFAULT_TIMEOUTS.busy_s, poolclass=NullPool)
    with translate_errors(file), engine.begin() as connection:
        connection.exec_driver_sql("BEGIN")
        yield connection


@contextmanager
def connect_exclusively(file: Path, purpose: str, timeout_s: float) -> Iterator[sqlite3.Connection]:
    """Yield the only connection to `file`. Raises `BusyError` if another one stays open."""
    with translate_errors(file), closing(connect_file(file, timeout_s=timeout_s)) as driver:
        try:
            driver.executescript("PRAGMA locking_mode=EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            raise BusyError(
                f"cannot {purpose} while another process has {file} open. "
                "Stop `run`, `serve` and any program that uses the store"
            ) from None
        _configure_connection(driver)
        yield driver


def read_last_ids(connection: Connection) -> dict[str, int]:
    """Return the highest id that each table has ever assigned."""
    rows = connection.exec_driver_sql("SELECT name, seq FROM sqlite_sequence")
    return {row.name: row.seq for row in rows}


def set_last_id(connection: Connection, table: str, last_id: int) -> None:
    connection.exec_driver_sql("DELETE FROM sqlite_sequence WHERE name = ?", (table,))
    connection.exec_driver_sql("INSERT INTO sqlite_sequence VALUES (?, ?)", (table, last_id))


def copy_database(source_file: Path, target_file: Path) -> None:
    """Copy `source_file` page by page into the new `target_file`, which gets mode 0600."""
    target_file.touch(0o600)
    with (
        closing(connect_file(source_file, "ro")) as source,
        closing(connect_file(target_file)) as target,
    ):
        source.backup(target)


def replace_corrupt_file(file: Path, replacement: Path, timeout_s: float) -> None:
    """Move `replacement` over `file`. Raises `BusyError` if a process has `file` open."""
    with acquire_file_lock(file.parent, SETUP_LOCK, wait=True):
        with suppress(CorruptStoreError), connect_exclusively(file, "restore the store", timeout_s):
            pass
        _remove_journals(file)
        replacement.replace(file)


def create_store_file(file: Path) -> None:
    """Create the store under a temporary name, so that an incomplete `file` implies damage."""
    new_file = file.with_name(f"{file.name}.new")
    _remove_journals(new_file)
    new_file.unlink(missing_ok=True)
    new_file.touch(0o600)  # the journals inherit this mode
    with begin_file_transaction(new_file, "rw") as connection:
        schema.create_schema(connection)
    with closing(connect_file(new_file)) as driver:
        driver.execute("PRAGMA journal_mode=WAL")
    _remove_journals(file)
    new_file.replace(file)


def check_file_size(file: Path) -> None:
    """Raise `CorruptStoreError` if `file` is truncated.

    SQLite itself treats an empty file as a new database, and pads a partial page with zeros.
    """
    size = file.stat().st_size
    # After an interrupted checkpoint, the WAL holds the rest of the page.
    if size < _MIN_PAGE_BYTES or (size % _MIN_PAGE_BYTES and not Path(f"{file}-wal").exists()):
        raise CorruptStoreError(file, f"the file is truncated to {size} bytes")


def _remove_journals(file: Path) -> None:
    for suffix in ("-wal", "-shm", "-journal"):
        file.with_name(file.name + suffix).unlink(missing_ok=True)


def _configure_connection(driver: sqlite3.Connection) -> None:
    for pragma in ("foreign_keys=ON", "secure_delete=ON", "journal_size_limit=16000000"):
        driver.execute(f"PRAGMA {pragma}")
    driver.execute("PRAGMA schema_version").fetchall()  # opens the WAL index, or raises
