"""A store and a backup that release 0.1.0 wrote open with all of their data."""

import sqlite3
from contextlib import closing

import pytest

from stream_pca import Recognizer, Settings
from tests.contracts.interface import FIXTURE_DIRECTORY, copy_fixture
from tests.postgres import postgres  # noqa: F401 (a fixture)

ORIGINAL = FIXTURE_DIRECTORY / "faces.backup"


def query(file, statement):
    with closing(sqlite3.connect(f"{file.as_uri()}?immutable=1", uri=True)) as connection:
        return connection.execute(statement).fetchall()


def assert_has_original_rows(file, excluded_tables=()):
    """Compare every format 1 column of every table, apart from the format number."""
    tables = query(ORIGINAL, "SELECT name FROM sqlite_master WHERE type = 'table'")
    for table in {name for (name,) in tables} - set(excluded_tables):
        names = query(ORIGINAL, f"SELECT name FROM pragma_table_info('{table}')")
        statement = f"SELECT {', '.join(n for (n,) in names if n != 'format')} FROM {table}"
        expected = set(query(ORIGINAL, statement))
        assert expected, table
        assert expected <= set(query(file, statement)), table


def assert_is_usable(recognizer, directory):
    people = [(person.name, person.faces) for person in recognizer.people()]
    assert people == [("Ana", 2), ("ana", 1), ("Zoë", 2)]
    assert len(list(recognizer.sightings())) == 7
    assert recognizer.sighting_jpeg(3).startswith(b"\xff\xd8")
    assert [face.name for face in recognizer.identify(directory / "media/pair.jpg")] == [
        None,
        "Ana",
    ]
    (sighting,) = recognizer.watch(directory / "media/clip.mp4")
    assert sighting.name == "Zoë"
    assert sighting.id > 10
    assert recognizer.rebuild().as_json()["accepted"]


def test_store_keeps_every_row_when_opened(tmp_path):
    copy_fixture(tmp_path)
    Recognizer(tmp_path / "store").close()
    assert_has_original_rows(tmp_path / "store/store.sqlite")
    with Recognizer(tmp_path / "store") as recognizer:
        assert_is_usable(recognizer, tmp_path)


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_backup_keeps_every_row_when_restored(database, tmp_path, request):
    copy_fixture(tmp_path)
    url = request.getfixturevalue("postgres").new_database() if database == "postgresql" else None
    settings = Settings(database=url)
    Recognizer.restore(tmp_path / "faces.backup", tmp_path / "restored", settings)
    assert (tmp_path / "faces.backup").read_bytes() == ORIGINAL.read_bytes()
    with Recognizer(tmp_path / "restored", settings) as recognizer:
        recognizer.backup(tmp_path / "new.backup")
        assert_is_usable(recognizer, tmp_path)
    # Source leases belong to hosts, so PostgreSQL does not copy them.
    # The sequences skip the ids that the backup's store may have assigned since.
    excluded_tables = ["sqlite_sequence", "watched"] if url else ["sqlite_sequence"]
    assert_has_original_rows(tmp_path / "new.backup", excluded_tables)
