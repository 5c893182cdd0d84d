from datetime import UTC, datetime, time
from time import tzset

import pytest

from stream_pca import Recognizer
from stream_pca.daemon.scheduler import (
    REBUILD_RETRY_DELAY_S,
    MaintenanceScheduler,
    find_last_occurrence,
)
from stream_pca.services.retention.clock_rules import DAY_S, HOUR_S
from stream_pca.synthetic import render_portrait
from tests.daemon.harness import list_logged_events, run_daemon
from tests.scenes import ANA
from tests.servers import wait_until


@pytest.fixture
def berlin_time_zone(monkeypatch):
    monkeypatch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
    tzset()
    yield
    monkeypatch.undo()
    tzset()


def create_scheduler(recognizer):
    services, rebuild_at = recognizer.services, recognizer.settings.learning.rebuild_at
    return MaintenanceScheduler(services.maintenance, services.training, rebuild_at, services.clock)


def count_rebuilds(recognizer):
    return len(list_logged_events(recognizer, "rebuild"))


@pytest.mark.parametrize(
    ("start", "time_of_day", "expected_utc_hours"),
    [
        (datetime(2027, 3, 26, 12, tzinfo=UTC), time(3), [2, 1, 1]),
        (datetime(2027, 3, 26, 12, tzinfo=UTC), time(2, 30), [1, 1, 0]),  # skipped on one day
        (datetime(2027, 10, 29, 12, tzinfo=UTC), time(2, 30), [0, 0, 1]),  # repeated on one day
    ],
)
def test_each_day_has_one_occurrence_across_daylight_saving_changes(
    berlin_time_zone, start, time_of_day, expected_utc_hours
):
    timestamps = [start.timestamp() + minutes * 60 for minutes in range(0, 3 * 24 * 60, 10)]
    _, *occurrences = sorted({find_last_occurrence(time_of_day, now) for now in timestamps})
    assert [datetime.fromtimestamp(each, UTC).hour for each in occurrences] == expected_utc_hours


def test_rebuild_runs_once_per_day_and_once_after_downtime(enrolled_recognizer, clock):
    scheduler = create_scheduler(enrolled_recognizer)
    for _ in range(2 * 24):
        clock.now += HOUR_S
        scheduler.run_due_tasks()
    assert count_rebuilds(enrolled_recognizer) == 2
    clock.now += 5 * DAY_S
    with run_daemon(clock=clock):
        wait_until(lambda: count_rebuilds(enrolled_recognizer) == 3)
    scheduler.run_due_tasks()
    assert count_rebuilds(enrolled_recognizer) == 3


def test_failed_rebuild_is_logged_and_retried_after_a_delay(enrolled_recognizer, clock):
    errors = [ZeroDivisionError()]

    def fail_once(*_):
        if errors:
            raise errors.pop()

    with Recognizer(clock=clock, progress=fail_once) as recognizer:
        scheduler = create_scheduler(recognizer)
        clock.now += DAY_S
        for _ in range(2):
            scheduler.run_due_tasks()
        assert count_rebuilds(recognizer) == 1
        assert recognizer.identify(render_portrait(ANA, 9))[0].name == "Ana"
        clock.now += REBUILD_RETRY_DELAY_S
        scheduler.run_due_tasks()
        events = list_logged_events(recognizer, "rebuild")
    assert [(event.accepted, event.generation) for event in events] == [(False, 1), (True, 2)]


def test_daemon_loads_an_external_rebuild(enrolled_recognizer, tmp_path):
    with run_daemon(tmp_path) as daemon:
        enrolled_recognizer.rebuild()
        wait_until(lambda: daemon.recognizer.services.model_cache.snapshot.generation.id == 2)


def test_rebuilds_continue_after_the_clock_is_set_back(enrolled_recognizer, clock):
    scheduler = create_scheduler(enrolled_recognizer)
    for step_days in (365, -365):
        clock.now += step_days * DAY_S
        scheduler.run_due_tasks()
    generation_id = enrolled_recognizer.status().generation.id
    for _ in range(2):
        clock.now += DAY_S
        scheduler.run_due_tasks()
    assert enrolled_recognizer.status().generation.id == generation_id + 2


def test_hosts_with_clock_skew_rebuild_once_each(enrolled_recognizer, clock):
    with Recognizer(clock=lambda: clock.now + 365 * DAY_S) as skewed_recognizer:
        schedulers = [create_scheduler(each) for each in (skewed_recognizer, enrolled_recognizer)]
        for scheduler in 3 * schedulers:
            scheduler.run_due_tasks()
    assert count_rebuilds(enrolled_recognizer) == 2
