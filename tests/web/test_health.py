"""The health check, and its agreement with the metrics and the live routes."""

import asyncio
import shutil
import threading
from unittest.mock import Mock

from stream_pca import Daemon, Recognizer, Settings
from stream_pca.daemon.camera import draw_labels
from stream_pca.synthetic import render_portrait
from stream_pca.vision.jpeg import decode_jpeg
from stream_pca.web.health import HealthChecker
from tests.scenes import ANA
from tests.servers import HOST, find_free_port, run_http_server, wait_until
from tests.web.harness import MjpegCamera, run_web_server, store_blur_alarm

PREVIEW_PATH = "/api/live/picture?source=door"


def test_camera_goes_from_ok_to_drifting_to_failing(enrolled_recognizer, monkeypatch):
    monkeypatch.setattr("stream_pca.daemon.camera.draw_labels", spy := Mock(wraps=draw_labels))
    camera = MjpegCamera()
    camera.show_people(ANA)
    with camera.run_server() as source, run_web_server(enrolled_recognizer, source) as server:
        status_code, body = server.wait_for_health("ok")
        assert status_code == 200
        assert body["cameras"] == {"healthy": 1, "unhealthy": 0, "connecting": 0}
        wait_until(lambda: server.scrape_metrics()["sightings_total", "door", "known"] == 1)
        metrics = server.scrape_metrics()
        assert metrics["frames_total", "door"] > metrics["frames_dropped_total", "door"]
        assert metrics["camera_up", "door"] == 1 and metrics["lag_seconds", "door"] > 0

        assert spy.call_count == 0
        preview = wait_until(
            lambda: (reply := server.client.get(PREVIEW_PATH)).is_success and reply
        )
        assert (decode_jpeg(preview.content).shape, spy.call_count) == ((240, 320, 3), 1)

        store_blur_alarm(enrolled_recognizer, "door")
        status_code, body = server.wait_for_health("drifting")
        assert (status_code, body["drifting"]) == (200, 1)
        assert server.get_json("/api/live")[0]["drift_cause"] == "blurrier"
        metrics = server.scrape_metrics()
        assert metrics["drifting", "door"] == 1 and metrics["drift_ratio", "door"] > 1

        camera.is_streaming = False
        status_code, body = server.wait_for_health("failing")
        assert (status_code, body["cameras"]["unhealthy"], body["store"]) == (503, 1, True)
        assert server.scrape_metrics()["camera_up", "door"] == 0
        assert server.get_json("/api/live")[0]["camera"]["problem"]
        assert server.client.get(PREVIEW_PATH).status_code == 503


def test_camera_without_frames_is_starting_and_its_password_is_redacted(recognizer):
    released = threading.Event()
    with run_http_server(lambda _: released.wait(60)) as url:
        with run_web_server(recognizer, url.replace("//", "//admin:hunter2@")) as server:
            assert server.wait_for_health("starting")[0] == 503
            for path in "/api/live", "/metrics":
                text = server.client.get(path).text
                assert url.removeprefix("http://") in text and "hunter2" not in text
        released.set()


def test_locked_store_is_failing_until_it_is_unlocked(server, enrolled_recognizer):
    assert server.wait_for_health("ok")[0] == 200
    with enrolled_recognizer.services.store.write():
        status_code, body = server.wait_for_health("failing")
        assert (status_code, body["store"]) == (503, False)
    assert server.wait_for_health("ok")[0] == 200


def test_deleted_store_is_failing_without_a_timeout(daemon):
    services = daemon.recognizer.services
    probes = services.status.probe_store, services.status.get_model_status
    checker = HealthChecker(daemon, *probes, probe_interval_s=0, probe_timeout_s=60)
    assert asyncio.run(checker.check_health()).status == "ok"
    shutil.rmtree(services.store.directory)
    services.store.directory.mkdir(exist_ok=True)  # as acquiring any file lock does
    health = asyncio.run(checker.check_health())
    assert (health.status, health.store) == ("failing", False)


def test_drift_of_a_frigate_camera_is_counted():
    address = f"{HOST}:{find_free_port()}"  # The daemon is not started, so nothing connects.
    settings = Settings(frigate={"url": f"http://{address}", "mqtt": f"mqtt://{address}"})
    with Recognizer(settings=settings) as recognizer:
        recognizer.enroll("Ana", render_portrait(ANA))
        store_blur_alarm(recognizer, "porch")
        status = recognizer.services.status
        checker = HealthChecker(
            Daemon(recognizer), status.probe_store, status.get_model_status, probe_timeout_s=60
        )
        assert asyncio.run(checker.check_health()).drifting == 1
