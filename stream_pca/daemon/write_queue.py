"""The write-behind queue, which keeps frame processing independent of the database."""

import logging
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from threading import Lock

from stream_pca.errors import StoreError, StreamPCAError
from stream_pca.recognition.sightings import Decision, NewSighting, SceneUpdate, VisitExtension
from stream_pca.schemas.events import Event
from stream_pca.services.recording import RecordingService, TransactionHook, assign_provisional_id
from stream_pca.storage import Store, Transaction

log = logging.getLogger(__name__)

MAX_WRITES_PER_COMMIT = 100


@dataclass
class _PendingWrite:
    """Decisions that are committed together: one of a camera, or all those of a file."""

    decisions: Sequence[Decision]
    mark_processed: TransactionHook | None = None
    """Records the file or the Frigate object as processed. None for a camera."""
    provisional_events: Sequence[Event] | None = None
    updates: list[SceneUpdate | VisitExtension] = field(default_factory=list)
    """Committed after `decisions`. They take no share of the queue's capacity."""


class WriteBehindQueue:
    """Buffers decisions until `flush`. Those that the store rejects are alerted as unsaved events.

    Parameters
    ----------
    store : Store
    recording : RecordingService
    capacity : int, default=2000
        The number of writes, of about 200 kB each, above which the oldest are dropped.

    Attributes
    ----------
    is_failing : bool
        Whether the last write failed.
    lost_count : int
        The number of decisions that were dropped.
    """

    def __init__(self, store: Store, recording: RecordingService, capacity: int = 2000) -> None:
        self._store, self._recording, self._capacity = store, recording, capacity
        self._queued: deque[_PendingWrite] = deque()
        self._in_flight: list[_PendingWrite] = []
        self._extensions: dict[bytes, VisitExtension] = {}
        self._lock = Lock()
        self._is_overflowing = False
        self.is_failing = False
        self.lost_count = 0

    def add_decisions(self, decisions: Sequence[Decision]) -> None:
        """Queue the decisions of a camera. This never waits for the store.

        Only the latest extension of each visit is kept.
        """
        for decision in decisions:
            if isinstance(decision, VisitExtension):
                with self._lock:
                    self._extensions[decision.group_id] = decision
            elif isinstance(decision, SceneUpdate):
                with self._lock:
                    self._get_last_write().updates.append(decision)
            else:
                self._enqueue_writes([_PendingWrite([decision])])

    def add_object(self, decisions: Sequence[Decision], mark_processed: TransactionHook) -> None:
        """Queue the decisions of a Frigate object, which `mark_processed` is committed with."""
        self._enqueue_writes([_PendingWrite(decisions, mark_processed)])

    def defer_file(self, decisions: Sequence[Decision], mark_processed: TransactionHook) -> None:
        """Queue the decisions of a watched file that could not be stored.

        If they are never stored, the file is processed again at the next start. Raises
        `StoreError` if the queue is half full: a file can wait on disk, and a camera cannot.
        """
        queued_count = sum(max(1, len(write.decisions)) for write in self._list_writes())
        if queued_count >= self._capacity // 2:
            raise StoreError(f"the store is unwritable, and {queued_count} sightings are queued")
        self._enqueue_writes([_PendingWrite(decisions, mark_processed)])

    def list_unsaved_events(self) -> list[Event]:
        """Return the queued events that have a provisional id, oldest first."""
        return [event for write in self._list_writes() for event in write.provisional_events or ()]

    def count_unsaved_sightings(self) -> int:
        """Return the number of queued sightings."""
        writes = self._list_writes()
        return sum(isinstance(each, NewSighting) for write in writes for each in write.decisions)

    def flush(self) -> None:
        """Store the queued writes. After an error, the next call resumes. For one thread only."""
        while self._in_flight or self._queued or self._extensions:
            with self._lock:
                if self._extensions and not self._in_flight:
                    self._get_last_write().updates += self._extensions.values()
                    self._extensions = {}
                while self._queued and len(self._in_flight) < MAX_WRITES_PER_COMMIT:
                    self._in_flight.append(self._queued.popleft())
            try:
                self._commit_writes(self._in_flight)
            except StoreError:
                self.is_failing = True
                self._assign_provisional_ids()
                raise
            self._in_flight, self._is_overflowing, self.is_failing = [], False, False

    def _get_last_write(self) -> _PendingWrite:
        """Return the newest queued write, or append an empty one. The caller holds the lock."""
        if not self._queued:
            self._queued.append(_PendingWrite([]))
        return self._queued[-1]

    def _enqueue_writes(self, writes: Sequence[_PendingWrite]) -> None:
        with self._lock:
            self._queued += writes
            while len(self._queued) > self._capacity:
                if not self._is_overflowing:
                    message = "The write queue is full (capacity=%d); the oldest sightings are lost"
                    log.error(message, self._capacity)
                    self._is_overflowing = True
                self.lost_count += len(self._queued.popleft().decisions)

    def _list_writes(self) -> list[_PendingWrite]:
        with self._lock:
            return [*self._in_flight, *self._queued]

    def _assign_provisional_ids(self) -> None:
        """Skipped if the store is unreadable, because a dispatcher then sends nothing."""
        with suppress(StoreError):
            with self._store.read() as tx:
                tx.state.get_state()
            for write in self._list_writes():
                if write.provisional_events is None:
                    pairs = [assign_provisional_id(decision) for decision in write.decisions]
                    write.decisions = [decision for decision, _ in pairs]
                    write.provisional_events = [event for _, event in pairs if event]

    def _commit_writes(self, writes: Sequence[_PendingWrite]) -> None:
        """A write that raises an unexpected error is dropped, so that it cannot block the queue."""

        def mark_files_processed(tx: Transaction) -> None:
            for write in writes:
                if write.mark_processed:
                    write.mark_processed(tx)

        decisions = [each for write in writes for each in (*write.decisions, *write.updates)]
        try:
            self._recording.record_decisions(decisions, mark_files_processed)
        except StreamPCAError:
            raise
        except Exception:
            if len(writes) > 1:
                for write in writes:
                    self._commit_writes([write])
            else:
                log.error("A sighting could not be stored, and is lost", exc_info=True)
                with self._lock:
                    self.lost_count += len(writes[0].decisions)
