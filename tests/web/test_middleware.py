"""Authentication by default, the security headers, and the body size limit."""

import json
import logging
import re
import stat
import tempfile
from contextlib import closing
from http.client import HTTPConnection

import httpx
import pytest

from stream_pca import Recognizer, Settings
from stream_pca.web.app import PAGE_DIRECTORY
from tests.scenes import ANA
from tests.servers import HOST, wait_until
from tests.web.harness import AUTH_HEADERS, TOKEN, render_jpeg, run_web_server


def test_every_route_except_static_files_and_health_requires_the_token(server):
    routes = [
        (method, re.sub("{.*}", "1", path))
        for path, operations in server.get_json("/openapi.json")["paths"].items()
        for method in operations
    ]
    routes.remove(("get", "/healthz"))
    assert len(routes) > 20
    invalid_values = "Bearer", "Bearer x", f"Basic {TOKEN}", "Bearer é".encode()
    invalid_headers = [{}, {"Cookie": f"token={TOKEN}"}]
    invalid_headers += [{"Authorization": value} for value in invalid_values]
    client = server.anonymous_client
    for method, path in [*routes, ("get", "/openapi.json"), ("get", "/unknown")]:
        for headers in invalid_headers:
            response = client.request(method, path, headers=headers, params={"token": TOKEN})
            assert (response.status_code, list(response.json())) == (401, ["error"]), path
    assert server.list_names() == ["Ana", "Ben"]


def test_static_files_are_public_and_reference_no_other_origin(server):
    files = [file.relative_to(PAGE_DIRECTORY).as_posix() for file in PAGE_DIRECTORY.rglob("*.*")]
    for path in ["/", *(f"/page/{file}" for file in files)]:
        response = server.anonymous_client.get(path).raise_for_status()
        assert "default-src 'none'" in response.headers["content-security-policy"]
        assert set(re.findall(r"https?://[^\"]+", response.text)) <= {"http://www.w3.org/2000/svg"}
    assert server.anonymous_client.get("/page/%2e%2e/auth.py").status_code == 404


def test_responses_have_no_cors_headers_or_cookies(server):
    origin = {"Origin": "http://other.example"}
    preflight = server.anonymous_client.options(
        "/api/people", headers=origin | {"Access-Control-Request-Method": "DELETE"}
    )
    response = server.client.post("/api/session", headers=origin)
    assert preflight.status_code == 401
    assert not [key for key in [*preflight.headers, *response.headers] if key.startswith("access-")]
    assert "set-cookie" not in response.headers
    assert response.headers["cache-control"] == "no-store"


@pytest.mark.parametrize("content_type", ["image/jpeg", "multipart/form-data; boundary=b"])
def test_oversized_body_is_rejected_early_and_leaves_no_file(content_type, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(temp_directory := tmp_path / "uploads"))
    temp_directory.mkdir()
    part_header = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'

    def start_upload(server, headers, body):
        connection = HTTPConnection(HOST, httpx.URL(server.info.url).port, timeout=20)
        headers = AUTH_HEADERS | {"Content-Type": content_type} | headers
        connection.request("POST", "/api/identify", body, headers)
        return closing(connection)

    settings = Settings(web={"max_upload_megabytes": 0.1})
    with Recognizer(settings=settings) as recognizer, run_web_server(recognizer) as server:
        chunk = b"%x\r\n%s\r\n" % (len(part_header) + 100_001, part_header + bytes(100_001))
        for headers, body in (
            ({"Content-Length": 10**12}, b""),
            ({"Transfer-Encoding": "chunked"}, chunk),
        ):
            with start_upload(server, headers, body) as connection:
                response = connection.getresponse()
                assert response.status == 413
                assert "0.1 MB" in json.load(response)["error"]
        with start_upload(server, {"Content-Length": 50_000}, part_header):
            (upload_directory,) = wait_until(lambda: list(temp_directory.iterdir()))
            assert stat.S_IMODE(upload_directory.stat().st_mode) == 0o700
        assert server.client.post("/api/identify", content=render_jpeg(ANA)).status_code == 200
        wait_until(lambda: not list(temp_directory.iterdir()))


def test_unhandled_exception_is_logged_without_the_request(server, monkeypatch, caplog):
    monkeypatch.setattr(server.daemon.recognizer, "faces", lambda _: 1 / 0)
    caplog.set_level(logging.DEBUG, "stream_pca")
    response = server.client.get("/api/faces", params={"name": "Ana"})
    assert (response.status_code, list(response.json())) == (500, ["error"])
    assert "ZeroDivisionError" in caplog.text and "division" not in response.text
    assert TOKEN not in caplog.text and "name=Ana" not in caplog.text
