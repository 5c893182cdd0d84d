"""Denied publishes, brokers without MQTT 5, and large galleries."""

import select
import socket
import socketserver
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext, suppress

import pytest

from stream_pca.errors import DeliveryError
from stream_pca.records.receivers import SourceState
from tests.servers import HOST, Broker, wait_until
from tests.sinks.events import KNOWN, STRANGER, create_test_sink

EVENTS_TOPIC = "stream-pca/abc/events"
PROTOCOL_LEVEL_OFFSET = len(b"MQTT")
CONNACK_UNACCEPTABLE_VERSION = b"\x20\x02\x00\x01"


@contextmanager
def restrict_to_mqtt_311(broker, refusal):
    """Yield the URL of a proxy that answers an MQTT 5 CONNECT with `refusal` and disconnects."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            packet = self.request.recv(65536)
            if packet[packet.index(b"MQTT") + PROTOCOL_LEVEL_OFFSET] == 5:
                self.request.sendall(refusal)
                return
            with suppress(OSError), socket.create_connection((HOST, broker.port)) as upstream:
                upstream.sendall(packet)
                peers = {self.request: upstream, upstream: self.request}
                while data := (ready := select.select(list(peers), [], [])[0][0]).recv(65536):
                    peers[ready].sendall(data)

    with socketserver.ThreadingTCPServer((HOST, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"mqtt://{HOST}:{server.server_address[1]}"
        finally:
            server.shutdown()


@pytest.mark.parametrize("refusal", [CONNACK_UNACCEPTABLE_VERSION, b""])
def test_a_broker_without_mqtt_5_receives_everything(broker, refusal):
    subscriber = broker.subscribe(EVENTS_TOPIC)
    with restrict_to_mqtt_311(broker, refusal) as url, closing(create_test_sink(mqtt=url)) as sink:
        sink.announce_entities({1: "Ana"}, [SourceState("door")])
        sink.send_events([KNOWN])
        sink.send_events([STRANGER])
        assert "stream-pca/abc/person_1/seen" in broker.read_retained()
    wait_until(lambda: len(subscriber.get_payloads(EVENTS_TOPIC)) == 2)


@pytest.mark.parametrize("has_mqtt_5", [True, False])
def test_a_denied_event_is_not_delivered(tmp_path, has_mqtt_5):
    with Broker(tmp_path, acl=["topic readwrite #", f"topic deny {EVENTS_TOPIC}"]) as broker:
        proxy = restrict_to_mqtt_311(broker, CONNACK_UNACCEPTABLE_VERSION)
        with (
            nullcontext(broker.url) if has_mqtt_5 else proxy as url,
            closing(create_test_sink(mqtt=url, timeout_s=2)) as sink,
            pytest.raises(DeliveryError, match=EVENTS_TOPIC),
        ):
            sink.send_events([STRANGER])


def test_denied_discovery_does_not_stop_events(tmp_path):
    acl = ["topic readwrite stream-pca/#", "topic readwrite test/#"]
    with Broker(tmp_path, acl=acl) as broker, closing(create_test_sink(mqtt=broker.url)) as sink:
        subscriber = broker.subscribe(EVENTS_TOPIC)
        with pytest.raises(DeliveryError, match="homeassistant"):
            sink.announce_entities({1: "Ana"}, [SourceState("door")])
        sink.send_events([STRANGER])
        wait_until(lambda: subscriber.get_payloads(EVENTS_TOPIC))


def test_20000_people_delay_no_event_and_a_forgotten_one_is_removed(broker):
    people = {person_id: f"Person {person_id}" for person_id in range(1, 20_001)}

    def is_announced(person_id):
        topic = f"homeassistant/sensor/stream_pca_abc/person_{person_id}_seen/config"
        return bool(broker.subscribe(topic).messages)

    with closing(create_test_sink(mqtt=broker.url)) as sink, ThreadPoolExecutor(1) as executor:
        announcement = executor.submit(sink.announce_entities, people, [SourceState("door")])
        wait_until(lambda: is_announced(1))
        sink.send_events([STRANGER])
        assert not announcement.done()
        announcement.result()
    assert is_announced(20_000)
    del people[19_990], people[20_000]
    with closing(create_test_sink(mqtt=broker.url, publishes_availability=False)) as sink:
        sink.announce_entities(people, [])
    assert [is_announced(each) for each in (19_990, 19_999, 20_000)] == [False, True, False]
