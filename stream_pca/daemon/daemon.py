"""`Daemon`: the facade of the threads that watch, record, train and alert."""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from datetime import datetime
from functools import partial
from typing import Self

from stream_pca.daemon.camera import LiveWorker
from stream_pca.daemon.file_sources import FileSources
from stream_pca.daemon.loops import log_failure, run_periodically, start_thread
from stream_pca.daemon.reconciler import Reconciler
from stream_pca.daemon.runner import TaskRunner
from stream_pca.daemon.selection import SourceSelection
from stream_pca.daemon.sources import Source
from stream_pca.daemon.write_queue import WriteBehindQueue
from stream_pca.errors import StoreError
from stream_pca.recognizer import Recognizer
from stream_pca.records.receivers import ReceiverStatus
from stream_pca.records.store import StrPath
from stream_pca.schemas.events import Event
from stream_pca.settings import Settings

log = logging.getLogger(__name__)

EVENT_POLL_INTERVAL_S = 0.05


class Daemon:
    """Watches sources until they end or `stop` is called. Use it as a context manager.

    Parameters
    ----------
    recognizer : Recognizer
    sources : sequence of str or path, optional
        Paths, URLs, `NAME=URL`, or names. The default is all configured sources, Frigate, and the
        stored cameras, including those that are added later. With no sources, the daemon runs
        maintenance and alerts until it is stopped, and may run beside another daemon.
    enroll : str or path, optional
        A directory to watch, with one subdirectory of photos and videos per person.
    once : bool, default=False
        Whether a directory ends when its current files are processed.
    annotate : str or path, optional
        A video to write, with boxes and names. Every source must be finite.
    start : datetime, optional
        The capture time of a photo, or of a video's first frame. It must be the only source.
    include_stored : bool, default=False
        Whether a daemon that runs until it is stopped watches the stored cameras beside `sources`.

    Attributes
    ----------
    undelivered_alerts : int
        After the daemon has finished: the alerts that a receiver rejected or that still wait.
    lost_sightings : int
        After the daemon has finished: the sightings that could not be stored.

    Raises
    ------
    UsageError
        If an argument or an alert setting is invalid.
    BusyError
        On entry, if another daemon on this host is watching sources for the same store.
    """

    def __init__(
        self,
        recognizer: Recognizer,
        sources: Sequence[StrPath] | None = None,
        *,
        enroll: StrPath | None = None,
        once: bool = False,
        annotate: StrPath | None = None,
        start: datetime | None = None,
        include_stored: bool = False,
    ) -> None:
        services = recognizer.services
        self.recognizer, self._store = recognizer, services.store
        self._stop_event, self._finished = threading.Event(), threading.Event()
        self._has_crashed = False
        self.undelivered_alerts = self.lost_sightings = 0

        stored = services.sources.load_local_sources()
        selection = SourceSelection(
            sources, services.settings, stored, once=once, include_stored=include_stored
        )
        self._runs_until_stopped = selection.runs_until_stopped
        self.write_queue = WriteBehindQueue(self._store, services.recording)
        self._files = FileSources(
            services,
            selection,
            self.write_queue,
            self._stop_event,
            enroll=enroll,
            once=once,
            annotate=annotate,
            start=start,
        )
        self._reconciler = Reconciler(
            recognizer, selection, stored, self.write_queue, self._files.watch_directory
        )
        self._dispatchers = self._reconciler.dispatchers
        self._runner = TaskRunner(
            recognizer, self._reconciler, self._files, self.write_queue, self._stop_event
        )

    @property
    def sources(self) -> list[Source]:
        """The sources that are watched at present, without Frigate."""
        return self._reconciler.sources

    @property
    def cameras(self) -> dict[str, LiveWorker]:
        """The workers of the cameras and of Frigate, by source name."""
        return self._reconciler.supervisor.cameras

    @property
    def failures(self) -> int:
        """The number of files that could not be used."""
        return self._files.failure_count + self._has_crashed

    @property
    def was_stopped(self) -> bool:
        """Whether `stop` was called, as opposed to the sources ending."""
        return self._stop_event.is_set()

    def __enter__(self) -> Self:
        with ExitStack() as resources:
            resources.callback(self._reconciler.close)
            self._reconciler.open(needs_daemon_lock=self._files.enroll_directory is not None)
            self._files.defer_rebuilds(resources)
            self.recognizer.services.model_loader.ensure_model_loaded()
            self._last_event_id = self.recognizer.newest_event_id()
            self._register_in_store()
            self._files.open_annotated_video(resources)
            start_thread("daemon", partial(self._run_until_finished, resources.pop_all()))
        return self

    def __exit__(self, *_: object) -> None:
        if not self._finished.is_set():
            self.stop()
        self._finished.wait()

    def stop(self) -> None:
        """Request shutdown, which ends the open tracks. Safe in any thread or signal handler."""
        self._runner.stop()

    def reload_settings(self, settings: Settings) -> list[str]:
        """Adopt `sources`, `alerts`, `retention` and `frigate` from `settings`. Thread-safe.

        Unchanged sources and receivers keep running. The outcome is also logged.

        Returns
        -------
        list of str
            The keys whose change takes effect only after a restart.

        Raises
        ------
        UsageError
            If a source or a receiver is invalid, or the daemon is not running until it is stopped.
            Nothing is changed.
        StoreError
            If the store cannot be read, or another daemon watches sources. Nothing is changed.
        """
        restart_keys = self._reconciler.reload_settings(settings)
        log.info("Reloaded the settings")
        if restart_keys:
            log.warning("A restart is required for the change of: %s", ", ".join(restart_keys))
        return restart_keys

    def refresh_sources(self) -> None:
        """Apply changes of the stored cameras and receivers now, instead of at the next poll."""
        self._reconciler.refresh()

    def events(self) -> Iterator[Event]:
        """Yield the stored events of this daemon's sources, and rebuilds, until it has finished."""
        is_own_source = self._reconciler.is_own_source
        batch: list[Event] = []

        def poll_events() -> bool:
            was_finished = self._finished.is_set()  # Read first, so that no last event is missed.
            read_log = partial(self.recognizer.events, self._last_event_id)
            batch[:], last_id = self._files.repeats.merge_events(read_log)
            self._last_event_id = last_id or self._last_event_id
            return bool(batch) or was_finished

        poll = partial(run_periodically, "The event log", poll_events, threading.Event())
        while poll(EVENT_POLL_INTERVAL_S, should_give_up=self._finished.is_set) and batch:
            yield from (each for each in batch if each.source is None or is_own_source(each.source))

    def list_receiver_statuses(self) -> list[ReceiverStatus]:
        """Return the status of this daemon's receivers, and of removed ones with a backlog."""
        keys = self._dispatchers.receiver_keys
        with self._store.read() as tx:
            statuses = tx.receivers.list_statuses()
        return [status for status in statuses if status.key in keys or not status.configured]

    def _register_in_store(self) -> None:
        try:
            self._reconciler.publish_sources(self._last_event_id)
        except StoreError as error:
            if not self._runs_until_stopped:
                raise
            log.error("%s. Alerts are sent regardless", error)

    def _run_until_finished(self, resources: ExitStack) -> None:
        try:
            with resources:
                self._runner.run_tasks(runs_until_stopped=self._runs_until_stopped)
                self._report_losses()
        except Exception as error:
            log_failure("The daemon", error)
            self._has_crashed = True
        finally:
            self._finished.set()

    def _report_losses(self) -> None:
        queue = self.write_queue
        self.lost_sightings = queue.lost_count + queue.count_unsaved_sightings()
        if self.lost_sightings:
            log.error(
                "%d sighting(s) could not be stored. Those of cameras are lost, and those of "
                "watched files are recorded at the next start",
                self.lost_sightings,
            )
        self.undelivered_alerts = self._dispatchers.report_undelivered_events()
