"""A stand-in for Frigate: its HTTP routes, and the messages that it publishes.

The behavior follows `frigate/api/{auth,event,media}.py` and `frigate/track/` of Frigate 0.18.
"""

import json
import secrets
import threading
from collections import Counter
from urllib.parse import parse_qs, urlsplit

import cv2
import numpy as np

from stream_pca.records.images import Box
from stream_pca.synthetic import draw_person

START_TIME = 1_700_000_000.25
LEFT_BOX, RIGHT_BOX = (30, 30, 190, 470), (220, 30, 380, 470)


def render_snapshot(left=None, right=None, shot=50):
    """Return a JPEG with the head of a person at the top of `LEFT_BOX` and of `RIGHT_BOX`."""
    image = np.full((480, 640, 3), 90, np.uint8)
    for person, corners in (left, LEFT_BOX), (right, RIGHT_BOX):
        if person is not None:
            draw_person(image, person, Box(corners[0] + 35, 60, 90, 90), shot)
    return cv2.imencode(".jpg", image)[1].tobytes()


def create_message(object_id, kind="new", offset_s=0.0, box=LEFT_BOX, snapshot_s=None, **fields):
    """Return a payload of `frigate/events`. `offset_s` and `snapshot_s` follow `START_TIME`."""
    snapshot_time = START_TIME + (offset_s if snapshot_s is None else snapshot_s)
    state = {
        "id": object_id,
        "camera": "porch",
        "label": "person",
        "sub_label": None,
        "false_positive": False,
        "start_time": START_TIME,
        "frame_time": START_TIME + offset_s,
        "end_time": START_TIME + offset_s if kind == "end" else None,
        "box": box,
        "snapshot": {"frame_time": snapshot_time, "box": box, "attributes": []},
        "has_snapshot": False,
        "current_zones": [],
    } | fields
    return json.dumps({"type": kind, "before": state, "after": state}).encode()


class FrigateStandIn:
    """Pass `handle_request` to `run_http_server`. `login=(user, password)` is for port 8971."""

    def __init__(self, login=None):
        self.login, self.role, self.tokens = login, "admin", set()
        self.snapshots, self.labels, self.label_history = {}, {}, []
        self.snapshot_counts, self.login_count = Counter(), 0
        self.failure_status = None
        self.is_responding = threading.Event()
        self.is_responding.set()

    def set_snapshot(self, object_id, jpeg, offset_s=0.0):
        self.snapshots[object_id] = jpeg, START_TIME + offset_s

    def get_name(self, object_id):
        return self.labels.get(object_id, (None, None))[0]

    def handle_request(self, request):
        url = urlsplit(request.path)
        token = request.headers.get("Cookie", "").removeprefix("custom_token=")
        match request.command, url.path.split("/")[1:]:
            case _ if self.failure_status:
                request.reply(self.failure_status)
            case "POST", ["api", "login"]:
                self._log_in(request)
            case _ if self.login and token not in self.tokens:
                request.reply(401, {"Location": "/login"})
            case "GET", ["api", "version"]:
                request.reply(200)
            case "GET", ["api", "events", object_id, "snapshot.jpg"]:
                self._send_snapshot(request, object_id, parse_qs(url.query))
            case "POST", ["api", "events", object_id, "sub_label"]:
                request.reply(self._set_sub_label(request, object_id))
            case _:
                request.reply(404)

    def _log_in(self, request):
        self.login_count += 1
        body = json.loads(request.body)
        if (body["user"], body["password"]) != self.login:
            request.reply(401 if self.login else 404)
            return
        self.tokens.add(token := secrets.token_hex())
        request.reply(200, {"Set-Cookie": f"custom_token={token}; HttpOnly; Max-Age=86400; Path=/"})

    def _send_snapshot(self, request, object_id, query):
        self.snapshot_counts[object_id] += 1
        self.is_responding.wait()
        if object_id not in self.snapshots:
            request.reply(404)
            return
        jpeg, frame_time = self.snapshots[object_id]
        # The camera's own settings would crop, resize and annotate the frame.
        if any(query.get(key) != ["0"] for key in ("bbox", "timestamp", "crop", "height")):
            jpeg = render_snapshot()
        request.reply(200, {"X-Frame-Time": str(frame_time), "Content-Length": str(len(jpeg))})
        request.wfile.write(jpeg)

    def _set_sub_label(self, request, object_id):
        if self.role != "admin":
            return 403
        body = json.loads(request.body)
        name, score = body["subLabel"], body.get("subLabelScore")
        is_json = request.headers["Content-Type"] == "application/json"
        if not is_json or len(name) > 100 or not (score is None or 0 < score <= 1):
            return 422
        if object_id not in self.snapshots:
            return 404
        self.labels[object_id] = (name, score) if name else (None, None)
        self.label_history.append((object_id, name))
        return 200
