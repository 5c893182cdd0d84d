"""Retention cutoffs, and the wall clock readings from which they are computed."""

from dataclasses import dataclass
from math import inf


@dataclass(frozen=True)
class ClockReading:
    """A wall clock time, with the highest row ids that existed at that time."""

    time: float
    """Seconds since the epoch."""
    last_event_id: int
    last_face_id: int


@dataclass(frozen=True)
class ClockRollback:
    """A backward step of the clock that has left timestamps in the future.

    The timestamps are not rewritten, because either reading may be the wrong one. Rows up to the
    ids of `after` existed at `after.time`, so they expire one retention period later at the latest.
    """

    before: ClockReading
    after: ClockReading


@dataclass(frozen=True)
class ClockState:
    """What the store has recorded about the wall clock."""

    trusted: ClockReading
    """Deletion by age never uses a later time."""
    pending: tuple[ClockReading, ...] = ()
    """Readings since a jump of the clock that await confirmation, oldest first."""
    rollback: ClockRollback | None = None


@dataclass(frozen=True)
class ExpiryCutoff:
    """Selects the rows of one table that have not expired."""

    min_time: float = -inf
    max_time: float = inf
    after_id: int = 0


NO_CUTOFF = ExpiryCutoff()
"""Selects all rows."""


@dataclass(frozen=True)
class RetentionStatus:
    """The retention settings in effect, and whether deletion by age is suspended."""

    faces_days: float
    sightings_days: float
    max_megabytes: float
    hold_reason: str | None
    """Why deletion by age is suspended, or None if it is not."""
    audit_days: float
