"""Records clock readings in the store, and repairs the timestamps that a wrong clock wrote."""

import time
from dataclasses import replace
from math import inf

from stream_pca.records.retention import ClockReading, ClockRollback, ClockState
from stream_pca.services.retention.clock_rules import (
    CONFIRMATION_S,
    MAX_STEP_S,
    MIN_VALID_TIME,
    apply_reading,
    compute_rollback_offset,
    is_clock_behind,
)
from stream_pca.storage import Transaction

SAVE_INTERVAL_S = 600
"""While the clock is steady, a reading is written this often, so an idle daemon seldom writes."""


def load_clock_state(tx: Transaction, now: float) -> ClockState:
    """Return the recorded state, or infer one from the rows of a store that has none.

    Rows younger than `CONFIRMATION_S` are no evidence: the clock in question may have written them.
    """
    if state := tx.clock.load_state():
        return state
    last_write = tx.clock.find_last_write(MIN_VALID_TIME, now - CONFIRMATION_S)
    return _mark_future_rows(tx, ClockState(last_write or ClockReading(now, 0, 0)), now)


def create_reading(tx: Transaction, now: float) -> ClockReading:
    """Return `now` with the highest row ids that `tx` sees."""
    return ClockReading(now, tx.events.get_last_id(), tx.faces.get_last_id())


def is_reading_due(tx: Transaction, reading: ClockReading) -> bool:
    """Return whether `record_reading` has anything to write."""
    if reading.time < MIN_VALID_TIME:
        return False
    if (state := tx.clock.load_state()) is None:
        return True
    updated = apply_reading(state, reading)
    return (
        updated.pending != state.pending
        or abs(updated.trusted.time - state.trusted.time) >= SAVE_INTERVAL_S
        or bool(_find_wrong_timestamps(tx, state, reading.time))
    )


def record_reading(tx: Transaction, reading: ClockReading) -> None:
    """Apply `reading` to the recorded state, and repair the timestamps it contradicts.

    `reading` must be created inside the write transaction `tx`, so that no row is newer than it.
    """
    now = reading.time
    if now < MIN_VALID_TIME:
        return
    state = load_clock_state(tx, now)
    floor = state.trusted.time - MAX_STEP_S
    for min_time, max_time in _find_wrong_timestamps(tx, state, now):
        tx.clock.shift_timestamps(state.trusted, min_time, max_time, now - max_time, floor)
    updated = apply_reading(state, reading)
    if state.rollback and (offset_s := compute_rollback_offset(state, updated)):
        max_time = state.trusted.time + MAX_STEP_S
        tx.clock.shift_timestamps(state.rollback.before, -inf, max_time, offset_s, -inf)
    if not is_clock_behind(updated, now):
        updated = _mark_future_rows(tx, updated, now)
        for generation in tx.generations.list_generations():
            if not MIN_VALID_TIME <= generation.created_at <= now + MAX_STEP_S:
                tx.generations.replace_generation(replace(generation, created_at=now))
        tx.clock.reset_missing_timestamps(MIN_VALID_TIME, now + MAX_STEP_S, now)
        # Tombstones are compared with the ctime of files, which no injected clock affects.
        system_time = time.time()
        tx.clock.reset_tombstone_timestamps(MIN_VALID_TIME, system_time + MAX_STEP_S, system_time)
    tx.clock.reset_audit_timestamps(MIN_VALID_TIME, now)
    tx.clock.save_state(updated)


def _find_wrong_timestamps(
    tx: Transaction, state: ClockState, now: float
) -> list[tuple[float, float]]:
    """Return the ranges of impossible timestamps, each ending at its highest one.

    A row that was added between the trusted reading and `now` must have a timestamp between them.
    """
    if is_clock_behind(state, now):
        return []
    ranges = []
    for min_time, max_time in ((-inf, state.trusted.time - MAX_STEP_S), (now + MAX_STEP_S, inf)):
        latest = tx.clock.find_latest_timestamp(state.trusted, min_time, max_time)
        if latest is not None:
            ranges.append((min_time, latest))
    return ranges


def _mark_future_rows(tx: Transaction, state: ClockState, now: float) -> ClockState:
    """Record future timestamps that no reading explains as a rollback, so that the rows expire."""
    if state.rollback or (future := tx.clock.find_writes_after(now + MAX_STEP_S)) is None:
        return state
    trusted = replace(
        state.trusted,
        last_event_id=max(state.trusted.last_event_id, future.last_event_id),
        last_face_id=max(state.trusted.last_face_id, future.last_face_id),
    )
    return ClockState(trusted, state.pending, ClockRollback(future, replace(future, time=now)))
