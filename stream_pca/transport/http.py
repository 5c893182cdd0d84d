"""An HTTP client with a deadline for each whole request."""

import ssl
import time
from base64 import b64encode
from collections.abc import Mapping
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPMessage, HTTPSConnection
from pathlib import Path
from threading import Timer
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

from stream_pca.errors import DeliveryError
from stream_pca.settings.secrets import UrlParts
from stream_pca.transport.network import (
    create_tls_context,
    shut_down_socket,
    translate_network_error,
)


class HttpResponse(NamedTuple):
    """A response whose connection is closed."""

    status: int
    headers: HTTPMessage
    body: bytes


class HttpClient:
    """Sends one request at a time to one URL. It follows no redirect and uses no proxy.

    Parameters
    ----------
    url : UrlParts
        Its userinfo is sent as Basic authentication.
    timeout_s : float
        The limit on the duration of a request.
    ca_file : Path or None
        CA certificates that replace the system's trust store.
    verify_tls : bool, default=True
    """

    def __init__(
        self, url: UrlParts, timeout_s: float, ca_file: Path | None, *, verify_tls: bool = True
    ) -> None:
        self._verify_tls = verify_tls
        self._url, self._timeout_s, self._ca_file = url, timeout_s, ca_file
        self._socket: object = None
        self._is_closed = False

    def post_body(self, body: bytes, headers: Mapping[str, bytes]) -> HttpResponse:
        """POST `body`, and return the status and the headers. Raises `DeliveryError`."""
        return self.send_request("POST", body, headers)

    def send_request(
        self, method: str, body: bytes | None, headers: Mapping[str, bytes], max_body_bytes: int = 0
    ) -> HttpResponse:
        """Send one request. The response's body is truncated to `max_body_bytes`.

        Raises
        ------
        DeliveryError
            If no response arrives within `timeout_s`, or the client is closed.
        """
        if self._url.userinfo:
            user, _, password = unquote_to_bytes(self._url.userinfo).partition(b":")
            headers = {"Authorization": b"Basic " + b64encode(user + b":" + password), **headers}
        deadline_s = time.monotonic() + self._timeout_s
        try:
            return self._exchange_messages(method, body, headers, max_body_bytes, deadline_s)
        except (OSError, HTTPException, UnicodeError) as error:
            cause = TimeoutError() if time.monotonic() >= deadline_s else error
            raise translate_network_error(cause, self._timeout_s) from None

    def close(self) -> None:
        """Interrupt a request in another thread, and refuse further requests."""
        self._is_closed = True
        shut_down_socket(self._socket)

    def _exchange_messages(
        self,
        method: str,
        body: bytes | None,
        headers: Mapping[str, bytes],
        max_body_bytes: int,
        deadline_s: float,
    ) -> HttpResponse:
        with closing(self._create_connection()) as connection:
            connection.connect()
            self._socket = connection.sock
            if self._is_closed:  # Checked after `_socket` is set, so that `close` misses none.
                raise DeliveryError("the HTTP client is closed")
            # The socket's timeout restarts with each received byte.
            watchdog = Timer(deadline_s - time.monotonic(), shut_down_socket, [connection.sock])
            watchdog.daemon = True
            watchdog.start()
            try:
                target = "/" + self._url.path_and_query.removeprefix("/")
                connection.request(method, target, body, headers)
                with connection.getresponse() as response:
                    content = response.read(max_body_bytes)
                    return HttpResponse(response.status, response.headers, content)
            finally:
                watchdog.cancel()

    def _create_connection(self) -> HTTPConnection:
        if self._url.scheme == "http":
            return HTTPConnection(self._url.host, timeout=self._timeout_s)
        context = create_tls_context(self._ca_file)
        if not self._verify_tls:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return HTTPSConnection(self._url.host, timeout=self._timeout_s, context=context)
