"""Local stand-ins for the services that Apprise notifies."""

import json
import socketserver
import threading
from contextlib import contextmanager
from email import message_from_bytes, policy
from email.header import decode_header, make_header
from typing import NamedTuple

import pytest

from tests.servers import HOST, run_http_server


class Notification(NamedTuple):
    title: str
    body: str
    image: bytes | None


class NtfyServer:
    """Accepts ntfy's two forms: JSON at the root, or an attachment with the text in headers.

    `respond(notification)` returns the status. Requests block while `responsive` is cleared.
    """

    def __init__(self):
        self.respond = lambda _notification: 200
        self.requests, self.accepted = [], []
        self.responsive = threading.Event()
        self.responsive.set()

    def __call__(self, request):
        self.requests.append(request)
        self.responsive.wait(60)
        if request.headers["Content-Type"] == "application/json":
            payload = json.loads(request.body)
            notification = Notification(payload["title"], payload["message"], None)
        else:
            title, body = (
                str(make_header(decode_header(request.headers[name])))
                for name in ("X-Title", "X-Message")
            )
            notification = Notification(title, body.replace("\\n", "\n"), request.body)
        if (status := self.respond(notification)) == 200:
            self.accepted.append(notification)
        request.reply(status)

    def get_titles(self):
        return [notification.title for notification in self.accepted]


@pytest.fixture
def ntfy():
    server = NtfyServer()
    with run_http_server(server) as url:
        server.url = url.replace("http://", "ntfy://") + "/s3cret-topic?mode=private"
        yield server
        server.responsive.set()


@contextmanager
def run_smtp_server(greeting=b"220 test", data_reply=b"250 OK"):
    """Yield the Apprise URL of an SMTP server, and the list of the messages that it receives."""
    messages = []

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            self.wfile.write(greeting + b"\r\n")
            while (command := self.rfile.readline().upper()) and not command.startswith(b"QUIT"):
                reply = b"250 OK"
                if command.startswith(b"DATA"):
                    self.wfile.write(b"354 Continue\r\n")
                    lines = iter(self.rfile.readline, b".\r\n")
                    content = b"".join(line.removeprefix(b".") for line in lines)
                    messages.append(message_from_bytes(content, policy=policy.default))
                    reply = data_reply
                self.wfile.write(reply + b"\r\n")
            self.wfile.write(b"221 Bye\r\n")

    with socketserver.ThreadingTCPServer((HOST, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            address = f"{HOST}:{server.server_address[1]}"
            yield f"mailto://{address}?from=door@example.org&to=s3cret@example.org", messages
        finally:
            server.shutdown()
