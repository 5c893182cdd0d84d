"""Backlogs of changed and removed receivers."""

import time

import pytest

from stream_pca import Recognizer, Settings
from stream_pca.settings.alerts import AlertSettings
from tests.daemon.harness import run_daemon
from tests.daemon.receivers import add_sightings, get_receiver_statuses, register_alerts
from tests.servers import wait_until


@pytest.mark.parametrize("change", [{"path": "/new"}, {"only": "strangers"}])
def test_a_changed_url_or_filter_inherits_the_backlog(recognizer, tmp_path, webhook, change):
    other = {"file": tmp_path / "events"}
    register_alerts(recognizer, {"webhook": webhook.url}, other)
    expected_ids = add_sightings(recognizer, 2)
    changed = {"webhook": webhook.url + change.get("path", ""), "only": change.get("only")}
    with run_daemon(alerts=[changed, other]):
        wait_until(lambda: webhook.get_accepted_ids() == expected_ids)
    assert [status.configured for status in get_receiver_statuses(recognizer)] == [True, True]


def test_an_ambiguous_change_keeps_the_backlog_and_reports_it(recognizer, tmp_path, caplog):
    old = {"file": tmp_path / "old"}
    register_alerts(recognizer, old)
    add_sightings(recognizer, 2)
    register_alerts(recognizer, {"file": tmp_path / "a"}, {"file": tmp_path / "b"})
    add_sightings(recognizer, 1)
    backlogs = sorted((each.configured, each.backlog) for each in get_receiver_statuses(recognizer))
    assert backlogs == [(False, 2), (True, 1), (True, 1)]
    assert str(old["file"]) in caplog.text


def test_a_process_with_other_settings_inherits_no_active_receiver(recognizer, tmp_path):
    first = {"file": tmp_path / "first"}
    register_alerts(recognizer, first)
    add_sightings(recognizer, 1)
    with recognizer.services.store.acquire_lock(AlertSettings(**first).key, wait=False):
        register_alerts(recognizer, {"file": tmp_path / "second"})
    backlogs = sorted((each.configured, each.backlog) for each in get_receiver_statuses(recognizer))
    assert backlogs == [(True, 0), (True, 1)]


def test_the_backlog_of_a_format_1_cursor_is_reported(recognizer, tmp_path):
    with recognizer.services.store.write() as tx:
        tx.cursors.set_position("webhook-0123456789ab", 0)
    add_sightings(recognizer, 2)
    register_alerts(recognizer)
    (status,) = get_receiver_statuses(recognizer)
    assert (status.configured, status.backlog) == (False, 2)


def test_events_that_expire_undelivered_are_counted_as_lost(enrolled_recognizer, clock, tmp_path):
    add_sightings(enrolled_recognizer, 1)  # Before the receiver existed.
    register_alerts(
        enrolled_recognizer, {"file": tmp_path / "events", "sources": "door", "only": "strangers"}
    )
    add_sightings(enrolled_recognizer, 2)
    add_sightings(enrolled_recognizer, 1, "yard")
    clock.now = time.time() + 120
    add_sightings(enrolled_recognizer, 1, age_s=-120)
    settings = Settings(retention={"sightings_days": 60 / 86400})
    with Recognizer(settings=settings, clock=clock) as recognizer:
        recognizer.catch_up()
    (status,) = get_receiver_statuses(enrolled_recognizer)
    assert (status.lost_count, status.backlog) == (2, 1)
