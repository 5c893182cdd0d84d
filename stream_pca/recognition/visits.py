"""The extent of a reported visit, and the rate at which it is written."""

from dataclasses import dataclass

MIN_EXTENSION_INTERVAL_S, MAX_EXTENSION_INTERVAL_S = 5.0, 60.0
EXTENSION_INTERVAL_FRACTION = 0.1
"""The end of an ongoing visit is written after this fraction of its duration, within the bounds."""


@dataclass(eq=False)
class Visit:
    """A reported sighting. Its own track and the tracks that repeat it share this object."""

    group_id: bytes
    start_s: float
    end_s: float
    """The last reported offset."""
    person_id: int | None
    """The last reported person."""

    def advance_end(self, end_s: float, *, is_final: bool) -> bool:
        """Move the end to `end_s` if a write is due, and return whether it moved.

        `is_final` means that the track has ended, and lifts the rate limit.
        """
        interval_s = EXTENSION_INTERVAL_FRACTION * (self.end_s - self.start_s)
        interval_s = min(max(interval_s, MIN_EXTENSION_INTERVAL_S), MAX_EXTENSION_INTERVAL_S)
        if end_s <= self.end_s or not (is_final or end_s - self.end_s >= interval_s):
            return False
        self.end_s = end_s
        return True
