"""Test alerts and receiver states, through the library, the command and the HTTP API."""

import json
from base64 import b64decode
from io import BytesIO

import pytest
from PIL import Image
from typer.testing import CliRunner

from stream_pca import Recognizer, Settings
from stream_pca.cli.app import app
from stream_pca.errors import NotFoundError, UsageError
from tests.daemon.receivers import add_sightings
from tests.scenes import parse_json_lines
from tests.servers import wait_until
from tests.web.harness import run_web_server


def test_each_receiver_gets_a_test_alert_and_has_its_own_result(tmp_path, webhook, ntfy, broker):
    subscriber = broker.subscribe("#")
    alerts = [
        {"apprise": "nosuchservice://s3cret"},
        {"apprise": "ntfy://${UNSET_TOPIC}"},
        {"file": tmp_path / "events", "only": "drift"},
        {"webhook": webhook.url, "include_image": True},
        {"apprise": ntfy.url, "names": "Ana"},
        {"mqtt": broker.url, "include_image": True},
    ]
    with Recognizer(settings=Settings(alerts=alerts)) as recognizer:
        results = recognizer.send_test_alerts()
        assert recognizer.events(0) == []
    assert [result.delivered for result in results] == [False, False, True, True, True, True]
    assert "s3cret" not in str(results) and "UNSET_TOPIC" in results[1].error
    (message,) = wait_until(lambda: subscriber.messages)
    payloads = [json.loads((tmp_path / "events").read_text()), json.loads(message.payload)]
    assert all(each["event"] == "test" and each["id"] < 0 for each in payloads + webhook.accepted)
    assert b64decode(webhook.accepted[0]["image_base64"]) == ntfy.accepted[0].image
    assert Image.open(BytesIO(ntfy.accepted[0].image)).format == "JPEG"
    assert broker.read_retained() == {}


def test_a_test_alert_needs_a_receiver(recognizer, webhook):
    with pytest.raises(UsageError):
        recognizer.send_test_alerts()
    settings = Settings(alerts=[{"webhook": webhook.url}])
    with Recognizer(settings=settings) as configured, pytest.raises(NotFoundError):
        configured.send_test_alerts("webhook-0")


@pytest.mark.parametrize(("status", "exit_code"), [(200, 0), (401, 1)])
def test_the_command_exits_1_if_a_receiver_fails(tmp_path, ntfy, status, exit_code):
    ntfy.respond = lambda _: status
    config = tmp_path / "config.yaml"
    config.write_text(f"alerts: [{{apprise: '{ntfy.url}'}}]")
    result = CliRunner().invoke(app, ["test-alerts", "--config", str(config), "--json"])
    (payload,) = parse_json_lines(result.stdout)
    assert (result.exit_code, payload["delivered"]) == (exit_code, status == 200)
    assert "s3cret" not in result.output


def test_the_api_reports_each_state_and_tests_one_receiver(webhook, ntfy):
    webhook.respond = lambda _: (503,)
    alerts = [{"apprise": ntfy.url}, {"webhook": webhook.url, "sources": "door"}]
    settings = Settings(features="gradients", alerts=alerts)
    with Recognizer(settings=settings) as recognizer, run_web_server(recognizer) as server:
        add_sightings(recognizer, 1)

        def poll_receivers():
            phone, hook = server.get_json("/api/alerts")
            return phone["delivered_at"] and hook["error"] and (phone, hook)

        phone, hook = wait_until(poll_receivers)
        assert (phone["backlog"], phone["include_image"], phone["max_age_s"]) == (0, True, 900)
        assert (hook["backlog"], hook["sources"], hook["delivered_at"]) == (1, ["door"], None)
        assert "s3cret" not in str(phone)
        (result,) = server.client.post("/api/alerts/test", params={"key": phone["key"]}).json()
        assert (result["key"], result["delivered"]) == (phone["key"], True)
        assert server.client.post("/api/alerts/test", params={"key": "x"}).status_code == 404
        webhook.respond = lambda _: (200,)
    assert ntfy.get_titles() == ["Stranger at door", "Test alert"]
