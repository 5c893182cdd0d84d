"""Publishes alerts and Home Assistant entities to an MQTT broker."""

import logging
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager

from stream_pca.errors import DeliveryError, StoreError
from stream_pca.records.receivers import AlertImage, SourceState
from stream_pca.schemas.events import Sighting
from stream_pca.settings.alerts import AlertSettings
from stream_pca.sinks.base import (
    NO_IMAGES,
    ImageLoader,
    LastSeenMapping,
    OutgoingEvent,
    Sink,
    encode_json,
)
from stream_pca.sinks.broker import BrokerSession
from stream_pca.sinks.retained import RetainedMessages
from stream_pca.sinks.topics import TopicLayout
from stream_pca.transport.backoff import Backoff
from stream_pca.transport.mqtt import PublishDeniedError

log = logging.getLogger(__name__)

_INITIAL_RETRY_DELAY_S, _MAX_RETRY_DELAY_S = 0.25, 10.0

_IMAGE_CHECK_INTERVAL_S = 1.0
"""How often the retained images are compared with the store, where they can expire at any time."""


class MqttSink(Sink):
    """Publishes events, and reconciles the broker's retained messages with the store.

    `send_events` does not wait for an `announce_entities` in another thread. With
    `publishes_availability`, a thread restores the connection and the entities after an outage,
    and clears the images that the store has deleted.
    """

    def __init__(
        self,
        alert: AlertSettings,
        store_id: str,
        load_image: ImageLoader | None,
        *,
        publishes_availability: bool,
    ) -> None:
        self._alert, self._topics = alert, TopicLayout(alert, store_id)
        self._needs_reconciliation, self._needs_republish = threading.Event(), threading.Event()
        self._session = BrokerSession(
            alert,
            self._topics,
            publishes_availability=publishes_availability,
            on_disconnect=self._needs_reconciliation.set,
            on_birth=self._request_republish,
        )
        self._retained = RetainedMessages(
            alert, self._topics, self._session, load_image, only_removes=not publishes_availability
        )
        self._has_logged_denial = False
        if publishes_availability:  # The thread is idle until a connection has been attempted.
            name = f"mqtt {alert.label}"
            threading.Thread(target=self._run_reconciler, name=name, daemon=True).start()

    def send_events(
        self, events: Sequence[OutgoingEvent], images: Mapping[int, AlertImage] = NO_IMAGES
    ) -> None:
        for event in events:
            payload = encode_json(event.as_json())
            entity_events = self._topics.build_entity_events(event)
            with self._session.use_connection() as connection:
                # The image precedes the event, so that an automation on the event finds it.
                if self._alert.sends_images and isinstance(event, Sighting):
                    with self._log_denial():
                        self._retained.publish_image(connection, event.source, images.get(event.id))
                connection.publish_confirmed(self._topics.events, payload, retain=False)
                with self._log_denial():
                    self._retained.publish_event_states(connection, event)
                    connection.publish_messages(entity_events, retain=False)

    def announce_entities(
        self,
        names: Mapping[int, str],
        sources: Sequence[SourceState],
        *,
        selected_ids: Collection[int] | None = None,
        last_seen: LastSeenMapping | None = None,
        is_exclusive: bool = False,
    ) -> None:
        self._retained.set_expected_state(
            names, sources, selected_ids, last_seen, is_exclusive=is_exclusive
        )
        self._retained.reconcile_broker()

    def close(self) -> None:
        self._session.close()
        self._needs_reconciliation.set()

    @contextmanager
    def _log_denial(self) -> Iterator[None]:
        """Suppress the denial of a secondary topic, whose retry would block or repeat the event."""
        try:
            yield
        except PublishDeniedError as error:
            if not self._has_logged_denial:
                log.error("%s: %s", self._alert.label, error)
            self._has_logged_denial = True

    def _request_republish(self) -> None:
        self._needs_republish.set()
        self._needs_reconciliation.set()

    def _run_reconciler(self) -> None:
        backoff = Backoff(_INITIAL_RETRY_DELAY_S, _MAX_RETRY_DELAY_S)
        is_needed = self._needs_reconciliation
        while not self._session.closed.is_set():
            try:
                is_requested = is_needed.wait(_IMAGE_CHECK_INTERVAL_S)
                if not (is_requested or self._retained.has_outdated_images()):
                    continue
                if self._session.closed.wait(backoff.compute_next_delay()):
                    return
                is_needed.clear()
                republish = self._needs_republish.is_set()
                self._needs_republish.clear()
                self._retained.reconcile_broker(republish=republish)
                backoff.reset_delay()
            except (DeliveryError, StoreError):  # The dispatcher reports both.
                is_needed.set()
