"""The connection that an MQTT sink's threads share, with its availability messages."""

import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from hashlib import sha256
from uuid import uuid4

from paho.mqtt.client import MQTTMessage

from stream_pca.errors import DeliveryError
from stream_pca.settings.alerts import AlertSettings
from stream_pca.sinks.topics import TopicLayout
from stream_pca.transport.mqtt import MqttConnection, PublishDeniedError, connect_to_broker
from stream_pca.transport.network import DeliveryTimeoutError


class BrokerSession:
    """Connects on demand, and replaces a connection that has failed. Thread-safe.

    Parameters
    ----------
    alert : AlertSettings
    topics : TopicLayout
    publishes_availability : bool
        Whether to publish "online", and "offline" as the last will.
    on_disconnect, on_birth : callable
        Called when the connection is lost, and when Home Assistant has started.
    """

    def __init__(
        self,
        alert: AlertSettings,
        topics: TopicLayout,
        *,
        publishes_availability: bool,
        on_disconnect: Callable[[], None],
        on_birth: Callable[[], None],
    ) -> None:
        self._topics, self._publishes_availability = topics, publishes_availability
        self._on_disconnect, self._on_birth = on_disconnect, on_birth
        self._timeout_s = alert.timeout_s
        # A stable id makes the broker drop a stale connection before its last will is published.
        digest = sha256(f"{topics.store_id} {alert.key}".encode()).hexdigest()
        self._client_id = _format_client_id(digest if publishes_availability else uuid4().hex)
        self._connect_to_broker = partial(
            connect_to_broker, alert.url, timeout_s=alert.timeout_s, ca_file=alert.ca_file
        )
        self._connection: MqttConnection | None = None
        self._connection_lock = threading.Lock()
        self.closed = threading.Event()

    @contextmanager
    def use_connection(self) -> Iterator[MqttConnection]:
        """Yield the shared connection. Any failure but a denied publish closes it."""
        if not self._connection_lock.acquire(timeout=self._timeout_s):
            raise DeliveryTimeoutError(self._timeout_s)
        try:
            connection = self._connection
            if connection is None or not connection.is_open:
                connection = self._open_connection()
        finally:
            self._connection_lock.release()
        try:
            yield connection
        except PublishDeniedError:
            raise
        except DeliveryError:
            connection.close()
            raise

    def read_retained(self) -> dict[str, bytes]:
        """Return the retained messages about people and sources. A long result may be truncated.

        The listing has a separate connection, so that acknowledgments do not queue behind it.
        """
        with closing(self._connect_to_broker(_format_client_id(uuid4().hex))) as reader:
            return reader.read_retained(self._topics.retained_filters, self._topics.base)

    def close(self) -> None:
        """Interrupt any call, and refuse further connections."""
        self.closed.set()
        if self._connection is not None:
            self._connection.close()  # The broker publishes the last will, "offline".

    def _open_connection(self) -> MqttConnection:
        self._check_open()
        last_will = (self._topics.status, b"offline") if self._publishes_availability else None
        connection = self._connection = self._connect_to_broker(
            self._client_id, last_will=last_will, on_disconnect=self._on_disconnect
        )
        try:
            self._check_open()  # After `_connection` is set, so that `close` misses none.
            if self._publishes_availability:
                connection.publish_confirmed(self._topics.status, b"online", retain=True)
                for birth_topic in self._topics.birth_topics:
                    connection.subscribe(birth_topic, self._handle_birth_message)
        except DeliveryError:
            connection.close()
            raise
        return connection

    def _check_open(self) -> None:
        if self.closed.is_set():
            raise DeliveryError("the sink is closed")

    def _handle_birth_message(self, message: MQTTMessage) -> None:
        if message.payload == b"online" and not message.retain:
            self._on_birth()


def _format_client_id(hex_digits: str) -> str:
    """Return 23 characters, the longest id that every broker must accept."""
    return "streampca" + hex_digits[:14]
