"""Backups, and moving a store between the two databases."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event

import numpy as np
import pytest

from stream_pca.errors import BusyError, InputError, StoreError, UsageError
from stream_pca.storage import STORE_FORMAT
from stream_pca.storage.backup import write_backup
from stream_pca.storage.restore import MIN_SKIPPED_IDS
from tests.storage.stores import (
    add_person,
    add_sighting,
    create_sample,
    read_tables,
    restore_backup,
    run_sql,
)


@pytest.fixture
def backup(store, tmp_path):
    with store.write() as tx:
        add_sighting(
            tx, add_person(tx, "Zoë"), sample=create_sample(bytes(range(256)) * 300), score=0.5
        )
        tx.checkpoints.save_arrays("basis", {"mean": np.arange(5.0)})
        tx.cursors.set_position("drift", 1)
        tx.processed_files.mark_processed("inbox", "a.jpg", (1, 2**62))
        tx.tombstones.add_tombstones({b"origin": 1.25})
        ben = add_person(tx, "Ben")
        add_sighting(tx, ben)
        tx.people.remove_person(ben)  # deletes the highest id of each table
    write_backup(store, tmp_path / "backup")
    return tmp_path / "backup"


def read_without_revisions(store):
    """Return every row. A restore over a store advances the revisions."""
    return {
        table: [row._asdict() | {"revision": None} for row in rows]
        for table, rows in read_tables(store).items()
    }


@pytest.mark.parametrize("backend", ["sqlite", "postgres"])
def test_restore_preserves_all_rows_across_backends(store, backup, create_location, backend):
    assert backup.stat().st_mode & 0o777 == 0o600
    restore_backup(backup, target := create_location(backend))
    with closing(target.open_store()) as restored:
        assert read_tables(restored) == read_tables(store)
        with restored.write() as tx:
            new_ids = add_person(tx, "Dee"), add_sighting(tx), tx.faces.get_last_id()
        assert [new_id - MIN_SKIPPED_IDS for new_id in new_ids] == [3, 3, 6]


def test_backup_during_writes_is_consistent(store, tmp_path, create_location):
    stop_requested, has_written = Event(), Event()

    def write_sightings():
        while not stop_requested.is_set():
            with store.write() as tx:
                add_sighting(tx)
            has_written.set()

    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(write_sightings)
        try:
            has_written.wait(20)
            write_backup(store, tmp_path / "backup")
        finally:
            stop_requested.set()
    future.result()
    restore_backup(tmp_path / "backup", target := create_location("sqlite"))
    with closing(target.open_store()) as copy, copy.read() as tx:
        tables = read_tables(copy)
        row_counts = {len(tables[name]) for name in ("events", "faces", "crops", "features")}
        assert row_counts == {tx.events.count_events("sighting")} != {0}


def test_restore_over_a_store_requires_overwrite(location, store, backup):
    expected = read_without_revisions(store)
    with store.write() as tx:
        add_person(tx, "Later")
    later = read_tables(store)
    store.close()
    with pytest.raises(UsageError, match="--yes"):
        restore_backup(backup, location)
    with store.acquire_lock("daemon", wait=False), pytest.raises(BusyError):
        restore_backup(backup, location, overwrite=True)
    assert read_tables(store) == later
    store.close()
    restore_backup(backup, location, overwrite=True)
    assert read_without_revisions(store) == expected


def test_invalid_backup_leaves_the_store_unchanged(location, store, backup, tmp_path):
    content, before, invalid_file = (
        backup.read_bytes(),
        read_tables(store),
        tmp_path / "invalid_file",
    )
    store.close()
    with pytest.raises(InputError):
        restore_backup(invalid_file, location, overwrite=True)
    middle = len(content) // 8192 * 4096
    zeroed_page = content[:middle] + bytes(4096) + content[middle + 4096 :]
    for data in b"", b"a text file" * 50, content[:middle], zeroed_page:
        invalid_file.write_bytes(data)
        with pytest.raises(StoreError, match="invalid_file"):
            restore_backup(invalid_file, location, overwrite=True)
    for statement in f"UPDATE state SET format = {STORE_FORMAT + 1}", "DROP TABLE crops":
        invalid_file.write_bytes(content)
        with closing(sqlite3.connect(invalid_file, isolation_level=None)) as connection:
            connection.execute(statement)
        with pytest.raises(StoreError, match=r"newer|damaged"):
            restore_backup(invalid_file, location, overwrite=True)
    assert read_tables(store) == before


def test_restore_over_a_newer_format_is_refused(location, store, backup):
    run_sql(store, f"UPDATE state SET format = {STORE_FORMAT + 1}")
    store.close()
    with pytest.raises(StoreError, match="newer"):
        restore_backup(backup, location, overwrite=True)


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
@pytest.mark.parametrize("intact_bytes", [0, 4096, 60_000])
def test_restore_replaces_a_damaged_store(location, store, backup, intact_bytes):
    expected = read_without_revisions(store)
    store.close()
    content = store.file.read_bytes()
    store.file.write_bytes(content[:intact_bytes] + b"\xff" * (len(content) - intact_bytes))
    with pytest.raises(UsageError, match="--yes"):
        restore_backup(backup, location)
    restore_backup(backup, location, overwrite=True)
    assert read_without_revisions(store) == expected


def test_invalid_destination_raises(store, tmp_path):
    with pytest.raises(StoreError, match="No such file"):
        write_backup(store, tmp_path / "absent" / "backup")
    for file in tmp_path, store.file:
        with pytest.raises(UsageError):
            write_backup(store, file)
