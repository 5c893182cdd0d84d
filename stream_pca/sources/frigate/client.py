"""A client of Frigate's HTTP API, on its open port or with a login."""

import json
import math
import time
from contextlib import suppress
from threading import Lock

from stream_pca.errors import DeliveryError, InputError
from stream_pca.records.frigate import Snapshot
from stream_pca.settings.frigate import FrigateSettings
from stream_pca.transport.backoff import Backoff
from stream_pca.transport.http import HttpClient, HttpResponse
from stream_pca.transport.network import UntrustedCertificateError

MAX_BODY_BYTES = 20_000_000

MAX_SUB_LABEL_LENGTH = 100

MIN_SUB_LABEL_SCORE = 0.01
"""Frigate requires a score in (0, 1]. The cosine of an assigned sighting can be 0 or negative."""

INITIAL_LOGIN_DELAY_S, MAX_LOGIN_DELAY_S = 5.0, 300.0
"""Between rejected logins, which Frigate logs and can rate-limit for the whole host."""

_SNAPSHOT_QUERY = "bbox=0&timestamp=0&crop=0&height=0&quality=90"
"""An omitted option takes the camera's setting, which can draw on, crop or resize the frame."""


class FrigateError(InputError):
    """Frigate is unreachable, or refused a request. The message contains no secret."""


class FrigateClient:
    """Sends concurrent requests, and logs in again when the session has ended. Thread-safe.

    Each method raises `FrigateError` if its request fails.
    """

    def __init__(self, settings: FrigateSettings) -> None:
        self._settings = settings
        self._open_clients: set[HttpClient] = set()
        self._is_closed = self._is_verified = False
        self._login_lock, self._cookie = Lock(), b""
        self._login_backoff = Backoff(INITIAL_LOGIN_DELAY_S, MAX_LOGIN_DELAY_S)
        self._login_error, self._next_login_s = "", -math.inf

    def check_server(self) -> None:
        """Check that the server responds, and accepts this client's session."""
        self._call_api("GET", "version")

    def fetch_snapshot(self, object_id: str) -> Snapshot | None:
        """Return the object's current snapshot, or None if Frigate has none."""
        response = self._call_api("GET", f"events/{object_id}/snapshot.jpg?{_SNAPSHOT_QUERY}")
        if response is None:
            return None
        with suppress(ValueError):
            if math.isfinite(frame_time := float(response.headers.get("X-Frame-Time", ""))):
                return Snapshot(response.body, frame_time)
        return Snapshot(response.body, None)

    def set_sub_label(self, object_id: str, name: str, score: float | None) -> None:
        """Label an object, unless Frigate has deleted it. An empty `name` clears the label."""
        body: dict[str, object] = {"subLabel": name[:MAX_SUB_LABEL_LENGTH]}
        if score is not None:
            body["subLabelScore"] = min(max(score, MIN_SUB_LABEL_SCORE), 1.0)
        self._call_api("POST", f"events/{object_id}/sub_label", body)

    def close(self) -> None:
        """Interrupt the requests of other threads, and refuse further requests."""
        self._is_closed = True
        for client in self._open_clients.copy():
            client.close()

    def _call_api(self, method: str, path: str, body: object = None) -> HttpResponse | None:
        """Return None for a 404, which means a missing object only if `url` is Frigate's."""
        cookie = self._ensure_session()
        response = self._send_request(method, path, body, cookie)
        if response.status == 401 and cookie:
            response = self._send_request(method, path, body, self._ensure_session(cookie))
        if response.status == 200:
            self._is_verified = True
            return response
        if response.status == 404 and self._is_verified:
            return None
        hints = {
            400: "; port 8971 requires https://",
            401: "; set user and password",
            403: "; the user requires the admin role",
            404: "; check url",
        }
        raise FrigateError(
            f"Frigate returned HTTP {response.status}{hints.get(response.status, '')}"
        )

    def _ensure_session(self, rejected_cookie: bytes = b"") -> bytes:
        """Return the session's `Cookie` header, which is empty if no user is configured."""
        user, password = self._settings.user, self._settings.password
        if user is None or password is None:
            return b""
        with self._login_lock:
            if self._cookie in (b"", rejected_cookie):
                self._cookie = b""
                self._cookie = self._log_in(user.reveal(), password.reveal())
            return self._cookie

    def _log_in(self, user: str, password: str) -> bytes:
        if time.monotonic() < self._next_login_s:
            raise FrigateError(self._login_error)
        response = self._send_request("POST", "login", {"user": user, "password": password})
        # The cookie's name is configurable, so every cookie is returned.
        cookies = [each.partition(";")[0] for each in response.headers.get_all("Set-Cookie", [])]
        if response.status == 200 and cookies:
            self._login_backoff.reset_delay()
            return "; ".join(cookies).encode("latin-1")
        hints = {
            400: "; port 8971 requires https://",
            401: "; check user and password",
            404: "; check url, or remove user if authentication is disabled",
        }
        status = response.status
        self._login_error = f"the login to Frigate failed with HTTP {status}{hints.get(status, '')}"
        if status in (401, 429):
            self._next_login_s = time.monotonic() + self._login_backoff.compute_next_delay()
        raise FrigateError(self._login_error)

    def _send_request(
        self, method: str, path: str, body: object, cookie: bytes = b""
    ) -> HttpResponse:
        settings, base_url = self._settings, self._settings.url_parts
        base_path = base_url.path_and_query.rstrip("/").removesuffix("/api")
        url = base_url._replace(path_and_query=f"{base_path}/api/{path}")
        headers = {"Cookie": cookie} if cookie else {}
        content = None
        if body is not None:
            content, headers["Content-Type"] = json.dumps(body).encode(), b"application/json"
        client = HttpClient(
            url, settings.timeout_s, settings.ca_file, verify_tls=settings.verify_tls
        )
        self._open_clients.add(client)
        try:
            if self._is_closed:  # Checked after `add`, so that `close` misses no client.
                client.close()
            return client.send_request(method, content, headers, MAX_BODY_BYTES)
        except UntrustedCertificateError as error:
            raise FrigateError(f"Frigate: {error}, or set verify_tls: false") from None
        except DeliveryError as error:
            raise FrigateError(f"Frigate: {error}") from None
        finally:
            self._open_clients.discard(client)
