"""The health check. It needs no authentication, so its result contains counts and no names."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable

from fastapi.concurrency import run_in_threadpool

from stream_pca.daemon import Daemon
from stream_pca.errors import StreamPCAError
from stream_pca.schemas.http.system import (
    CameraCounts,
    HealthResponse,
    HealthStatus,
    ReceiverCounts,
)
from stream_pca.services.status import ModelStatus
from stream_pca.settings.frigate import FRIGATE_SOURCE


class HealthChecker:
    """Computes the daemon's health. Concurrent requests share one probe of the store.

    Parameters
    ----------
    daemon : Daemon
    probe_store : callable
        Writes to the store, and raises `StoreError` on failure. Reads alone would not detect a
        full disk or a blocked writer.
    get_model_status : callable
    probe_interval_s : float
        Minimum time between the starts of two probes.
    probe_timeout_s : float
        A slower probe counts as a failure. A locked store can block a probe for minutes.
    """

    def __init__(
        self,
        daemon: Daemon,
        probe_store: Callable[[], None],
        get_model_status: Callable[[], ModelStatus],
        probe_interval_s: float = 1.0,
        probe_timeout_s: float = 2.0,
    ) -> None:
        self._daemon = daemon
        self._probe_store, self._get_model_status = probe_store, get_model_status
        self._probe_interval_s, self._probe_timeout_s = probe_interval_s, probe_timeout_s
        self._probe_task: asyncio.Task[ModelStatus | None] | None = None
        self._next_probe_s = 0.0
        self._receivers: list[ReceiverCounts] = []

    async def check_health(self) -> HealthResponse:
        """Return the current health, within about `probe_timeout_s`."""
        daemon, model = self._daemon, await self._await_probe()
        counts = Counter(camera.get_health().healthy for camera in daemon.cameras.values())
        cameras = CameraCounts(
            healthy=counts[True], unhealthy=counts[False], connecting=counts[None]
        )
        alarms = {name for name, drift in model.sources.items() if drift.drifting} if model else ()
        names = {source.name for source in daemon.sources}
        has_frigate = FRIGATE_SOURCE in daemon.cameras  # Its cameras can have any name.
        drifting_count = sum(has_frigate or name in names for name in alarms)
        is_stalled = daemon.write_queue.is_failing or any(item.failing for item in self._receivers)
        conditions: dict[HealthStatus, object] = {  # in order of precedence
            "stopping": daemon.was_stopped,
            "failing": model is None or cameras.unhealthy or is_stalled,
            "starting": cameras.connecting,
            "drifting": drifting_count,
            "ok": True,
        }
        return HealthResponse(
            status=next(status for status, applies in conditions.items() if applies),
            store=model is not None,
            cameras=cameras,
            drifting=drifting_count,
            lost_sightings=daemon.write_queue.lost_count,
            unsaved_sightings=daemon.write_queue.count_unsaved_sightings(),
            receivers=self._receivers,
        )

    async def _await_probe(self) -> ModelStatus | None:
        """Return None if the probe fails or times out."""
        is_due = time.monotonic() >= self._next_probe_s
        if self._probe_task is None or (is_due and self._probe_task.done()):
            self._next_probe_s = time.monotonic() + self._probe_interval_s
            self._probe_task = asyncio.create_task(run_in_threadpool(self._run_probe))
        done, _ = await asyncio.wait([self._probe_task], timeout=self._probe_timeout_s)
        return done.pop().result() if done else None

    def _run_probe(self) -> ModelStatus | None:
        try:
            statuses = self._daemon.list_receiver_statuses()
        except StreamPCAError:
            statuses = []
        self._receivers = [ReceiverCounts.from_record(status) for status in statuses]
        try:
            self._probe_store()
            return self._get_model_status()
        except StreamPCAError:
            return None
