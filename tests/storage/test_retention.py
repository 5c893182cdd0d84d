"""`RetentionService` on both databases, with an injected clock."""

import time

import pytest
from sqlalchemy import select

from stream_pca.records.gallery import FaceRole
from stream_pca.services.retention.clock_rules import DAY_S
from stream_pca.services.retention.service import RetentionService
from stream_pca.settings.model import RetentionSettings
from stream_pca.storage.repositories.tombstones import hash_exact_name
from stream_pca.storage.schema import processed_files, tombstones
from tests.storage.stores import add_person, add_sighting, run_sql

TOLERANCE_DAYS = 1e-10
"""About 9 microseconds. A float64 timestamp has a resolution of 0.24, so shifting one rounds."""


class RetentionHarness:
    """Each method creates its own service, as a separate command would."""

    def __init__(self, store):
        self.store, self.start_time = store, float(int(time.time()))
        with store.write() as tx:
            add_person(tx, "Ana")

    def get_time(self, day):
        return self.start_time + day * DAY_S

    def create_service(self, day, **settings):
        return RetentionService(
            self.store, RetentionSettings(**settings), lambda: self.get_time(day)
        )

    def run_expiry(self, *days, **settings):
        for day in days:
            self.create_service(day, **settings).delete_expired()

    def add_sighting(self, day):
        with self.store.write() as tx:
            return add_sighting(tx, time=self.get_time(day))

    def count_rows(self):
        """Return the number of stored sightings and of sighted faces."""
        with self.store.read() as tx:
            return tx.events.count_events("sighting"), tx.faces.count_faces(FaceRole.SIGHTED)

    def get_sighting_day(self, event_id):
        with self.store.read() as tx:
            return (tx.events.get_sighting(event_id).time - self.start_time) / DAY_S

    def is_face_visible(self, event_id, day):
        with self.store.read() as tx:
            cutoff = self.create_service(day).get_crop_cutoff(tx)
            return event_id in tx.embeddings.get_sighting_samples([event_id], cutoff)

    def get_status(self, day, **settings):
        with self.store.read() as tx:
            return self.create_service(day, **settings).get_status(tx)


@pytest.fixture
def new_harness(store):
    """A store with one sighting and no clock reading, as after a migration from format 1."""
    harness = RetentionHarness(store)
    harness.event_id = harness.add_sighting(0)
    return harness


@pytest.fixture
def harness(new_harness):
    new_harness.run_expiry(0)
    return new_harness


def test_daily_commands_delete_on_time(harness):
    harness.run_expiry(*range(1, 8))
    assert harness.count_rows() == (1, 1)
    harness.run_expiry(7.01)
    assert harness.count_rows() == (1, 0)
    assert harness.get_status(7.01).hold_reason is None


def test_forward_jump_deletes_nothing_and_its_timestamps_are_repaired(harness):
    first_id, second_id = harness.add_sighting(365), harness.add_sighting(365.25)
    harness.run_expiry(365.25, 365.3)
    assert harness.count_rows() == (3, 3)
    assert harness.get_status(365.3).hold_reason
    assert not harness.is_face_visible(harness.event_id, 365.3)
    harness.run_expiry(0.5)
    assert harness.get_status(0.5).hold_reason is None
    assert harness.is_face_visible(harness.event_id, 0.5)
    assert list(map(harness.get_sighting_day, (first_id, second_id))) == [0.25, 0.5]
    harness.run_expiry(*range(1, 9))
    assert harness.count_rows() == (3, 0)


def test_hold_is_logged_once(harness, caplog):
    service = harness.create_service(365)
    for _ in range(3):
        service.delete_expired()
    assert [record.levelname for record in caplog.records] == ["WARNING"]


@pytest.mark.parametrize("days", [(200, 200.5), (200, 207), (200, 300, 400)])
def test_deletion_resumes_after_real_downtime(harness, days):
    harness.run_expiry(*days[:-1])
    assert harness.count_rows() == (1, 1)
    harness.run_expiry(days[-1])
    assert harness.count_rows() == (0, 0)


def test_store_without_a_reading_starts_from_its_rows(new_harness):
    new_harness.add_sighting(365)  # written by the same command, so it is no evidence
    new_harness.run_expiry(365)
    assert new_harness.count_rows() == (2, 2)
    new_harness.run_expiry(*range(1, 10))
    assert new_harness.count_rows() == (2, 0)


def test_active_store_without_a_reading_expires_at_once(new_harness):
    new_harness.add_sighting(8)
    new_harness.run_expiry(9)
    assert new_harness.count_rows() == (2, 1)


def test_future_rows_of_a_store_without_a_reading_expire(new_harness):
    new_harness.add_sighting(365)
    new_harness.add_sighting(0.1)
    new_harness.run_expiry(*range(1, 9))
    assert new_harness.count_rows() == (3, 1)
    new_harness.run_expiry(9)
    assert new_harness.count_rows() == (3, 0)
    new_harness.run_expiry(40, 70, 100, 101)
    assert new_harness.count_rows() == (0, 0)


def test_earlier_future_rows_do_not_confirm_a_repeated_clock_error(new_harness):
    new_harness.add_sighting(365)
    new_harness.add_sighting(1)
    new_harness.run_expiry(366)
    assert new_harness.count_rows() == (3, 3)


def test_future_face_is_hidden_when_no_writer_repairs_it(harness):
    event_id = harness.add_sighting(365)
    assert harness.is_face_visible(event_id, 6)
    assert not harness.is_face_visible(event_id, 8)


@pytest.mark.parametrize("duration_days", [0, 3])
@pytest.mark.parametrize("offset_days", [-200, None], ids=["200 days behind", "1970"])
def test_sightings_under_a_clock_that_is_behind_survive_its_correction(
    harness, offset_days, duration_days
):
    offset_days = offset_days or -harness.start_time / DAY_S
    harness.run_expiry(offset_days)
    assert harness.get_status(offset_days).hold_reason
    harness.run_expiry(*(offset_days + day for day in range(duration_days + 1)))
    event_id = harness.add_sighting(offset_days + duration_days)
    harness.run_expiry(duration_days, duration_days + 1)
    assert harness.count_rows() == (2, 2)
    assert harness.get_sighting_day(harness.event_id) == 0
    assert harness.get_sighting_day(event_id) == pytest.approx(duration_days, abs=TOLERANCE_DAYS)


def test_store_created_in_1970_keeps_its_sightings(store):
    harness = RetentionHarness(store)
    epoch_day = -harness.start_time / DAY_S
    event_id = harness.add_sighting(epoch_day)
    harness.run_expiry(epoch_day, 0, 1)
    assert harness.count_rows() == (1, 1)
    assert harness.get_sighting_day(event_id) == pytest.approx(0, abs=TOLERANCE_DAYS)


def test_store_created_in_the_future_expires_after_the_correction(harness):
    harness.run_expiry(*range(-365, -357))
    assert harness.count_rows() == (1, 1)
    harness.run_expiry(-357)
    assert harness.count_rows() == (1, 0)


def test_future_processed_files_and_tombstones_are_reset(harness):
    with harness.store.write() as tx:
        tx.processed_files.mark_processed("watch", "a.jpg", (1, 1))
        tx.processed_files.prune_missing("watch", [], now=harness.get_time(365), timeout_s=DAY_S)
        tx.tombstones.add_tombstones({hash_exact_name("Ben"): harness.get_time(365)})
    harness.run_expiry(365, 0)
    with harness.store.backend.begin_transaction(write=False) as connection:
        assert connection.scalar(select(processed_files.c.missing_since)) == harness.start_time
        assert harness.start_time <= connection.scalar(select(tombstones.c.time)) <= time.time()


def test_damaged_generation_does_not_stop_expiry(harness):
    run_sql(harness.store, "INSERT INTO generations VALUES (1, '[]')")
    harness.run_expiry(8, 9)
    assert harness.count_rows() == (1, 0)


def test_only_written_keys_change_the_stored_settings(harness):
    harness.run_expiry(0, faces_days=30, sightings_days=400)
    harness.run_expiry(0, max_megabytes=500)
    harness.run_expiry(0, faces_days=7)  # equal to the default, but written
    status = harness.get_status(0)
    assert (status.faces_days, status.sightings_days, status.max_megabytes) == (7, 400, 500)
