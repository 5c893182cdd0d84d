"""`DriftService`: feeds the stored sightings to the monitor of their source, and stores alarms."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from difflib import get_close_matches

from stream_pca.errors import BusyError, ConflictError, NotFoundError, StoreError
from stream_pca.records.audit import AuditAction
from stream_pca.records.model import DriftSummary
from stream_pca.records.times import format_iso_time
from stream_pca.schemas.events import DriftEvent, Event
from stream_pca.services.drift.checkpoints import (
    DRIFT_CURSOR,
    get_cursor_position,
    list_monitored_sources,
)
from stream_pca.services.drift.monitors import (
    EVENTS_PER_BATCH,
    load_monitor,
    load_monitors,
    read_observations,
    replay_damaged_monitors,
    save_monitor,
    select_monitored_sightings,
)
from stream_pca.services.model.face_repair import FaceRepairer
from stream_pca.services.model.repair import ModelRepairer
from stream_pca.services.retention.service import RetentionService
from stream_pca.storage import Store, Transaction

log = logging.getLogger(__name__)

DRIFT_LOCK = "drift"


@dataclass(frozen=True, eq=False)
class DriftService:
    """Updates the drift checkpoints under a lock of its own, so that training does not delay it.

    A conversion or an erasure may commit between the read and the write of an update, whose result
    would then hold obsolete embeddings or a forgotten person's data. Writes therefore use
    optimistic concurrency control: if `_read_version` has changed, the result is discarded.
    """

    store: Store
    repairer: ModelRepairer
    face_repairer: FaceRepairer
    retention: RetentionService
    clock: Callable[[], float]

    def get_summary(self) -> DriftSummary:
        """Return the stored generations, and the state of each source at its last update."""
        with self.store.read() as tx:
            sources = (monitor.get_status(source) for source, monitor in load_monitors(tx).items())
            return DriftSummary(tuple(tx.generations.list_generations()), tuple(sources))

    def update_monitors(self) -> None:
        """Give the monitors one face of each new sighting, unless another holds the lock.

        Raises `StoreError` if the store cannot be read or written.
        """
        with suppress(BusyError), self.store.acquire_lock(DRIFT_LOCK, wait=False):
            self._process_new_events()

    def try_update_monitors(self) -> None:
        """Also replace damaged checkpoints. A `StoreError`, such as a full disk, is only logged."""
        try:
            with suppress(BusyError), self.store.acquire_lock(DRIFT_LOCK, wait=False):
                self._repair_checkpoints()
                self._process_new_events()
        except StoreError as error:
            log.warning("Cannot update the drift monitors: %s", error)

    def accept_drift(self, source: str, since: datetime | None = None) -> None:
        """Make the recent faces of `source` its reference, and clear its alarm.

        Raises `NotFoundError` if `source` has no monitor, and `ConflictError` if `since` is
        given and is not the start of its active alarm.
        """
        with self.store.acquire_lock(DRIFT_LOCK, wait=True):
            self._process_new_events()
            with self.store.write() as tx:
                if source not in (sources := list_monitored_sources(tx)):
                    matches = get_close_matches(source, sources, n=1)
                    hint = f"; did you mean {matches[0]!r}?" if matches else ""
                    raise NotFoundError(f"no face has come from the source {source!r}{hint}")
                monitor = load_monitor(tx, source)
                status = monitor.get_status(source)
                if since and not _is_same_millisecond(status.since, since):
                    raise ConflictError(f"that drift alarm of {source!r} has already ended")
                if status.drifting:
                    message = "What it shows now was accepted as normal."
                    tx.events.add_event(self._create_event(source, False, "accepted", message))
                monitor.accept_drift()
                save_monitor(tx, source, monitor)
                tx.audit.record_action(AuditAction.ACCEPT_DRIFT, source=source)

    def _process_new_events(self) -> None:
        while True:
            with self.store.read() as tx:
                events = tx.events.list_events(get_cursor_position(tx), EVENTS_PER_BATCH)
                if not events:
                    return
                version = _read_version(tx)
            self._process_batch(events, version)

    def _process_batch(self, events: list[Event], version: object) -> None:
        """Advance the cursor past `events`, unless they have to be read again."""
        if sightings := select_monitored_sightings(events):
            self.repairer.ensure_snapshot_loaded(load_gallery=False)  # registers the vector format
        with self.store.read() as tx:
            observations, suspect_ids = read_observations(tx, sightings)
            sources = dict.fromkeys(sighting.source for sighting, _, _ in observations)
            monitors = {source: load_monitor(tx, source) for source in sources}
        self.store.vector_decoder.report_suspects(suspect_ids)
        if self.face_repairer.repair_reported_faces():
            return
        alarms = []
        for sighting, embedding, crop in observations:
            source = sighting.source
            if change := monitors[source].observe_face(embedding, crop, sighting.time):
                message = change.format_message(source)
                alarms.append(self._create_event(source, change.drifting, change.cause, message))
        with self.store.write() as tx:
            if _read_version(tx) != version:
                return
            _, max_time = self.retention.get_time_bounds(tx)
            for source, monitor in monitors.items():
                monitor.clamp_times(max_time)
                save_monitor(tx, source, monitor)
            for alarm in alarms:
                tx.events.add_event(alarm)
            tx.cursors.set_position(DRIFT_CURSOR, events[-1].id)

    def _repair_checkpoints(self) -> None:
        with self.store.read() as tx:
            version, monitors = _read_version(tx), replay_damaged_monitors(tx)
        for source, monitor in monitors.items():
            with self.store.write() as tx:
                if _read_version(tx) == version:
                    save_monitor(tx, source, monitor)

    def _create_event(self, source: str, drifting: bool, cause: str, message: str) -> DriftEvent:
        return DriftEvent(
            time=self.clock(), source=source, drifting=drifting, cause=cause, message=message
        )


def _is_same_millisecond(time: float | None, moment: datetime) -> bool:
    """The JSON of a time has a resolution of one millisecond."""
    return time is not None and format_iso_time(time) == format_iso_time(moment.timestamp())


def _read_version(tx: Transaction) -> object:
    """An erasure first raises the pending count. It and a conversion end with a new generation."""
    return tx.state.get_state().pending_erasure_count, tx.generations.get_serving_generation()
