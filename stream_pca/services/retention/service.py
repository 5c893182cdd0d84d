"""`RetentionService`: deletes expired events, pictures and audit entries, and hides pictures."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from stream_pca.errors import BusyError, StoreError
from stream_pca.records.audit import AuditAction
from stream_pca.records.gallery import FaceRole
from stream_pca.records.retention import (
    NO_CUTOFF,
    ClockReading,
    ExpiryCutoff,
    RetentionStatus,
)
from stream_pca.records.times import format_iso_time
from stream_pca.services.drift.checkpoints import delete_inactive_monitors
from stream_pca.services.retention.clock_recovery import (
    create_reading,
    is_reading_due,
    load_clock_state,
    record_reading,
)
from stream_pca.services.retention.clock_rules import (
    CONFIRMATION_S,
    DAY_S,
    HOUR_S,
    MAX_STEP_S,
    MIN_VALID_TIME,
    compute_cutoffs,
    is_clock_behind,
    is_clock_trusted,
)
from stream_pca.settings.model import RetentionSettings
from stream_pca.storage import Store, Transaction

log = logging.getLogger(__name__)

RETENTION_LOCK = "retention"

EXPIRY_INTERVAL_S = 60.0
"""The interval of the daemon's expiry thread, which keeps running during a long rebuild."""

EVENT_BYTES, POSITION_BYTES = 400, 250
"""Upper estimates, with index entries, of an event and of a sighting's position in its file."""

MIN_SCENE_FRACTION = 0.25
"""Scenes are deleted before faces, down to this fraction of the size limit of pictures."""

SCENES_PER_COMMIT = 200

ROWS_PER_COMMIT = 2000
"""The batch size of deletion, which bounds how long other writers wait."""


class RetentionService:
    """Applies the retention settings to one store. Threads may share an instance.

    A store that was idle for months cannot be distinguished from a wrong clock. Reads therefore
    hide pictures by the current clock, which is reversible, and deletion uses only a trusted
    reading (see `clock_rules`).

    Parameters
    ----------
    store : Store
    settings : RetentionSettings
        Only the keys that were set explicitly override the stored ones.
    clock : callable
        Returns seconds since the epoch.
    """

    def __init__(
        self, store: Store, settings: RetentionSettings, clock: Callable[[], float]
    ) -> None:
        self._store, self._clock = store, clock
        self._overrides = settings.model_dump(exclude_unset=True)
        self._is_hold_logged = False

    def replace_settings(self, settings: RetentionSettings) -> None:
        """Apply `settings`, as a restart with them would."""
        self._overrides = settings.model_dump(exclude_unset=True)

    def save_settings(self) -> None:
        """Store the explicitly set keys, so that commands without a config apply them too."""
        if not self._overrides:
            return
        with self._store.read() as tx:
            if self._overrides.items() <= tx.state.get_state().retention.items():
                return
        with self._store.write() as tx:
            stored = tx.state.get_state().retention
            tx.state.set_retention({**stored, **self._overrides})
            changes = dict(self._overrides.items() - stored.items())
            tx.audit.record_action(AuditAction.SET_RETENTION, **changes)

    def are_pictures_kept(self, tx: Transaction) -> bool:
        """Return whether `faces_days` is above 0."""
        return self._load_settings(tx).faces_days > 0

    def get_crop_cutoff(self, tx: Transaction) -> ExpiryCutoff:
        """Return the cutoff that a read applies to the pictures of sightings."""
        now, state = self._clock(), tx.clock.load_state()
        cutoff, _ = compute_cutoffs(self._load_settings(tx), state, now)
        readings = (state.trusted, *state.pending) if state else ()
        if any(reading.time < cutoff.min_time for reading in readings):
            # No writer has repaired future timestamps for a whole retention period.
            return replace(cutoff, max_time=now + MAX_STEP_S)
        return cutoff

    def get_time_bounds(self, tx: Transaction) -> tuple[float, float]:
        """Return the earlier and the later of the current time and the trusted reading."""
        now = self._clock()
        trusted_time = load_clock_state(tx, now).trusted.time
        return min(now, trusted_time), max(now, trusted_time)

    def get_status(self, tx: Transaction) -> RetentionStatus:
        """Return the settings in effect, and the reason if deletion by age is suspended."""
        settings = self._load_settings(tx)
        return RetentionStatus(
            settings.faces_days,
            settings.sightings_days,
            settings.max_megabytes,
            self._find_hold_reason(tx),
            settings.audit_days,
        )

    def delete_expired(self) -> None:
        """Record a clock reading, then delete what exceeds the age or size limits.

        Nothing is deleted while another thread or process holds the retention lock.

        Raises
        ------
        StoreError
            If the store cannot be read or written.
        """
        self.save_settings()
        with self._store.read() as tx:
            reading = create_reading(tx, self._clock())
            is_due = is_reading_due(tx, reading)
        if is_due:
            with self._store.write() as tx:
                reading = create_reading(tx, self._clock())
                record_reading(tx, reading)
        with suppress(BusyError), self._store.acquire_lock(RETENTION_LOCK, wait=False):
            while self._delete_batch(reading):
                pass
        with self._store.read() as tx:
            hold_reason = self._find_hold_reason(tx)
        if hold_reason and not self._is_hold_logged:
            log.warning("Deletion by age is suspended: %s", hold_reason)
        self._is_hold_logged = hold_reason is not None

    def try_delete_expired(self) -> None:
        """Call `delete_expired` as a side task: a `StoreError` is logged and not raised."""
        try:
            self.delete_expired()
        except StoreError as error:
            log.warning("Expired sightings and pictures were not deleted: %s", error)

    def _load_settings(self, tx: Transaction) -> RetentionSettings:
        return RetentionSettings(**{**tx.state.get_state().retention, **self._overrides})

    def _delete_batch(self, reading: ClockReading) -> bool:
        """Return whether any row was deleted. Events and pictures each get half the size limit.

        Rows added after `reading` do not expire by age, because their timestamps are unchecked.
        """
        now = reading.time
        # Outside the transaction: a second connection would deadlock with a waiting VACUUM FULL.
        used_bytes = self._store.get_used_bytes()
        with self._store.read() as tx:
            settings, state = self._load_settings(tx), tx.clock.load_state()
            max_bytes = settings.max_megabytes * 1e6 / 2
            face_cutoff = event_cutoff = NO_CUTOFF
            audit_ids = []
            if state:
                safe_time = now if is_clock_trusted(state, now) else min(now, state.trusted.time)
                face_cutoff, event_cutoff = compute_cutoffs(settings, state, safe_time)
                audit_min_time = safe_time - settings.audit_days * DAY_S
                audit_ids = tx.audit.find_expired(audit_min_time, ROWS_PER_COMMIT)
            scene_keys = tx.scenes.find_expired(
                face_cutoff, reading.last_event_id, SCENES_PER_COMMIT
            )
            event_ids = tx.events.find_expired(event_cutoff, ROWS_PER_COMMIT)
            face_ids = tx.faces.find_expired(face_cutoff, ROWS_PER_COMMIT)
            event_ids = [event_id for event_id in event_ids if event_id <= reading.last_event_id]
            face_ids = [face_id for face_id in face_ids if face_id <= reading.last_face_id]
            if not event_ids:
                event_bytes = _estimate_event_bytes(tx) if used_bytes > max_bytes else EVENT_BYTES
                event_ids = tx.events.find_excess(int(max_bytes / event_bytes), ROWS_PER_COMMIT)
            if not (face_ids or scene_keys) and used_bytes > max_bytes:
                scene_keys, face_ids = _find_excess_pictures(tx, max_bytes)
        if not (event_ids or face_ids or scene_keys or audit_ids):
            return False
        with self._store.write() as tx:
            tx.audit.remove_entries(audit_ids)
            tx.scenes.remove_scenes(scene_keys)
            tx.faces.remove_faces(face_ids)
            tx.receivers.record_expired_events(event_ids)
            tx.events.remove_events(event_ids)
            if event_ids:
                delete_inactive_monitors(tx)
        return True

    def _find_hold_reason(self, tx: Transaction) -> str | None:
        now = self._clock()
        if now < MIN_VALID_TIME:
            return f"the clock is not set: it reads {format_iso_time(now)}"
        state = load_clock_state(tx, now)
        if is_clock_trusted(state, now):
            return None
        face_cutoff, event_cutoff = compute_cutoffs(self._load_settings(tx), state, now)
        overdue_ids = tx.faces.find_expired(face_cutoff, limit=1)
        overdue_ids += tx.events.find_expired(event_cutoff, limit=1)
        if not (overdue_ids or is_clock_behind(state, now)):
            return None
        return (
            f"the clock reads {format_iso_time(now)}, but the last trusted reading is "
            f"{format_iso_time(state.trusted.time)}. Overdue pictures are hidden, and are deleted "
            f"once the daemon or a writing command finds the clock steady for "
            f"{CONFIRMATION_S / HOUR_S:g} hours"
        )


def _estimate_event_bytes(tx: Transaction) -> float:
    """Return the mean size of an event. It scans an index of the positions in files."""
    sighting_count = max(1, tx.events.count_events("sighting"))
    return EVENT_BYTES + POSITION_BYTES * tx.file_sightings.count_positions() / sighting_count


def _find_excess_pictures(tx: Transaction, max_bytes: float) -> tuple[list[bytes], list[int]]:
    """Return the next scene keys, or else face ids, to delete until both fit in `max_bytes`."""
    scene_bytes = tx.scenes.get_total_bytes()
    face_bytes = tx.faces.get_total_bytes(FaceRole.SIGHTED)
    max_scene_bytes = max(max_bytes - face_bytes, MIN_SCENE_FRACTION * max_bytes)
    if scene_keys := tx.scenes.find_oldest(scene_bytes - max_scene_bytes, SCENES_PER_COMMIT):
        return scene_keys, []
    return [], tx.faces.find_excess(max_bytes - scene_bytes)[:ROWS_PER_COMMIT]
