"""The store as a PostgreSQL database, which many hosts share."""

import re
import secrets
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from hashlib import blake2b
from pathlib import Path
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import Connection, create_engine, func, select, text
from sqlalchemy.exc import DBAPIError

from stream_pca.errors import BusyError, StoreError, UsageError
from stream_pca.records.names import escape_undecodable
from stream_pca.settings.secrets import SecretUrl
from stream_pca.storage import schema
from stream_pca.storage.backends import sqlite_files
from stream_pca.storage.backends.base import StoreTimeouts
from stream_pca.storage.backends.sqlite_files import begin_file_transaction
from stream_pca.storage.directories import create_private_directory
from stream_pca.storage.errors import translate_errors
from stream_pca.storage.locks import create_busy_error
from stream_pca.storage.migrations import read_format, upgrade_schema
from stream_pca.storage.repositories.base import IDS_PER_QUERY

_URL_SCHEME = re.compile(r"\Apostgres(ql)?(\+psycopg)?://")

# Each peer closes the connection after 5 s without a reply, which releases a lost host's locks.
_KEEPALIVE = {"keepalives_idle": 2, "keepalives_interval": 1, "keepalives_count": 3}
_CLIENT_OPTIONS = {"tcp_user_timeout": 5000, "connect_timeout": 3, "client_encoding": "utf8"}
_SERVER_OPTIONS = {f"tcp_{name}": value for name, value in _KEEPALIVE.items()} | {
    "tcp_user_timeout": 5000,
    "idle_session_timeout": 0,  # a lock's connection is idle while its holder works
    "jit": "off",
}

# The planner's statistics would retain samples of these columns, which `vacuum` cannot erase. A
# source can be named by a path, and a path can contain a person's name.
_UNSAMPLED_COLUMNS = {
    "people": ("name", "name_key"),
    "former_names": ("name", "name_key"),
    "events": ("detail", "source"),
    "watched": ("source",),
    "audit_log": ("source", "actor", "token_name"),
    "access_tokens": ("name",),
    "receivers": ("label", "filter", "error"),
    "checkpoints": ("name",),
    "stored_sources": ("name", "url"),
    "stored_receivers": ("url",),
    "crops": ("jpeg",),
    "features": ("vector",),
    "face_codes": ("code",),
    "frigate_objects": ("label",),
    "scenes": ("jpeg",),
    "scene_faces": ("vector",),
    "gallery_chunks": ("content",),
}

_WRITER_LOCK = "writer"
_POLL_INTERVAL_S = 0.1
_DISCONNECT_TIMEOUT_S = 1
"""The server lists a connection for a moment after it is closed."""

# Whether a session can still see, or VACUUM would keep, rows deleted before transaction `since`.
_HAS_OLD_SNAPSHOTS = text(
    "SELECT pg_snapshot_xmin(pg_current_snapshot()) <= CAST(:since AS xid8) OR EXISTS ("
    "SELECT FROM pg_stat_activity WHERE datname = current_database() AND usesysid IS NOT NULL"
    " AND age(backend_xmin) >= age(xid(CAST(:since AS xid8))))"
)
_HAS_OTHER_CLIENTS = text(
    "SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database()"
    " AND starts_with(application_name, 'stream-pca ')"
    " AND NOT starts_with(application_name, :ignored_prefix))"
)
# The prefix of `application_name`, which distinguishes this release's processes from older ones.
_APPLICATION_PREFIX = f"stream-pca format {schema.STORE_FORMAT} "


class _ThreadLocks(threading.local):
    def __init__(self) -> None:
        self.connections: dict[str, Connection] = {}


class PostgresBackend:
    """Implements `DatabaseBackend` with advisory locks."""

    def __init__(self, directory: Path, url: SecretUrl, timeouts: StoreTimeouts) -> None:
        params, self._timeouts = parse_database_url(url), timeouts
        port = f":{params['port']}" if "port" in params else ""
        self.location = f"postgresql://{params.get('host', '')}{port}/{params.get('dbname', '')}"
        self.host = escape_undecodable(f"{socket.gethostname()}:{directory.resolve()}")
        server_options = _SERVER_OPTIONS | {"lock_timeout": round(timeouts.busy_s * 1000)}
        options = [f"-c {name}={value}" for name, value in server_options.items()]
        params["options"] = " ".join([*options, params.get("options", "")])
        params["application_name"] = self._client_name = _APPLICATION_PREFIX + secrets.token_hex(4)
        self._engine = create_engine(
            "postgresql+psycopg://",
            connect_args=_KEEPALIVE | _CLIENT_OPTIONS | params,
            isolation_level="AUTOCOMMIT",  # `begin_transaction` sends its own BEGIN
            pool_pre_ping=True,
            max_overflow=-1,
            hide_parameters=True,
            use_native_hstore=False,
        )
        self._locks = _ThreadLocks()
        try:
            with translate_errors(directory):
                create_private_directory(directory)
            self._create_or_upgrade_schema()
        except StoreError:
            self.close()
            raise

    @contextmanager
    def begin_transaction(self, *, write: bool) -> Iterator[Connection]:
        with translate_errors(self.location), ExitStack() as stack:
            locks = self._get_lock_connections()
            # On the lock's own connection, a write cannot commit once the lock is lost.
            is_fenced = write and locks
            connection = locks[-1] if is_fenced else stack.enter_context(self._engine.connect())
            stack.enter_context(connection.begin())
            idle_timeout_s = self._timeouts.idle_writer_s
            connection.exec_driver_sql(
                "BEGIN ISOLATION LEVEL READ COMMITTED;"
                f"SET LOCAL idle_in_transaction_session_timeout = '{idle_timeout_s}s';"
                f"SELECT pg_advisory_xact_lock({_get_lock_key(_WRITER_LOCK)})"
                if write
                else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
            )
            yield connection

    @contextmanager
    def acquire_lock(self, name: str, *, wait: bool) -> Iterator[None]:
        # Polled, because the snapshot of a waiting statement would make `vacuum` retain rows.
        with ExitStack() as stack:
            with translate_errors(self.location):
                connection = self._engine.connect()
                stack.callback(_release_locks, connection)
                try_lock = select(func.pg_try_advisory_lock(_get_lock_key(name)))
                while not _query_scalar(connection, try_lock):
                    if not wait:
                        raise create_busy_error(name, self.location)
                    time.sleep(_POLL_INTERVAL_S)
            self._locks.connections[name] = connection
            stack.callback(self._locks.connections.pop, name)
            yield

    @contextmanager
    def acquire_exclusive_access(self, purpose: str) -> Iterator[None]:
        self._check_no_other_clients(purpose, self._client_name)
        with self.acquire_lock(_WRITER_LOCK, wait=True):
            yield

    def read_last_ids(self) -> dict[str, int]:
        with self.begin_transaction(write=False) as connection:
            return _read_last_ids(connection)

    def get_used_bytes(self) -> int:
        """Return the size of the tables, including free space that the server has not reused."""
        sizes = (func.pg_total_relation_size(name) for name in schema.metadata.tables)
        with self.begin_transaction(write=False) as connection:
            return sum(connection.execute(select(*sizes)).one())

    def vacuum(self) -> None:
        """The server's write-ahead log, replicas and backups are not affected."""
        with translate_errors(self.location), self._engine.connect() as connection:
            since = _query_scalar(connection, text("SELECT CAST(pg_current_xact_id() AS text)"))
            condition = _HAS_OLD_SNAPSHOTS.bindparams(since=since)
            if not _wait_until_false(connection, condition, self._timeouts.busy_s):
                raise BusyError(f"erasure is incomplete: a transaction on {self.location} is open")
            old_files = _read_file_nodes(connection)
            connection.exec_driver_sql(f"VACUUM FULL {', '.join(schema.metadata.tables)}")
            # For a role without the privilege, the server only warns and skips the table.
            if skipped := old_files.items() & _read_file_nodes(connection).items():
                tables = ", ".join(sorted(table for table, _ in skipped))
                raise StoreError(
                    f"erasure is incomplete: this role may not rewrite the tables {tables} of "
                    f"{self.location}, so their files still hold the deleted rows. Repeat the "
                    "command with the tables' owner as the user in `database`"
                )

    def export_file(self, file: Path) -> None:
        with (
            self.begin_transaction(write=False) as source,
            begin_file_transaction(file, "rw") as target,
        ):
            schema.metadata.create_all(target, checkfirst=False)
            _copy_rows(source, target)
            for table, last_id in _read_last_ids(source).items():
                sqlite_files.set_last_id(target, table, last_id)

    def import_file(self, file: Path) -> None:
        with (
            self.begin_transaction(write=True) as target,
            begin_file_transaction(file, "ro") as source,
        ):
            target.exec_driver_sql(f"TRUNCATE {', '.join(schema.metadata.tables)}")
            _copy_rows(source, target)
            last_ids = sqlite_files.read_last_ids(source)
            for (
                table
            ) in schema.AUTOINCREMENT_TABLES:  # unlike setval, this is undone if the restore fails
                next_id = int(last_ids.get(table, 0)) + 1
                target.exec_driver_sql(f"ALTER SEQUENCE {table}_id_seq RESTART WITH {next_id}")
            target.exec_driver_sql(f"ANALYZE {', '.join(schema.metadata.tables)}")
            # A client may have connected since `acquire_exclusive_access`.
            self._check_no_other_clients("restore the store", self._client_name)

    def close(self) -> None:
        self._engine.dispose()

    def _get_lock_connections(self) -> list[Connection]:
        """Return the connections of this thread's locks. Raises `BusyError` if one is closed."""
        for name, connection in self._locks.connections.items():
            if not _is_alive(connection):
                raise BusyError(f"the {name} lock was lost with the connection to {self.location}")
        return list(self._locks.connections.values())

    def _check_no_other_clients(self, purpose: str, ignored_prefix: str) -> None:
        """Raise `BusyError` if a stream-pca is connected whose name lacks `ignored_prefix`."""
        condition = _HAS_OTHER_CLIENTS.bindparams(ignored_prefix=ignored_prefix)
        with translate_errors(self.location), self._engine.connect() as connection:
            if not _wait_until_false(connection, condition, _DISCONNECT_TIMEOUT_S):
                raise BusyError(
                    f"cannot {purpose} while another stream-pca is using {self.location}; "
                    "stop it on every host first"
                )

    def _create_or_upgrade_schema(self) -> None:
        with self.begin_transaction(write=False) as connection:
            if read_format(connection, self.location) == schema.STORE_FORMAT:
                return
        with self.begin_transaction(write=True) as connection:
            stored_format = read_format(connection, self.location)
            if stored_format is None:
                _create_tables(connection)
            elif stored_format < schema.STORE_FORMAT:
                # An older release checks the format only when it starts, and would keep writing.
                purpose = f"upgrade the store to format {schema.STORE_FORMAT}"
                self._check_no_other_clients(purpose, _APPLICATION_PREFIX)
                upgrade_schema(connection, stored_format)
                self._check_no_other_clients(purpose, _APPLICATION_PREFIX)


def _create_tables(connection: Connection) -> None:
    # Declaring these options in `schema` would import this dialect for SQLite stores too.
    for table in schema.metadata.tables.values():
        for index in table.indexes:
            index.dialect_kwargs["postgresql_where"] = index.dialect_options["sqlite"]["where"]
    schema.create_schema(connection)
    for name, columns in _UNSAMPLED_COLUMNS.items():
        for column in columns:
            connection.exec_driver_sql(f"ALTER TABLE {name} ALTER {column} SET STATISTICS 0")


def _read_last_ids(connection: Connection) -> dict[str, int]:
    last_id = "SELECT last_value - CAST(NOT is_called AS int) FROM {}_id_seq"
    return {
        table: connection.scalar(text(last_id.format(table)))
        for table in schema.AUTOINCREMENT_TABLES
    }


def _read_file_nodes(connection: Connection) -> dict[str, int]:
    """Return the number of each table's file, which changes when the table is rewritten."""
    nodes = (func.pg_relation_filenode(name).label(name) for name in schema.metadata.tables)
    return dict(connection.execute(select(*nodes)).mappings().one())


def parse_database_url(url: SecretUrl) -> dict[str, Any]:
    """Return libpq's connection parameters. Raises `UsageError` if `url` is malformed."""
    # No message quotes `url`, since any part of a malformed URL can be the password.
    message = "`database` must be a URL like postgresql://USER:PASSWORD@HOST:5432/NAME"
    if not _URL_SCHEME.match(url.reveal()):
        raise UsageError(message)
    try:
        return conninfo_to_dict(_URL_SCHEME.sub("postgresql://", url.reveal()))
    except (psycopg.Error, UnicodeError):
        raise UsageError(f"{message}, with only libpq's parameters after a ?") from None


def _get_lock_key(name: str) -> int:
    return int.from_bytes(blake2b(f"stream-pca {name}".encode(), digest_size=7).digest())


def _query_scalar(connection: Connection, query: Any) -> Any:
    """Run `query` in autocommit mode."""
    with connection.begin():
        return connection.scalar(query)


def _wait_until_false(connection: Connection, condition: Any, timeout_s: float) -> bool:
    """Return whether `condition` became false within `timeout_s`."""
    deadline_s = time.monotonic() + timeout_s
    while (is_true := _query_scalar(connection, condition)) and time.monotonic() < deadline_s:
        time.sleep(_POLL_INTERVAL_S)
    return not is_true


def _is_alive(connection: Connection) -> bool:
    """Ping through the driver, since SQLAlchemy would silently replace a lost connection."""
    if connection.invalidated:
        return False
    driver: Any = connection.connection.driver_connection
    try:
        driver.execute("")
    except psycopg.Error:
        connection.invalidate()
    return not connection.invalidated


def _release_locks(connection: Connection) -> None:
    with connection:
        try:
            if not connection.invalidated:
                _query_scalar(connection, select(func.pg_advisory_unlock_all()))
        except DBAPIError:
            connection.invalidate()  # closing the connection also releases its locks


def _copy_rows(source: Connection, target: Connection) -> None:
    """Copy all tables in batches, except the source leases, which the new hosts acquire."""
    for table in schema.metadata.sorted_tables:
        if table is not schema.source_leases:
            has_large_rows = table in (schema.checkpoints, schema.gallery_chunks)
            batch_size = 1 if has_large_rows else IDS_PER_QUERY
            rows = source.execute(select(table).execution_options(yield_per=batch_size))
            with rows:
                for batch in rows.partitions():
                    target.execute(table.insert(), [row._asdict() for row in batch])
