import json
import logging
import traceback
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import unquote

import pytest
from apprise import Apprise

from stream_pca.errors import DeliveryError, UsageError
from stream_pca.records.receivers import AlertImage
from stream_pca.settings.apprise_url import AppriseUrl
from stream_pca.sinks.base import RejectedEventError
from stream_pca.transport.apprise import ServiceStatusError
from stream_pca.transport.network import DeliveryTimeoutError, UntrustedCertificateError
from tests.servers import HOST, create_certificate, find_free_port, run_http_server, wait_until
from tests.sinks.events import KNOWN, STRANGER, create_test_sink
from tests.sinks.notification_servers import run_smtp_server

JPEG = b"\xff\xd8\xff\xe0 image \xff\xd9"
IMAGES = {KNOWN.id: AlertImage(KNOWN.id, JPEG)}
MARKUP = KNOWN.model_copy(update={"name": "<b>[a](b)</b> *c*", "source": "x\r\nBcc: y\udcff"})


def create_handler(requests):
    return lambda request: (requests.append(request), request.reply(200))


def test_ntfy_receives_the_text_with_the_image(ntfy):
    create_test_sink(apprise=ntfy.url).send_events([KNOWN, STRANGER], IMAGES)
    assert ntfy.get_titles() == [f"{KNOWN.name} at door", "Stranger at door"]
    assert [each.image for each in ntfy.accepted] == [JPEG, None]
    assert KNOWN.name in ntfy.accepted[0].body
    assert not any("X-Icon" in request.headers for request in ntfy.requests)


@pytest.mark.parametrize("status", [400, 413])
def test_the_text_is_sent_alone_if_the_image_is_refused(ntfy, status):
    ntfy.respond = lambda notification: status if notification.image else 200
    create_test_sink(apprise=ntfy.url).send_events([KNOWN], IMAGES)
    assert [(each.title, each.image) for each in ntfy.accepted] == [(f"{KNOWN.name} at door", None)]


def test_gotify_receives_a_name_as_text_in_markdown(monkeypatch):
    monkeypatch.setenv("TOKEN", "A.b-c_d")
    requests = []
    with run_http_server(create_handler(requests)) as url:
        url = url.replace("http", "gotify") + "/${TOKEN}?format=markdown"
        create_test_sink(apprise=url).send_events([MARKUP], IMAGES)
    (request,) = requests
    assert (request.path, request.headers["X-Gotify-Key"]) == ("/message", "A.b-c_d")
    assert json.loads(request.body)["message"].startswith(r"\<b\>\[a\]\(b\)\</b\> \*c\* ")


def test_an_email_has_the_image_and_a_name_as_text_in_html():
    with run_smtp_server() as (url, messages):
        create_test_sink(apprise=url + "&format=html").send_events([MARKUP], IMAGES)
    (message,) = messages
    assert (message["Subject"], message["Bcc"]) == (f"{MARKUP.name} at x??Bcc: y?", None)
    html = message.get_body(("html",)).get_content()
    assert "&lt;b&gt;" in html and "<b>" not in html
    images = [part for part in message.walk() if part.get_content_type() == "image/jpeg"]
    assert [part.get_content() for part in images] == [JPEG]


@pytest.mark.parametrize(
    ("replies", "cause"),
    [({"greeting": b"554 s3cret"}, "554"), ({"data_reply": b"451 s3cret"}, "")],
)
def test_an_smtp_failure_is_retried_and_does_not_quote_the_server(replies, cause):
    with run_smtp_server(**replies) as (url, _), pytest.raises(DeliveryError) as caught:
        create_test_sink(apprise=url).send_events([KNOWN])
    assert type(caught.value) is DeliveryError
    assert cause in str(caught.value) and "s3cret" not in str(caught.value)


@pytest.mark.parametrize(
    ("status", "error_type"),
    [(400, RejectedEventError), (401, ServiceStatusError), (None, DeliveryError)],
)
def test_no_error_or_log_record_contains_a_secret(ntfy, caplog, status, error_type):
    caplog.set_level(logging.DEBUG)
    url = ntfy.url if status else f"ntfy://{HOST}:{find_free_port()}/s3cret?mode=private"
    sink = create_test_sink(apprise=url.replace("//", "//ana:s3cret@"))
    ntfy.respond = lambda _: status
    with pytest.raises(DeliveryError) as caught:
        sink.send_events([KNOWN], IMAGES)
    assert type(caught.value) is error_type
    assert str(status or "refused") in str(caught.value)
    assert "s3cret" not in caplog.text + "".join(traceback.format_exception(caught.value))
    logging.getLogger("apprise").warning("another user of the library")
    assert caplog.messages[-1] == "another user of the library"


@pytest.mark.parametrize("url", ["nosuchservice://s3cret", "tgram://s3cret"])
def test_an_invalid_url_is_refused_without_its_secret(caplog, url):
    with pytest.raises(UsageError) as caught:
        create_test_sink(apprise=url)
    assert "s3cret" not in f"{caught.value} {caplog.text}"


def test_a_password_from_a_variable_may_contain_any_character(ntfy, monkeypatch):
    monkeypatch.setenv("PASSWORD", "a:b@c/d?e&f %41")
    create_test_sink(apprise=ntfy.url.replace("//", "//ana:${PASSWORD}@")).send_events([KNOWN])
    credentials = b64decode(ntfy.requests[0].headers["Authorization"].removeprefix("Basic "))
    assert credentials == b"ana:a:b@c/d?e&f %41"


def test_an_unresponsive_service_times_out(ntfy):
    ntfy.responsive.clear()
    with pytest.raises(DeliveryTimeoutError):
        create_test_sink(apprise=ntfy.url, timeout_s=0.2).send_events([KNOWN])


def test_close_interrupts_a_notification(ntfy):
    ntfy.responsive.clear()
    sink = create_test_sink(apprise=ntfy.url, timeout_s=60)
    with ThreadPoolExecutor() as executor:
        call = executor.submit(sink.send_events, [KNOWN])
        wait_until(lambda: ntfy.requests)
        sink.close()
        assert isinstance(call.exception(20), DeliveryError)
    with pytest.raises(DeliveryError):
        sink.send_events([KNOWN])
    assert len(ntfy.requests) == 1


def test_the_certificate_is_verified(tmp_path):
    tls, requests = create_certificate(tmp_path), []
    with run_http_server(create_handler(requests), tls) as url:
        url = url.replace("https", "gotifys") + "/token"
        with pytest.raises(UntrustedCertificateError):
            create_test_sink(apprise=url).send_events([KNOWN])
        create_test_sink(apprise=url, ca_file=tls[0]).send_events([KNOWN])
    assert len(requests) == 1


@pytest.mark.parametrize(
    "url",
    [
        "ntfys://me:s3/cret@nas.invalid/door",
        "ntfys://me:s3?cret@nas.invalid/door",
        "ntfy://http://nas.invalid:8080/door",
        "ntfy://nas.invalid,8080/door",
        "ntfy://192.0.2.256/door",
        "ntfy://nas:8080",
        "ntfy://nas.invalid",
    ],
)
def test_a_mistyped_ntfy_server_does_not_become_the_public_one(url):
    with pytest.raises(UsageError, match="host or topic") as caught:
        create_test_sink(apprise=url)
    assert "cret" not in str(caught.value)


@pytest.mark.parametrize(
    "url",
    ["ntfys://door", "ntfy://door?tags=a", "https://ntfy.sh/door", "ntfy://a/b?mode=cloud"],
)
def test_the_public_ntfy_server_can_be_requested(url):
    create_test_sink(apprise=url).close()


@pytest.mark.parametrize(("typed", "expected"), [("p@s:s#1", "p@s:s#1"), ("p%40ss", "p@ss")])
def test_a_password_with_delimiters_keeps_the_host(typed, expected):
    service = Apprise.instantiate(AppriseUrl(f"ntfys://me:{typed}@nas.invalid/door").reveal())
    assert (service.host, unquote(service.password)) == ("nas.invalid", expected)
