"""The sightings of files that are run again. They are printed, but add nothing to the log."""

from collections import deque
from collections.abc import Callable, Sequence

from stream_pca.schemas.events import Event, Sighting

MAX_QUEUED_REPEATS = 100_000
"""Bounds the memory of a daemon whose events nobody reads."""


class RepeatQueue:
    """Interleaves repeated sightings with the log. Any thread may add, and one may read."""

    def __init__(self) -> None:
        self._repeats: deque[tuple[Sighting, int]] = deque(maxlen=MAX_QUEUED_REPEATS)

    def add_repeat(self, sighting: Sighting, after_id: int) -> None:
        """Queue `sighting`, which follows the event `after_id`."""
        self._repeats.append((sighting, after_id))

    def merge_events(self, read_log: Callable[[], Sequence[Event]]) -> tuple[list[Event], int]:
        """Return the next events of `read_log` with the repeats between them, and the last log id.

        The id is 0 if `read_log` returned nothing.
        """
        repeats, merged = self._repeats, list[Event]()
        queued_count = len(repeats)  # A later repeat may follow an event that this read misses.
        if not (events := read_log()):
            return [repeats.popleft()[0] for _ in range(queued_count)], 0
        for event in events:
            while repeats and repeats[0][1] < event.id:
                merged.append(repeats.popleft()[0])
            merged.append(event)
        return merged, events[-1].id
