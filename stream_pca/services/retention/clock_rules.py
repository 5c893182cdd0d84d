"""Which wall clock readings are safe for deletion by age, and what has expired. No I/O."""

from dataclasses import replace

from stream_pca.records.retention import ClockReading, ClockRollback, ClockState, ExpiryCutoff
from stream_pca.settings.model import RetentionSettings

HOUR_S = 3600
DAY_S = 24 * HOUR_S

MAX_STEP_S = 36 * HOUR_S
"""A reading this close to the trusted one is trusted at once, which covers a daily cron job."""

CONFIRMATION_S = 12 * HOUR_S
"""A larger jump is trusted after the clock has continued from it for this long."""

MAX_CONFIRMATION_GAP_S = 35 * DAY_S
"""A reading after a longer gap may be a second fault, so it cannot confirm a jump on its own."""

MIN_VALID_TIME = 1_009_843_200
"""2002-01-01. A clock that was never set starts in 1970, 1980, 2000 or 2001."""


def is_clock_trusted(state: ClockState, now: float) -> bool:
    """Return whether `now` is within `MAX_STEP_S` of the trusted reading."""
    return abs(now - state.trusted.time) <= MAX_STEP_S


def is_clock_behind(state: ClockState, now: float) -> bool:
    """Return whether `now` is more than `MAX_STEP_S` before the trusted reading."""
    return now < state.trusted.time - MAX_STEP_S


def apply_reading(state: ClockState, reading: ClockReading) -> ClockState:
    """Return the state after `reading`, which continues, confirms or contradicts earlier ones."""
    if not is_clock_trusted(state, reading.time):
        state = _confirm_jump(_drop_contradicted_readings(state, reading.time), reading.time)
    if is_clock_trusted(state, reading.time):
        return ClockState(reading, (), state.rollback)
    if state.pending and reading.time - state.pending[-1].time < CONFIRMATION_S:
        return state
    return replace(state, pending=(*state.pending, reading))


def compute_rollback_offset(before: ClockState, after: ClockState) -> float | None:
    """Return the seconds by which the clock was behind, if a confirmed jump undid its rollback."""
    if before.rollback is None or after.rollback is not None or not before.pending:
        return None
    jump_s = before.pending[0].time - before.trusted.time
    rollback_s = before.rollback.before.time - before.rollback.after.time
    return jump_s if abs(jump_s - rollback_s) <= MAX_STEP_S else None


def _drop_contradicted_readings(state: ClockState, now: float) -> ClockState:
    """Keep the pending readings that precede `now` on the same side of the trusted reading."""
    is_forward = now > state.trusted.time
    pending = tuple(
        reading
        for reading in state.pending
        if reading.time <= now and (reading.time > state.trusted.time) == is_forward
    )
    return replace(state, pending=pending)


def _confirm_jump(state: ClockState, now: float) -> ClockState:
    """Trust the newest pending reading that `now` confirms, if there is one."""
    candidates = [reading for reading in state.pending if now - reading.time >= CONFIRMATION_S]
    if candidates and now - candidates[-1].time > MAX_CONFIRMATION_GAP_S:
        candidates.pop()
    if not candidates:
        return state
    confirmed, rollback = candidates[-1], state.rollback
    if confirmed.time < state.trusted.time:
        rollback = ClockRollback(state.trusted, confirmed)
    elif rollback and confirmed.time >= rollback.before.time - MAX_STEP_S:
        rollback = None
    return ClockState(confirmed, state.pending[len(candidates) :], rollback)


def compute_cutoffs(
    settings: RetentionSettings, state: ClockState | None, now: float
) -> tuple[ExpiryCutoff, ExpiryCutoff]:
    """Return the cutoffs for pictures and for events at the time `now`."""
    face_cutoff = ExpiryCutoff(now - settings.faces_days * DAY_S)
    event_cutoff = ExpiryCutoff(now - settings.sightings_days * DAY_S)
    if state and state.rollback:
        reading = state.rollback.after
        if reading.time < face_cutoff.min_time:
            face_cutoff = replace(face_cutoff, after_id=reading.last_face_id)
        if reading.time < event_cutoff.min_time:
            event_cutoff = replace(event_cutoff, after_id=reading.last_event_id)
    return face_cutoff, event_cutoff
