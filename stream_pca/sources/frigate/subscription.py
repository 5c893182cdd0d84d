"""The subscription to Frigate's MQTT topics."""

import logging
from collections import deque
from uuid import uuid4

from paho.mqtt.client import MQTTMessage

from stream_pca.errors import DeliveryError, InputError
from stream_pca.records.frigate import ObjectUpdate
from stream_pca.settings.frigate import FrigateSettings
from stream_pca.sources.frigate.client import FrigateError
from stream_pca.sources.frigate.messages import parse_object_update
from stream_pca.transport.mqtt import MqttConnection, connect_to_broker

log = logging.getLogger(__name__)

MAX_LOGGED_CAMERAS = 100
MAX_MALFORMED_STREAK = 5
"""This many consecutive malformed messages indicate a wrong topic or an incompatible Frigate."""


class FrigateSubscription:
    """Buffers the updates of person objects. One thread connects, and another consumes.

    Parameters
    ----------
    settings : FrigateSettings
    capacity : int, default=2000
        The number of buffered updates above which the oldest are dropped.

    Attributes
    ----------
    dropped_count : int
        The number of messages that were malformed or exceeded `capacity`.
    """

    def __init__(self, settings: FrigateSettings, capacity: int = 2000) -> None:
        self._settings = settings
        self._updates: deque[ObjectUpdate] = deque(maxlen=capacity)
        self._connection: MqttConnection | None = None
        self._is_offline = False
        self._ignored_cameras: set[str] = set()
        self._malformed_streak = self.dropped_count = 0

    @property
    def error(self) -> str | None:
        """The failure that the received messages indicate."""
        if self._is_offline:
            return "Frigate is offline, according to its MQTT broker"
        if self._malformed_streak >= MAX_MALFORMED_STREAK:
            return f"the messages on {self._settings.topic_prefix}/events are malformed"
        return None

    def ensure_connected(self) -> None:
        """Connect and subscribe, unless a connection is open. Raises `FrigateError`."""
        if self._connection and self._connection.is_open:
            return
        self.close()
        settings, client_id = self._settings, f"stream-pca-{uuid4().hex[:12]}"
        try:
            connection = connect_to_broker(
                settings.mqtt_parts, client_id, settings.timeout_s, settings.ca_file
            )
        except DeliveryError as error:
            raise FrigateError(f"Frigate's MQTT broker: {error}") from None
        self._connection, self._is_offline = connection, False
        connection.subscribe(f"{settings.topic_prefix}/events", self._handle_event)
        connection.subscribe(f"{settings.topic_prefix}/available", self._handle_availability)

    def pop_updates(self) -> list[ObjectUpdate]:
        """Remove and return the buffered updates, oldest first."""
        return [self._updates.popleft() for _ in range(len(self._updates))]

    def close(self) -> None:
        """Close the connection, if there is one."""
        if self._connection:
            self._connection.close()

    def _handle_event(self, message: MQTTMessage) -> None:
        try:
            update = parse_object_update(bytes(message.payload))
        except InputError as error:
            if not self._malformed_streak:
                log.warning("Ignoring a malformed message from Frigate: %s", error)
            self._malformed_streak += 1
            self.dropped_count += 1
            return
        self._malformed_streak, self._is_offline = 0, False
        if update and self._is_selected(update.camera):
            self.dropped_count += len(self._updates) == self._updates.maxlen
            self._updates.append(update)

    def _is_selected(self, camera: str) -> bool:
        """Log each excluded camera once, since `cameras` may contain a misspelling of it."""
        cameras = self._settings.cameras
        if cameras is None or camera in cameras:
            return True
        if camera not in self._ignored_cameras and len(self._ignored_cameras) < MAX_LOGGED_CAMERAS:
            self._ignored_cameras.add(camera)
            log.info("Ignoring the camera %s, which frigate.cameras does not list", camera)
        return False

    def _handle_availability(self, message: MQTTMessage) -> None:
        self._is_offline = message.payload in (b"offline", b"stopped")
