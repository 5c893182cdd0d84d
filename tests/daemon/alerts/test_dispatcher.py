"""Filters, rejections, retries and shutdown."""

import pytest

from tests.daemon.harness import run_daemon
from tests.daemon.receivers import (
    add_events,
    add_sightings,
    deliver_backlog,
    get_receiver_statuses,
    register_alerts,
    run_dispatcher,
)
from tests.scenes import parse_json_lines
from tests.servers import wait_until
from tests.sinks.events import EVENTS


@pytest.mark.parametrize(
    ("event_filter", "expected_indices"),
    [
        ({}, [0, 1, 2, 3, 4]),
        ({"only": "strangers"}, [0]),
        ({"only": "known"}, [1]),
        ({"only": "camera"}, [2]),
        ({"only": "rebuild"}, [4]),
        ({"only": ["known", "drift"]}, [1, 3]),
        ({"sources": "yard"}, [3, 4]),
        ({"sources": "door"}, [0, 1, 2, 4]),
        ({"only": ["camera", "drift"], "sources": ["door"]}, [2]),
    ],
)
def test_delivery_and_the_backlog_count_apply_the_filter(
    recognizer, tmp_path, event_filter, expected_indices
):
    alert = {"file": tmp_path / "events", **event_filter}
    register_alerts(recognizer, alert)
    with recognizer.services.store.write() as tx:
        assert tx.people.find_or_add_person("Ana") == EVENTS[1].person_id
    ids = add_events(recognizer, EVENTS)
    assert get_receiver_statuses(recognizer)[0].backlog == len(expected_indices)
    deliver_backlog(recognizer, **alert)
    delivered_ids = [payload["id"] for payload in parse_json_lines(alert["file"].read_text())]
    assert delivered_ids == [ids[index] for index in expected_indices]


def test_a_backlog_of_many_pages_is_delivered_once_and_in_order(recognizer, tmp_path, webhook):
    alerts = [{"file": tmp_path / "events"}, {"webhook": webhook.url, "sources": "door"}]
    register_alerts(recognizer, *alerts)
    all_ids, door_ids = [], []
    for excluded_count in (0, 1, 2, 5, 99, 100, 270):
        all_ids += add_sightings(recognizer, excluded_count, "yard")
        door_ids += add_sightings(recognizer, 3)
        all_ids += door_ids[-3:]
    for alert in alerts * 2:
        deliver_backlog(recognizer, **alert)
    payloads = parse_json_lines((tmp_path / "events").read_text())
    assert [payload["id"] for payload in payloads] == all_ids
    assert webhook.get_accepted_ids() == door_ids


def test_close_interrupts_a_request_and_keeps_the_backlog(recognizer, webhook):
    alert = {"webhook": webhook.url, "timeout_s": 60}
    register_alerts(recognizer, alert)
    add_sightings(recognizer, 3)
    webhook.responsive.clear()
    with run_dispatcher(recognizer, **alert) as (dispatcher, thread):
        wait_until(lambda: webhook.request_times_s)
        dispatcher.close()
        wait_until(lambda: not thread.is_alive())
    (status,) = get_receiver_statuses(recognizer)
    assert (len(webhook.request_times_s), status.failure_count) == (1, 0)
    assert dispatcher.report_undelivered_events() == status.backlog == 3


def test_a_rejected_event_is_counted_and_does_not_block_later_events(recognizer, webhook):
    with run_daemon(alerts=[{"webhook": webhook.url}]):
        webhook.respond = lambda payload: (400 if payload["source"] == "bad" else 200,)
        add_sightings(recognizer, 1, "bad")
        expected_ids = add_sightings(recognizer, 2)
        wait_until(lambda: webhook.get_accepted_ids() == expected_ids)
    (status,) = get_receiver_statuses(recognizer)
    assert (status.rejected_count, status.backlog, status.error) == (1, 0, None)
    assert len(webhook.request_times_s) == 3


def test_a_receiver_that_rejects_everything_is_failing(recognizer, webhook):
    webhook.respond = lambda _: (400,)
    with run_daemon(alerts=[{"webhook": webhook.url}]):
        add_sightings(recognizer, 3)
        wait_until(lambda: get_receiver_statuses(recognizer)[0].error)
        webhook.respond = lambda _: (200,)
        add_sightings(recognizer, 1)
        wait_until(lambda: get_receiver_statuses(recognizer)[0].error is None)


def test_retry_after_delays_the_next_attempt(recognizer, webhook):
    responses = iter([(429, {"Retry-After": "1"}), (200,)])
    webhook.respond = lambda _: next(responses)
    with run_daemon(alerts=[{"webhook": webhook.url}]):
        add_sightings(recognizer, 1)
        wait_until(lambda: webhook.accepted)
    first_s, second_s = webhook.request_times_s
    assert second_s - first_s >= 1
