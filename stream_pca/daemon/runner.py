"""The periodic tasks of a daemon, and the order in which its threads start and end."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from threading import Event, Thread

from stream_pca.daemon.file_sources import FileSources
from stream_pca.daemon.leases import HEARTBEAT_INTERVAL_S, exchange_heartbeats
from stream_pca.daemon.loops import MAX_RETRY_DELAY_S, run_periodically, start_thread
from stream_pca.daemon.reconciler import Reconciler
from stream_pca.daemon.scheduler import MaintenanceScheduler
from stream_pca.daemon.write_queue import WriteBehindQueue
from stream_pca.recognizer import Recognizer
from stream_pca.services.retention.service import EXPIRY_INTERVAL_S

REFRESH_INTERVAL_S, SCHEDULER_INTERVAL_S, SOURCE_REFRESH_INTERVAL_S = 0.2, 0.5, 1.0
FLUSH_INTERVAL_S = JOIN_POLL_INTERVAL_S = 0.05
MAX_FLUSH_DELAY_S = 1.0
"""Between attempts to write to a full disk. A failed attempt releases the unsaved alerts."""
STOP_TIMEOUT_S = 3.5
"""Work that is unfinished this long after `stop` is left for the next start."""


class TaskRunner:
    """Ends the sources first, then the write queue, and last the alerts, so that none is lost."""

    def __init__(
        self,
        recognizer: Recognizer,
        reconciler: Reconciler,
        files: FileSources,
        write_queue: WriteBehindQueue,
        stop_event: Event,
    ) -> None:
        self._recognizer, self._reconciler, self._files = recognizer, reconciler, files
        self._flush_writes = write_queue.flush
        self._stop_event, self._sources_ended = stop_event, Event()
        self._stop_deadline_s = math.inf
        services = recognizer.services
        rebuild_at = services.settings.learning.rebuild_at
        self._scheduler = MaintenanceScheduler(
            services.maintenance, services.training, rebuild_at, services.clock
        )

    def stop(self) -> None:
        """Set `stop_event`, and start `STOP_TIMEOUT_S`. Safe in any thread or signal handler."""
        if not self._stop_event.is_set():
            self._stop_deadline_s = time.monotonic() + STOP_TIMEOUT_S
            self._stop_event.set()

    def run_tasks(self, *, runs_until_stopped: bool) -> None:
        """Block until `stop` is called or, unless `runs_until_stopped`, the sources have ended."""
        with closing(self._reconciler.dispatchers) as dispatchers:
            dispatchers.start()
            background_threads = self._start_background_tasks(runs_until_stopped)
            flush_thread = self._start_task(
                "Recording", self._flush_writes, FLUSH_INTERVAL_S, MAX_FLUSH_DELAY_S
            )
            self._run_sources(runs_until_stopped)
            self._sources_ended.set()  # From here on, a new task runs exactly once.
            self._join_threads([flush_thread])
            self._join_threads([self._start_task("Recording", self._flush_writes, 0)])
            if not self._stop_event.is_set():
                self._join_threads(background_threads)
                self._join_threads([self._start_task("Maintenance", self._recognizer.catch_up, 0)])
            self._join_threads(dispatchers.finish())

    def _start_background_tasks(self, runs_until_stopped: bool) -> list[Thread]:
        services, reconciler = self._recognizer.services, self._reconciler

        def refresh_model() -> None:
            services.model_loader.ensure_snapshot_loaded()

        def run_maintenance() -> None:
            # Its events would otherwise interleave with those of the files, by wall clock.
            if self._files.finite_sources_ended.is_set():
                self._scheduler.run_due_tasks()

        def run_heartbeat() -> None:
            cameras, has_sources = reconciler.supervisor.cameras, reconciler.has_sources
            exchange_heartbeats(services.store, cameras, services.clock, has_sources=has_sources)

        tasks: list[tuple[str, Callable[[], None], float]] = []
        if runs_until_stopped:
            tasks.append(("Model refresh", refresh_model, REFRESH_INTERVAL_S))
            tasks.append(("Source refresh", reconciler.refresh, SOURCE_REFRESH_INTERVAL_S))
            tasks.append(("Maintenance", run_maintenance, SCHEDULER_INTERVAL_S))
            tasks.append(("Expiry", services.retention.delete_expired, EXPIRY_INTERVAL_S))
        if services.settings.database:
            tasks.append(("Heartbeat", run_heartbeat, HEARTBEAT_INTERVAL_S))
        return [self._start_task(*task) for task in tasks]

    def _run_sources(self, runs_until_stopped: bool) -> None:
        with closing(self._reconciler.supervisor) as supervisor:
            supervisor.start_workers()
            finite_thread = self._files.start_threads(self._sources_ended)
            if runs_until_stopped:
                self._stop_event.wait()
            self._join_threads([*supervisor.stop_workers(), finite_thread])

    def _start_task(
        self,
        name: str,
        step: Callable[[], None],
        interval_s: float,
        max_delay_s: float = MAX_RETRY_DELAY_S,
    ) -> Thread:
        """Call `step` in a new thread, at least once and until the sources have ended."""
        loop = partial(run_periodically, name, step, self._sources_ended, interval_s)
        return start_thread(name, partial(loop, max_delay_s=max_delay_s))

    def _join_threads(self, threads: Sequence[Thread]) -> None:
        for thread in threads:  # Polled, because `stop` can set the deadline during the wait.
            while thread.is_alive() and time.monotonic() < self._stop_deadline_s:
                thread.join(JOIN_POLL_INTERVAL_S)
