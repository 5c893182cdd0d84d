"""Which files a backup replaces, and what an interrupted one leaves."""

import signal
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from stream_pca.errors import StoreError, UsageError
from stream_pca.storage import STORE_FORMAT
from stream_pca.storage.backup import write_backup
from stream_pca.storage.directories import create_scratch_directory
from tests.servers import wait_until
from tests.storage.stores import add_person, add_sighting, create_sample, run_sql

sqlite_only = pytest.mark.parametrize("location", ["sqlite"], indirect=True)

# Pauses a backup while its temporary copy exists.
PAUSE_SCRIPT = """
from stream_pca.storage.backup import write_backup

export_file = store.backend.export_file
store.backend.export_file = lambda file: (export_file(file), print(), input())
write_backup(store, Path({file!r}))
"""


@pytest.fixture
def backup(store, tmp_path):
    with store.write() as tx:
        add_sighting(
            tx, add_person(tx, "Ana", create_sample(b"crop"), create_sample(), create_sample())
        )
        add_person(tx, "Ben")
        tx.checkpoints.save_arrays("basis", {"mean": np.arange(99.0)})
    (tmp_path / "backups").mkdir()
    write_backup(store, tmp_path / "backups/faces.backup")
    return tmp_path / "backups/faces.backup"


def query_file(file, statement):
    with closing(sqlite3.connect(file, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def assert_is_refused(store, file, error_type):
    content, siblings = file.read_bytes(), set(file.parent.iterdir())
    with pytest.raises(error_type):
        write_backup(store, file)
    assert (file.read_bytes(), set(file.parent.iterdir())) == (content, siblings)


def test_backup_of_the_same_store_is_replaced(store, backup, tmp_path):
    with store.write() as tx:
        add_person(tx, "Cy")
    (tmp_path / "link").symlink_to(backup)
    (tmp_path / "empty").touch()
    for file in tmp_path / "link", tmp_path / "empty":
        write_backup(store, file)
    for file in backup, tmp_path / "empty":
        assert query_file(file, "SELECT count(*) FROM people") == [(3,)]
    assert list(backup.parent.iterdir()) == [backup]


def test_other_files_are_not_replaced(store, backup, create_location, tmp_path):
    query_file(tmp_path / "other.db", "CREATE TABLE invoices (total)")
    (tmp_path / "notes.txt").write_text("some notes\n" * 20)
    (tmp_path / "newer.backup").write_bytes(backup.read_bytes())
    query_file(tmp_path / "newer.backup", f"UPDATE state SET format = {STORE_FORMAT + 1}")
    with closing(create_location("sqlite").open_store()) as other_store:
        write_backup(other_store, tmp_path / "other.backup")
    for name in "other.db", "notes.txt", "newer.backup", "other.backup", other_store.file:
        assert_is_refused(store, tmp_path / name, UsageError)


def test_live_store_with_the_same_id_is_not_replaced(store, backup, create_location):
    (location := create_location("sqlite")).directory.mkdir()
    (location.directory / "store.sqlite").write_bytes(backup.read_bytes())
    with closing(location.open_store()) as duplicate:
        for file in duplicate.file, duplicate.directory / "store.sqlite-wal":
            with pytest.raises(UsageError):
                write_backup(store, file)
    for lock_file in duplicate.directory.glob("*.lock"):
        lock_file.unlink()
    assert_is_refused(store, duplicate.file, UsageError)


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM people",
        "DELETE FROM people WHERE name = 'Ben'",
        "DELETE FROM crops WHERE face_id = 1",
        "UPDATE crops SET jpeg = substr(jpeg, 1, 2) WHERE face_id = 1",
        "UPDATE features SET vector = substr(vector, 1, 6) WHERE face_id = 1",
        "UPDATE checkpoints SET arrays = substr(arrays, 1, 200)",
    ],
)
def test_damaged_store_is_copied_only_to_a_new_file(store, backup, statement):
    run_sql(store, statement)
    assert_is_refused(store, backup, StoreError)
    for _ in range(2):  # the second replaces a backup that has the same damage
        write_backup(store, backup.with_name("new.backup"))


@sqlite_only
def test_store_with_a_damaged_page_is_not_copied(location, store, backup):
    store.close()
    query = "SELECT rootpage FROM sqlite_master WHERE name = 'crops'"
    ((page_number,),) = query_file(store.file, query)
    with store.file.open("r+b") as stream:
        stream.seek((page_number - 1) * 4096)
        stream.write(bytes(4096))
    assert_is_refused(store, backup, StoreError)


def test_emptied_store_replaces_its_backup_only_after_an_erasure(store, backup):
    with store.write() as tx:
        for person_id in tx.people.list_names():
            tx.people.remove_person(person_id)
    assert_is_refused(store, backup, StoreError)
    with store.write() as tx:
        tx.tombstones.add_tombstones({b"digest": 1.0})
    write_backup(store, backup)
    assert query_file(backup, "SELECT name FROM people") == []


@sqlite_only
@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGKILL])
def test_killed_backup_leaves_no_copy(location, backup, signal_number):
    content = backup.read_bytes()
    with location.start_process(PAUSE_SCRIPT.format(file=str(backup))) as process:
        process.stdout.readline()
        assert len(list(backup.parent.glob("*/store.sqlite"))) == 1
        process.send_signal(signal_number)
        assert process.wait(60) == -signal_number
    wait_until(lambda: list(backup.parent.iterdir()) == [backup])
    assert backup.read_bytes() == content


@sqlite_only
def test_stale_copies_are_removed_and_active_ones_kept(location, store, backup):
    for parent, operation in (
        (backup.parent, lambda: write_backup(store, backup)),
        (location.directory, store.vacuum),
        (location.directory, lambda: location.open_store().close()),
    ):
        with create_scratch_directory(parent) as active:
            (stale := parent / ".stream-pca-abcd1234").mkdir()
            for directory in stale, active:
                (directory / "store.sqlite").write_bytes(b"partial")
            operation()
            assert (stale.exists(), active.exists()) == (False, True)
        assert not active.exists()
