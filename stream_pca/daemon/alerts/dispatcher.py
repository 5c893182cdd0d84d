"""The outbox relay: delivers events to one receiver, in order and at least once."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress

from stream_pca.daemon.alerts.announcer import EntityAnnouncer
from stream_pca.daemon.alerts.outbox import Outbox
from stream_pca.daemon.alerts.progress import DeliveryProgress
from stream_pca.daemon.alerts.summary import SummarySchedule, summarize_events
from stream_pca.daemon.loops import log_failure, run_periodically
from stream_pca.errors import BusyError, StoreError, StreamPCAError
from stream_pca.schemas.events import Event, Sighting
from stream_pca.services.alerts import AlertService
from stream_pca.settings.alerts import AlertSettings
from stream_pca.sinks import Sink
from stream_pca.sinks.base import RejectedEventError, RetryLaterError
from stream_pca.storage import Store
from stream_pca.transport.backoff import Backoff

log = logging.getLogger(__name__)

POLL_INTERVAL_S = 0.1
LOCK_RETRY_INTERVAL_S = 1.0

INITIAL_RETRY_DELAY_S, MAX_RETRY_DELAY_S = 0.25, 10.0

MAX_FINAL_ATTEMPTS, MAX_FINAL_DELAY_S = 3, 10.0
"""A daemon that is finishing stops after this many consecutive failures, or if `Retry-After`
requests a longer delay. The backlog stays in the store."""

CLOSE_TIMEOUT_S = 0.25
"""How long `close` waits for the current batch, and again after it has interrupted that batch."""


class AlertDispatcher:
    """Delivers the events of all hosts to one receiver, while it holds that receiver's lock.

    Parameters
    ----------
    store : Store
    service : AlertService
    alert : AlertSettings
    list_unsaved_events : callable
        Returns the events of this process that could not be stored. They are sent under their
        provisional ids.

    Attributes
    ----------
    source_names : sequence of str
        Sources to announce, in addition to those that have a lease. It may be replaced at any time.
    """

    def __init__(
        self,
        store: Store,
        service: AlertService,
        alert: AlertSettings,
        list_unsaved_events: Callable[[], Sequence[Event]],
    ) -> None:
        self._store, self._service, self._alert = store, service, alert
        self.source_names: Sequence[str] = ()
        with store.read() as tx:
            self._store_id = tx.state.get_state().store_id
            last_id = tx.events.get_last_id()
        self.receiver = alert.describe_receiver()
        self._progress = DeliveryProgress(store, self.receiver, last_id, service.clock)
        self._outbox = Outbox(store, alert, self._progress, list_unsaved_events, service.clock)
        self._summary_schedule = SummarySchedule(service.clock)
        self._sink: Sink | None = None
        self._closed, self._exited = threading.Event(), threading.Event()
        self._is_delegated = False
        """Whether another process held the receiver's lock at the last attempt."""
        self._rejected_count = 0

    def run(self, finishing: threading.Event) -> None:
        """Deliver until `finishing` is set, and then until the backlog is empty or `close`."""
        try:
            run_periodically(
                self._alert.label,
                lambda: self._deliver_under_lock(finishing),
                finishing,
                LOCK_RETRY_INTERVAL_S,
            )
        finally:
            self._exited.set()

    def close(self) -> None:
        """End `run` after `finishing` is set. No event is sent after this method returns."""
        self._closed.set()
        if not self._exited.wait(CLOSE_TIMEOUT_S) and self._sink:
            self._sink.close()
            self._exited.wait(CLOSE_TIMEOUT_S)

    def report_undelivered_events(self) -> int:
        """Log and return the count of rejected and pending events, or 1 if the store is unreadable.

        A backlog that another process is delivering without errors does not count.
        """
        label, key = self.receiver.label, self.receiver.key
        try:
            with self._store.read() as tx:
                statuses = tx.receivers.list_statuses({key: self._progress.position})
                unsaved_count = self._outbox.count_unsaved_events(tx)
        except StoreError as error:
            log_failure(label, error)
            return 1
        pending_count = unsaved_count + sum(
            status.backlog
            for status in statuses
            if status.key == key and (status.error or not self._is_delegated)
        )
        if total_count := pending_count + self._rejected_count:
            message = "%s: %d alert(s) were not delivered: %d rejected, %d still waiting"
            log.error(message, label, total_count, self._rejected_count, pending_count)
        return total_count

    def _deliver_under_lock(self, finishing: threading.Event) -> bool:
        """Return True when finished, and False if the lock is held elsewhere or was lost."""
        with (
            suppress(BusyError),
            self._store.acquire_lock(self._alert.key, wait=False),
            closing(self._service.create_sink(self._alert, self._store_id)) as sink,
            EntityAnnouncer(self._store, self._alert, sink, lambda: self.source_names) as announcer,
        ):
            self._sink, self._is_delegated = sink, False
            self._progress.load_summary_ranges()
            self._deliver_with_retries(sink, announcer, finishing)
            return True
        self._is_delegated = True
        return False

    def _deliver_with_retries(
        self, sink: Sink, announcer: EntityAnnouncer, finishing: threading.Event
    ) -> None:
        backoff = Backoff(INITIAL_RETRY_DELAY_S, MAX_RETRY_DELAY_S)
        final_failure_count, logged_error = 0, None
        while not self._closed.is_set():
            is_final, position = finishing.is_set(), self._progress.position
            try:
                self._deliver_backlog(sink)
                # After a failure, the summary is also the probe of whether the receiver is back.
                if is_final or logged_error or self._summary_schedule.is_due():
                    self._deliver_summary(sink)
            except BusyError as error:
                log.warning("%s: %s", self._alert.label, error)
                raise
            except Exception as error:
                if self._closed.is_set():  # An interrupted attempt is not the receiver's failure.
                    return
                if self._progress.position != position:
                    backoff.reset_delay()
                    final_failure_count = 0
                if logged_error != repr(error):
                    log_failure(self._alert.label, error)
                logged_error = repr(error)
                if not isinstance(error, StoreError):
                    is_safe = isinstance(error, StreamPCAError)  # Other messages can hold secrets.
                    self._progress.record_failure(str(error) if is_safe else type(error).__name__)
                final_failure_count += is_final
                requested_s = error.retry_after_s if isinstance(error, RetryLaterError) else 0.0
                if final_failure_count >= MAX_FINAL_ATTEMPTS:
                    return
                if not self._wait_for_retry(backoff, requested_s, finishing):
                    return
                continue
            if logged_error:
                log.info("%s has recovered", self._alert.label)
            logged_error = None
            backoff.reset_delay()
            if is_final:
                announcer.flush_changes()
            if not self._closed.is_set():
                self._progress.set_error(announcer.error)
            if is_final:
                return
            finishing.wait(POLL_INTERVAL_S)

    def _deliver_backlog(self, sink: Sink) -> None:
        while (batch := self._outbox.read_batch(sink.max_batch_size)) and not self._closed.is_set():
            if batch.events:
                self._send_events(sink, batch.events)
            if batch.skipped_count:
                self._summary_schedule.record_skip()
                self._progress.record_skip(
                    batch.skipped_count, batch.end_position, needs_summary=bool(self._alert.apprise)
                )
            self._progress.advance_position(batch.end_position)

    def _deliver_summary(self, sink: Sink) -> None:
        if not self._progress.summary_ranges or self._closed.is_set():
            return
        if summary := summarize_events(self._outbox.iterate_skipped_events()):
            try:
                sink.send_summary(summary)
                self._progress.record_delivery()
            except RejectedEventError as error:
                log.error("%s: a summary is not sent again: %s", self._alert.label, error)
                self._rejected_count += 1
                self._progress.record_rejection()
            self._summary_schedule.record_summary()
        self._progress.clear_summary_ranges()

    def _send_events(self, sink: Sink, events: Sequence[Event]) -> None:
        """Return once `events` are delivered or rejected. Raises `DeliveryError` otherwise."""
        # An event keeps the id under which it may have been sent, for deduplication.
        outgoing = [
            each.model_copy(update={"id": each.provisional_id or each.id}) for each in events
        ]
        images = {
            each.provisional_id or each.id: image
            for each in (events if self._alert.sends_images else ())
            if isinstance(each, Sighting) and (image := self._service.load_image(each.id))
        }
        try:
            sink.send_events(outgoing, images)
        except RejectedEventError as error:
            for event in events:
                log.error("%s: event %d is not sent again: %s", self._alert.label, event.id, error)
                self._rejected_count += 1
                self._progress.record_rejection()
        else:
            self._progress.record_delivery()
        self._outbox.mark_sent(events)

    def _wait_for_retry(
        self, backoff: Backoff, requested_s: float, finishing: threading.Event
    ) -> bool:
        """Wait for `requested_s` plus the backoff delay. Return False to stop retrying.

        Setting `finishing` ends the backoff delay early, but never the requested delay.
        """
        earliest_s = time.monotonic() + requested_s
        delay_s = backoff.compute_next_delay()
        if not finishing.is_set():
            if not finishing.wait(requested_s + delay_s):
                return True
            backoff.reset_delay()
            delay_s = 0.0
        remaining_s = max(0.0, earliest_s - time.monotonic())
        return remaining_s <= MAX_FINAL_DELAY_S and not self._closed.wait(remaining_s + delay_s)
