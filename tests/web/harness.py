"""A real web server on a real daemon, an MJPEG camera, and helpers that populate the store."""

import time
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import cycle

import cv2
import httpx
import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from stream_pca import Daemon, web
from stream_pca.recognition.camera_faults.monitor import CameraFaultMonitor
from stream_pca.recognition.camera_faults.statistics import CAMERA_DRIFT_CONFIG
from stream_pca.records.images import CROP_PX
from stream_pca.schemas.events import DriftEvent, Sighting
from stream_pca.services.drift.monitors import save_monitor
from stream_pca.synthetic import render_portrait
from tests.scenes import render_frames
from tests.servers import run_http_server, wait_until

TOKEN = "open sesame+/=&#"
AUTH_HEADERS = {"Authorization": f"Bearer {TOKEN}"}
SPECIAL_CHARACTER_NAME = '../<img src=x onerror=alert(1)>/"Zoë" & 김?#%2F'


@dataclass
class WebServer:
    daemon: Daemon
    info: web.ServerInfo
    client: httpx.Client
    """Sends the token."""
    anonymous_client: httpx.Client

    def get_json(self, path, **params):
        return self.client.get(path, params=params).raise_for_status().json()

    def post_json(self, path, **body):
        return self.client.post(path, json=body)

    def sign_in(self, token):
        """Return a new session key for `token`."""
        response = self.client.post("/api/session", headers=create_headers(token))
        return response.raise_for_status().json()["key"]

    def enroll(self, name, *files, **params):
        parts = [("file", file) for file in files]
        return self.client.post("/api/people", params={"name": name, **params}, files=parts)

    def list_names(self):
        return [person["name"] for person in self.get_json("/api/people")]

    def identify_names(self, jpeg):
        faces = self.client.post("/api/identify", content=jpeg).json()["faces"]
        return [face["name"] for face in faces]

    def wait_for_health(self, status):
        """Return the status code and the body of the first health response with `status`."""

        def poll_health():
            response = self.anonymous_client.get("/healthz")
            assert "door" not in response.text and "Ana" not in response.text
            return response.json()["status"] == status and (response.status_code, response.json())

        return wait_until(poll_health, description=f"/healthz has status={status!r}")

    def scrape_metrics(self):
        """Return each sample's value, keyed by the unprefixed name and the sorted label values."""
        text = self.client.get("/metrics").raise_for_status().text
        return {
            (sample.name.removeprefix("stream_pca_"), *sorted(sample.labels.values())): sample.value
            for family in text_string_to_metric_families(text)
            for sample in family.samples
        }


@contextmanager
def run_web_server(recognizer, *sources, include_stored=False):
    daemon = Daemon(recognizer, sources, include_stored=include_stored)
    with daemon, web.serve(daemon, "0", TOKEN) as info:
        # The server has no TLS, and `verify` would load the CA certificates for each client.
        options = {"base_url": info.url, "trust_env": False, "timeout": 60, "verify": False}
        with (
            httpx.Client(headers=AUTH_HEADERS, **options) as client,
            httpx.Client(**options) as anonymous_client,
        ):
            yield WebServer(daemon, info, client, anonymous_client)


def create_headers(credential):
    return {"Authorization": f"Bearer {credential}"}


def get_status_code(url, credential):
    """Return the status code of an authenticated route when it is sent `credential`."""
    headers = create_headers(credential)
    return httpx.get(f"{url}/api/people", headers=headers, trust_env=False).status_code


def encode_image(image):
    return cv2.imencode(".jpg", image)[1].tobytes()


def render_jpeg(person, shot=0):
    return encode_image(render_portrait(person, shot))


def record_sighting(recognizer, person, shot=20, source="door"):
    """Record one sighting of `person`, and return its id."""
    events = recognizer.watch(render_portrait(person, shot), source=source)
    (sighting,) = (event for event in events if event.kind == "sighting")
    return sighting.id


def store_unclear_sighting(recognizer):
    fields = {"name": None, "person_id": None, "score": 0, "box": (0, 0, 9, 9), "generation": 1}
    with recognizer.services.store.write() as tx:
        tx.events.add_event(Sighting(time=time.time(), source="door", unclear=True, **fields))


class MjpegCamera:
    """An HTTP camera that streams a loop of frames while `is_streaming` is true.

    While `is_stalled` is true, the connection stays open and carries no frames.
    """

    def __init__(self):
        self.is_streaming = True
        self.is_stalled = False
        self.show_people(None)

    def show_people(self, *people):
        self._jpegs = cycle([encode_image(image) for image in render_frames((2, *people))])

    @contextmanager
    def run_server(self):
        """Yield the source argument, "door=URL"."""
        with run_http_server(self._stream_frames) as url:
            try:
                yield f"door={url}"
            finally:
                self.is_streaming = False

    def _stream_frames(self, request):
        request.reply(200, {"Content-Type": "multipart/x-mixed-replace; boundary=frame"})
        while self.is_streaming:
            jpeg = next(self._jpegs)
            header = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
            if not self.is_stalled:
                request.wfile.write(header.encode() + jpeg + b"\r\n")
            time.sleep(0.07)


def store_blur_alarm(recognizer, source):
    """Store the checkpoint and the event of a "blurrier" drift alarm for `source`."""
    snapshot = recognizer.services.model_cache.get_snapshot()
    monitor, change = _create_alarmed_monitor(snapshot.spec.dimension)
    message = change.format_message(source)
    event = DriftEvent(
        time=time.time(), source=source, drifting=True, cause=change.cause, message=message
    )
    with recognizer.services.store.write() as tx:
        save_monitor(tx, source, monitor)
        tx.events.add_event(event)


@cache
def _create_alarmed_monitor(dimension):
    rng, monitor, config = np.random.default_rng(0), CameraFaultMonitor(), CAMERA_DRIFT_CONFIG
    faces = [render_portrait(100 + person, size_px=CROP_PX) for person in range(20)]
    sharp_count = config.max_reference_size + config.window_size
    for index in range(sharp_count + 2 * config.window_size):
        shift = rng.integers(-6, 7, 2)
        gain = rng.uniform(0.7, 1.1) + rng.uniform(-0.3, 0.3) * np.linspace(-1, 1, CROP_PX)
        crop = np.roll(faces[index % len(faces)], shift, (0, 1)) * gain[:, None]
        crop = crop.clip(0, 255).astype(np.uint8)
        if index >= sharp_count:
            crop = cv2.GaussianBlur(crop, (0, 0), 3)
        embedding = rng.standard_normal(dimension, np.float32)
        if change := monitor.observe_face(embedding, crop, time.time()):
            return monitor, change
    raise AssertionError(f"no alarm within {2 * config.window_size} blurred faces")
