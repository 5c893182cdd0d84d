"""Queries over the sightings by capture time, which does not rise with the id."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from math import inf
from operator import itemgetter
from typing import Any, NamedTuple, NotRequired

from pydantic import TypeAdapter
from sqlalchemy import Connection, Select, Text, func, literal_column, or_, select, type_coerce
from typing_extensions import TypedDict

from stream_pca.errors import StoreError
from stream_pca.records.sightings import SightingFilter
from stream_pca.records.times import convert_to_timestamp
from stream_pca.storage.columns import parse_json_array
from stream_pca.storage.repositories.base import Repository
from stream_pca.storage.schema import events, people

_IS_VISIBLE = events.c.kind == "sighting", events.c.non_face_id.is_(None)

_UNINDEXED_PERSON_ID = events.c.person_id + literal_column("0")
"""Matches no index, so that the planner uses the index on `time`. Only sightings have a person."""


class SightingDetail(TypedDict):
    """Some of the keys that `encode_event` writes."""

    score: float
    file: NotRequired[str]
    offset_s: NotRequired[float]
    unclear: NotRequired[bool]


class SightingColumns(NamedTuple):
    """A page of sightings with one sequence per column, which avoids an object per row."""

    ids: Sequence[int]
    times: Sequence[float]
    sources: Sequence[str]
    person_ids: Sequence[int | None]
    details: Sequence[SightingDetail]


class VisitSummary(NamedTuple):
    """The aggregate of several visits of one person."""

    person_id: int
    min_time: float
    max_end_time: float
    visit_count: int


class SightingLogRepository(Repository):
    def read_columns(self, sighting_filter: SightingFilter, limit: int) -> SightingColumns | None:
        """Return up to `limit` matching sightings, newest first, or None if there is none."""
        detail = type_coerce(events.c.detail, Text)
        query = select(*events.c["id", "time", "source", "person_id"], detail)
        query = query.where(*_IS_VISIBLE)
        query = apply_sighting_filter(self._db, query, sighting_filter).limit(limit)
        # A `Row` and a `zip` iterator per row would add a third to the time of an export.
        with self._db.execute(query) as result:
            rows = result.cursor.fetchall()
        if not rows:
            return None
        ids, times, sources, person_ids, texts = (
            list(map(itemgetter(index), rows)) for index in range(len(rows[0]))
        )
        details = _parse_details(ids, texts)
        return SightingColumns(ids, times, sources, person_ids, details)

    def find_next_time(self, min_time: float) -> float | None:
        """Return the earliest time of any event from `min_time` on."""
        query = select(func.min(events.c.time)).where(events.c.time >= min_time)
        next_time: float | None = self._db.scalar(query)
        return next_time

    def summarize_visits(self, min_time: float, max_time: float) -> list[VisitSummary]:
        """Aggregate by person the visits that start from `min_time` and before `max_time`."""
        aggregates = func.min(events.c.time), func.max(events.c.end_time), func.count()
        query = select(_UNINDEXED_PERSON_ID, *aggregates).where(_UNINDEXED_PERSON_ID.is_not(None))
        query = query.where(events.c.time >= min_time, events.c.time < max_time)
        rows = self._db.execute(query.group_by(_UNINDEXED_PERSON_ID))
        return [VisitSummary(*row) for row in rows]

    def list_open_visits(self, time: float, max_end_time: float = inf) -> list[tuple[int, float]]:
        """Return the person id and the end of each visit that starts before and ends after `time`.

        It scans the index entries of the visits that end from `time` to `max_end_time`. Without
        that bound, PostgreSQL's statistics decide whether to scan the earlier visits instead.
        """
        may_scan_earlier = max_end_time == inf and self._db.dialect.name == "postgresql"
        start_time = events.c.time if may_scan_earlier else events.c.time + 0  # matches no index
        query = select(*events.c["person_id", "end_time"]).where(
            events.c.person_id.in_(select(people.c.id)),
            events.c.end_time > time,
            events.c.end_time <= max_end_time,
            start_time < time,
        )
        return [(person_id, end_time) for person_id, end_time in self._db.execute(query)]


def apply_sighting_filter(
    db: Connection, query: Select[Any], sighting_filter: SightingFilter
) -> Select[Any]:
    """Restrict `query` to `sighting_filter`, and order it by descending time and then id.

    A page continues after the sighting `before_id` (keyset pagination). If that sighting is deleted
    and `before_time` is None, the page continues with the lower ids.
    """
    time, before_id = events.c.time, sighting_filter.before_id
    if sighting_filter.name is not None:
        person_id = select(people.c.id).filter_by(name=sighting_filter.name).correlate(None)
        query = query.where(events.c.person_id == person_id.scalar_subquery())
    if sighting_filter.person_id is not None:
        query = query.where(events.c.person_id == sighting_filter.person_id)
    if sighting_filter.stranger_id is not None:
        query = query.where(events.c.stranger_id == sighting_filter.stranger_id)
    if sighting_filter.strangers or sighting_filter.stranger_id is not None:
        query = query.where(events.c.person_id.is_(None))
    if sighting_filter.source is not None:
        query = query.where(events.c.source == sighting_filter.source)
    if sighting_filter.since is not None:
        query = query.where(time >= convert_to_timestamp(sighting_filter.since))
    max_time = convert_to_timestamp(sighting_filter.until) if sighting_filter.until else None
    before_time = sighting_filter.before_time
    if before_id is not None and before_time is None:
        before_time = db.scalar(select(time).filter_by(id=before_id))
        if before_time is None:
            query = query.where(events.c.id < before_id)
    # An index scan starts at one upper bound, so only the tighter bound is given.
    if before_time is not None and (max_time is None or before_time < max_time):
        query = query.where(time <= before_time, or_(time < before_time, events.c.id < before_id))
    elif max_time is not None:
        query = query.where(time < max_time)
    return query.order_by(time.desc(), events.c.id.desc())


def _parse_details(ids: Sequence[int], texts: Sequence[str]) -> list[SightingDetail]:
    """Parse a page in one call. Raises `StoreError` if a value is damaged."""
    parser = _create_detail_parser()
    with suppress(TypeError, ValueError):
        if len(details := parser.validate_json(f"[{','.join(texts)}]")) == len(ids):
            return details
    try:  # The fast parser rejects a BLOB, which SQLite can return from a text column.
        return parser.validate_python(parse_json_array(texts))
    except ValueError:
        message = f"a stored sighting with an id from {min(ids)} to {max(ids)} is damaged"
        raise StoreError(f"{message}; restore a backup") from None


@cache
def _create_detail_parser() -> TypeAdapter[list[SightingDetail]]:
    return TypeAdapter(list[SightingDetail])
