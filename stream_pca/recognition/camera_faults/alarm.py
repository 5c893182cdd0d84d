"""The alarm state machine, with debouncing, hysteresis and flap damping."""

from collections.abc import Callable
from dataclasses import dataclass

MIN_EXCEEDANCE_COUNT = 2
"""An alarm requires this many consecutive checks over a threshold."""

MIN_RECOVERY_MARGIN = 0.9
"""A repaired camera accumulates this margin in 2 or 3 checks. One near a threshold does not."""

FLAP_INTERVAL_FACES, MAX_FLAP_COUNT = 500, 5
"""An alarm that recurs within this many faces doubles the required margin, up to 5 times."""


@dataclass
class AlarmState:
    """Whether one source has an active alarm, and the counters that decide its next transition."""

    exceedance_count: int = 0
    """Number of consecutive checks over a threshold."""
    recovery_margin: float = 0.0
    """Sum of 1 - `max_ratio` over the consecutive checks within all thresholds."""
    cause: str = ""
    """The cause of the latest alarm, active or not."""
    raised_at: float | None = None
    """Start of the active alarm, in seconds since the epoch."""
    face_count_at_recovery: int = 0
    flap_count: int = 0

    @property
    def is_active(self) -> bool:
        return self.raised_at is not None

    def apply_check(
        self, max_ratio: float, face_count: int, time: float, find_cause: Callable[[], str]
    ) -> bool:
        """Advance by one check, and return whether `is_active` changed.

        Parameters
        ----------
        max_ratio : float
            The highest ratio of a statistic to its threshold.
        face_count : int
            Number of faces since the reference was completed.
        time : float
            Seconds since the epoch.
        find_cause : callable
            Called only when an alarm is raised.
        """
        exceeded = max_ratio > 1
        self.exceedance_count = self.exceedance_count + 1 if exceeded else 0
        self.recovery_margin = 0.0 if exceeded else self.recovery_margin + 1 - max_ratio
        if not self.is_active and self.exceedance_count >= MIN_EXCEEDANCE_COUNT:
            cause = find_cause()
            is_recent = face_count - self.face_count_at_recovery <= FLAP_INTERVAL_FACES
            is_flap = is_recent and cause == self.cause
            self.flap_count = min(self.flap_count + 1, MAX_FLAP_COUNT) if is_flap else 0
            self.cause, self.raised_at = cause, float(time)
            return True
        if self.is_active and self.recovery_margin >= MIN_RECOVERY_MARGIN * 2**self.flap_count:
            self.raised_at, self.face_count_at_recovery = None, face_count
            return True
        return False
