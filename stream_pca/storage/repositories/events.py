"""The event log, which is also the transactional outbox of the alert dispatchers."""

from collections.abc import Sequence
from typing import Any, TypeVar, cast, get_args

from sqlalchemy import Select, bindparam, func, select

from stream_pca.errors import NotFoundError
from stream_pca.records.retention import ExpiryCutoff
from stream_pca.records.sightings import SightingFilter
from stream_pca.schemas.events import Event, EventKind, Sighting
from stream_pca.storage.codecs.events import decode_event, encode_event
from stream_pca.storage.columns import RowId
from stream_pca.storage.repositories.base import Repository, is_among_keys, split_into_batches
from stream_pca.storage.repositories.sighting_log import apply_sighting_filter
from stream_pca.storage.schema import IS_STATUS_EVENT, events, faces, people, scene_faces

EventT = TypeVar("EventT", bound=Event)

_COLUMNS = events.c["id", "kind", "time", "source", "person_id", "detail", "end_time"]
_LABEL_COLUMNS = events.c["stranger_id", "visit_number", "label"]
_EVENTS = select(*_COLUMNS, *_LABEL_COLUMNS, people.c.name).outerjoin_from(events, people)
_SIGHTINGS = _EVENTS.where(events.c.kind == "sighting", events.c.non_face_id.is_(None))
_EVENT_PAGE = (
    _EVENTS.where(events.c.id > bindparam("after_id"))
    .order_by(events.c.id)
    .limit(bindparam("limit", type_=RowId))
)
_EVENTS_BY_GROUP = _EVENTS.add_columns(events.c.visit).where(is_among_keys(events.c.visit))
_LAST_ID = select(func.max(events.c.id))


class EventRepository(Repository):
    """Each method that returns events raises `StoreError` if one of them is damaged."""

    def add_event(
        self, event: EventT, group_id: bytes | None = None, stored_at: float | None = None
    ) -> EventT:
        """Return a copy of `event` with its id.

        `group_id` is the unique key of a sighting. Retention counts from `stored_at`, which
        defaults to `event.time`.
        """
        stored_at = event.time if stored_at is None else stored_at
        self._update_counters({f"events/{event.kind}": 1})
        event_id = self._insert_row(
            events, visit=group_id, stored_at=stored_at, **encode_event(event)
        )
        return cast(EventT, event.model_copy(update={"id": event_id}))

    def find_id_by_group(self, group_id: bytes) -> int | None:
        event_id: int | None = self._db.scalar(select(events.c.id).filter_by(visit=group_id))
        return event_id

    def get_sightings_by_group(self, group_ids: Sequence[bytes]) -> dict[bytes, Sighting]:
        """Return the sighting of each of `group_ids` that has one, including hidden sightings."""
        rows = self._select_by_keys(_EVENTS_BY_GROUP, group_ids)
        return {row.visit: cast(Sighting, decode_event(row[:-1])) for row in rows}

    def list_latest_by_source(self, event_type: type[EventT], after_id: int) -> list[EventT]:
        """Return each source's latest event after `after_id`. `event_type` is not `Sighting`."""
        kind = event_type.model_fields["event"].default
        conditions = IS_STATUS_EVENT, events.c.kind == kind, events.c.id > after_id
        latest_ids = select(func.max(events.c.id)).where(*conditions).group_by(events.c.source)
        return self._read_events(_EVENTS.where(events.c.id.in_(latest_ids)))

    def list_sources(self) -> list[str]:
        """Return the sorted names of the sources in the log, by a loose index scan."""
        first_source = select(func.min(events.c.source).label("source"))
        sources = first_source.cte(recursive=True)
        next_source = first_source.where(events.c.source > sources.c.source).scalar_subquery()
        sources = sources.union_all(select(next_source).where(sources.c.source.is_not(None)))
        return sorted(source for source in self._db.scalars(select(sources)) if source is not None)

    def list_events(self, after_id: int, limit: int) -> list[Event]:
        """Return up to `limit` events with an id above `after_id`, oldest first."""
        return self._read_events(_EVENT_PAGE, after_id=after_id, limit=limit)

    def get_last_id(self) -> int:
        """Return the highest id, or 0 if the log is empty."""
        return self._db.scalar(_LAST_ID) or 0

    def count_events(self, kind: EventKind) -> int:
        return self._read_counter(f"events/{kind}")

    def get_sighting(self, sighting_id: int) -> Sighting:
        """Raises `NotFoundError` if the sighting does not exist or is hidden as a non-face."""
        sightings: list[Sighting] = self._read_events(_SIGHTINGS.where(events.c.id == sighting_id))
        if not sightings:
            raise NotFoundError(f"there is no sighting {sighting_id}")
        return sightings[0]

    def get_sightings(self, ids: Sequence[int]) -> dict[int, Sighting]:
        """Return the sighting of each of `ids` that exists and is not hidden as a non-face."""
        return {
            sighting.id: sighting
            for batch in split_into_batches(ids)
            for sighting in self._read_events(_SIGHTINGS.where(events.c.id.in_(batch)))
        }

    def list_sightings(self, sighting_filter: SightingFilter, limit: int) -> list[Sighting]:
        """Return up to `limit` sightings that match `sighting_filter`, latest capture first."""
        query = apply_sighting_filter(self._db, _SIGHTINGS, sighting_filter)
        return self._read_events(query.limit(limit))

    def assign_sighting(self, sighting_id: int, person_id: int | None) -> None:
        """Attribute a sighting to `person_id`, or with None to a stranger, and unhide it."""
        update = events.update().where(events.c.id == sighting_id)
        self._db.execute(update.values(person_id=person_id, non_face_id=None))
        is_stranger = faces.c.sound if person_id is None else False
        update = faces.update().filter_by(event_id=sighting_id)
        self._db.execute(update.values(stranger=is_stranger))
        group_id = select(events.c.visit).filter_by(id=sighting_id).scalar_subquery()
        self._db.execute(scene_faces.update().filter_by(visit=group_id).values(person_id=person_id))

    def dismiss_sighting(self, sighting_id: int) -> None:
        """Exclude a sighting from the groups of strangers."""
        self._db.execute(events.update().filter_by(id=sighting_id).values(dismissed=True))

    def remove_events(self, ids: Sequence[int]) -> None:
        """Delete the events with their faces."""
        for batch in split_into_batches(ids):
            self._delete_events(events.c.id.in_(batch))

    def find_expired(self, cutoff: ExpiryCutoff, limit: int) -> list[int]:
        """Return the ids of up to `limit` events that `cutoff` excludes."""
        return self._find_expired(select(events.c.id), events.c.stored_at, cutoff, limit)

    def find_excess(self, max_count: int, limit: int) -> list[int]:
        """Return the ids of up to `limit` events that are not among the newest `max_count`."""
        excess_count = sum(map(self.count_events, get_args(EventKind))) - max_count
        query = select(events.c.id).order_by(events.c.id).limit(max(0, min(excess_count, limit)))
        return list(self._db.scalars(query))

    def _read_events(self, query: Select[Any], **parameters: int) -> list[Any]:
        return [decode_event(row) for row in self._db.execute(query, parameters).all()]
