"""When to request an object's snapshot, and where the object is in the result."""

import hashlib
import math
from typing import NamedTuple

from stream_pca.records.frigate import ObjectUpdate, Snapshot
from stream_pca.records.images import Box
from stream_pca.transport.backoff import Backoff

INTERVAL_STEP_S = 0.25
"""The interval after the n-th request is n times this, so that a person who approaches from afar
does not use up the attempts before their face is large enough."""

FINAL_ATTEMPTS = 3
"""Reserved for the best snapshot, at the end. Frigate returns 404 until it has stored that one."""

INITIAL_RETRY_DELAY_S, MAX_RETRY_DELAY_S = 0.5, 8.0

IDLE_TIMEOUT_S = 150.0
"""Frigate reports each object at least once a minute, so after this time its end was lost."""

MAX_BOX_COUNT = 64

MAX_BOX_AGE_S = 0.25
"""A box also applies to the adjacent frames, at Frigate's default of 5 frames per second."""


class LocatedSnapshot(NamedTuple):
    """A snapshot with the person's box in that frame."""

    jpeg: bytes
    frame_time: float
    box: Box


class SnapshotSchedule:
    """The request state of one object. It does no I/O. Each `now_s` is a monotonic time.

    Frigate replaces a snapshot up to 5 s before it publishes the new box. A snapshot whose frame
    no message has described yet is therefore held until one does.

    Attributes
    ----------
    latest : ObjectUpdate
    attempt_count : int
        The number of requests. It never exceeds `max_attempts`.
    """

    def __init__(self, update: ObjectUpdate, max_attempts: int, now_s: float) -> None:
        self.latest, self.attempt_count, self._max_attempts = update, 0, max_attempts
        self._box_by_time = dict(update.box_by_time)
        self._last_message_s = self._next_attempt_s = now_s
        self._backoff = Backoff(INITIAL_RETRY_DELAY_S, MAX_RETRY_DELAY_S)
        self._requested = update
        self._fetched_time, self._missing_count = -math.inf, 0
        self._is_final_request = self._has_final_snapshot = False
        self._held: tuple[bytes, float] | None = None
        self._last_digest = b""

    def apply_update(self, update: ObjectUpdate, now_s: float) -> None:
        """Record a message. One that is older than `latest` only contributes its boxes."""
        boxes = sorted((self._box_by_time | dict(update.box_by_time)).items())[-MAX_BOX_COUNT:]
        self._box_by_time, self._last_message_s = dict(boxes) | dict(update.box_by_time), now_s
        latest = self.latest
        if (update.has_ended, update.last_time) > (latest.has_ended, latest.last_time):
            self.latest = update
            if update.has_ended:
                self._next_attempt_s = now_s

    def has_ended(self, now_s: float) -> bool:
        """Return whether Frigate has ended the object, or no longer reports it."""
        return self.latest.has_ended or now_s - self._last_message_s >= IDLE_TIMEOUT_S

    def is_exhausted(self) -> bool:
        """Return whether no further request can give a new snapshot."""
        is_missing = self._missing_count >= FINAL_ATTEMPTS
        return self._has_final_snapshot or is_missing or self.attempt_count >= self._max_attempts

    def is_due(self, now_s: float) -> bool:
        """Return whether to request a snapshot now."""
        if self.is_exhausted() or now_s < self._next_attempt_s:
            return False
        limit = self._max_attempts - min(FINAL_ATTEMPTS, self._max_attempts // 2)
        is_new = self.latest.snapshot_time > self._fetched_time
        return self.has_ended(now_s) or (is_new and self.attempt_count < limit)

    def start_attempt(self, now_s: float) -> None:
        """Count a request. One of the `record_` methods must follow before the next."""
        self.attempt_count += 1
        self._requested, self._is_final_request = self.latest, self.has_ended(now_s)
        self._next_attempt_s = now_s + INTERVAL_STEP_S * self.attempt_count

    def record_failure(self, now_s: float, *, is_missing: bool) -> None:
        """Delay the next request. `is_missing` distinguishes a 404 from an outage."""
        self._missing_count += is_missing and self._is_final_request
        self._next_attempt_s = now_s + self._backoff.compute_next_delay()

    def record_snapshot(self, snapshot: Snapshot) -> None:
        """Hold `snapshot` for `pop_snapshot`."""
        self._backoff.reset_delay()
        self._has_final_snapshot = self._is_final_request
        self._fetched_time = max(self._requested.snapshot_time, snapshot.frame_time or 0)
        if snapshot.frame_time is None or self._requested.has_ended:
            self._box_by_time |= self._requested.box_by_time
            self._held = snapshot.jpeg, self._requested.snapshot_time
        else:
            self._held = snapshot.jpeg, snapshot.frame_time

    def pop_snapshot(self) -> LocatedSnapshot | None:
        """Return the held snapshot if it is new and its box is known."""
        if self._held is None:
            return None
        jpeg, frame_time = self._held
        box_time = self._find_nearest_time(frame_time)
        if abs(box_time - frame_time) > MAX_BOX_AGE_S:
            return None
        self._held, digest = None, hashlib.sha256(jpeg).digest()
        if digest == self._last_digest:
            return None
        self._last_digest = digest
        return LocatedSnapshot(jpeg, frame_time, self._box_by_time[box_time])

    def estimate_box(self, frame_time: float) -> Box | None:
        """Return the box that is nearest to `frame_time`, or None outside the object's lifetime.

        Frigate sends a message whenever an object moves by 5% of the frame, so an old box is close.
        """
        latest = self.latest
        end_time = latest.last_time if latest.has_ended else math.inf
        is_in_view = latest.start_time <= frame_time <= end_time
        return self._box_by_time[self._find_nearest_time(frame_time)] if is_in_view else None

    def _find_nearest_time(self, frame_time: float) -> float:
        return min(self._box_by_time, key=lambda each: abs(each - frame_time))
