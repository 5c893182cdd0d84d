"""Threads and processes on one store."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from stream_pca.errors import BusyError
from tests.servers import wait_until
from tests.storage.stores import add_person, add_sighting, read_tables


def test_read_transaction_sees_one_snapshot(store):
    with store.read() as tx:
        revision = tx.state.get_state().revision
        with store.write() as other:
            add_person(other, "Ana")
        assert (tx.state.get_state().revision, tx.people.list_people()) == (revision, [])
    with store.read() as tx:
        assert tx.people.count_people() == 1


def test_cursor_skips_no_id_under_concurrent_writes(store):
    def write_sighting():
        with store.write() as tx:
            return add_sighting(tx)

    read_ids = [0]
    with ThreadPoolExecutor(4) as pool:
        futures = [pool.submit(write_sighting) for _ in range(80)]
        is_finished = False
        while not is_finished:
            is_finished = all(future.done() for future in futures)
            with store.read() as tx:
                read_ids += [event.id for event in tx.events.list_events(read_ids[-1], 100)]
    assert read_ids[1:] == sorted(future.result() for future in futures)


def test_concurrent_processes_create_and_write_one_store(location):
    script = """
for _ in range(10):
    with store.write() as tx:
        add_sighting(tx, add_person(tx, "Ana"))
        tx.cursors.set_position("counter", (tx.cursors.get_position("counter") or 0) + 1)
"""
    processes = location.start_concurrent_processes(script, 4)
    assert [process.wait(120) for process in processes] == [0] * 4
    with closing(location.open_store()) as store, store.read() as tx:
        assert [(person.name, person.faces) for person in tx.people.list_people()] == [("Ana", 40)]
        assert tx.cursors.get_position("counter") == tx.events.count_events("sighting") == 40
        assert len(read_tables(store)["state"]) == 1


def test_lock_is_exclusive_and_blocks_a_waiting_thread(store):
    order = []

    def wait_for_lock():
        with store.acquire_lock("learner", wait=True):
            order.append("second")

    with ThreadPoolExecutor(1) as pool:
        with store.acquire_lock("learner", wait=False), store.acquire_lock("another", wait=False):
            future = pool.submit(wait_for_lock)
            with pytest.raises(BusyError), store.acquire_lock("learner", wait=False):
                pass
            with store.write() as tx:
                add_person(tx, "Ana")
                assert store.get_used_bytes() > 0
            order.append("first")
        future.result(20)
    assert order == ["first", "second"]


def test_killed_process_releases_its_lock_and_keeps_committed_rows(location, store):
    script = """
with store.acquire_lock("learner", wait=True):
    with store.write() as tx:
        add_person(tx, "Committed")
    with store.write() as tx:
        add_person(tx, "Uncommitted")
        print(flush=True)
        input()
"""

    def is_lock_free():
        with suppress(BusyError), store.acquire_lock("learner", wait=False):
            return True

    with location.start_process(script) as process:
        process.stdout.readline()
        assert not is_lock_free()
        process.kill()
    wait_until(is_lock_free)
    with store.write() as tx:
        assert list(tx.people.list_names().values()) == ["Committed"]
