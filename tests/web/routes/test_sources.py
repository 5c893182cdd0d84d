"""Managing cameras through the API, and the frames and states that the page reads."""

import threading
from base64 import b64decode
from contextlib import contextmanager

import httpx

from stream_pca import Daemon, web
from stream_pca.vision.jpeg import decode_jpeg
from tests.scenes import ANA, render_frames, render_portraits
from tests.servers import find_free_port, run_http_server, wait_until
from tests.sources.snapshots import SnapshotCamera
from tests.web.harness import AUTH_HEADERS, TOKEN

TRIANGLE = [[0, 0], [1, 0], [0, 1]]


@contextmanager
def run_client(recognizer):
    with (
        Daemon(recognizer) as daemon,
        web.serve(daemon, "0", TOKEN) as info,
        httpx.Client(
            base_url=info.url, headers=AUTH_HEADERS, trust_env=False, timeout=60
        ) as client,
    ):
        yield client


def wait_for_state(client, state):
    def read_entry():
        (entry,) = client.get("/api/sources/settings").json()
        return entry["state"] == state and entry

    return wait_until(read_entry, description=f"state={state!r}")


def test_camera_is_added_edited_and_removed_without_its_password(recognizer, caplog):
    recognizer.enroll("李明", *render_portraits(ANA))
    camera = SnapshotCamera(list(render_frames((2, ANA))), login=("ana", "hunter2"))
    with camera.run_server() as url:
        body = {"name": "door", "url": url.replace("//", "//ana:hunter2@"), "poll_interval_s": 0.1}
        with run_client(recognizer) as client:
            added = client.post("/api/sources", json=body).raise_for_status().json()
            assert [each["source"] for each in client.get("/api/live").json()] == ["door"]
            assert client.post("/api/sources", json=body).status_code == 409
            edit = {"revision": added["revision"], "url": added["url"] + "/b", "region": TRIANGLE}
            assert client.patch("/api/sources?name=door", json=edit).status_code == 200
            assert client.patch("/api/sources?name=door", json=edit).status_code == 409
        with run_client(recognizer) as client:
            entry = wait_for_state(client, "live")
            assert (entry["origin"], entry["region"], entry["url"]) == (
                "store",
                TRIANGLE,
                url + "/b",
            )

            def read_named_frame():
                frame = client.get("/api/live/frame?source=door").json()
                return [face["name"] for face in frame.get("faces", [])] == ["李明"] and frame

            frame = wait_until(read_named_frame)
            image = decode_jpeg(b64decode(frame["image_base64"]))
            assert image.shape[:2] == (frame["height"], frame["width"]) == (240, 320)
            x, _, width, _ = frame["faces"][0]["box"]
            assert (x < 80 < x + width, frame["region"]) == (True, TRIANGLE)

            camera.faults = ["busy"] * 1000
            wait_for_state(client, "stalled")
            (live,) = client.get("/api/live").json()
            assert (live["camera"]["state"], live["camera"]["healthy"]) == ("stalled", True)
            assert client.get("/api/live/frame?source=door").status_code == 503

            assert client.delete("/api/sources?name=door").status_code == 200
            assert client.get("/api/live").json() == []
            assert client.delete("/api/sources?name=door").status_code == 404
    entries = [each for each in recognizer.list_audit_entries() if each.source == "door"]
    assert [each.action for each in entries] == ["remove_source", "update_source", "add_source"]
    assert "hunter2" not in repr([added, entry, entries, caplog.text])


def test_connection_test_returns_a_picture_or_the_cause(recognizer):
    camera = SnapshotCamera(list(render_frames((1, ANA))), login=("ana", "hunter2"))
    released = threading.Event()
    with (
        camera.run_server() as url,
        run_http_server(lambda _: released.wait(60)) as silent_url,
        run_client(recognizer) as client,
    ):
        valid_url = url.replace("//", "//ana:hunter2@")
        response = client.post("/api/sources/test", json={"url": valid_url})
        assert decode_jpeg(response.content).shape == (240, 320, 3)
        for body, cause in (
            ({"url": url.replace("//", "//ana:hunter3@")}, "password"),
            ({"url": f"rtsp://ana:hunter2@127.0.0.1:{find_free_port()}/"}, "refused"),
            ({"url": silent_url, "timeout_s": 0.2}, "timeout_s=0.2"),
        ):
            response = client.post("/api/sources/test", json=body)
            assert response.status_code == 422
            assert cause in response.json()["error"] and "hunter" not in response.text
        released.set()
        assert client.get("/api/sources/settings").json() == []
        recognizer.add_source("door", valid_url)
        assert client.post("/api/sources/test", json={"name": "door", "url": url}).is_success
        headers = {"Authorization": f"Bearer {recognizer.create_token('desk', 'operator').token}"}
        for method, path in (
            ("GET", "/settings"),
            ("POST", ""),
            ("POST", "/test"),
            ("PATCH", "?name=door"),
            ("DELETE", "?name=door"),
        ):
            assert client.request(method, f"/api/sources{path}", headers=headers).status_code == 403
