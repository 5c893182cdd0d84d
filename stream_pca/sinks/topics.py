"""The MQTT topics and payloads, including those of Home Assistant discovery.

Topics contain ids and never names, so any name is safe and a renamed person keeps their entity.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from hashlib import sha256
from typing import Any, NamedTuple

from stream_pca.records.receivers import SourceState
from stream_pca.records.times import format_iso_time
from stream_pca.schemas.events import CameraEvent, DriftEvent, Sighting
from stream_pca.settings.alerts import AlertSettings
from stream_pca.sinks.base import OutgoingEvent, encode_json

HOME_ASSISTANT_BIRTH_TOPIC = "homeassistant/status"
"""Home Assistant's default, which does not follow its discovery prefix."""

_SIGHTED_PERSON_SUFFIX = "_person"
_ENTITY = re.compile(r"/((?:person|source)_[0-9a-f]+)(?:/([a-z]+)\w*|_([a-z]+)/config)\Z")

_PLATFORMS_BY_KIND = {
    "sighting": "event",
    "image": "image",
    "camera": "binary_sensor",
    "drift": "binary_sensor",
    "seen": "sensor",
}


class Entity(NamedTuple):
    """One Home Assistant entity, and the state topic that it reads."""

    owner_key: str
    """The topic level of a person or a source."""
    kind: str
    """A key of `_PLATFORMS_BY_KIND`."""


def format_person_key(person_id: int) -> str:
    """Return the topic level of a person."""
    return f"person_{person_id}"


def format_source_key(source: str) -> str:
    """Return the topic level of a source."""
    return "source_" + sha256(source.encode(errors="surrogatepass")).hexdigest()[:10]


def parse_entity(topic: str) -> Entity:
    """Return the entity of a state or discovery topic. For any other, both fields are empty."""
    match = _ENTITY.search(topic)
    return Entity(match[1], match[2] or match[3]) if match else Entity("", "")


def select_entities(
    alert: AlertSettings, names: Mapping[int, str], sources: Sequence[SourceState]
) -> dict[Entity, str]:
    """Return the display name of each entity that passes the filter of `alert`."""
    entities = {}
    for source in sources:
        kinds = ["camera"] if source.is_camera else []
        kinds += ["drift"] if source.has_sightings else []
        kinds = [kind for kind in kinds if alert.matches_filter(kind, source.name)]
        is_selected = any(
            alert.matches_filter(each, source.name) for each in ("known", "strangers")
        )
        if source.has_sightings and is_selected:
            kinds += ["sighting", "image"] if alert.sends_images else ["sighting"]
        for kind in kinds:
            entities[Entity(format_source_key(source.name), kind)] = f"{source.name} {kind}"
    for person_id, name in names.items() if alert.matches_filter("known") else ():
        entities[Entity(format_person_key(person_id), "seen")] = f"{name} last seen"
    return entities


def build_clearing_events(
    retained: Mapping[str, bytes], owner_keys: Collection[str]
) -> dict[str, dict[str, bytes]]:
    """Build an event for each event entity that names a person who is not in `owner_keys`.

    Home Assistant keeps an entity's attributes until its next event, even if it is recreated. The
    result is keyed by the topic of `build_sighted_person_state`.
    """
    return {
        topic: {topic.removesuffix(_SIGHTED_PERSON_SUFFIX): encode_json({"event_type": "cleared"})}
        for topic, key in retained.items()
        if topic.endswith(_SIGHTED_PERSON_SUFFIX) and key.decode("latin-1") not in owner_keys
    }


class TopicLayout:
    """The topics of one store. The `build_*` methods return payloads by topic."""

    def __init__(self, alert: AlertSettings, store_id: str) -> None:
        self._prefix = alert.discovery_prefix
        self.store_id, self._node_id = store_id, f"stream_pca_{store_id}"
        self.base = f"{alert.topic}/{store_id}"
        self.status = f"{self.base}/status"
        self.events = f"{self.base}/events"
        self.birth_topics: set[str] = set()
        """Users who change the discovery prefix often move the birth topic below it."""
        self.retained_filters = [f"{self.base}/+/+"]
        """Together these match every retained message about a person or a source."""
        if self._prefix:
            self.birth_topics = {HOME_ASSISTANT_BIRTH_TOPIC, f"{self._prefix}/status"}
            self.retained_filters.append(f"{self._prefix}/+/{self._node_id}/+/config")

    def format_state_topic(self, owner_key: str, kind: str) -> str:
        """Return the topic that the entity `kind` of `owner_key` reads."""
        return f"{self.base}/{owner_key}/{kind}"

    def build_entity_events(self, event: OutgoingEvent) -> dict[str, bytes]:
        """Build the unretained messages for Home Assistant's event entities."""
        if not (isinstance(event, Sighting) and self._prefix):
            return {}
        event_type = "stranger" if event.name is None else "known"
        topic = self.format_state_topic(format_source_key(event.source), "sighting")
        return {topic: encode_json({**event.as_json(), "event_type": event_type})}

    def build_sighted_person_state(self, event: OutgoingEvent) -> dict[str, bytes]:
        """Build the retained key of the person whom an event entity names. Empty for a stranger."""
        if not (isinstance(event, Sighting) and self._prefix):
            return {}
        key = "" if event.person_id is None else format_person_key(event.person_id)
        topic = self.format_state_topic(format_source_key(event.source), "sighting")
        return {topic + _SIGHTED_PERSON_SUFFIX: key.encode()}

    def build_seen_state(self, person_id: int, time: float, source: str) -> dict[str, bytes]:
        """Build the retained state of a person. It does not contain their name."""
        topic = self.format_state_topic(format_person_key(person_id), "seen")
        return {topic: encode_json({"time": format_iso_time(time), "source": source})}

    def build_problem_states(self, source: SourceState) -> dict[str, bytes]:
        """Build the retained camera and drift states of `source`, as far as they are known."""
        is_down = None if source.is_healthy is None else not source.is_healthy
        key = format_source_key(source.name)
        return {
            self.format_state_topic(key, kind): b"ON" if has_problem else b"OFF"
            for kind, has_problem in (("camera", is_down), ("drift", source.is_drifting))
            if has_problem is not None
        }

    def build_event_states(self, event: OutgoingEvent) -> dict[str, bytes]:
        """Build the retained states that `event` changes."""
        if isinstance(event, Sighting) and event.person_id is not None:
            return self.build_seen_state(event.person_id, event.end_time, event.source)
        if isinstance(event, CameraEvent):
            return self.build_problem_states(SourceState(event.source, is_healthy=event.healthy))
        if isinstance(event, DriftEvent):
            return self.build_problem_states(SourceState(event.source, is_drifting=event.drifting))
        return {}

    def list_person_topics(self, person_id: int) -> list[str]:
        """Return every topic under which a message about the person can be retained."""
        entity = Entity(format_person_key(person_id), "seen")
        config_topics = [self._format_config_topic(entity)] if self._prefix else []
        return [*config_topics, self.format_state_topic(*entity)]

    def build_configs(self, entities: Mapping[Entity, str]) -> dict[str, bytes]:
        """Build the discovery configurations of `entities`, whose values are display names."""
        return {
            self._format_config_topic(entity): encode_json(self._build_config(entity, name))
            for entity, name in (entities.items() if self._prefix else ())
        }

    def _format_config_topic(self, entity: Entity) -> str:
        platform, object_id = _PLATFORMS_BY_KIND[entity.kind], "_".join(entity)
        return f"{self._prefix}/{platform}/{self._node_id}/{object_id}/config"

    def _build_config(self, entity: Entity, name: str) -> dict[str, Any]:
        topic = self.format_state_topic(*entity)
        config: dict[str, Any] = {
            "name": name,
            "unique_id": "_".join((self._node_id, *entity)),
            "availability_topic": self.status,
            "qos": 1,
            "device": {"identifiers": [self._node_id], "name": "Stream PCA"},
            "origin": {"name": "stream-pca"},
        }
        if entity.kind == "image":
            return config | {"image_topic": topic, "content_type": "image/jpeg"}
        config["state_topic"] = topic
        if entity.kind == "sighting":
            return config | {"event_types": ["known", "stranger", "cleared"]}
        if entity.kind != "seen":
            return config | {"device_class": "problem"}
        # The state is cleared, with an empty payload, when the person's last sighting is deleted.
        return config | {
            "device_class": "timestamp",
            "value_template": "{{ value_json.time if value_json is defined else None }}",
            "json_attributes_topic": topic,
            "json_attributes_template": "{{ value or '{}' }}",
        }
