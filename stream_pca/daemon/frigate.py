"""The worker of a Frigate server: its subscription, snapshot requests, labels and health."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import partial
from threading import Event

from stream_pca.composition import ServiceGraph
from stream_pca.daemon.frame_pool import FramePool
from stream_pca.daemon.health_events import HealthReporter
from stream_pca.daemon.loops import run_periodically, start_thread
from stream_pca.daemon.write_queue import WriteBehindQueue
from stream_pca.records.frigate import Snapshot
from stream_pca.services.frigate.labels import LabelSynchronizer
from stream_pca.services.frigate.objects import ObjectProcessor, OpenObject
from stream_pca.settings.frigate import FRIGATE_SOURCE, FrigateSettings
from stream_pca.sources import CameraHealth
from stream_pca.sources.frigate.client import FrigateClient, FrigateError
from stream_pca.sources.frigate.subscription import FrigateSubscription
from stream_pca.vision.orientation.correction import Correction

log = logging.getLogger(__name__)

PROCESS_INTERVAL_S, POLL_INTERVAL_S = 0.05, 0.2

PROBE_INTERVAL_S = 5.0
"""Between checks of the HTTP API. A failed snapshot request causes an immediate check."""

MAX_CONCURRENT_FETCHES = 4


class FrigateWorker:
    """Converts Frigate's objects to queued decisions. One thread calls `run`; any calls the rest.

    It is a `LiveWorker`, for which a snapshot counts as a frame.

    Raises
    ------
    UsageError
        If `settings` references an unset environment variable.
    """

    name, lag_s, correction = FRIGATE_SOURCE, 0.0, Correction()

    def __init__(
        self, settings: FrigateSettings, services: ServiceGraph, write_queue: WriteBehindQueue
    ) -> None:
        settings.check_variables()
        store, clock = services.store, services.clock
        self._client, self._subscription = FrigateClient(settings), FrigateSubscription(settings)
        self._processor = ObjectProcessor(
            settings,
            services.settings.sightings,
            store,
            services.model_cache,
            services.pipelines,
            write_queue.add_object,
            clock,
        )
        self._tasks: dict[str, Callable[[], None]] = {
            "broker": self._subscription.ensure_connected,
            "server": self._probe_server,
        }
        if settings.write_sub_labels:
            labels = LabelSynchronizer(store, self._client, settings.topic_prefix)
            self._tasks["labels"] = labels.write_pending_labels
        self._error_by_task: dict[str, str | None] = {}
        self._health_reporter = HealthReporter(self.name, write_queue, clock)
        self._fetches: dict[Future[Snapshot | None], OpenObject] = {}
        self._snapshot_count, self._next_probe_s = 0, 0.0
        self._last_snapshot_s: float | None = None

    def get_health(self) -> CameraHealth:
        """Return the state of the broker, of the server and of the labels, and the counters."""
        errors = self._error_by_task.copy()
        candidates = errors.get("broker"), self._subscription.error, *map(errors.get, self._tasks)
        error, last_s = next(filter(None, candidates), None), self._last_snapshot_s
        is_connecting = not errors.keys() >= {"broker", "server"}
        return CameraHealth(
            False if error else None if is_connecting else True,
            error,
            self._snapshot_count,
            self._subscription.dropped_count,
            None if last_s is None else time.monotonic() - last_s,
        )

    def reset_reported_health(self) -> None:
        """Cause a new health event, because the last one in the log is out of date."""
        self._health_reporter.reset()

    def run(self, stop_event: Event, pool: FramePool) -> None:
        """Follow Frigate until `stop_event` is set, and then queue the open objects.

        Faces are processed in `pool`, which the cameras share, and never wait for the network.
        """
        for name in self._tasks:
            start_thread(f"frigate-{name}", partial(self._run_task, name, stop_event))
        fetcher = ThreadPoolExecutor(MAX_CONCURRENT_FETCHES, "frigate-snapshots")

        def process_messages() -> None:
            self._health_reporter.report_change(self.get_health())
            self._apply_results()
            self._start_fetches(fetcher)
            if self._processor.open_count:
                pool.run_task(partial(self._processor.process_objects, time.monotonic()))

        try:
            run_periodically("Frigate", process_messages, stop_event, PROCESS_INTERVAL_S)
            self._processor.close()
        finally:
            self._client.close()
            fetcher.shutdown(wait=False)

    def _run_task(self, name: str, stop_event: Event) -> None:
        def run_step() -> None:
            try:
                self._tasks[name]()
            except FrigateError as error:
                if stop_event.is_set():  # `run` interrupted the request.
                    return
                self._error_by_task[name] = str(error)
                raise
            self._error_by_task[name] = None

        run_periodically(f"Frigate ({name})", run_step, stop_event, POLL_INTERVAL_S)
        if name == "broker":  # In this thread, so that no later connection remains open.
            self._subscription.close()

    def _probe_server(self) -> None:
        if time.monotonic() >= self._next_probe_s:
            self._client.check_server()
            self._next_probe_s = time.monotonic() + PROBE_INTERVAL_S

    def _apply_results(self) -> None:
        now_s = time.monotonic()
        for update in self._subscription.pop_updates():
            self._processor.apply_update(update, now_s)
        for future in [each for each in self._fetches if each.done()]:
            current = self._fetches.pop(future)
            current.is_fetching, schedule = False, current.schedule
            try:
                snapshot = future.result()
            except FrigateError as error:
                if not self._error_by_task.get("server"):
                    log.warning("A snapshot of camera %s failed: %s", schedule.latest.camera, error)
                schedule.record_failure(now_s, is_missing=False)
                self._next_probe_s = 0.0
                continue
            if snapshot is None:
                schedule.record_failure(now_s, is_missing=True)
            else:
                schedule.record_snapshot(snapshot)
                self._snapshot_count, self._last_snapshot_s = self._snapshot_count + 1, now_s

    def _start_fetches(self, fetcher: Executor) -> None:
        now_s, free_count = time.monotonic(), MAX_CONCURRENT_FETCHES - len(self._fetches)
        for current in self._processor.list_due_objects(now_s)[:free_count]:
            current.is_fetching = True
            current.schedule.start_attempt(now_s)
            object_id = current.schedule.latest.object_id
            self._fetches[fetcher.submit(self._client.fetch_snapshot, object_id)] = current
