"""Conversion of changes in a live source's health to camera events."""

from collections.abc import Callable

from stream_pca.daemon.write_queue import WriteBehindQueue
from stream_pca.schemas.events import CameraEvent
from stream_pca.sources import CameraHealth


class HealthReporter:
    """Queues one event each time the source `name` becomes healthy or unhealthy."""

    def __init__(
        self, name: str, write_queue: WriteBehindQueue, clock: Callable[[], float]
    ) -> None:
        self._name, self._write_queue, self._clock = name, write_queue, clock
        self._reported_healthy: bool | None = None

    def report_change(self, health: CameraHealth) -> None:
        """Queue an event if `health.healthy` differs from the last reported value."""
        if health.healthy is not None and health.healthy != self._reported_healthy:
            self._reported_healthy = health.healthy
            message = health.error or "it is sending pictures"  # The page shows this text.
            event = CameraEvent(
                time=self._clock(), source=self._name, healthy=health.healthy, message=message
            )
            self._write_queue.add_decisions([event])

    def reset(self) -> None:
        """Cause a new event, because the last one in the log is out of date."""
        self._reported_healthy = None
