"""Behavior specific to PostgreSQL: several hosts, credentials and outages."""

import sys
import traceback
from contextlib import closing
from dataclasses import replace

import pytest

from stream_pca import Recognizer, Settings
from stream_pca.errors import BusyError, StoreError, StreamPCAError, UsageError
from stream_pca.storage.backup import write_backup
from tests.postgres import PASSWORD
from tests.scenes import ANA, render_portraits
from tests.storage.stores import add_person, add_sighting, restore_backup, run_sql

pytestmark = pytest.mark.parametrize("location", ["postgres"], indirect=True)


@pytest.fixture
def other(location, tmp_path):
    """The same database, opened with another data directory."""
    with closing(replace(location, directory=tmp_path / "other").open_store()) as opened:
        yield opened


def test_locks_span_hosts_except_the_daemon_lock(store, other):
    with store.acquire_lock("learner", wait=False), store.acquire_lock("daemon", wait=False):
        assert (store.is_daemon_running(), other.is_daemon_running()) == (True, False)
        with pytest.raises(BusyError), other.acquire_lock("learner", wait=False):
            pass
    with other.acquire_lock("learner", wait=False):
        assert not store.is_daemon_running()


def test_calls_fail_during_an_outage_and_succeed_afterwards(postgres, location, store):
    with store.write() as tx:
        add_person(tx, "Ana")
    postgres.crash()
    for context in store.read(), store.write(), store.acquire_lock("learner", wait=True):
        with pytest.raises(StoreError, match="cannot use postgresql://"), context:
            pass
    for call in store.get_used_bytes, store.vacuum, location.open_store:
        with pytest.raises(StoreError):
            call()
    postgres.start()
    with store.acquire_lock("learner", wait=False), store.write() as tx:
        assert list(tx.people.list_names().values()) == ["Ana"]


@pytest.mark.parametrize("during_write", [False, True])
def test_lost_lock_fences_its_holder(postgres, store, other, during_write):
    def terminate_lock_connections():
        holders = "SELECT pid FROM pg_locks WHERE locktype = 'advisory'"
        postgres.execute_sql(f"SELECT pg_terminate_backend(pid, 20000) FROM ({holders}) AS holders")

    with store.acquire_lock("learner", wait=False):
        if during_write:
            with pytest.raises(StoreError), store.write() as tx:
                add_person(tx, "Uncommitted")
                terminate_lock_connections()
        else:
            terminate_lock_connections()
        with other.acquire_lock("learner", wait=False):
            for context in store.write(), store.read(), store.write():
                with pytest.raises(BusyError), context:
                    pass
    with store.acquire_lock("learner", wait=False), store.write() as tx:
        assert tx.people.list_people() == []


def test_server_keepalive_timeout_is_five_seconds(store):
    with (
        store.acquire_lock("learner", wait=False),
        store.backend.begin_transaction(write=True) as connection,
    ):
        idle, interval, count, user_timeout_ms = (
            int(connection.exec_driver_sql(f"SHOW tcp_{name}").scalar())
            for name in (
                "keepalives_idle",
                "keepalives_interval",
                "keepalives_count",
                "user_timeout",
            )
        )
    assert idle + interval * count == user_timeout_ms / 1000 == 5


def test_full_disk_raises_store_error_without_row_values(store):
    run_sql(
        store,
        "CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full "
        "USING MESSAGE = 'No space left on device', DETAIL = NEW.name; END $$;"
        "CREATE TRIGGER fail BEFORE INSERT ON people FOR EACH ROW EXECUTE FUNCTION fail()",
    )
    with pytest.raises(StoreError, match=r"No space left on device$"), store.write() as tx:
        add_sighting(tx)
        add_person(tx, "Ana")
    with store.read() as tx:
        assert tx.events.get_last_id() == tx.events.count_events("sighting") == 0


def test_password_is_redacted(location, store):
    address = location.url.rpartition("@")[2]
    assert store.location == f"postgresql://{address}"
    query_url = f"postgres://{address}?user=faces&password=s3cr3t%40p%2Fss%20word"
    with closing(replace(location, url=query_url).open_store()) as reopened:
        assert reopened.location == store.location
    for url in (
        location.url.replace(PASSWORD, "s3cr3t-but-wrong"),
        f"{location.url}_absent",
        f"{location.url}?no_such=s3cr3t",
        f"{location.url}?password=s3cr3t%zz",
        f"{location.url}?sslmode=no",
        location.url.replace("postgresql", "mysql"),
        "host=127.0.0.1 password=s3cr3t",
    ):
        with pytest.raises(StreamPCAError) as caught:
            replace(location, url=url).open_store()
        assert "s3cr3t" not in "".join(traceback.format_exception(caught.value))


def test_missing_driver_error_names_the_extra(location, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    monkeypatch.delitem(sys.modules, "stream_pca.storage.backends.postgres", raising=False)
    with pytest.raises(UsageError, match=r"\.\[postgres\]"):
        location.open_store()


def test_restore_is_refused_while_another_host_is_connected(location, other, tmp_path):
    write_backup(other, tmp_path / "backup")
    with pytest.raises(BusyError):
        restore_backup(tmp_path / "backup", location, overwrite=True)


def test_forget_fails_until_a_role_can_rewrite_the_tables(postgres, location):
    def is_name_on_disk():
        return b"zebedee" in postgres.read_database_files(location.url).lower()

    with Recognizer(location.directory, Settings(database=location.url)) as owner:
        owner.enroll("Zebedee", *render_portraits(ANA))
        postgres.execute_sql("DROP ROLE IF EXISTS writer")
        postgres.execute_sql(f"CREATE ROLE writer LOGIN PASSWORD '{PASSWORD}'")
        for kind in "TABLES", "SEQUENCES":
            postgres.execute_sql(
                f"GRANT ALL ON ALL {kind} IN SCHEMA public TO writer", location.url
            )
        writer_settings = Settings(database=location.url.replace("//faces:", "//writer:"))
        with Recognizer(location.directory, writer_settings) as writer, pytest.raises(StoreError):
            writer.forget("Zebedee")
        assert is_name_on_disk()
        owner.catch_up()
        assert not is_name_on_disk()


def test_leases_and_processed_files_are_per_host(store, other):
    for host, sources, size in (store, ["door", "gate"], 1), (other, ["yard"], 2):
        with host.write() as tx:
            add_sighting(tx)
            assert tx.source_leases.acquire_leases(sources, sources) == {}
            tx.processed_files.mark_processed("inbox", "latest.jpg", (size, 0))
    with store.write() as tx:
        assert tx.source_leases.get_local_sources() == ({"door", "gate"}, 1)
        assert tx.processed_files.load_processed_predicate("inbox")("latest.jpg", (1, 0))
        assert tx.source_leases.list_sources() == ["door", "gate", "yard"]
        assert tx.source_leases.acquire_leases(["door", "yard"], []) == {"yard": other.backend.host}
        assert tx.source_leases.list_sources() == ["door", "yard"]


def test_host_without_heartbeats_is_reported_once(store, other):
    def run_failure_checks(check_count):
        """Return the non-empty results of the checks that `store` runs."""
        results = []
        with store.write() as tx:
            for _ in range(check_count):
                assert not tx.source_leases.send_heartbeat()
                results.append(tx.source_leases.detect_failed_hosts())
        return list(filter(None, results))

    for host, sources in (store, ["door"]), (other, ["yard", "inbox"]):
        with host.write() as tx:
            tx.source_leases.acquire_leases(sources, ["door", "yard"])
    for _ in range(2):
        assert run_failure_checks(12) == []
        assert run_failure_checks(30) == [{"yard": other.backend.host}]
        with other.write() as tx:
            assert (tx.source_leases.send_heartbeat(), tx.source_leases.send_heartbeat()) == (
                True,
                False,
            )
