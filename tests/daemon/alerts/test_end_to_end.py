"""Alerts through the daemon, the command and the HTTP API."""

import json
import socket
from contextlib import suppress

import pytest

from stream_pca import Recognizer, Settings
from stream_pca.errors import BusyError
from stream_pca.settings.alerts import AlertSettings
from stream_pca.synthetic import render_portrait
from tests.daemon.harness import run_daemon, run_to_completion
from tests.daemon.receivers import add_sightings
from tests.scenes import ANA, BEN, CY, parse_json_lines, save_image, start_command
from tests.servers import HOST, wait_until
from tests.web.harness import run_web_server


def run_command(*arguments, env=None):
    with start_command(*arguments, env=env) as process:
        stdout, stderr = process.communicate(timeout=120)
    return process.returncode, stdout, stderr


def save_portraits(directory, *people):
    return [
        save_image(directory / f"{person}.jpg", render_portrait(person, 5)) for person in people
    ]


def test_a_finite_run_delivers_before_it_ends_and_applies_each_filter(
    enrolled_recognizer, tmp_path, webhook
):
    list(enrolled_recognizer.watch(render_portrait(BEN, 7)))  # Before the receivers exist.
    alerts = [{"file": tmp_path / "events"}, {"webhook": webhook.url, "only": "strangers"}]
    with Recognizer(settings=Settings(alerts=alerts)) as recognizer:
        run_to_completion(recognizer, *save_portraits(tmp_path, ANA, CY))
    payloads = parse_json_lines((tmp_path / "events").read_text())
    assert [payload["name"] for payload in payloads] == ["Ana", None]
    assert webhook.accepted == [next(enrolled_recognizer.sightings()).as_json()]


def test_the_backlog_survives_an_outage_and_a_restart_but_not_erasure(
    enrolled_recognizer, tmp_path, webhook
):
    webhook.respond, alerts = lambda _: (503,), [{"webhook": webhook.url}]
    with Recognizer(settings=Settings(alerts=alerts)) as recognizer:
        run_to_completion(recognizer, *save_portraits(tmp_path, ANA, BEN, CY))
    enrolled_recognizer.forget("Ben")
    request_count = len(webhook.request_times_s)
    with run_daemon(alerts=alerts), run_daemon(alerts=alerts):
        wait_until(lambda: len(webhook.request_times_s) > request_count)
        webhook.respond = lambda _: (200,)
        wait_until(lambda: any(payload["event"] == "rebuild" for payload in webhook.accepted))
    assert [payload["name"] for payload in webhook.get_sightings()] == ["Ana", None]


def test_an_unresponsive_receiver_blocks_neither_recognition_nor_another_receiver(
    enrolled_recognizer, tmp_path, webhook
):
    webhook.responsive.clear()
    file, directory = tmp_path / "events", tmp_path / "in"
    save_portraits(directory, ANA)
    with run_daemon(directory, alerts=[{"webhook": webhook.url, "timeout_s": 60}, {"file": file}]):
        wait_until(lambda: webhook.request_times_s)
        save_portraits(directory, BEN)
        wait_until(lambda: file.exists() and file.read_text().count("\n") == 2)
        assert [sighting.name for sighting in enrolled_recognizer.sightings()] == ["Ben", "Ana"]
        assert webhook.accepted == []
        webhook.responsive.set()


def test_delivery_ends_when_the_daemon_exits(recognizer, webhook):
    alert = {"webhook": webhook.url, "timeout_s": 60}
    webhook.responsive.clear()
    with run_daemon(alerts=[alert]) as daemon:
        add_sightings(recognizer, 3)
        wait_until(lambda: webhook.request_times_s)
    assert daemon.undelivered_alerts == 3

    def is_receiver_lock_free():
        with (
            suppress(BusyError),
            recognizer.services.store.acquire_lock(AlertSettings(**alert).key, wait=False),
        ):
            return True

    wait_until(is_receiver_lock_free)
    assert len(webhook.request_times_s) == 1


@pytest.mark.parametrize("is_daemon_running", [True, False])
def test_forget_removes_the_home_assistant_entities(
    enrolled_recognizer, tmp_path, broker, is_daemon_running
):
    def dump_retained():
        return json.dumps(broker.read_retained())

    alerts, subscriber = [{"mqtt": broker.url}], broker.subscribe("#")
    save_portraits(tmp_path / "in", ANA)
    with Recognizer(settings=Settings(alerts=alerts)) as recognizer:
        with run_daemon(tmp_path / "in", alerts=alerts):
            wait_until(lambda: any(b'"sighting"' in each.payload for each in subscriber.messages))
            assert "Ana" in dump_retained()
            if is_daemon_running:
                recognizer.forget("Ana")
                wait_until(lambda: "Ana" not in dump_retained())
        if not is_daemon_running:
            recognizer.forget("Ana")
    assert "Ana" not in dump_retained() and "Ben" in dump_retained()


def test_health_and_metrics_show_a_stall_and_the_backlog_survives_it(webhook):
    webhook.respond = lambda _: (401,)
    settings = Settings(alerts=[{"webhook": f"{webhook.url}/s3cret", "sources": "door"}])
    key = settings.alerts[0].key
    with Recognizer(settings=settings) as recognizer, run_web_server(recognizer) as server:
        add_sightings(recognizer, 1, "yard")
        expected_ids = add_sightings(recognizer, 2)
        status_code, body = server.wait_for_health("failing")
        (counts,) = body["receivers"]
        assert (status_code, counts["backlog"], counts["failing"]) == (503, 2, True)
        metrics = server.scrape_metrics()
        assert (metrics["alert_backlog", key], metrics["receiver_up", key]) == (2, 0)
        assert metrics["alert_failures_total", key] >= counts["failure_count"] >= 1
        assert "s3cret" not in f"{body} {metrics} {recognizer.status()}"
        webhook.respond = lambda _: (200,)
        server.wait_for_health("ok")
        wait_until(lambda: webhook.get_accepted_ids() == expected_ids)


@pytest.mark.parametrize(
    ("statuses", "exit_code", "backlog", "rejected_count"),
    [([503] * 99, 1, 1, 0), ([400], 1, 0, 1), ([503, 503, 200], 0, 0, 0)],
)
def test_a_batch_run_exits_1_unless_it_delivered(
    tmp_path, webhook, statuses, exit_code, backlog, rejected_count
):
    remaining = iter(statuses)
    webhook.respond = lambda _: (next(remaining),)
    config = tmp_path / "config.yaml"
    config.write_text(f"alerts: [{{webhook: '{webhook.url}', only: strangers}}]")
    photo = save_image(tmp_path / "cy.jpg", render_portrait(CY, 5))
    assert run_command("run", photo, "--config", config)[0] == exit_code
    (status,) = parse_json_lines(run_command("status", "--json")[1])[0]["receivers"]
    assert (status["backlog"], status["rejected_count"]) == (backlog, rejected_count)


def test_an_unusable_listen_address_is_refused_before_anything_is_stored(recognizer, tmp_path):
    photo = save_image(tmp_path / "cy.jpg", render_portrait(CY, 5))
    with socket.create_server((HOST, 0)) as occupied:
        assert run_command("run", photo, "--listen", occupied.getsockname()[1])[0] == 1
    assert run_command("run", photo, "--listen", "nonsense")[0] == 2
    assert run_command("run", photo, "--listen", "0", env={"STREAM_PCA_TOKEN": "é"})[0] == 2
    assert list(recognizer.sightings()) == []
