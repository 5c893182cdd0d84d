"""The schedule of maintenance and of the nightly rebuild."""

import math
from collections.abc import Callable
from datetime import datetime, time, timedelta

from stream_pca.services.maintenance import MaintenanceService
from stream_pca.services.training import TrainingService

MAINTENANCE_INTERVAL_S, MAINTENANCE_EVENT_COUNT = 15.0, 100
"""Maintenance rewrites the drift checkpoint of each active source, so it is batched: it runs after
this interval, or when this many events are pending."""

REBUILD_RETRY_DELAY_S = 1800.0


def find_last_occurrence(time_of_day: time, now: float) -> float:
    """Return the latest epoch time, up to `now`, at which the local time was `time_of_day`.

    A time that a daylight saving change repeats counts once, at its first occurrence. A time that
    it skips counts one hour later.
    """
    today = datetime.fromtimestamp(now).date()  # noqa: DTZ006 (local time is intended)
    dates = (today - timedelta(days) for days in range(3))
    timestamps = (datetime.combine(date, time_of_day).timestamp() for date in dates)
    return next(timestamp for timestamp in timestamps if timestamp <= now)


class MaintenanceScheduler:
    """Runs maintenance when it is due, and a rebuild daily at the local time `rebuild_at`."""

    def __init__(
        self,
        maintenance: MaintenanceService,
        training: TrainingService,
        rebuild_at: time,
        clock: Callable[[], float],
    ) -> None:
        self._maintenance, self._training = maintenance, training
        self._rebuild_at, self._clock = rebuild_at, clock
        self._last_maintenance_time = clock()
        self._last_failure_time = -math.inf
        self._completed_schedule_time: float | None = None
        """Prevents two hosts whose clocks disagree from rebuilding alternately without end."""

    def run_due_tasks(self) -> None:
        """Run the tasks that are due. Absolute differences allow for a clock that was set back."""
        now, has_backlog = self._clock(), self._maintenance.has_backlog(MAINTENANCE_EVENT_COUNT)
        if abs(now - self._last_failure_time) >= REBUILD_RETRY_DELAY_S:
            self._run_nightly_rebuild(now)
        if has_backlog or abs(now - self._last_maintenance_time) >= MAINTENANCE_INTERVAL_S:
            self._last_maintenance_time = now
            self._maintenance.run_maintenance()

    def _run_nightly_rebuild(self, now: float) -> None:
        scheduled_time = find_last_occurrence(self._rebuild_at, now)
        if scheduled_time == self._completed_schedule_time:
            return
        outcome = self._training.rebuild_nightly(scheduled_time)
        if outcome == "completed":
            self._completed_schedule_time = scheduled_time
        elif outcome == "failed":
            self._last_failure_time = now
