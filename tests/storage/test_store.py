"""Opening and vacuuming a store: permissions, foreign formats, damage and a file size limit."""

import os
import random
import signal
from contextlib import closing

import numpy as np
import pytest

from stream_pca.errors import BusyError, StoreError, UsageError
from stream_pca.storage import STORE_FORMAT
from stream_pca.storage.backup import write_backup
from tests.storage.stores import (
    SHORT_TIMEOUTS,
    add_person,
    add_sighting,
    create_sample,
    read_tables,
    restore_backup,
    run_sql,
)

sqlite_only = pytest.mark.parametrize("location", ["sqlite"], indirect=True)


def test_data_directory_is_private(location):
    previous_umask = os.umask(0)
    try:
        with closing(location.open_store()) as store, store.acquire_lock("daemon", wait=False):
            with store.write() as tx:
                add_person(tx, "Ana")
            files = list(location.directory.iterdir())
            assert {file.stat().st_mode & 0o777 for file in files} == {0o600}
    finally:
        os.umask(previous_umask)
    assert location.directory.stat().st_mode & 0o777 == 0o700


def test_newer_format_is_refused_and_unmodified(location, store):
    run_sql(store, f"UPDATE state SET format = {STORE_FORMAT + 1}")
    rows = read_tables(store)
    store.close()
    files = {file: file.read_bytes() for file in location.directory.iterdir()}
    with pytest.raises(StoreError, match="newer"):
        location.open_store()
    assert {file: file.read_bytes() for file in location.directory.iterdir()} == files
    assert read_tables(store) == rows


def test_database_of_another_program_is_refused(location, store):
    run_sql(store, "ALTER TABLE state RENAME COLUMN format TO capital")
    with pytest.raises(StoreError, match="not a stream-pca store"):
        location.open_store()


def test_damaged_checkpoint_raises_store_error(store):
    with store.write() as tx:
        tx.checkpoints.save_arrays("basis", {"mean": np.arange(99.0)})
        assert tx.checkpoints.load_arrays("basis")["mean"][98] == 98
    run_sql(store, "UPDATE checkpoints SET arrays = substr(arrays, 1, 200)")
    with pytest.raises(StoreError, match="damaged"), store.read() as tx:
        tx.checkpoints.load_arrays("basis")


@sqlite_only
@pytest.mark.parametrize("intact_fraction", [0, 0.01, 0.5])
def test_damaged_file_raises_store_error(location, store, intact_fraction):
    with store.write() as tx:
        for _ in range(20):
            add_sighting(tx, sample=create_sample(bytes(20_000)))
    store.close()
    content = store.file.read_bytes()
    intact_bytes = int(intact_fraction * len(content))
    store.file.write_bytes(
        damaged := content[:intact_bytes] + random.Random(0).randbytes(len(content) - intact_bytes)
    )
    with (
        pytest.raises(StoreError, match=r"store\.sqlite"),
        closing(location.open_store()) as reopened,
    ):
        read_tables(reopened)
    assert store.file.read_bytes() == damaged


@sqlite_only
@pytest.mark.parametrize("kept_bytes", [0, 1, 100, 4096, -4096, -1])
def test_truncated_file_raises_until_it_is_restored(location, store, tmp_path, kept_bytes):
    with store.write() as tx:
        add_person(tx, "Ana")
    write_backup(store, tmp_path / "backup")
    store.close()
    store.file.write_bytes(truncated := store.file.read_bytes()[:kept_bytes])
    with pytest.raises(StoreError):
        location.open_store()
    with pytest.raises(UsageError):
        restore_backup(tmp_path / "backup", location)
    assert store.file.read_bytes() == truncated
    restore_backup(tmp_path / "backup", location, overwrite=True)
    with closing(location.open_store()) as restored, restored.read() as tx:
        assert tx.people.count_people() == 1


def test_store_is_recreated_after_a_kill_during_creation(location):
    prelude = """
import signal
from sqlalchemy import event
event.listen(schema.faces, "after_create", lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL))
"""
    with location.start_process("", prelude=prelude) as process:
        assert process.wait(120) == -signal.SIGKILL
    with closing(location.open_store()) as store, store.write() as tx:
        assert add_person(tx, "Ana") == 1
    assert not list(location.directory.glob("*.new*"))


@sqlite_only
def test_file_size_limit_loses_no_committed_row(location):
    script = """
import resource
from stream_pca.errors import StoreError

def write_sighting():
    with store.write() as tx:
        event_id = add_sighting(tx, sample=create_sample(bytes(30_000)))
    print(event_id)

_, hard_limit = resource.getrlimit(resource.RLIMIT_FSIZE)
resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, hard_limit))
try:
    for _ in range(100):
        write_sighting()
except StoreError:
    print("full")
resource.setrlimit(resource.RLIMIT_FSIZE, (hard_limit, hard_limit))
write_sighting()
"""
    *before, full, after = location.start_process(script).communicate(timeout=120)[0].split()
    assert before and full == "full"
    with closing(location.open_store()) as store, store.read() as tx:
        ids = [event.id for event in tx.events.list_events(0, 200)]
        assert (
            ids == [*map(int, before), int(after)] == list(tx.embeddings.get_sighting_samples(ids))
        )


def test_vacuum_leaves_no_deleted_byte(request, location, store):
    def read_stored_bytes():
        if location.url:
            return request.getfixturevalue("postgres").read_database_files(location.url)
        return b"".join(file.read_bytes() for file in location.directory.iterdir())

    rng = random.Random(3)
    crops = {name: rng.randbytes(9000) for name in ("Zebedee", "Ana", "Ben")}
    for _ in range(10):
        for name, crop in crops.items():
            with store.write() as tx:
                add_sighting(
                    tx,
                    add_person(tx, name, create_sample(crop)),
                    sample=create_sample(crop),
                    file=f"{name}.jpg",
                )
    markers = [b"Zebedee", crops["Zebedee"][100:132], crops["Zebedee"][-40:]]
    before = read_stored_bytes()
    assert all(marker in before for marker in markers)
    with store.write() as tx:
        tx.people.remove_person(tx.people.get_id("Zebedee"))
    with store.acquire_lock("learner", wait=True):
        store.vacuum()
    after = read_stored_bytes()
    assert not any(marker in after for marker in markers)
    assert crops["Ana"][100:132] in after


def test_vacuum_times_out_while_an_old_snapshot_is_open(location):
    with closing(location.open_store(timeouts=SHORT_TIMEOUTS)) as store:
        with store.write() as tx:
            ana = add_person(tx, "Ana")
        with store.read() as old_snapshot:
            old_snapshot.people.list_people()
            with store.write() as tx:
                tx.people.remove_person(ana)
            with pytest.raises(BusyError):
                store.vacuum()


@sqlite_only
def test_sqlite_backend_imports_no_postgres_module(location):
    script = "print([name for name in sys.modules if 'psycopg' in name or 'postgres' in name])"
    assert location.start_process(script).communicate(timeout=120)[0] == "[]\n"
