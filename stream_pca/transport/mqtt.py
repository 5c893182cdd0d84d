"""A blocking MQTT connection with timeouts."""

import socket
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from threading import Condition
from typing import Any
from urllib.parse import unquote, urlsplit
from uuid import uuid4

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from stream_pca.errors import DeliveryError
from stream_pca.settings.secrets import UrlParts
from stream_pca.transport.network import (
    DeliveryTimeoutError,
    create_tls_context,
    shut_down_socket,
    translate_network_error,
)

_DEFAULT_PORTS = {"mqtt": 1883, "mqtts": 8883}
_KEEPALIVE_S = 30
"""The broker publishes the last will after 1.5 times this interval without a packet."""

_MAX_IN_FLIGHT = 20
"""paho's limit on unacknowledged messages. A broker's Receive Maximum can lower it."""

_MARKER_INTERVAL_S = 0.5
"""A broker that drops messages for a slow subscriber can drop the end marker, so it is repeated."""

_UNSUPPORTED_PROTOCOL_VERSION = 0x84
_MAX_EXPIRY_S = 2**31 - 1


class ProtocolVersionError(DeliveryError):
    """The broker refused the protocol version, or closed the connection without a CONNACK."""


class PublishDeniedError(DeliveryError):
    """The broker answered a PUBLISH with a failure reason code. The connection remains usable."""


class MqttConnection:
    """One connection to a broker. Threads may publish concurrently.

    A lost connection is replaced, never reconnected. paho would resend its unacknowledged
    messages: once for every retry made meanwhile, and even about a person who has been erased.

    Parameters
    ----------
    url : UrlParts
    client_id : str
    protocol : MQTTProtocolVersion
    timeout_s : float
        The limit on each wait for the broker, not on the duration of a whole call.
    on_disconnect : callable
        Called once, when the connection is lost or closed.
    """

    def __init__(
        self,
        url: UrlParts,
        client_id: str,
        protocol: MQTTProtocolVersion,
        timeout_s: float,
        on_disconnect: Callable[[], None],
    ) -> None:
        self._url, self._timeout_s, self._on_disconnect = url, timeout_s, on_disconnect
        self._is_version_5 = protocol is MQTTProtocolVersion.MQTTv5
        self._client = Client(
            CallbackAPIVersion.VERSION2, client_id, protocol=protocol, reconnect_on_failure=False
        )
        self._client.on_connect = self._handle_connack
        self._client.on_disconnect = self._handle_disconnect
        self._client.on_publish = self._handle_puback
        self._condition = Condition()
        self._puback_codes: dict[int, ReasonCode] = {}
        self._in_flight_count, self._max_in_flight = 0, _MAX_IN_FLIGHT
        self._connack_code: ReasonCode | None = None
        self.is_open = True

    def connect(self, ca_file: Path | None, last_will: tuple[str, bytes] | None) -> None:
        """Connect, with `last_will` as a retained (topic, payload). Raises `DeliveryError`."""
        url, client = self._url, self._client
        if url.userinfo:
            user, colon, password = url.userinfo.partition(":")
            client.username_pw_set(unquote(user), unquote(password) if colon else None)
        if url.scheme == "mqtts":
            client.tls_set_context(create_tls_context(ca_file))
        if last_will:
            client.will_set(*last_will, qos=1, retain=True)
        client.connect_timeout = self._timeout_s
        address = urlsplit(f"//{url.host}")
        port = address.port or _DEFAULT_PORTS[url.scheme]
        try:
            client.connect(address.hostname or "", port, _KEEPALIVE_S)
            if isinstance(connection := client.socket(), socket.socket):
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        except (OSError, UnicodeError) as error:
            raise translate_network_error(error, self._timeout_s) from None
        client.loop_start()
        self._wait_until(lambda: self._connack_code is not None or not self.is_open)
        if (code := self._connack_code) is None:
            raise ProtocolVersionError("the broker closed the connection without a CONNACK")
        if code.is_failure:
            is_version_error = code.value == _UNSUPPORTED_PROTOCOL_VERSION
            error_type = ProtocolVersionError if is_version_error else DeliveryError
            raise error_type(f"the broker refused the connection: {str(code).lower()}")

    def subscribe(self, topic_filter: str, on_message: Callable[[MQTTMessage], None]) -> None:
        """Call `on_message` in paho's thread for each message that matches `topic_filter`."""
        self._client.message_callback_add(topic_filter, lambda _, __, message: on_message(message))
        self._client.subscribe(topic_filter)

    def publish_messages(
        self, payloads: Mapping[str, bytes], *, retain: bool, expiry_s: float | None = None
    ) -> None:
        """Publish `payloads`, by topic, at QoS 1, and wait for all acknowledgments.

        An MQTT 5 broker discards the messages after `expiry_s`, even if they are retained.

        Raises
        ------
        PublishDeniedError
            If an MQTT 5 broker denied any of them.
        """
        # Retained messages are published in bulk, so they leave one slot free for an event.
        limit = max(1, self._max_in_flight - retain)
        properties = None
        if expiry_s is not None and self._is_version_5:
            properties = Properties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
            properties.MessageExpiryInterval = int(min(max(expiry_s, 1), _MAX_EXPIRY_S))
        topics_by_id: dict[int, str] = {}
        for topic, payload in payloads.items():
            with self._condition:
                self._wait_until(lambda: self._in_flight_count < limit)
                self._in_flight_count += 1
            topics_by_id[self._client.publish(topic, payload, 1, retain, properties).mid] = topic
        with self._condition:
            self._wait_until(lambda: topics_by_id.keys() <= self._puback_codes.keys())
            codes = {topic: self._puback_codes.pop(mid) for mid, topic in topics_by_id.items()}
        for topic, code in codes.items():
            if code.is_failure:
                reason = str(code).lower()
                raise PublishDeniedError(f"the broker denied a publish to {topic}: {reason}")

    def publish_confirmed(self, topic: str, payload: bytes, *, retain: bool) -> None:
        """Publish one message, and detect a denial with MQTT 3.1.1 too.

        That version acknowledges a denied publish, so a subscription must echo the message.
        """
        if self._is_version_5:
            self.publish_messages({topic: payload}, retain=retain)
            return
        echoes: list[bytes] = []

        def record_echo(message: MQTTMessage) -> None:
            with self._condition:
                echoes.extend(() if message.retain else [bytes(message.payload)])
                self._condition.notify_all()

        self.subscribe(topic, record_echo)
        self.publish_messages({topic: payload}, retain=retain)
        try:
            self._wait_until(lambda: payload in echoes)
        except DeliveryTimeoutError:
            raise DeliveryError(f"the broker denies this user access to {topic}") from None

    def read_retained(self, topic_filters: Sequence[str], base_topic: str) -> dict[str, bytes]:
        """Return the retained payloads by topic. A broker may truncate a long result.

        MQTT does not signal the end of retained messages, so a message to `<base_topic>/sync`
        marks it. The connection must not be used for anything else.
        """
        marker_topic = f"{base_topic}/sync"
        nonce, payloads = uuid4().hex.encode(), dict[str, bytes]()

        def record_message(message: MQTTMessage) -> None:
            if message.retain or message.payload == nonce:
                with self._condition:
                    payloads[message.topic] = bytes(message.payload)
                    if message.topic == marker_topic:
                        self._condition.notify_all()

        for topic_filter in (marker_topic, *topic_filters):
            self.subscribe(topic_filter, record_message)
        received_count, deadline_s = 0, time.monotonic() + self._timeout_s
        while True:
            self._client.publish(marker_topic, nonce)
            with self._condition:
                self._condition.wait_for(
                    lambda: marker_topic in payloads or not self.is_open, _MARKER_INTERVAL_S
                )
                if payloads.pop(marker_topic, None) is not None:
                    return dict(payloads)
            self._check_open()
            if len(payloads) > received_count:
                received_count, deadline_s = len(payloads), time.monotonic() + self._timeout_s
            elif time.monotonic() >= deadline_s:
                raise DeliveryError(f"the broker denies this user access to {base_topic}/#")

    def close(self) -> None:
        """Close without a DISCONNECT, so that the broker publishes the last will."""
        shut_down_socket(self._client.socket())  # This also ends paho's thread.
        self._handle_disconnect()

    def _check_open(self) -> None:
        if not self.is_open:
            raise DeliveryError("the connection to the broker was closed")

    def _wait_until(self, predicate: Callable[[], bool]) -> None:
        with self._condition:
            self._condition.wait_for(lambda: predicate() or not self.is_open, self._timeout_s)
            if not predicate():
                self._check_open()
                raise DeliveryTimeoutError(self._timeout_s)

    def _handle_connack(
        self, _client: Client, _userdata: Any, _flags: Any, code: ReasonCode, properties: Any
    ) -> None:
        with self._condition:
            receive_maximum = getattr(properties, "ReceiveMaximum", _MAX_IN_FLIGHT)
            self._connack_code, self._max_in_flight = code, min(receive_maximum, _MAX_IN_FLIGHT)
            self._condition.notify_all()

    def _handle_puback(
        self, _client: Client, _userdata: Any, message_id: int, code: ReasonCode, _properties: Any
    ) -> None:
        with self._condition:
            self._puback_codes[message_id] = code
            self._in_flight_count -= 1
            self._condition.notify_all()

    def _handle_disconnect(self, *_: Any) -> None:
        with self._condition:
            was_open, self.is_open = self.is_open, False
            self._condition.notify_all()
        if was_open:
            self._on_disconnect()


def connect_to_broker(
    url: UrlParts,
    client_id: str,
    timeout_s: float,
    ca_file: Path | None,
    last_will: tuple[str, bytes] | None = None,
    on_disconnect: Callable[[], None] = lambda: None,
) -> MqttConnection:
    """Connect with MQTT 5, or with MQTT 3.1.1 if the broker refuses that version.

    The parameters are those of `MqttConnection` and its `connect`. Raises `DeliveryError`.
    """

    def connect_with(protocol: MQTTProtocolVersion) -> MqttConnection:
        connection = MqttConnection(url, client_id, protocol, timeout_s, on_disconnect)
        try:
            connection.connect(ca_file, last_will)
        except DeliveryError:
            connection.close()
            raise
        return connection

    try:
        return connect_with(MQTTProtocolVersion.MQTTv5)
    except ProtocolVersionError:
        return connect_with(MQTTProtocolVersion.MQTTv311)
