"""The list of sources, and the event stream."""

import json
import time

from stream_pca.schemas.events import CameraEvent
from tests.scenes import ANA, BEN, CY
from tests.servers import wait_until
from tests.web.harness import MjpegCamera, record_sighting, run_web_server


def read_next_event(response):
    return next(json.loads(line[5:]) for line in response.iter_lines() if line.startswith("data:"))


def test_directory_source_has_the_released_kind(recognizer, tmp_path):
    (directory := tmp_path / "inbox").mkdir()
    with run_web_server(recognizer, f"inbox={directory}") as server:
        expected = {"source": "inbox", "kind": "folder", "camera": None, "drift_cause": None}
        assert server.get_json("/api/live") == [expected]


def test_stream_starts_at_the_end_and_resumes_from_last_event_id(server, enrolled_recognizer):
    first_id = record_sighting(enrolled_recognizer, ANA)
    with server.client.stream("GET", "/api/events/stream") as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        second_id = record_sighting(enrolled_recognizer, BEN)
        assert [read_next_event(response)] == server.get_json("/api/events", after_id=first_id)
    record_sighting(enrolled_recognizer, CY)
    headers = {"Last-Event-ID": str(second_id)}
    with server.client.stream("GET", "/api/events/stream?after_id=0", headers=headers) as response:
        assert read_next_event(response)["name"] is None


def test_stalled_stream_client_does_not_block_a_camera(enrolled_recognizer):
    large_event = CameraEvent(time=time.time(), source="old", healthy=False, message="x" * 100_000)
    with enrolled_recognizer.services.store.write() as tx:
        for _ in range(200):  # exceeds the socket buffers
            tx.events.add_event(large_event)
    camera = MjpegCamera()
    with (
        camera.run_server() as source,
        run_web_server(enrolled_recognizer, source) as server,
        server.client.stream("GET", "/api/events/stream?after_id=0"),
    ):
        camera.show_people(BEN)
        wait_until(lambda: server.get_json("/api/sightings", name="Ben"))
        (live,) = server.get_json("/api/live")
        assert (live["camera"]["rotation_degrees"], live["camera"]["aspect_ratio"]) == (0, None)
