import random
from urllib.parse import unquote, urlsplit

import pytest
from pydantic import TypeAdapter

from stream_pca.settings.secrets import SecretUrl, redact_url


@pytest.mark.parametrize(
    ("url", "redacted"),
    [
        ("rtsp://admin:pw@10.0.0.2:554/live?channel=1", "rtsp://10.0.0.2:554/live?channel=1"),
        ("rtsp://admin:a@b!c%d/e#f?g:h@cam/live", "rtsp://cam/live"),
        ("rtsp://admin:123/x@cam/live", "rtsp://cam/live"),
        ("rtsp://admin:p@ss.word/x@10.0.0.2/live", "rtsp://10.0.0.2/live"),
        ("rtsp://me@example.com:pw@[::1]:554", "rtsp://[::1]:554"),
        ("rtsp://admin:forgot the host", "rtsp://"),
        ("rtsp://admin:pw@/live", "rtsp://"),
        ("http://cam/cgi?usr=me@example.com&pwd=a&b#c&x=1", "http://cam/cgi?usr=***&pwd=***&x=1"),
        (
            "http://cam:88/v.cgi?loginuse=a&loginpas=p@ss",
            "http://cam:88/v.cgi?loginuse=***&loginpas=***",
        ),
        ("rtsp://cam/user=a&password=b&channel=1", "rtsp://cam/user=***&password=***&channel=1"),
        ("rtsp://cam/user=a_password=b_channel=2", "rtsp://cam/user=***_password=***_channel=2"),
        (
            "https://hooks.example:8443/to/me@example.com",
            "https://hooks.example:8443/to/me@example.com",
        ),
        ("rtsp://cam/h264Preview_01_main", "rtsp://cam/h264Preview_01_main"),
        ("photos/me@home/key=1.jpg", "photos/me@home/key=1.jpg"),
    ],
)
def test_redact_url_removes_credentials_and_is_idempotent(url, redacted):
    assert redact_url(url) == redact_url(redacted) == redacted


def test_cameras_whose_path_is_the_secret_keep_different_names():
    first, second = (
        redact_url(f"rtsps://nvr:7441/{letter}BcDeFgHiJkLmNoP1?enableSrtp") for letter in "ab"
    )
    assert first != second
    assert "BcDe" not in first + second


@pytest.mark.parametrize("host", ["10.0.0.2:554", "cam"])
def test_any_password_round_trips_and_is_redacted(host, monkeypatch):
    rng = random.Random(0)
    for _ in range(2000):
        password = "".join(rng.choices("QZ7@!%/#?:& é", k=rng.randint(1, 9)))
        monkeypatch.setenv("PASSWORD", password + "%40=")
        for template, expected in (password, password), ("${PASSWORD}", password + "%40="):
            url = SecretUrl(f"rtsp://admin:{template}@{host}/live")
            assert unquote(urlsplit(url.reveal()).password) == expected
            assert str(url) == redact_url(url.reveal()) == f"rtsp://{host}/live"
            assert SecretUrl(url.reveal()) == url


@pytest.mark.parametrize(
    ("template", "expected"),
    [("p%40ss", "p@ss"), ("100%sure", "100%sure"), ("top%41", "top%41"), ("a%25", "a%")],
)
def test_an_escaped_password_is_not_escaped_twice(template, expected):
    assert unquote(urlsplit(SecretUrl(f"rtsp://a:{template}@cam").reveal()).password) == expected


@pytest.mark.parametrize(
    ("template", "revealed", "redacted"),
    [
        ("${URL}/x", "rtsp://a:p%40ss@cam/x", "rtsp://cam/x"),
        ("http://${HOST}/${V}?t=${V}", "http://cam:81/a%26b?t=a%26b", "http://cam:81/${V}?t=${V}"),
        ("RTSP://cam/a b?pwd=x#y", "rtsp://cam/a%20b?pwd=x%23y", "rtsp://cam/a b?pwd=***"),
        ("/media/${V}", "/media/a&b", "/media/a&b"),
    ],
)
def test_variables_are_escaped_for_their_url_component(template, revealed, redacted, monkeypatch):
    for name, value in {"URL": "rtsp://a:p@ss@cam", "HOST": "cam:81", "V": "a&b"}.items():
        monkeypatch.setenv(name, value)
    adapter = TypeAdapter(SecretUrl)
    url = adapter.validate_python(template)
    assert (url.reveal(), adapter.dump_python(url)) == (revealed, redacted)


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("rtsp://a:${UNSET_}@cam", "UNSET_ is not set"),
        ("rtsp://a:pw", "host"),
        ("http://a:99999", "port"),
    ],
)
def test_an_invalid_url_raises_with_the_cause(template, cause):
    with pytest.raises(ValueError, match=cause):
        SecretUrl(template)
