"""Upgrades from format 1, on both databases."""

import shutil
import signal
import sqlite3
from contextlib import closing, contextmanager

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import MetaData, NullPool, create_engine, inspect, select

from stream_pca.errors import BusyError
from stream_pca.storage import STORE_FORMAT, schema
from stream_pca.storage.migrations import upgrade_schema
from tests.contracts.interface import FIXTURE_DIRECTORY
from tests.storage.stores import SHORT_TIMEOUTS, read_tables, restore_backup

RELEASED_STORE = FIXTURE_DIRECTORY / "store/store.sqlite"

# For each input line, forks a child that opens the store and kills itself after that number of
# modifying statements, or else at the last one. Forking saves the imports of a new interpreter.
KILL_SCRIPT = """
import itertools, signal
from sqlalchemy import Engine, event

counter = itertools.count(1)

@event.listens_for(Engine, "after_cursor_execute")
def kill_process(connection, cursor, statement, *_):
    if statement.split()[0] in ("ALTER", "CREATE", "UPDATE"):
        if next(counter) == int(line) or statement.startswith("UPDATE state"):
            os.kill(os.getpid(), signal.SIGKILL)

import alembic.script
for line in sys.stdin:
    if not os.fork():
        break
    print(os.waitstatus_to_exitcode(os.wait()[1]))
else:
    sys.exit()
"""


@contextmanager
def connect_directly(location, application_name="test"):
    """Yield a connection that neither checks nor upgrades the store."""
    if location.url:
        from stream_pca.storage.backends.postgres import parse_database_url

        options = parse_database_url(location.secret_url) | {"application_name": application_name}
        engine = create_engine("postgresql+psycopg://", connect_args=options, poolclass=NullPool)
    else:
        engine = create_engine(f"sqlite:///{location.directory}/store.sqlite", poolclass=NullPool)
    with engine.begin() as connection:
        yield connection


def read_rows(connection):
    tables = MetaData()
    tables.reflect(connection)
    return {
        name: connection.execute(select(table).order_by(*table.primary_key)).mappings().all()
        for name, table in tables.tables.items()
    }


def describe_schema(connection):
    """Include what `compare_metadata` ignores: keys, conditions of indexes and AUTOINCREMENT."""
    inspector = inspect(connection)
    description = {
        table: (
            {c["name"]: (str(c["type"]), c["nullable"], c["default"]) for c in columns},
            inspector.get_pk_constraint(table),
            sorted(map(str, inspector.get_foreign_keys(table))),
            inspector.get_unique_constraints(table),
        )
        for (_, table), columns in inspector.get_multi_columns().items()
    }
    queries = {
        "sqlite": [
            "SELECT sql FROM sqlite_master WHERE type = 'index'",
            "SELECT name FROM sqlite_master WHERE sql LIKE '%AUTOINCREMENT%'",
        ],
        "postgresql": [
            "SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'",
            "SELECT relname, attname FROM pg_attribute JOIN pg_class ON oid = attrelid"
            " WHERE relkind = 'r' AND attstattarget = 0 AND attnum > 0",
        ],
    }[connection.dialect.name]
    return description, [set(connection.exec_driver_sql(query)) for query in queries]


@pytest.fixture
def released_rows():
    engine = create_engine(f"sqlite:///file:{RELEASED_STORE}?immutable=1&uri=true")
    with engine.connect() as connection:
        return read_rows(connection)


@pytest.fixture
def old_location(location, released_rows):
    """The location of a format 1 store with the rows that release 0.1.0 wrote."""
    location.directory.mkdir()
    if not location.url:
        shutil.copy(RELEASED_STORE, location.directory)
        return location
    with connect_directly(location) as connection:
        upgrade_schema(connection, 0, 1)
        tables = MetaData()
        tables.reflect(connection)
        for table in tables.sorted_tables:
            connection.execute(table.insert(), list(map(dict, released_rows[table.name])))
    return location


def assert_is_upgraded(location, released_rows):
    with connect_directly(location) as connection:
        rows = read_rows(connection)
    assert [row["format"] for row in rows["state"]] == [STORE_FORMAT]
    for table, expected in released_rows.items():
        columns = [column for column in expected[0] if column != "format"]
        actual_values, expected_values = (
            {tuple(row[column] for column in columns) for row in table_rows}
            for table_rows in (rows[table], expected)
        )
        assert actual_values == expected_values, table


def test_baseline_is_the_released_schema(tmp_path):
    released = create_engine(f"sqlite:///file:{RELEASED_STORE}?immutable=1&uri=true")
    with released.connect() as expected, create_engine("sqlite://").begin() as actual:
        upgrade_schema(actual, 0, 1)
        assert describe_schema(actual) == describe_schema(expected)


def test_upgraded_store_has_the_schema_of_a_new_store(old_location, create_location, released_rows):
    new_location = create_location("postgres" if old_location.url else "sqlite")
    for location in old_location, new_location:
        location.open_store().close()
    with connect_directly(old_location) as upgraded, connect_directly(new_location) as new:
        assert compare_metadata(MigrationContext.configure(upgraded), schema.metadata) == []
        assert describe_schema(upgraded) == describe_schema(new)
    assert_is_upgraded(old_location, released_rows)


@pytest.mark.parametrize("location", ["postgres"], indirect=True)
def test_upgrade_deletes_the_planners_samples_of_personal_data(old_location, postgres):
    query = "SELECT attname FROM pg_stats WHERE tablename IN ('events', 'features')"
    postgres.execute_sql("ANALYZE", old_location.url)
    assert {("source",), ("vector",)} <= set(postgres.execute_sql(query, old_location.url))
    old_location.open_store().close()
    postgres.execute_sql("ANALYZE", old_location.url)
    assert {("source",), ("vector",)}.isdisjoint(postgres.execute_sql(query, old_location.url))


def test_killed_upgrade_changes_nothing(old_location, released_rows):
    with connect_directly(old_location) as connection:
        before = describe_schema(connection), read_rows(connection)
    with old_location.start_process("", prelude=KILL_SCRIPT) as process:
        for statement_count in 1, 3, 8, 0:  # 0 is the last statement before the commit
            print(statement_count, file=process.stdin, flush=True)
            assert int(process.stdout.readline()) == -signal.SIGKILL
            with connect_directly(old_location) as connection:
                assert (describe_schema(connection), read_rows(connection)) == before
    old_location.open_store().close()
    assert_is_upgraded(old_location, released_rows)
    files = {file.name for file in old_location.directory.iterdir() if file.suffix != ".lock"}
    assert files <= {"store.sqlite"}


def test_concurrent_processes_upgrade_once(old_location, released_rows):
    script = "print('alembic' in sys.modules)"
    processes = old_location.start_concurrent_processes(script, 3)
    outputs = sorted(process.stdout.read() for process in processes)
    assert [process.wait(120) for process in processes] == [0] * 3
    assert outputs == ["False\n", "False\n", "True\n"]
    assert_is_upgraded(old_location, released_rows)


def test_store_is_not_upgraded_under_an_older_process(old_location, released_rows):
    with connect_directly(old_location, application_name="stream-pca 0123abcd") as older_process:
        before = read_rows(older_process)
        with pytest.raises(BusyError):
            old_location.open_store(timeouts=SHORT_TIMEOUTS)
        assert read_rows(older_process) == before
    old_location.open_store().close()
    assert_is_upgraded(old_location, released_rows)


def test_restore_upgrades_a_copy_and_leaves_none(location, tmp_path):
    (tmp_path / "backups").mkdir()
    backup = tmp_path / "backups/faces.backup"
    shutil.copy(FIXTURE_DIRECTORY / "faces.backup", backup)
    restore_backup(backup, location)
    assert list(backup.parent.iterdir()) == [backup]
    assert backup.read_bytes() == (FIXTURE_DIRECTORY / "faces.backup").read_bytes()
    assert {f.name for f in location.directory.iterdir() if f.suffix != ".lock"} <= {"store.sqlite"}
    with closing(location.open_store()) as store:
        assert read_tables(store)["state"][0].format == STORE_FORMAT


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
def test_backup_that_is_copied_into_a_data_directory_becomes_a_store(location):
    location.directory.mkdir()
    shutil.copy(FIXTURE_DIRECTORY / "faces.backup", location.directory / "store.sqlite")
    location.open_store().close()
    with closing(sqlite3.connect(location.directory / "store.sqlite")) as connection:
        assert connection.execute("PRAGMA journal_mode").fetchone() == ("wal",)
