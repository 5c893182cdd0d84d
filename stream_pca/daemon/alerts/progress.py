"""The delivery cursor and the failure counters of one receiver."""

import logging
import math
import time
from collections.abc import Callable

from stream_pca.errors import BusyError, StoreError
from stream_pca.records.receivers import IdRange, Receiver
from stream_pca.storage import Store, Transaction

log = logging.getLogger(__name__)

SAVE_RETRY_INTERVAL_S = 1.0

STATUS_REFRESH_INTERVAL_S = 1.0
"""While every delivery succeeds, the receiver's row is rewritten at most this often."""


class DeliveryProgress:
    """A write-through cache, so that an unwritable store causes no event to be sent twice.

    `initial_position` applies if the store has no cursor for `receiver`. Not thread-safe.
    """

    def __init__(
        self, store: Store, receiver: Receiver, initial_position: int, clock: Callable[[], float]
    ) -> None:
        self._store, self._receiver, self._initial_position = store, receiver, initial_position
        self._clock = clock
        self.position = 0
        """The id of the last event that was delivered, rejected, skipped or filtered out."""
        self.summary_ranges: list[IdRange] = []
        """The skipped events that no summary has reported. They are saved with the cursor."""
        self._skipped_count, self._has_range_changes = 0, False
        self._error: str | None = None
        self._failure_count = self._rejection_count = 0
        self._delivered_at: float | None = None
        self._has_changes = True
        self._save_failed_s = -math.inf
        self._saved_healthy_s = -math.inf
        """When the status was saved, if it has no error and no rejection streak."""

    def load_position(self, tx: Transaction) -> int:
        """Return the position, which another process may have advanced."""
        stored = tx.cursors.get_position(self._receiver.key)
        self.position = max(self.position, self._initial_position if stored is None else stored)
        return self.position

    def load_summary_ranges(self) -> None:
        """Read the ranges that the previous holder of the receiver's lock has left."""
        with self._store.read() as tx:
            self.summary_ranges = tx.receivers.get_summary_ranges(self._receiver.key)

    def record_skip(self, count: int, end_id: int, *, needs_summary: bool) -> None:
        """Count `count` skipped events between the cursor and `end_id`, at the next save."""
        self._skipped_count += count
        self._has_range_changes = self._has_changes = True
        if needs_summary:
            ranges = self.summary_ranges
            is_adjacent = ranges and ranges[-1].end_id == self.position
            ranges.append(IdRange(ranges.pop().after_id if is_adjacent else self.position, end_id))

    def clear_summary_ranges(self) -> None:
        """Mark the skipped events as reported, and save."""
        self.summary_ranges = []
        self._has_range_changes = self._has_changes = True
        self._save_changes()

    def advance_position(self, event_id: int) -> None:
        """Move the cursor to `event_id`, and save."""
        self.position, self._has_changes = event_id, True
        self._save_changes()

    def record_delivery(self) -> None:
        """Clear the error and the rejection streak at the next save."""
        self._error, self._delivered_at, self._has_changes = None, self._clock(), True

    def record_rejection(self) -> None:
        """Count one rejected event at the next save."""
        self._error, self._has_changes = None, True
        self._rejection_count += 1

    def record_failure(self, error: str) -> None:
        """Count one failed attempt with the message `error`, and save."""
        self._failure_count += 1
        self._error, self._has_changes = error, True
        self._save_changes()

    def set_error(self, error: str | None) -> None:
        """Set or clear the error without counting a failure, and save."""
        self._has_changes |= error != self._error
        self._error = error
        self._save_changes()

    def _save_changes(self) -> None:
        """Write any unsaved changes. After a `StoreError`, a later call retries."""
        is_backing_off = time.monotonic() - self._save_failed_s < SAVE_RETRY_INTERVAL_S
        if is_backing_off or not self._has_changes:
            return
        is_healthy = self._delivered_at is not None and not (
            self._error or self._failure_count or self._rejection_count
        )
        is_status_current = (
            is_healthy and time.monotonic() - self._saved_healthy_s < STATUS_REFRESH_INTERVAL_S
        )
        try:
            with self._store.write() as tx:
                if not is_status_current:
                    self._write_status(tx)
                if self._has_range_changes:
                    tx.receivers.record_skipped_events(
                        self._receiver.key, self._skipped_count, self.summary_ranges
                    )
                tx.cursors.set_position(self._receiver.key, self.position)
        except BusyError:
            raise
        except StoreError as error:
            if self._save_failed_s == -math.inf:
                log.error("%s: cannot save the delivery cursor: %s", self._receiver.label, error)
            self._save_failed_s = time.monotonic()
            return
        if not is_status_current:
            self._saved_healthy_s = time.monotonic() if is_healthy else -math.inf
        self._failure_count = self._rejection_count = self._skipped_count = 0
        self._delivered_at = None
        self._has_range_changes = self._has_changes = False
        self._save_failed_s = -math.inf

    def _write_status(self, tx: Transaction) -> None:
        tx.receivers.register_receiver(self._receiver, self._initial_position)
        self.load_position(tx)
        tx.receivers.record_attempts(
            self._receiver.key,
            failures=self._failure_count,
            rejections=self._rejection_count,
            delivered_at=self._delivered_at,
            error=self._error,
        )
