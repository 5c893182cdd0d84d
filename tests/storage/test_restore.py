"""What a restore keeps of the store that it replaces."""

import json
from contextlib import closing

import pytest
from typer.testing import CliRunner

from stream_pca import Recognizer, Settings
from stream_pca.cli.app import app
from stream_pca.errors import BusyError
from stream_pca.records.receivers import Receiver
from stream_pca.storage.backup import write_backup
from tests.scenes import ANA, BEN, CY, render_portraits
from tests.servers import wait_until
from tests.storage.stores import (
    SHORT_TIMEOUTS,
    add_person,
    add_sighting,
    read_tables,
    restore_backup,
)

RECEIVER = Receiver("webhook-0123456789ab", "webhook", "label", "destination")

PAUSE_SCRIPT = """
store.close()
with stage_restore(Path({file!r}), store.directory, location.secret_url, overwrite=True, now=0):
    print()
    input()
"""


@pytest.fixture
def backup(store, tmp_path):
    """A backup with person 1 and event 1, of a store that has reached person 3 and event 3."""
    with store.write() as tx:
        add_sighting(tx, add_person(tx, "Ana"))
        tx.receivers.register_receiver(RECEIVER, 0)
        tx.cursors.set_position("drift", 1)
    write_backup(store, tmp_path / "backup")
    with store.write() as tx:
        for name in "Ben", "Cy":
            add_sighting(tx, add_person(tx, name))
        for cursor in RECEIVER.key, "drift":
            tx.cursors.set_position(cursor, 3)
    store.close()
    return tmp_path / "backup"


def add_person_and_event(location):
    with closing(location.open_store()) as store, store.write() as tx:
        return add_person(tx, "Dee"), add_sighting(tx)


def test_ids_continue_after_those_of_the_replaced_store(location, backup):
    for expected_id in 4, 5:
        restore_backup(backup, location, overwrite=True)
        assert add_person_and_event(location) == (expected_id, expected_id)


def test_ids_of_a_lost_store_are_not_reused(backup, create_location):
    highest_id = 3
    for now in 0, 3600:
        restore_backup(backup, location := create_location("sqlite"), now=now)
        new_ids = add_person_and_event(location)
        assert min(new_ids) > highest_id
        highest_id = max(new_ids)


def test_delivered_events_are_not_sent_again(location, store, backup):
    restore_backup(backup, location, overwrite=True)
    with store.write() as tx:
        assert [status.backlog for status in tx.receivers.list_statuses()] == [0]
        assert tx.cursors.get_position("drift") == 1
        add_sighting(tx)
        assert [status.backlog for status in tx.receivers.list_statuses()] == [1]


def test_restore_is_refused_while_a_process_has_the_store_open(location, store, backup):
    before = read_tables(store)
    store.close()
    with location.start_process("print(); input()") as process:
        process.stdout.readline()
        with pytest.raises(BusyError):
            restore_backup(backup, location, overwrite=True, timeouts=SHORT_TIMEOUTS)
        process.communicate("\n")
    assert read_tables(store) == before


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
def test_truncated_store_is_not_replaced_while_a_process_has_it_open(location, store, backup):
    with location.start_process("print(); input()") as process:
        process.stdout.readline()
        store.file.write_bytes(b"")
        with pytest.raises(BusyError):
            restore_backup(backup, location, overwrite=True, timeouts=SHORT_TIMEOUTS)
        process.communicate("\n")


def test_killed_restore_leaves_the_old_store_and_no_copy(location, store, backup):
    before = read_tables(store)
    store.close()
    with location.start_process(PAUSE_SCRIPT.format(file=str(backup))) as process:
        process.stdout.readline()
        assert len(list(location.directory.glob("*/store.sqlite"))) == 1
        process.kill()
    wait_until(lambda: not any(path.is_dir() for path in location.directory.iterdir()))
    assert read_tables(store) == before


def test_erasure_holds_after_a_restore(location, create_location, tmp_path):
    settings, backup = Settings(database=location.url), tmp_path / "backup"
    with Recognizer(location.directory, settings) as recognizer:
        recognizer.enroll("Ana", *render_portraits(ANA))
        recognizer.enroll("Zebedee", *render_portraits(BEN))
        recognizer.backup(backup)
        recognizer.rename("Zebedee", "Zeb")
        recognizer.forget("Zeb")
    for _ in range(2):
        result = Recognizer.restore(backup, location.directory, settings, overwrite=True)
        assert (result.forgotten_count, result.erasures_known) == (1, True)
    with Recognizer(location.directory, settings) as recognizer:
        assert [person.name for person in recognizer.people()] == ["Ana"]
        assert [face.name for face in recognizer.identify(*render_portraits(BEN, [0]))] == [None]
    files = [file for file in location.directory.rglob("*") if file.is_file()]
    assert not any(b"zebedee" in file.read_bytes().lower() for file in files)
    arguments = [
        "restore",
        str(backup),
        "--json",
        "--data",
        str(create_location("sqlite").directory),
    ]
    output = json.loads(CliRunner().invoke(app, arguments).stdout)
    assert (output["forgotten_count"], output["erasures_known"]) == (0, False)


def test_disconnected_process_follows_a_restore(location, tmp_path):
    settings, backup = Settings(database=location.url), tmp_path / "backup"
    (photo,) = render_portraits(BEN, [0])
    with Recognizer(location.directory, settings) as recognizer:
        recognizer.enroll("Ana", *render_portraits(ANA))
        recognizer.backup(backup)
        recognizer.enroll("Ben", *render_portraits(BEN))
        assert [face.name for face in recognizer.identify(photo)] == ["Ben"]
        recognizer.services.store.close()
        Recognizer.restore(backup, location.directory, settings, overwrite=True)
        with Recognizer(location.directory, settings) as other:
            other.enroll("Cy", *render_portraits(CY))
        assert [face.name for face in recognizer.identify(photo)] == [None]
