"""Reconciles a broker's retained messages with the people and sources of the store."""

import math
from collections.abc import Collection, Mapping, Sequence
from threading import Lock

from stream_pca.records.receivers import AlertImage, SourceState
from stream_pca.schemas.events import Sighting
from stream_pca.settings.alerts import AlertSettings
from stream_pca.sinks.base import ImageLoader, LastSeenMapping, OutgoingEvent
from stream_pca.sinks.broker import BrokerSession
from stream_pca.sinks.retained_images import RetainedImages
from stream_pca.sinks.topics import (
    Entity,
    TopicLayout,
    build_clearing_events,
    format_person_key,
    format_source_key,
    parse_entity,
    select_entities,
)
from stream_pca.transport.mqtt import MqttConnection

_BATCH_SIZE = 100
"""Retained messages per publish call. The state that an event changes waits for one batch."""

_BROKER_QUEUE_LIMIT = 1000
"""mosquitto's default `max_queued_messages`. A listing this long may have been truncated."""


class RetainedMessages:
    """The expected retained messages, and a cache of the actual ones. Thread-safe.

    With `only_removes`, as for a command beside the daemon, it publishes no entity or state.
    """

    def __init__(
        self,
        alert: AlertSettings,
        topics: TopicLayout,
        session: BrokerSession,
        load_image: ImageLoader | None,
        *,
        only_removes: bool,
    ) -> None:
        self._alert, self._topics, self._session = alert, topics, session
        self._only_removes = only_removes
        self._reconciliation_lock, self._state_lock = Lock(), Lock()
        self._images = RetainedImages(load_image)
        self._owner_keys: set[str] | None = None
        """All people and sources of the store. None before the first announcement."""
        self._person_ids: set[int] = set()
        self._non_camera_keys: set[str] = set()
        self._entities: dict[Entity, str] = {}
        self._is_exclusive = False
        self._configs: dict[str, bytes] = {}
        self._states: dict[str, bytes] = {}
        self._seen_times: dict[int, float] = {}
        self._retained: dict[str, bytes] = {}
        """The broker's retained payloads: listed once per connection, updated on each publish."""
        self._listed_connection: MqttConnection | None = None

    def set_expected_state(
        self,
        names: Mapping[int, str],
        sources: Sequence[SourceState],
        selected_ids: Collection[int] | None,
        last_seen: LastSeenMapping | None,
        *,
        is_exclusive: bool,
    ) -> None:
        """Replace the input of `reconcile_broker`. See `Sink.announce_entities`."""
        selected = {
            person_id: name
            for person_id, name in names.items()
            if selected_ids is None or person_id in selected_ids
        }
        entities = {} if self._only_removes else select_entities(self._alert, selected, sources)
        states: dict[str, bytes] = {}
        for source in sources:
            states |= self._topics.build_problem_states(source)
        for person_id, (time, source_name) in (last_seen or {}).items():
            states |= self._topics.build_seen_state(person_id, time, source_name)
        with self._reconciliation_lock:
            if entities != self._entities:
                self._configs = self._topics.build_configs(entities)
            with self._state_lock:
                self._person_ids = set(names)
                self._entities, self._is_exclusive = entities, is_exclusive
                self._owner_keys = set(map(format_person_key, names))
                self._owner_keys |= {format_source_key(each.name) for each in sources}
                self._non_camera_keys = {
                    format_source_key(each.name) for each in sources if not each.is_camera
                }
                if last_seen is not None:
                    self._seen_times = {key: time for key, (time, _) in last_seen.items()}
                    self._states = {
                        topic: payload
                        for topic, payload in self._states.items()
                        if parse_entity(topic).kind != "seen"
                    }
                self._states |= states

    def publish_event_states(self, connection: MqttConnection, event: OutgoingEvent) -> None:
        """Publish the states that `event` changes. Those of an unannounced entity wait."""
        with self._state_lock:
            for topic, key in self._topics.build_sighted_person_state(event).items():
                self._set_state(connection, topic, key)
            if isinstance(event, Sighting) and event.person_id is not None:
                if event.end_time < self._seen_times.get(event.person_id, -math.inf):
                    return  # The sighting is from old footage or from a backlog.
                self._seen_times[event.person_id] = event.end_time
            states = self._topics.build_event_states(event)
            self._states |= states
            self._publish_retained(connection, self._select_announced(states))

    def publish_image(
        self, connection: MqttConnection, source: str, image: AlertImage | None
    ) -> None:
        """Replace the image of `source`. None clears it, since it shows an earlier visitor."""
        entity = Entity(format_source_key(source), "image")
        with self._state_lock:
            update = self._images.replace_image(self._topics.format_state_topic(*entity), image)
            if entity in self._entities:
                self._publish_retained(connection, *update)

    def has_outdated_images(self) -> bool:
        """Return whether the store has deleted or replaced an image that is retained."""
        with self._state_lock:
            return bool(self._images.compute_updates(self._retained, self._is_stale))

    def reconcile_broker(self, *, republish: bool = False) -> None:
        """Clear stale messages, and publish those that differ, or all with `republish`."""
        with self._reconciliation_lock, self._session.use_connection() as connection:
            if self._owner_keys is None:
                return
            if self._listed_connection is not connection:
                self._load_retained()
                self._listed_connection = connection
            with self._state_lock:
                current = self._retained | self._states
                for topic, events in build_clearing_events(current, self._owner_keys).items():
                    connection.publish_messages(events, retain=False)
                    self._set_state(connection, topic, b"")
                for topic in list(filter(self._is_stale, self._states)):
                    del self._states[topic]
                retained, states = dict(self._retained), dict(self._states)
            # Configurations first, so that Home Assistant sends no empty state to a removed entity.
            stale = sorted(filter(self._is_stale, retained), key=lambda each: "/config" not in each)
            expected = dict.fromkeys(stale, b"") | self._select_announced(self._configs | states)
            changed = [
                (topic, data)
                for topic, data in expected.items()
                if republish or retained.get(topic) != data
            ]
            for start in range(0, len(changed), _BATCH_SIZE):
                batch = dict(changed[start : start + _BATCH_SIZE])
                if all(topic.endswith("/config") for topic in batch):
                    self._publish_retained(connection, batch)
                    continue
                with self._state_lock:  # An event may have changed a state meanwhile.
                    latest = {topic: self._states.get(topic, batch[topic]) for topic in batch}
                    self._publish_retained(connection, latest)
            with self._state_lock:
                for update in self._images.compute_updates(self._retained, self._is_stale):
                    self._publish_retained(connection, *update)

    def _set_state(self, connection: MqttConnection, topic: str, payload: bytes) -> None:
        """Publish `payload` if it differs from the retained one. An empty one clears `topic`."""
        if payload:
            self._states[topic] = payload
        else:
            self._states.pop(topic, None)
        is_publishable = not payload or parse_entity(topic) in self._entities
        if is_publishable and self._retained.get(topic, b"") != payload:
            self._publish_retained(connection, {topic: payload})

    def _select_announced(self, payloads: Mapping[str, bytes]) -> dict[str, bytes]:
        entities = self._entities
        return {topic: data for topic, data in payloads.items() if parse_entity(topic) in entities}

    def _is_stale(self, topic: str) -> bool:
        entity = parse_entity(topic)
        if self._owner_keys is None or not entity.owner_key:
            return False
        if entity.owner_key not in self._owner_keys:
            return entity.kind == "seen" or not self._only_removes
        if entity.kind == "camera" and entity.owner_key in self._non_camera_keys:
            return True
        if not self._is_exclusive:  # The message may belong to a receiver with another filter.
            return False
        is_seen_state = entity.kind == "seen" and not topic.endswith("/config")
        return entity not in self._entities or (is_seen_state and topic not in self._states)

    def _load_retained(self) -> None:
        """Query the broker, because people may have been erased while there was no connection."""
        self._retained = {}
        retained = self._session.read_retained()
        if len(retained) >= _BROKER_QUEUE_LIMIT:
            # Ids are sequential, so a person whom a truncated listing omits follows an enrolled
            # one. Their topics are assumed to be retained, and are therefore cleared.
            for person_id in _list_adjacent_ids(self._person_ids):
                for topic in self._topics.list_person_topics(person_id):
                    retained.setdefault(topic, b"unknown")
        with self._state_lock:
            self._retained = retained | self._retained
            self._images.adopt_images(retained)

    def _publish_retained(
        self,
        connection: MqttConnection,
        payloads: Mapping[str, bytes],
        expiry_s: float | None = None,
    ) -> None:
        connection.publish_messages(payloads, retain=True, expiry_s=expiry_s)
        for topic, payload in payloads.items():
            if payload:
                self._retained[topic] = payload
            else:
                self._retained.pop(topic, None)


def _list_adjacent_ids(person_ids: set[int]) -> list[int]:
    """Return the unused ids that follow 0 or one of `person_ids` within `_BROKER_QUEUE_LIMIT`."""
    starts = sorted({0, *person_ids})
    ends = [*starts[1:], starts[-1] + _BROKER_QUEUE_LIMIT]
    return [
        unused_id
        for start, end in zip(starts, ends, strict=True)
        for unused_id in range(start + 1, min(end, start + _BROKER_QUEUE_LIMIT))
    ]
