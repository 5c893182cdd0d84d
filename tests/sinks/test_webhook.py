import json
import time
import traceback
from base64 import b64encode

import pytest

from stream_pca.errors import DeliveryError
from stream_pca.records.receivers import AlertImage
from stream_pca.sinks.base import RejectedEventError, RetryLaterError
from stream_pca.transport.network import DeliveryTimeoutError, UntrustedCertificateError
from tests.servers import HOST, create_certificate, find_free_port, run_http_server
from tests.sinks.events import KNOWN, create_test_sink


def create_handler(requests, status=204, headers=()):
    return lambda request: (requests.append(request), request.reply(status, headers))


def test_an_event_arrives_with_its_id_credentials_and_headers(monkeypatch):
    monkeypatch.setenv("TOKEN", "a&b\n")
    requests = []
    with run_http_server(create_handler(requests)) as url:
        url = url.replace("//", "//ana:p@ss/#@") + "?room=é"
        create_test_sink(webhook=url, headers={"x-token": "${TOKEN}"}).send_events([KNOWN])
    (request,) = requests
    assert (request.path, json.loads(request.body)) == ("/?room=%C3%A9", KNOWN.as_json())
    assert (request.headers["X-Event-Id"], request.headers["X-Token"]) == ("8", "a&b")
    assert request.headers["Authorization"] == "Basic " + b64encode(b"ana:p@ss/#").decode()


@pytest.mark.parametrize("status", [302, 307, 404, 503])
def test_only_2xx_is_success_and_no_redirect_is_followed(status):
    requests = []
    with (
        run_http_server(create_handler(requests, status, {"Location": "/elsewhere"})) as url,
        pytest.raises(DeliveryError, match=str(status)),
    ):
        create_test_sink(webhook=url).send_events([KNOWN])
    assert len(requests) == 1


@pytest.mark.parametrize("status", [400, 409, 413, 422])
def test_a_status_about_the_event_is_a_permanent_rejection(status):
    with run_http_server(create_handler([], status)) as url, pytest.raises(RejectedEventError):
        create_test_sink(webhook=url).send_events([KNOWN])


@pytest.mark.parametrize("status", [401, 403, 404, 405, 408, 410, 413, 415, 429, 500, 503])
def test_any_other_status_is_retried_after_the_requested_delay(status):
    with (
        run_http_server(create_handler([], status, {"Retry-After": "7"})) as url,
        pytest.raises(RetryLaterError) as caught,
    ):
        create_test_sink(webhook=url).send_events([KNOWN])
    assert caught.value.retry_after_s == 7


def test_the_timeout_limits_a_response_that_arrives_byte_by_byte():
    def respond_slowly(request):
        while request.wfile.write(b"H"):
            time.sleep(0.05)

    with (
        run_http_server(respond_slowly) as url,
        pytest.raises(DeliveryTimeoutError, match=r"timeout_s=0\.3"),
    ):
        create_test_sink(webhook=url, timeout_s="0.3").send_events([KNOWN])


def test_a_connection_error_contains_no_secret():
    sink = create_test_sink(webhook=f"http://ana:s3cret@{HOST}:{find_free_port()}/s3cret")
    with pytest.raises(DeliveryError, match="refused") as caught:
        sink.send_events([KNOWN])
    assert "s3cret" not in "".join(traceback.format_exception(caught.value))


def test_certificates_are_verified(tmp_path):
    tls, requests = create_certificate(tmp_path), []
    with run_http_server(create_handler(requests), tls) as url:
        with pytest.raises(UntrustedCertificateError):
            create_test_sink(webhook=url).send_events([KNOWN])
        create_test_sink(webhook=url, ca_file=tls[0]).send_events([KNOWN])
    assert len(requests) == 1


def test_an_event_that_is_too_large_with_its_image_is_sent_without_it():
    payloads = []

    def handle_request(request):
        payloads.append(json.loads(request.body))
        request.reply(413 if "image_base64" in payloads[-1] else 200)

    with run_http_server(handle_request) as url:
        sink = create_test_sink(webhook=url, include_image=True)
        sink.send_events([KNOWN], {KNOWN.id: AlertImage(KNOWN.id, b"jpeg")})
    assert payloads == [KNOWN.as_json() | {"image_base64": "anBlZw=="}, KNOWN.as_json()]
