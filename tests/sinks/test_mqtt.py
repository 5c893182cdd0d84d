import json
import os
import re
import subprocess
import sys
import threading
from contextlib import ExitStack

import pytest

from stream_pca.errors import DeliveryError
from stream_pca.records.receivers import SourceState
from stream_pca.transport.network import DeliveryTimeoutError, UntrustedCertificateError
from tests.servers import Broker, create_certificate, wait_until
from tests.sinks.events import EVENTS, KNOWN, REBUILD, STRANGER, create_test_sink

STATUS_TOPIC, EVENTS_TOPIC = "stream-pca/abc/status", "stream-pca/abc/events"
PEOPLE = {1: KNOWN.name, 2: "Ben"}
DOOR, YARD = SourceState("door"), SourceState("yard")


@pytest.fixture
def open_sink():
    with ExitStack() as stack:

        def create_and_register(url, **settings):
            sink = create_test_sink(mqtt=url, **settings)
            stack.callback(sink.close)
            return sink

        yield create_and_register


def try_send(sink):
    try:
        sink.send_events([STRANGER])
    except DeliveryError:
        return False
    return True


def read_configs(broker):
    retained = broker.read_retained()
    configs = (json.loads(retained[topic]) for topic in retained if topic.endswith("/config"))
    return {config["name"]: config for config in configs}


def test_events_arrive_and_update_their_entities(broker, open_sink):
    subscriber, sink = broker.subscribe(), open_sink(broker.url)
    sink.announce_entities(PEOPLE, [DOOR, YARD])
    sink.send_events(EVENTS)
    expected = [event.as_json() for event in EVENTS]
    wait_until(lambda: [*map(json.loads, subscriber.get_payloads(EVENTS_TOPIC))] == expected)
    configs, retained = read_configs(broker), broker.read_retained()
    state = {name: retained.get(config["state_topic"]) for name, config in configs.items()}
    assert json.loads(state.pop("민수 #+/ last seen")) == {
        "time": KNOWN.as_json()["time"],
        "source": "door",
    }
    assert {name: value for name, value in state.items() if value} == {
        "door camera": "ON",
        "yard drift": "ON",
    }
    door = configs["door sighting"]
    kinds = [
        json.loads(text)["event_type"] for text in subscriber.get_payloads(door["state_topic"])
    ]
    assert kinds == ["stranger", "known"]
    assert door["event_types"] == ["known", "stranger", "cleared"]
    assert len({config["unique_id"] for config in configs.values()}) == len(configs) == 8
    assert {retained[config["availability_topic"]] for config in configs.values()} == {"online"}
    assert all(re.fullmatch(r"[a-z0-9_/-]+", message.topic) for message in subscriber.messages)


def test_strangers_only_publishes_no_name(broker, open_sink):
    open_sink(broker.url, only="strangers", sources="door").announce_entities(PEOPLE, [DOOR, YARD])
    assert list(read_configs(broker)) == ["door sighting"]


def test_discovery_can_be_disabled(broker, open_sink):
    open_sink(broker.url, discovery_prefix="", topic="home/faces/").announce_entities(
        PEOPLE, [DOOR]
    )
    assert broker.read_retained() == {"home/faces/abc/status": "online"}


def test_owners_removed_while_offline_leave_no_retained_message(broker, open_sink):
    before = open_sink(broker.url)
    before.announce_entities(
        PEOPLE | dict.fromkeys(range(3, 1500), "Gone"), [DOOR, SourceState(os.fsdecode(b"\xff"))]
    )
    before.send_events([KNOWN])
    before.close()
    wait_until(lambda: broker.read_retained().get(STATUS_TOPIC) == "offline")
    after = open_sink(broker.url, only="known")
    after.announce_entities({2: "Benjamin"}, [])
    after.send_events([KNOWN])  # Read from the store before the erasure.
    assert list(read_configs(broker)) == ["Benjamin last seen"]
    assert len(broker.read_retained()) == 2


def test_a_command_beside_the_daemon_only_removes_people(broker, open_sink):
    daemon = open_sink(broker.url)
    daemon.announce_entities(PEOPLE, [DOOR])
    daemon.send_events([KNOWN])
    before, subscriber = broker.read_retained(), broker.subscribe(STATUS_TOPIC)
    command = open_sink(broker.url, publishes_availability=False)
    command.announce_entities({2: "Ben", 3: "New"}, [])
    command.close()
    expected = {topic: data for topic, data in before.items() if "person_1" not in topic + data}
    assert broker.read_retained() == expected != before
    assert subscriber.get_payloads(STATUS_TOPIC) == ["online"]


@pytest.mark.parametrize("is_daemon_running", [True, False])
def test_an_event_entity_is_cleared_if_it_names_an_erased_person(
    broker, open_sink, is_daemon_running
):
    sink = open_sink(broker.url)
    sink.announce_entities(PEOPLE, [DOOR, YARD])
    at_yard = [each.model_copy(update={"source": "yard"}) for each in (KNOWN, STRANGER)]
    sink.send_events([KNOWN, *at_yard])
    topics = {name: config["state_topic"] for name, config in read_configs(broker).items()}
    subscriber = broker.subscribe()
    if not is_daemon_running:
        sink.close()
        sink = open_sink(broker.url, publishes_availability=False)
    for names in (PEOPLE, {2: "Ben"}, {2: "Benjamin"}):
        sink.announce_entities(names, [DOOR, YARD])
    sink.send_events([REBUILD])  # It arrives after the messages of the announcements.
    wait_until(lambda: subscriber.get_payloads(EVENTS_TOPIC))
    assert subscriber.get_payloads(topics["door sighting"]) == ['{"event_type": "cleared"}']
    assert subscriber.get_payloads(topics["yard sighting"]) == []
    assert "person_1" not in json.dumps(broker.read_retained())


def test_retained_messages_are_restored_after_an_outage(broker, open_sink):
    sink = open_sink(broker.url)
    sink.send_events([KNOWN])  # Enrolled, but not yet announced.
    sink.announce_entities(PEOPLE, [DOOR])
    before = broker.read_retained()
    assert "stream-pca/abc/person_1/seen" in before
    broker.kill()
    with pytest.raises(DeliveryError):
        sink.send_events([STRANGER])
    broker.start()
    wait_until(lambda: broker.read_retained() == before)


@pytest.mark.parametrize(
    ("prefix", "birth_topic"),
    [
        ("homeassistant", "homeassistant/status"),
        ("ha", "homeassistant/status"),
        ("ha", "ha/status"),
    ],
)
def test_entities_are_republished_when_home_assistant_restarts(
    broker, open_sink, prefix, birth_topic
):
    open_sink(broker.url, discovery_prefix=prefix).announce_entities({2: "Ben"}, [])
    subscriber = broker.subscribe(f"{prefix}/sensor/#")
    subscriber.client.publish(birth_topic, "online")
    wait_until(lambda: [message.retain for message in subscriber.messages] == [True, False])


def test_an_unresponsive_broker_times_out_and_leaks_no_thread(broker, open_sink):
    threads, sink = set(threading.enumerate()), open_sink(broker.url, timeout_s="0.5")
    wait_until(lambda: try_send(sink))  # A loaded machine may exceed the timeout.
    broker.suspend()
    for _ in range(2):
        with pytest.raises(DeliveryTimeoutError):
            sink.send_events([STRANGER])
    sink.close()
    wait_until(lambda: set(threading.enumerate()) <= threads)


def test_the_last_will_reports_a_crash(broker):
    subscriber = broker.subscribe(STATUS_TOPIC)
    script = (
        "import os, sys; from stream_pca.sinks import AlertSettings, create_sink\n"
        "create_sink(AlertSettings(mqtt=sys.argv[1]), 'abc').announce_entities({}, [])\n"
        "os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", script, broker.url], check=True)
    wait_until(lambda: subscriber.get_payloads(STATUS_TOPIC) == ["online", "offline"])


def test_the_password_and_the_certificate_are_verified(tmp_path, open_sink, monkeypatch):
    monkeypatch.setenv("PASSWORD", "s3cret@%40/#:é")
    tls = create_certificate(tmp_path)
    with Broker(tmp_path, ("ana", os.environ["PASSWORD"]), tls) as broker:
        url = broker.url.replace("//", "//ana:${PASSWORD}@")
        with pytest.raises(UntrustedCertificateError):
            open_sink(url, publishes_availability=False).send_events([KNOWN])
        with pytest.raises(DeliveryError, match=r"^[a-z ]+: not authorized$"):
            open_sink(
                url.replace("@", "x@"), ca_file=tls[0], publishes_availability=False
            ).send_events([KNOWN])
        subscriber, sink = broker.subscribe(), open_sink(url, ca_file=tls[0])
        sink.send_events([KNOWN])
        sink.close()
        wait_until(lambda: subscriber.get_payloads(STATUS_TOPIC) == ["online", "offline"])
        assert json.loads(*subscriber.get_payloads(EVENTS_TOPIC)) == KNOWN.as_json()
