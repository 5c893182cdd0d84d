"""An HTTP camera that returns one image per request."""

import time
from base64 import b64encode
from hashlib import md5
from itertools import cycle
from urllib.request import parse_http_list, parse_keqv_list

import cv2

from tests.servers import run_http_server


class SnapshotCamera:
    """`login` is `(user, password)`. A response is `faults.pop(0)` while there are any."""

    def __init__(self, images, *, login=None, digest=False, has_length=True, extension=".jpg"):
        self._login, self._digest = login, digest
        self._has_length, self._extension = has_length, extension
        self.paths, self.request_times_s, self.faults = [], [], []
        self.show_images(images)

    def show_images(self, images):
        self._bodies = cycle([cv2.imencode(self._extension, each)[1].tobytes() for each in images])

    def run_server(self):
        return run_http_server(self._handle_request)

    def _handle_request(self, request):
        if self._login and not self._is_authorized(request):
            challenge = 'Digest realm="camera", nonce="n", qop="auth"'
            challenge = challenge if self._digest else 'Basic realm="camera"'
            request.reply(401, {"WWW-Authenticate": challenge, "Content-Length": 0})
            return
        self.paths.append(request.path)
        self.request_times_s.append(time.monotonic())
        body, fault = next(self._bodies), self.faults.pop(0) if self.faults else None
        if fault == "busy":
            request.reply(503)
            return
        request.reply(200, {"Content-Length": len(body)} if self._has_length else {})
        request.wfile.write(body[: len(body) * 3 // 4] if fault == "truncated" else body)

    def _is_authorized(self, request):
        user, password = self._login
        scheme, _, value = (request.headers["Authorization"] or "").partition(" ")
        if not self._digest:
            return value == b64encode(f"{user}:{password}".encode()).decode()
        if scheme != "Digest":
            return False
        fields = parse_keqv_list(parse_http_list(value))
        secret, target = _hash_fields(user, "camera", password), _hash_fields("GET", request.path)
        expected = _hash_fields(secret, "n", fields["nc"], fields["cnonce"], "auth", target)
        return fields["response"] == expected


def _hash_fields(*fields):
    return md5(":".join(fields).encode()).hexdigest()
