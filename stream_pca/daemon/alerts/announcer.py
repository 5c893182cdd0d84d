"""Announces people and sources to an MQTT broker, concurrently with the alerts."""

import time
from collections.abc import Callable, Sequence
from threading import Event, Thread
from typing import Self

from stream_pca.daemon.loops import run_periodically, start_thread
from stream_pca.errors import DeliveryError
from stream_pca.records.receivers import SourceState
from stream_pca.records.sightings import SightingFilter
from stream_pca.schemas.events import CameraEvent, DriftEvent
from stream_pca.services.drift.monitors import load_monitor
from stream_pca.settings.alerts import AlertSettings
from stream_pca.settings.frigate import FRIGATE_SOURCE
from stream_pca.sinks import Sink
from stream_pca.sinks.base import LastSeenMapping
from stream_pca.storage import Store, Transaction

POLL_INTERVAL_S = 0.1

STATE_INTERVAL_S = 1.0
"""How often the states are read. They change without an event, as when a visit is extended."""

MAX_STATE_DUTY_CYCLE = 0.02
"""The fraction of a core that reading the states may use. It costs one index probe a person."""

FIRST_ANNOUNCEMENT_TIMEOUT_S = 0.5
"""The limit on how long the first alert waits for the first announcement. Home Assistant ignores
a sighting whose entity it has not discovered yet."""


class EntityAnnouncer:
    """A context manager that polls `store` for changes. It is a no-op unless `alert` is MQTT.

    `get_source_names` returns sources to announce in addition to those that have a lease.
    """

    def __init__(
        self,
        store: Store,
        alert: AlertSettings,
        sink: Sink,
        get_source_names: Callable[[], Sequence[str]],
    ) -> None:
        self._store, self._alert, self._sink = store, alert, sink
        self._get_source_names, self._receiver = get_source_names, alert.describe_receiver()
        self._read_version: object = None
        self._announced_state: object = None
        self._next_read_s = 0.0
        self._stopping, self._attempted = Event(), Event()
        self._thread: Thread | None = None
        self._is_canceled = False
        self.error: str | None = None
        """The error message of the last announcement, or None if it succeeded."""

    def __enter__(self) -> Self:
        if self._alert.mqtt:
            self._thread = start_thread("announcer", self._run_loop)
            self._attempted.wait(FIRST_ANNOUNCEMENT_TIMEOUT_S)
        return self

    def __exit__(self, *_: object) -> None:
        self._is_canceled = True
        self._stopping.set()

    def flush_changes(self) -> None:
        """Stop polling, and wait until the current state is announced or the attempt fails."""
        self._stopping.set()
        if self._thread:
            self._thread.join()

    def _run_loop(self) -> None:
        arguments = self._alert.label, self._announce_changes, self._stopping, POLL_INTERVAL_S
        run_periodically(*arguments)
        if self.error is None and not self._is_canceled:  # For the changes since the last poll.
            self._read_version = None
            run_periodically(*arguments)

    def _announce_changes(self) -> None:
        alert, start_cpu_s = self._alert, time.thread_time()
        with self._store.read() as tx:
            source_names = sorted({*self._get_source_names(), *tx.source_leases.list_sources()})
            revision = tx.state.get_state().revision
            if (
                self._read_version == (revision, source_names)
                and time.monotonic() < self._next_read_s
            ):
                return
            sources, last_seen = _read_sources(tx, source_names), self._read_last_seen(tx)
            is_exclusive = not tx.receivers.is_destination_shared(self._receiver)
            interval_s = (time.thread_time() - start_cpu_s) / MAX_STATE_DUTY_CYCLE
            self._next_read_s = time.monotonic() + max(STATE_INTERVAL_S, interval_s)
            state = revision, sources, last_seen, is_exclusive
            if state == self._announced_state:
                self._read_version = revision, source_names
                return
            names = tx.people.list_names()
            selected_ids = tx.receivers.find_person_ids(alert.names) if alert.names else None
        try:
            self._read_version = self._announced_state = None
            self._sink.announce_entities(
                names,
                sources,
                selected_ids=selected_ids,
                last_seen=last_seen,
                is_exclusive=is_exclusive,
            )
            self._read_version, self._announced_state = (revision, source_names), state
            self.error = None
        except DeliveryError as error:
            if not self._is_canceled:  # Closing the sink interrupts an announcement.
                self.error = str(error)
                raise
        finally:
            self._attempted.set()

    def _read_last_seen(self, tx: Transaction) -> LastSeenMapping:
        if not self._alert.matches_filter("known"):
            return {}
        last_seen = tx.visits.list_last_seen(self._alert.sources)
        return {person_id: (each.end_time, each.source) for person_id, each in last_seen.items()}


def _read_sources(tx: Transaction, source_names: Sequence[str]) -> list[SourceState]:
    """A source is a camera by its lease. Without a lease, it is one if it has a camera event."""
    health = {each.source: each.healthy for each in tx.events.list_latest_by_source(CameraEvent, 0)}
    alarms = {
        each.source for each in tx.events.list_latest_by_source(DriftEvent, 0) if each.drifting
    }
    is_camera_by_source = tx.receivers.list_leased_sources()
    if FRIGATE_SOURCE in source_names:  # Frigate names its cameras only in its events.
        source_names = sorted({*source_names, *tx.receivers.list_frigate_cameras()})
    return [
        SourceState(
            name,
            is_camera_by_source.get(name, name in health),
            health.get(name),
            # An erasure or a conversion resets the monitors, which ends an alarm without an event.
            name in alarms and bool(load_monitor(tx, name).get_status(name).drifting),
            name != FRIGATE_SOURCE
            or bool(tx.events.list_sightings(SightingFilter(source=name), 1)),
        )
        for name in source_names
    ]
