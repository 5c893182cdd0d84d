import signal
from pathlib import Path

import cv2
import numpy as np

from stream_pca.errors import StoreError
from stream_pca.services.recording import RecordingService
from tests.daemon.harness import list_logged_events, list_sighted_names, run_daemon
from tests.scenes import (
    ANA,
    BEN,
    CY,
    FPS,
    parse_json_lines,
    render_frames,
    render_portraits,
    start_command,
)
from tests.servers import RtspServer, find_free_port, wait_until


def list_health_states(recognizer, source):
    events = list_logged_events(recognizer, "camera")
    return [event.healthy for event in events if event.source == source]


def test_cameras_run_concurrently_and_reconnect(enrolled_recognizer, rtsp_server):
    recognizer = enrolled_recognizer
    rtsp_server.publish("door", list(render_frames((3, ANA))), FPS)
    rtsp_server.publish("yard", list(render_frames((3, None, CY))), FPS)
    sources = {name: rtsp_server.get_url(name) for name in ("door", "yard")}
    sources["absent"] = f"rtsp://127.0.0.1:{find_free_port()}/"
    with run_daemon(sources=sources, sightings={"stranger_after_s": 1}) as daemon:
        wait_until(lambda: len(list_sighted_names(recognizer)) == 2)
        recognizer.enroll("Cy", *render_portraits(CY))
        wait_until(lambda: "Cy" in list_sighted_names(recognizer))
        jpeg = wait_until(daemon.cameras["door"].render_preview)
        assert cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR).shape == (240, 320, 3)
        camera_errors = recognizer.status().cameras
        assert camera_errors["door"] is None and camera_errors["absent"]
        rtsp_server.kill()
        wait_until(lambda: list_health_states(recognizer, "door") == [True, False])
        rtsp_server.start()
        wait_until(lambda: list_health_states(recognizer, "door")[-1], 40)
    sightings = [(each.source, each.name) for each in list_logged_events(recognizer, "sighting")]
    assert sorted(sightings, key=str) == [("door", "Ana"), ("yard", "Cy")]
    assert list_health_states(recognizer, "absent") == [False]


def test_sightings_are_queued_while_writes_fail(enrolled_recognizer, rtsp_server, monkeypatch):
    def raise_store_error(*_):
        raise StoreError("the disk is full")

    rtsp_server.publish("door", list(render_frames((3, ANA, BEN))), FPS)
    record_decisions = RecordingService.record_decisions
    monkeypatch.setattr(RecordingService, "record_decisions", raise_store_error)
    with run_daemon(rtsp_server.get_url("door")) as daemon:
        (camera,) = daemon.cameras.values()
        wait_until(lambda: camera.get_health().frame_count > 3 * FPS)
        assert list_sighted_names(enrolled_recognizer) == []
        monkeypatch.setattr(RecordingService, "record_decisions", record_decisions)
        wait_until(lambda: sorted(list_sighted_names(enrolled_recognizer)) == ["Ana", "Ben"])


def test_sigterm_closes_open_tracks_and_passwords_are_redacted(enrolled_recognizer, tmp_path):
    recognizer, password, config = enrolled_recognizer, "p@ss!100%hunter2", tmp_path / "config.yaml"
    config.write_text("sightings: {stranger_after_s: 600}")
    with RtspServer(tmp_path / "rtsp", login=("viewer", password)) as server:
        server.publish("door", list(render_frames((3, CY, ANA))), FPS)
        door, yard = server.get_url("door"), server.get_url("yard")
        valid_url = door.replace("//", "//viewer:${DOOR}@")
        wrong_password_url = yard.replace("//", "//viewer:hunter2@")
        arguments = "run", valid_url, wrong_password_url, "--json", "--config", config
        with start_command(*arguments, env={"DOOR": password}) as process:
            try:
                wait_until(lambda: list_sighted_names(recognizer), 60)
                wait_until(lambda: list_health_states(recognizer, yard), 60)
                process.send_signal(signal.SIGTERM)
                stdout, stderr = process.communicate(timeout=20)
            finally:
                process.kill()
    assert process.returncode == 0
    sightings = [event for event in parse_json_lines(stdout) if event["event"] == "sighting"]
    assert [(each["source"], each["name"]) for each in sightings] == [(door, "Ana"), (door, None)]
    store_bytes = b"".join(map(Path.read_bytes, recognizer.services.store.directory.iterdir()))
    assert "hunter2" not in stdout + stderr and b"hunter2" not in store_bytes
