"""The one notification that replaces the events older than `max_age_s`, and when it is sent."""

import math
from collections import Counter
from collections.abc import Callable, Iterable

from stream_pca.records.receivers import AlertSummary
from stream_pca.schemas.events import CameraEvent, DriftEvent, Event, Sighting

DEBOUNCE_S = 5.0
"""A summary waits until no event has been skipped for this long, since more may follow."""

MIN_SUMMARY_INTERVAL_S = 3600.0
"""Processing an archive produces old sightings for hours. This limits their summaries."""


class SummarySchedule:
    """Debounces and rate-limits summaries. `clock` returns seconds since the epoch."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._skip_time = self._summary_time = -math.inf

    def record_skip(self) -> None:
        """Restart the debounce interval."""
        self._skip_time = self._clock()

    def record_summary(self) -> None:
        """Restart the interval between summaries."""
        self._summary_time = self._clock()

    def is_due(self) -> bool:
        """Return whether both intervals have elapsed. A step of the clock also ends them."""
        now = self._clock()
        is_idle = abs(now - self._skip_time) >= DEBOUNCE_S
        return is_idle and abs(now - self._summary_time) >= MIN_SUMMARY_INTERVAL_S


def summarize_events(events: Iterable[Event]) -> AlertSummary | None:
    """Count `events`, which are in log order, in one pass. Return None if there are none."""
    event_count, first_time, last_time = 0, math.inf, -math.inf
    counts: Counter[str | None] = Counter()
    problems: dict[tuple[str, str], bool] = {}
    for event in events:
        event_count += 1
        first_time, last_time = min(first_time, event.time), max(last_time, event.time)
        if isinstance(event, Sighting):
            counts[event.name] += 1
        elif isinstance(event, CameraEvent):
            problems[event.kind, event.source] = not event.healthy
        elif isinstance(event, DriftEvent):
            problems[event.kind, event.source] = event.drifting
    if not event_count:
        return None
    counts_by_name = {name: count for name, count in counts.items() if name is not None}
    return AlertSummary(event_count, first_time, last_time, counts_by_name, counts[None], problems)
