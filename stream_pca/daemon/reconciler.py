"""Keeps the workers, leases and alert receivers of a daemon equal to the desired state."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from threading import Event, Lock

from stream_pca.daemon.alerts.pool import DispatcherPool
from stream_pca.daemon.alerts.validation import check_receivers, check_source_filters
from stream_pca.daemon.camera import CameraWorker, LiveWorker
from stream_pca.daemon.leases import acquire_leases
from stream_pca.daemon.selection import FixedSources, SourceSelection
from stream_pca.daemon.sources import Source, SourceKind
from stream_pca.daemon.supervisor import SourceSupervisor, WorkerSpec
from stream_pca.daemon.write_queue import WriteBehindQueue
from stream_pca.errors import StoreError, UsageError
from stream_pca.recognizer import Recognizer
from stream_pca.services.receiver_catalog import merge_alerts
from stream_pca.settings import Settings, SourceSettings
from stream_pca.settings.frigate import FRIGATE_SOURCE, FrigateSettings
from stream_pca.settings.reload import list_restart_keys, merge_reloadable_settings
from stream_pca.storage.locks import DAEMON_LOCK

log = logging.getLogger(__name__)


class Reconciler:
    """Applies reloaded settings and changes of the stored cameras and receivers. Thread-safe.

    Parameters
    ----------
    recognizer : Recognizer
    selection : SourceSelection
    stored : dict of str to SourceSettings
        The stored cameras at the start.
    write_queue : WriteBehindQueue
    watch_directory : callable
        Processes a directory source until its second argument is set.

    Attributes
    ----------
    sources : list of Source
        The current sources, without Frigate. It is replaced and never modified.
    supervisor : SourceSupervisor
    dispatchers : DispatcherPool
    """

    def __init__(
        self,
        recognizer: Recognizer,
        selection: SourceSelection,
        stored: dict[str, SourceSettings],
        write_queue: WriteBehindQueue,
        watch_directory: Callable[[Source, Event], None],
    ) -> None:
        self._recognizer, self._services = recognizer, recognizer.services
        self._selection, self._write_queue = selection, write_queue
        self._watch_directory = watch_directory
        self._lock, self._daemon_lock = Lock(), ExitStack()
        self._is_open = self._holds_daemon_lock = self._is_published = False
        self._start_event_id: int | None = None
        self._seen_names: set[str] = set()
        self._stored_receiver_keys: set[str] = set()
        self._has_followed_frigate = False
        self.sources: list[Source] = []
        self.supervisor = SourceSupervisor()
        self.dispatchers = DispatcherPool(
            self._services.store, self._services.alerts, write_queue.list_unsaved_events
        )
        self._stored_alerts = self._services.receivers.load_stored_alerts()
        self._check_alerts(recognizer.settings, selection.initial, stored)
        self._replace_sources(recognizer.settings, selection.initial, stored)

    @property
    def has_sources(self) -> bool:
        """Whether anything is watched, including Frigate."""
        return bool(self.sources or self._fixed.frigate)

    def is_own_source(self, name: str) -> bool:
        """Return whether this daemon is or was watching `name`. Frigate's cameras have any name."""
        return self._has_followed_frigate or name in self._seen_names

    def open(self, *, needs_daemon_lock: bool) -> None:
        """Take the daemon lock now if it is needed, and otherwise with the first source."""
        self._is_open = True
        if needs_daemon_lock or self.has_sources:
            self._acquire_daemon_lock()

    def close(self) -> None:
        """Release the daemon lock, and ignore further changes."""
        self._is_open = False
        self._daemon_lock.close()

    def publish_sources(self, start_event_id: int) -> None:
        """Write the initial leases and receivers. After a `StoreError`, `refresh` retries."""
        self._start_event_id = start_event_id
        self._publish_state()

    def refresh(self) -> None:
        """Apply the changes of the stored cameras and receivers. Repeat it after `StoreError`."""
        with self._lock:
            if not self._is_open:
                return
            if self._selection.may_select_stored:
                stored = self._services.sources.load_local_sources()
                if stored != self._stored:
                    self._replace_sources(self._recognizer.settings, self._fixed, stored)
            alerts = self._services.receivers.load_stored_alerts()
            if alerts != self._stored_alerts:
                self._stored_alerts, self._is_published = alerts, False
            if not self._is_published:
                self._publish_state()

    def reload_settings(self, requested: Settings) -> list[str]:
        """Implement `Daemon.reload_settings`."""
        with self._lock:
            if not (self._is_open and self._selection.runs_until_stopped):
                raise UsageError("only a daemon that is running until it is stopped can reload")
            current = self._recognizer.settings
            settings = merge_reloadable_settings(current, requested)
            fixed, pending_names = self._select_reloadable_sources(settings)
            self._check_alerts(settings, fixed, self._stored)
            self._replace_sources(settings, fixed, self._stored)
            self._recognizer.settings = settings
            self._services.replace_settings(settings)
            try:
                self._publish_state()
                self._services.retention.save_settings()
            except StoreError as error:  # `refresh` and the expiry task repeat both writes.
                log.error("%s. The new settings apply regardless", error)
        return list_restart_keys(current, requested) + [f"sources.{n}" for n in pending_names]

    def _select_reloadable_sources(self, settings: Settings) -> tuple[FixedSources, list[str]]:
        """Return the new sources, and the names of the changed ones that only a start processes."""
        fixed = self._selection.select_fixed_sources(settings)
        previous = {source.name: source for source in self._fixed.sources}
        sources, pending_names = [], []
        for source in fixed.sources:
            old = previous.get(source.name)
            is_unchanged = old is not None and old.settings == source.settings
            is_pending = self._selection.is_finite(source) and not is_unchanged
            if is_pending:
                pending_names.append(source.name)
            if selected := old if is_unchanged or is_pending else source:
                sources.append(selected)
        return FixedSources(sources, fixed.frigate), pending_names

    def _check_alerts(
        self, settings: Settings, fixed: FixedSources, stored: dict[str, SourceSettings]
    ) -> None:
        check_receivers(settings.alerts)
        names = [*(source.name for source in fixed.sources), *stored]
        check_source_filters(self._services.store, settings, names)

    def _replace_sources(
        self, settings: Settings, fixed: FixedSources, stored: dict[str, SourceSettings]
    ) -> None:
        """Start and stop workers. An exception leaves them unchanged."""
        reserved_names = {*settings.sources, *(source.name for source in fixed.sources)}
        reserved_names.update([FRIGATE_SOURCE] if fixed.frigate else [])
        sources = fixed.sources + self._selection.select_stored_sources(stored, reserved_names)
        specs = {
            source.name: self._create_spec(source)
            for source in sources
            if not self._selection.is_finite(source)
        }
        if fixed.frigate:
            create_worker = partial(self._create_frigate_worker, fixed.frigate)
            specs[FRIGATE_SOURCE] = WorkerSpec(fixed.frigate, create_worker)
        if specs and self._is_open:
            self._acquire_daemon_lock()
        self._seen_names.update(specs, (source.name for source in sources))
        self._has_followed_frigate |= fixed.frigate is not None
        self.supervisor.replace_workers(specs)
        self.sources, self._fixed, self._stored = sources, fixed, stored
        self._is_published = False

    def _create_spec(self, source: Source) -> WorkerSpec:
        if source.kind is SourceKind.DIRECTORY:
            return WorkerSpec(source.settings, run=partial(self._watch_directory, source))
        ingestion, clock = self._services.ingestion, self._services.clock
        create_worker = partial(CameraWorker, source, ingestion, self._write_queue, clock)
        return WorkerSpec(source.settings, create_worker)

    def _create_frigate_worker(self, settings: FrigateSettings) -> LiveWorker:
        from stream_pca.daemon.frigate import FrigateWorker

        return FrigateWorker(settings, self._services, self._write_queue)

    def _acquire_daemon_lock(self) -> None:
        if not self._holds_daemon_lock:
            lock = self._services.store.acquire_lock(DAEMON_LOCK, wait=False)
            self._daemon_lock.enter_context(lock)
            self._holds_daemon_lock = True

    def _publish_state(self) -> None:
        settings, cameras = self._recognizer.settings, self.supervisor.cameras
        names = [each.name for each in self.sources if each.kind is SourceKind.DIRECTORY]
        names += cameras
        try:
            if self._seen_names:  # Otherwise the leases of this host belong to another daemon.
                acquire_leases(self._services.store, names, cameras, self._start_event_id)
        finally:
            alerts = merge_alerts(settings.alerts, self._stored_alerts)
            self.dispatchers.apply_settings(alerts, [*settings.sources, *names])
        removed_keys = self._stored_receiver_keys - self.dispatchers.receiver_keys
        self._services.receivers.discard_backlogs(removed_keys)
        self._stored_receiver_keys = {alert.key for alert in self._stored_alerts}
        self._is_published = True
