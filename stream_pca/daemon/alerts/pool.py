"""The dispatchers of a daemon, one per receiver, which a reload of the settings can replace."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from stream_pca.daemon.alerts.registration import register_receivers
from stream_pca.daemon.loops import start_thread
from stream_pca.errors import StreamPCAError
from stream_pca.schemas.events import Event
from stream_pca.services.alerts import AlertService
from stream_pca.settings.alerts import AlertSettings
from stream_pca.storage import Store

if TYPE_CHECKING:  # a daemon without receivers imports no sink
    from stream_pca.daemon.alerts.dispatcher import AlertDispatcher

log = logging.getLogger(__name__)

HANDOVER_TIMEOUT_S = 2.0
"""How long a reload waits for a closed dispatcher to release its receiver's lock."""


@dataclass
class _Worker:
    alert: AlertSettings
    dispatcher: AlertDispatcher
    finishing: threading.Event = field(default_factory=threading.Event)
    thread: threading.Thread | None = None

    def start(self) -> None:
        if self.thread is None:
            self.thread = start_thread("alerts", partial(self.dispatcher.run, self.finishing))

    def close(self) -> None:
        if self.thread:
            self.finishing.set()
            self.dispatcher.close()


class DispatcherPool:
    """Call `apply_settings` and `start`, and finally `finish` and `close`. Thread-safe.

    Parameters
    ----------
    store : Store
    service : AlertService
    list_unsaved_events : callable
        Returns the events of this process that could not be stored.
    """

    def __init__(
        self,
        store: Store,
        service: AlertService,
        list_unsaved_events: Callable[[], Sequence[Event]],
    ) -> None:
        self._store, self._service = store, service
        self._list_unsaved_events = list_unsaved_events
        self._workers: dict[str, _Worker] = {}
        self._lock = threading.Lock()
        self._is_started = self._is_finishing = False

    @property
    def receiver_keys(self) -> set[str]:
        """The keys of the current receivers."""
        return set(self._workers)

    def apply_settings(self, alerts: Sequence[AlertSettings], source_names: Sequence[str]) -> None:
        """Replace the receivers. One whose settings are unchanged keeps its thread and connection.

        Parameters
        ----------
        alerts : sequence of AlertSettings
            They must have passed `check_receivers`.
        source_names : sequence of str
            Sources to announce, in addition to those that have a lease.

        Raises
        ------
        StoreError
            If the receivers cannot be registered. They are delivered to regardless.
        """
        with self._lock:
            if self._is_finishing:
                return
            previous = self._workers
            workers = {alert.key: self._obtain_worker(alert) for alert in alerts}
            for worker in workers.values():
                worker.dispatcher.source_names = source_names
            if self._is_started and [*workers.items()] == [*previous.items()]:
                return
            removed = [each for key, each in previous.items() if workers.get(key) is not each]
            for worker in removed:
                worker.close()
                if worker.thread:  # A backlog is inherited only from a receiver with a free lock.
                    worker.thread.join(HANDOVER_TIMEOUT_S)
            self._workers = workers
            try:
                register_receivers(
                    self._store, [each.dispatcher.receiver for each in workers.values()]
                )
            finally:
                for worker in workers.values() if self._is_started else ():
                    worker.start()
            self._clear_abandoned_images([worker.alert for worker in removed])

    def start(self) -> None:
        """Start a thread for each receiver."""
        with self._lock:
            self._is_started = True
            for worker in self._workers.values():
                worker.start()

    def finish(self) -> list[threading.Thread]:
        """Make each thread end once its backlog is delivered, and return the threads."""
        with self._lock:
            self._is_finishing = True
            for worker in self._workers.values():
                worker.finishing.set()
            return [worker.thread for worker in self._workers.values() if worker.thread]

    def close(self) -> None:
        """Interrupt the threads. No event is sent after this method returns."""
        with self._lock:
            self._is_finishing = True
            for worker in self._workers.values():
                worker.close()

    def report_undelivered_events(self) -> int:
        """Log and return the count of rejected and pending events of the current receivers."""
        return sum(each.dispatcher.report_undelivered_events() for each in self._workers.values())

    def _obtain_worker(self, alert: AlertSettings) -> _Worker:
        from stream_pca.daemon.alerts.dispatcher import AlertDispatcher

        if (worker := self._workers.get(alert.key)) and worker.alert == alert:
            return worker
        dispatcher = AlertDispatcher(self._store, self._service, alert, self._list_unsaved_events)
        return _Worker(alert, dispatcher)

    def _clear_abandoned_images(self, removed: Sequence[AlertSettings]) -> None:
        """`forget` cannot reach a broker that the settings do not list."""
        destinations = {each.dispatcher.receiver.destination for each in self._workers.values()}
        for alert in removed:
            is_abandoned = alert.describe_receiver().destination not in destinations
            if alert.mqtt and alert.sends_images and is_abandoned:
                start_thread("alerts", partial(self._try_clear_images, alert))

    def _try_clear_images(self, alert: AlertSettings) -> None:
        try:
            self._service.clear_retained_images(alert)
        except StreamPCAError as error:
            log.warning("%s: the retained images were not removed: %s", alert.label, error)
