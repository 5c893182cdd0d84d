"""Binding the address, and shutdown."""

import errno
import os
import re
import signal
import socket
import threading
from contextlib import ExitStack
from http.client import HTTPConnection
from pathlib import Path

import httpx
import pytest

from stream_pca import web
from stream_pca.errors import UsageError
from stream_pca.web.server import ListenError
from tests.scenes import start_command
from tests.servers import HOST
from tests.web.harness import AUTH_HEADERS, TOKEN, get_status_code


def test_malformed_address_raises_usage_error(daemon):
    for address in "", "localhost", "70000", "http://127.0.0.1:80", "::1:80", "127.0.0.1:-1":
        with pytest.raises(UsageError, match=re.escape(repr(address))), web.serve(daemon, address):
            pass


def test_address_in_use_raises_listen_error(daemon):
    with socket.create_server((HOST, 0)) as listener:
        address, reason = f"{HOST}:{listener.getsockname()[1]}", os.strerror(errno.EADDRINUSE)
        with pytest.raises(ListenError, match=reason), web.serve(daemon, address):
            pass


def test_shutdown_ends_an_open_stream_and_a_blocked_request(daemon, monkeypatch):
    blocked, released = threading.Event(), threading.Event()
    monkeypatch.setattr(daemon.recognizer, "people", lambda: blocked.set() or released.wait(60))
    with ExitStack() as stack:

        def start_request(url, path):
            connection = HTTPConnection(HOST, httpx.URL(url).port, timeout=20)
            connection.request("GET", path, headers=AUTH_HEADERS)
            stack.callback(connection.close)
            return connection

        stack.callback(released.set)
        with web.serve(daemon, "0", TOKEN) as info:
            stream = start_request(info.url, "/api/events/stream").getresponse()
            blocked_connection = start_request(info.url, "/api/people")
            assert stream.readline() == b"id: 0\n" and blocked.wait(20)
        assert stream.read() == b"\n"
        with pytest.raises(httpx.ConnectError):
            get_status_code(info.url, TOKEN)
        released.set()
        assert blocked_connection.getresponse().status == 503


def test_serve_command_exits_cleanly_on_sigterm():
    with start_command("serve", "--listen", "0", "--features", "gradients") as process:
        try:
            url = process.stderr.readline().split()[-1]
            token_path = Path(process.stderr.readline().partition("the token in ")[2].strip())
            headers = {"Authorization": f"Bearer {token_path.read_text().strip()}"}
            with httpx.stream(
                "GET", f"{url}/api/events/stream", headers=headers, trust_env=False, timeout=20
            ) as stream:
                assert stream.status_code == 200
                process.send_signal(signal.SIGTERM)
                assert process.communicate(timeout=20) == ("", "")
            assert process.returncode == 0
        finally:
            process.kill()
