"""Revoking a token, and signing out, end keys, streams and uploads on the server."""

from contextlib import closing
from http.client import HTTPConnection

import httpx
import pytest

from stream_pca import Recognizer, web
from tests.cli.invocation import invoke_command
from tests.scenes import CY
from tests.servers import HOST
from tests.web.harness import (
    TOKEN,
    create_headers,
    get_status_code,
    render_jpeg,
    run_web_server,
    store_unclear_sighting,
)


@pytest.fixture
def server(recognizer):
    with run_web_server(recognizer) as instance:
        yield instance


def test_token_lifecycle_over_http(server):
    created = server.post_json("/api/tokens", name="desk/1", role="operator").json()
    token = created.pop("token")
    assert server.get_json("/api/tokens") == [created]
    assert server.post_json("/api/tokens", name="DESK/1", role="admin").status_code == 409
    key = server.sign_in(token)
    caller = server.client.get("/api/session", headers=create_headers(key)).json()
    assert (caller["role"], caller["token_name"]) == ("operator", "desk/1")
    assert server.get_json("/api/session") == {"role": "admin", "token_name": None, "expires": None}

    server.client.delete("/api/tokens", params={"name": "desk/1"}).raise_for_status()
    assert server.client.delete("/api/tokens", params={"name": "desk/1"}).status_code == 404
    server.post_json("/api/tokens", name="desk/1", role="operator").raise_for_status()
    assert [get_status_code(server.info.url, each) for each in (token, key)] == [401, 401]


@pytest.mark.parametrize("ending", ["revoke", "sign_out"])
def test_open_stream_ends_and_carries_no_later_event(server, recognizer, ending):
    key = server.sign_in(recognizer.create_token("desk", "viewer").token)
    with server.client.stream("GET", "/api/events/stream", headers=create_headers(key)) as response:
        lines = response.iter_lines()
        assert next(lines) == "id: 0"
        if ending == "revoke":
            invoke_command("tokens", "revoke", "desk")  # opens the store separately
        else:
            server.client.delete("/api/session", headers=create_headers(key)).raise_for_status()
        store_unclear_sighting(recognizer)
        assert not any(line.startswith("data:") for line in lines)
    assert get_status_code(server.info.url, key) == 401


def test_sign_out_ends_only_its_key_and_survives_a_restart(server):
    key, other_key = server.sign_in(TOKEN), server.sign_in(TOKEN)
    assert server.client.delete("/api/session").status_code == 400
    assert server.client.delete("/api/session", headers=create_headers(key)).status_code == 204
    with web.serve(server.daemon, "0", TOKEN) as restarted:
        assert [get_status_code(restarted.url, each) for each in (key, other_key)] == [401, 200]


def test_restore_does_not_revive_a_signed_out_key(tmp_path):
    with Recognizer() as recognizer, run_web_server(recognizer) as server:
        key = server.sign_in(TOKEN)
        recognizer.backup(tmp_path / "backup")
        server.client.delete("/api/session", headers=create_headers(key)).raise_for_status()
    Recognizer.restore(tmp_path / "backup", tmp_path / "restored")
    with Recognizer(tmp_path / "restored") as recognizer, run_web_server(recognizer) as server:
        assert get_status_code(server.info.url, key) == 401


def test_upload_that_outlasts_its_token_enrolls_nothing(server, recognizer):
    token, jpeg = recognizer.create_token("desk", "operator").token, render_jpeg(CY)
    headers = create_headers(token) | {"Content-Length": len(jpeg), "Expect": "100-continue"}
    with closing(HTTPConnection(HOST, httpx.URL(server.info.url).port, timeout=20)) as connection:
        connection.request("POST", "/api/people?name=Cy", headers=headers)
        assert connection.sock.recv(100).startswith(b"HTTP/1.1 100")  # the request was authorized
        recognizer.revoke_token("desk")
        connection.send(jpeg)
        assert connection.getresponse().status == 401
    assert recognizer.people() == []
