"""Starts, replaces and stops the workers of the sources that run until they are stopped."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from threading import Event, Lock, Thread

from stream_pca.cores import count_usable_cores
from stream_pca.daemon.camera import LiveWorker
from stream_pca.daemon.frame_pool import FramePool
from stream_pca.daemon.loops import start_thread

log = logging.getLogger(__name__)

REPLACEMENT_TIMEOUT_S = 3.0
"""A changed source starts when its previous worker has disconnected, or after this time."""


@dataclass(frozen=True)
class WorkerSpec:
    """How to run one source. A worker keeps running for as long as its `settings` are equal."""

    settings: object
    create_camera: Callable[[], LiveWorker] | None = field(default=None, compare=False)
    run: Callable[[Event], None] | None = field(default=None, compare=False)
    """For a source without a connection state. It returns when its argument is set."""


@dataclass
class _Worker:
    spec: WorkerSpec
    camera: LiveWorker | None
    stop_event: Event = field(default_factory=Event)
    thread: Thread | None = None


class SourceSupervisor:
    """Runs one thread for each source. Thread-safe.

    Attributes
    ----------
    cameras : dict of str to LiveWorker
        By source name. It is replaced and never modified, so readers need no lock.
    """

    def __init__(self) -> None:
        self.cameras: dict[str, LiveWorker] = {}
        self._workers: dict[str, _Worker] = {}
        self._retired_threads: list[Thread] = []
        self._pool = FramePool(count_usable_cores())
        self._lock, self._is_running = Lock(), False

    def replace_workers(self, specs: Mapping[str, WorkerSpec]) -> None:
        """Make the workers match `specs`. If one cannot be created, nothing is changed."""
        with self._lock:
            old, new = self._workers, {}
            for name, spec in specs.items():
                if name in old and old[name].spec == spec:
                    new[name] = old[name]
                else:
                    new[name] = _Worker(spec, spec.create_camera() if spec.create_camera else None)
            self._workers = new
            self.cameras = {name: each.camera for name, each in new.items() if each.camera}
            self._retired_threads = [each for each in self._retired_threads if each.is_alive()]
            for name, worker in old.items():
                if worker is not new.get(name) and worker.thread:
                    worker.stop_event.set()
                    self._retired_threads.append(worker.thread)
                    log.info("%s: stopped", name)
            for name, worker in new.items():
                if self._is_running and worker.thread is None:
                    self._start_worker(name, old[name].thread if name in old else None)
                    log.info("%s: started", name)

    def start_workers(self) -> None:
        """Start the current workers. Later ones start as soon as they are added."""
        with self._lock:
            self._is_running = True
            for name in self._workers:
                self._start_worker(name, None)

    def stop_workers(self) -> list[Thread]:
        """Signal every worker to end its open tracks, and return the threads to join."""
        with self._lock:
            self._is_running = False
            for worker in self._workers.values():
                worker.stop_event.set()
            threads = [worker.thread for worker in self._workers.values() if worker.thread]
            return threads + self._retired_threads

    def close(self) -> None:
        """Release the threads that process frames."""
        self._pool.close()

    def _start_worker(self, name: str, predecessor: Thread | None) -> None:
        worker = self._workers[name]
        run = partial(worker.camera.run, pool=self._pool) if worker.camera else worker.spec.run
        assert run

        def run_after_predecessor() -> None:
            if predecessor:
                predecessor.join(REPLACEMENT_TIMEOUT_S)
            run(worker.stop_event)

        worker.thread = start_thread(name, run_after_predecessor)
