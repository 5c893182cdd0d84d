import pytest
from pydantic import ValidationError

from stream_pca.settings.alerts import AlertSettings


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({}, "exactly one"),
        ({"file": "a", "mqtt": "mqtt://a:s3cret@b"}, "exactly one"),
        ({"webhok": "http://a/s3cret"}, "did you mean 'webhook'"),
        ({"webhook": "a/s3cret"}, "http:// or https://"),
        ({"mqtt": "http://a:s3cret@b"}, "mqtt:// or mqtts://"),
        ({"mqtt": "mqtt://b/s3cret"}, "a path"),
        ({"mqtt": "mqtt://b", "topic": "a/#"}, "'a/#'"),
        ({"file": "a", "only": ["stranger"]}, "'strangers'"),
        ({"file": "a", "only": []}, "at least 1"),
        ({"file": "a", "headers": {"A": "s3cret"}}, "only to webhook"),
        ({"webhook": "http://a", "headers": {"A": "s3cret\nB: c"}}, "one line"),
        ({"apprise": "s3cret"}, "ntfy://"),
        ({"apprise": ["ntfy://s3cret"]}, "one URL"),
        ({"file": "a", "include_image": True}, "include_image"),
        ({"file": "a", "names": "Ana", "only": "strangers"}, "'known'"),
        ({"file": "a", "names": [" "]}, "empty"),
        ({"file": "a", "max_age_s": 0}, "greater than 0"),
    ],
)
def test_a_validation_error_states_the_cause_and_no_secret(values, cause):
    with pytest.raises(ValidationError, match=cause) as caught:
        AlertSettings.model_validate(values)
    assert "s3cret" not in str(caught.value)


def test_the_key_ignores_credentials_and_no_output_contains_a_secret():
    alert = AlertSettings(webhook="https://a:s3cret@b/s3cret", headers={"Token": "s3cret"})
    assert alert.key == AlertSettings(webhook="https://a:new@b/s3cret").key
    assert alert.key != AlertSettings(webhook="https://b/other").key
    assert alert.key != AlertSettings(webhook="https://b/s3cret", only="known").key
    assert alert.label == "https://b"
    assert "s3cret" not in f"{alert.key} {alert!r} {alert} {alert.model_dump_json()}"


@pytest.mark.parametrize(
    "url",
    ["tgram://1:s3cret/2", "ntfy://s3cret", "pover://s3cret@s3cret", "mailto://a?pass=s3cret"],
)
def test_no_output_contains_a_part_of_an_apprise_url(url):
    alert = AlertSettings(apprise=url)
    assert alert.label.startswith(url[: url.index("//")])
    assert "s3cret" not in f"{alert!r} {alert.describe_receiver()} {alert.model_dump_json()}"


def test_the_key_depends_on_the_recipient_and_the_names_but_not_on_the_password():
    def compute_key(url="mailto://ana:old@host", **options):
        return AlertSettings(apprise=url, **options).key

    assert compute_key() == compute_key("mailto://ana:new@host", include_image=False, max_age_s=5)
    assert compute_key("mailto://ben:old@host") != compute_key() != compute_key(names="Ana")
    assert compute_key(names="Ana") == compute_key(names=["ANA"])


def test_the_stored_key_is_that_of_release_0_1_0():
    alert = AlertSettings(webhook="https://a:pw@b/hook?x=1", only="known", sources="door")
    assert alert.key == "webhook-56230894e8d4"
