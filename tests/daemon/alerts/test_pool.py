"""Replacing the receivers of a running daemon."""

from contextlib import closing

import pytest

from stream_pca.daemon.alerts.pool import DispatcherPool
from stream_pca.settings.alerts import AlertSettings
from stream_pca.synthetic import render_portrait
from tests.daemon.receivers import add_sightings, get_receiver_statuses, read_retained_images
from tests.scenes import CY, parse_json_lines
from tests.servers import wait_until


@pytest.fixture
def pool(recognizer):
    services = recognizer.services
    with closing(DispatcherPool(services.store, services.alerts, list)) as instance:
        yield instance


def apply_alerts(pool, *alerts, source_names=()):
    pool.apply_settings([AlertSettings(**alert) for alert in alerts], source_names)
    pool.start()


def test_an_unchanged_receiver_keeps_its_request_and_a_new_one_starts_at_the_next_event(
    recognizer, pool, webhook, tmp_path
):
    unchanged, path = {"webhook": webhook.url, "timeout_s": 60}, tmp_path / "events"
    apply_alerts(pool, unchanged)
    webhook.responsive.clear()
    first_ids = add_sightings(recognizer, 2)
    wait_until(lambda: webhook.request_times_s)
    apply_alerts(pool, {"file": path}, unchanged)
    later_ids = add_sightings(recognizer, 1)
    webhook.responsive.set()
    for thread in pool.finish():
        thread.join()
    assert webhook.get_accepted_ids() == first_ids + later_ids
    assert [payload["id"] for payload in parse_json_lines(path.read_text())] == later_ids
    assert [each.status.kind for each in recognizer.list_receivers()] == ["file", "webhook"]
    assert pool.report_undelivered_events() == 0


@pytest.mark.parametrize("change", [{"timeout_s": 5}, {"only": "strangers"}])
def test_a_changed_receiver_keeps_its_backlog(recognizer, pool, webhook, change):
    webhook.respond = lambda _: (503,)
    apply_alerts(pool, {"webhook": webhook.url})
    expected_ids = add_sightings(recognizer, 2)
    wait_until(lambda: webhook.request_times_s)
    apply_alerts(pool, {"webhook": webhook.url, **change})
    webhook.respond = lambda _: (200,)
    wait_until(lambda: webhook.get_accepted_ids() == expected_ids)
    assert {status.key for status in get_receiver_statuses(recognizer)} == pool.receiver_keys


def test_a_removed_receiver_gets_nothing_more(recognizer, pool, webhook, tmp_path):
    path = tmp_path / "events"
    apply_alerts(pool, {"webhook": webhook.url}, {"file": path})
    apply_alerts(pool, {"file": path})
    add_sightings(recognizer, 1)
    for thread in pool.finish():
        thread.join()
    assert (len(parse_json_lines(path.read_text())), webhook.request_times_s) == (1, [])


def test_a_removed_broker_keeps_no_image(recognizer, pool, broker):
    apply_alerts(pool, {"mqtt": broker.url, "include_image": True}, source_names=["door"])
    list(recognizer.watch(render_portrait(CY, 5), source="door"))
    wait_until(lambda: read_retained_images(broker))
    apply_alerts(pool)
    wait_until(lambda: not read_retained_images(broker))
