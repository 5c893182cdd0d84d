"""Reads the events that one receiver has not been sent yet."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from stream_pca.daemon.alerts.progress import DeliveryProgress
from stream_pca.daemon.alerts.selection import EventSelector
from stream_pca.schemas.events import Event, Sighting
from stream_pca.settings.alerts import AlertSettings
from stream_pca.storage import Store, Transaction

MAX_PAGE_SIZE, SUMMARY_PAGE_SIZE = 100, 1000

MAX_SENT_PROVISIONAL_IDS = 50_000
"""Well above the capacity of the daemon's queue of unsaved sightings."""


class EventBatch(NamedTuple):
    """The events to send next."""

    events: Sequence[Event]
    """May be empty, if no event up to `end_position` is to be sent."""
    end_position: int
    """The cursor position once `events` are sent."""
    skipped_count: int = 0
    """Events that pass the filter but are too old. If there are any, `events` is empty."""


class Outbox:
    """The stored events after the cursor of `progress`, followed by the unsaved ones.

    Each batch is read from the store just before it is sent. So no event is sent about a person
    who was just erased, and none after the receiver's lock is lost.
    """

    def __init__(
        self,
        store: Store,
        alert: AlertSettings,
        progress: DeliveryProgress,
        list_unsaved_events: Callable[[], Sequence[Event]],
        clock: Callable[[], float],
    ) -> None:
        self._store, self._alert, self._progress, self._clock = store, alert, progress, clock
        self._list_unsaved_events = list_unsaved_events
        self._sent_provisional_ids: dict[int, None] = {}

    def read_batch(self, max_size: int) -> EventBatch | None:
        """Return up to `max_size` events that pass the filter, or None if no event is pending."""
        unsaved = self._list_unsaved_events()
        with self._store.read() as tx:
            position = self._progress.load_position(tx)
            selector = EventSelector(tx, self._alert, self._clock())
            if batch := self._read_stored_batch(tx, selector, position, max_size):
                return batch
            # An unsaved event that is too old is counted as skipped once it is stored.
            due = (each for each in unsaved if self._is_due(selector, each))
            event = next((each for each in due if not selector.is_too_old(each)), None)
            if event is None:
                return None
            if not isinstance(event, Sighting) or event.person_id is None:
                return EventBatch([event], position)
            if name := tx.people.get_names([event.person_id]).get(event.person_id):
                return EventBatch([event.model_copy(update={"name": name})], position)
        self.mark_sent([event])  # The person was erased or merged.
        return EventBatch([], position)

    def iterate_skipped_events(self) -> Iterator[Event]:
        """Yield the events that await a summary, with current names and without erased people."""
        for after_id, end_id in self._progress.summary_ranges:
            while after_id < end_id:
                with self._store.read() as tx:
                    selector = EventSelector(tx, self._alert, self._clock())
                    page = tx.events.list_events(
                        after_id, min(SUMMARY_PAGE_SIZE, end_id - after_id)
                    )
                    due = [each for each in page if self._is_due(selector, each)]
                yield from (each for each in due if each.id <= end_id)
                after_id = page[-1].id if page else end_id

    def mark_sent(self, events: Sequence[Event]) -> None:
        """Record the provisional ids of `events`, so that they are not sent again once stored."""
        sent_ids = self._sent_provisional_ids
        sent_ids |= {event.provisional_id: None for event in events if event.provisional_id}
        while len(sent_ids) > MAX_SENT_PROVISIONAL_IDS:
            del sent_ids[next(iter(sent_ids))]

    def count_unsaved_events(self, tx: Transaction) -> int:
        """Count the unsaved events that pass the filter and have not been sent."""
        selector = EventSelector(tx, self._alert, self._clock())
        return sum(self._is_due(selector, event) for event in self._list_unsaved_events())

    def _read_stored_batch(
        self, tx: Transaction, selector: EventSelector, position: int, max_size: int
    ) -> EventBatch | None:
        """A batch has either events to send or skipped events, so that a range describes it."""
        events: list[Event] = []
        end_position, skipped_count = position, 0
        for event in _iterate_events(tx, position, max_size, should_stop=lambda: bool(events)):
            if self._is_due(selector, event):
                is_too_old = selector.is_too_old(event)
                if events if is_too_old else skipped_count:
                    break
                if is_too_old:
                    skipped_count += 1
                else:
                    events.append(event)
            end_position = event.id
            if len(events) == max_size:
                break
        return EventBatch(events, end_position, skipped_count) if end_position > position else None

    def _is_due(self, selector: EventSelector, event: Event) -> bool:
        is_sent = event.provisional_id in self._sent_provisional_ids
        return not is_sent and selector.matches_filter(event)


def _iterate_events(
    tx: Transaction, after_id: int, first_page_size: int, should_stop: Callable[[], bool]
) -> Iterator[Event]:
    """Yield pages of doubling size, until `should_stop` or about `MAX_PAGE_SIZE` events.

    The driver releases the GIL for each row, so beside busy threads every surplus row costs
    milliseconds. Only events that are not sent enlarge the page.
    """
    read_count = 0
    while read_count < MAX_PAGE_SIZE and not should_stop():
        if not (page := tx.events.list_events(after_id, read_count or first_page_size)):
            return
        yield from page
        after_id, read_count = page[-1].id, read_count + len(page)
