"""Stored alert receivers, through the library, the command, the daemon and the API."""

import pytest

from stream_pca import Daemon, Recognizer, Settings
from stream_pca.errors import ConflictError, NotFoundError, UsageError
from tests.cli.invocation import invoke_json
from tests.daemon.receivers import add_people, add_sightings, read_retained
from tests.servers import wait_until
from tests.web.harness import run_web_server

SECRET = "hunter2"


@pytest.mark.parametrize(
    ("kind", "url"),
    [
        ("file", f"/tmp/{SECRET}"),
        ("webhook", f"file:///tmp/{SECRET}"),
        ("webhook", f"http://127.0.0.1/{SECRET}/${{HOME}}"),
        ("webhook", f"http://127.0.0.1/{SECRET}\n/a"),
        ("mqtt", f"http://127.0.0.1/{SECRET}"),
        ("apprise", f"unknown://{SECRET}"),
        ("apprise", f"syslog://{SECRET}"),
        ("apprise", f"json://127.0.0.1/{SECRET}?a=b;%54emplate+=/tmp/a"),
        ("apprise", f"mailto://a:{SECRET}@127.0.0.1?pgppub=/tmp/a"),
    ],
)
def test_files_variables_and_invalid_urls_are_refused_without_the_secret(recognizer, kind, url):
    with pytest.raises(UsageError) as caught:
        recognizer.add_receiver(kind, url)
    assert SECRET not in str(caught.value)
    assert recognizer.list_receivers() == []


def test_configured_receivers_are_read_only_and_take_precedence(recognizer):
    url = "http://127.0.0.1:9/hook"
    stored = recognizer.add_receiver("webhook", url, only=["camera"])
    alerts = [{"webhook": url}, {"webhook": url, "only": "camera"}]
    with Recognizer(settings=Settings(alerts=alerts)) as configured:
        first, second = configured.list_receivers()
        assert (first.origin, second.origin) == ("config", "config")
        assert second.status.key == stored.status.key
        with pytest.raises(UsageError):
            configured.remove_receiver(first.status.key)
        with pytest.raises(ConflictError):
            configured.add_receiver("webhook", url)
    with pytest.raises(ConflictError):
        recognizer.add_receiver("webhook", url, only=["camera"])
    with pytest.raises(NotFoundError):
        recognizer.remove_receiver(first.status.key)


def test_commands_store_a_receiver_whose_backlog_the_next_daemon_delivers(recognizer, webhook):
    add_sightings(recognizer, 1)
    (added,) = invoke_json("receivers", "add", "webhook", webhook.url, "--only", "strangers")
    expected_ids = add_sightings(recognizer, 2)
    (listed,) = invoke_json("receivers", "list")
    assert listed == {**added, "backlog": 2}
    assert (listed["origin"], listed["only"]) == ("store", ["strangers"])
    with Daemon(recognizer, []):
        wait_until(lambda: webhook.get_accepted_ids() == expected_ids)
    assert invoke_json("receivers", "remove", added["key"]) == [{"removed": added["key"]}]
    assert recognizer.list_receivers() == []


def test_api_changes_apply_at_once_and_a_removal_discards_the_backlog(recognizer, webhook):
    url, webhook.respond = f"{webhook.url}/{SECRET}", lambda _payload: (503,)
    with run_web_server(recognizer) as server:
        added = server.post_json("/api/alerts", kind="webhook", url=url).raise_for_status()
        add_sightings(recognizer, 2)
        wait_until(lambda: server.get_json("/api/alerts")[0]["error"])
        texts = added.text, server.client.get("/api/alerts").text
        assert server.post_json("/api/alerts", kind="file", url="/tmp/a").status_code == 422

        server.client.delete("/api/alerts", params={"key": added.json()["key"]}).raise_for_status()
        assert server.get_json("/api/alerts") == server.daemon.list_receiver_statuses() == []
        webhook.respond = lambda _payload: (200,)
        server.post_json("/api/alerts", kind="webhook", url=url).raise_for_status()
        expected_ids = add_sightings(recognizer, 1)
        wait_until(lambda: webhook.get_accepted_ids() == expected_ids)
    entries = recognizer.list_audit_entries()
    expected_actions = ["add_receiver", "remove_receiver", "add_receiver"]
    assert [entry.action for entry in entries] == expected_actions
    assert SECRET not in repr([texts, entries])


def test_forget_reaches_a_stored_broker_without_a_daemon(recognizer, broker):
    add_people(recognizer, "Ana")
    key = recognizer.add_receiver("mqtt", broker.url).status.key

    def has_retained_name():
        return any(b"Ana" in payload for payload in read_retained(broker).values())

    with Daemon(recognizer, []):
        wait_until(has_retained_name)
    recognizer.forget("Ana")
    assert not has_retained_name()
    assert [each.status.key for each in recognizer.list_receivers()] == [key]
