"""Alerts while the store's file system has 0 bytes free."""

# ruff: noqa: F811 (imported fixtures)

import signal

import pytest

from stream_pca import Recognizer
from stream_pca.synthetic import render_portrait
from tests.daemon.harness import list_logged_events, run_daemon
from tests.daemon.receivers import add_sightings, register_alerts, webhook  # noqa: F401
from tests.full_disk import small_disk  # noqa: F401
from tests.scenes import ANA, CY, DEE, render_portraits, save_image, start_command
from tests.servers import wait_until
from tests.web.harness import MjpegCamera


@pytest.fixture
def data_directory(small_disk, monkeypatch):
    monkeypatch.setenv("STREAM_PCA_DATA", str(small_disk.path / "store"))
    with Recognizer() as recognizer:
        recognizer.enroll("Ana", *render_portraits(ANA))


def test_each_alert_is_sent_once_and_stored_later(data_directory, small_disk, tmp_path, webhook):
    directory = tmp_path / "directory"
    directory.mkdir()
    webhook.respond = lambda _: (503,)
    with run_daemon(directory, alerts=[{"webhook": webhook.url, "only": "strangers"}]) as daemon:
        recognizer = daemon.recognizer
        stored_ids = add_sightings(recognizer, 2)
        small_disk.fill()
        webhook.respond = lambda _: (200,)
        for alert_count, person in enumerate([CY, DEE], 3):
            save_image(directory / f"{person}.jpg", render_portrait(person, 5))
            wait_until(lambda: len(webhook.accepted) >= alert_count)  # noqa: B023
        provisional_ids = webhook.get_accepted_ids()[2:]
        assert len(set(provisional_ids)) == 2 and max(provisional_ids) < 0
        small_disk.free()
        wait_until(lambda: len(list_logged_events(recognizer, "sighting")) == 4)
        later_ids = add_sightings(recognizer, 1)
        wait_until(lambda: webhook.get_accepted_ids()[-1:] == later_ids)
        events = list_logged_events(recognizer, "sighting")[2:4]
    assert webhook.get_accepted_ids() == stored_ids + provisional_ids + later_ids
    assert [event.provisional_id for event in events] == provisional_ids
    assert daemon.lost_sightings == 0


def test_daemon_starts_sends_alerts_and_reports_lost_sightings_at_sigterm(
    data_directory, small_disk, tmp_path, webhook
):
    config = tmp_path / "config.yaml"
    config.write_text(
        f"alerts: [{{webhook: '{webhook.url}'}}]\nsightings: {{stranger_after_s: 0.5}}"
    )
    with Recognizer() as recognizer:
        register_alerts(recognizer, {"webhook": webhook.url})
    camera = MjpegCamera()
    camera.show_people(CY)
    small_disk.fill()
    with camera.run_server() as source, start_command("run", source, "--config", config) as process:
        try:
            wait_until(lambda: webhook.get_sightings() or process.poll() is not None, 60)
            process.send_signal(signal.SIGTERM)
            _, stderr = process.communicate(timeout=30)
        finally:
            process.kill()
    assert [payload["name"] for payload in webhook.get_sightings()] == [None], stderr
    assert len(set(webhook.get_accepted_ids())) == len(webhook.accepted)
    assert process.returncode == 1 and "1 sighting" in stderr
