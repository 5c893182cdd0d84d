"""The extent of sightings in time."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import bindparam, select

from stream_pca.storage.repositories.base import UPDATE_SIGHTING, Repository
from stream_pca.storage.schema import events, joined_groups, people, scene_faces

MAX_JOINED_DURATION_S = 24 * 3600
"""Bounds the index range in which an overlapping visit is sought."""

_VISITS = select(*events.c["id", "visit", "person_id", "time", "label"])
_VISIT_BY_GROUP = _VISITS.where(events.c.visit == bindparam("group_id"))
_VISIT_BY_JOINED_GROUP = _VISITS.join(joined_groups).where(
    joined_groups.c.visit == bindparam("group_id")
)
_LOWER_START = UPDATE_SIGHTING.where(events.c.time > bindparam("bound")).values(
    time=bindparam("bound")
)
_RAISE_END = UPDATE_SIGHTING.where(events.c.end_time < bindparam("bound")).values(
    end_time=bindparam("bound")
)


class LastSeen(NamedTuple):
    """The sighting of a person that ends last."""

    sighting_id: int
    end_time: float
    source: str


class StoredVisit(NamedTuple):
    id: int
    group_id: bytes
    person_id: int | None
    time: float
    label: str | None
    """Set once a user has changed `person_id`."""


class VisitRepository(Repository):
    def find_visit(self, group_id: bytes) -> StoredVisit | None:
        """Return the sighting that has `group_id`, or to which that group was joined."""
        for query in (_VISIT_BY_GROUP, _VISIT_BY_JOINED_GROUP):
            if row := self._db.execute(query, {"group_id": group_id}).first():
                return StoredVisit(*row)
        return None

    def widen_visit(self, sighting_id: int, start_time: float, end_time: float) -> None:
        """Make a sighting cover `start_time` to `end_time`. It never becomes shorter."""
        self._db.execute(_LOWER_START, {"sighting_id": sighting_id, "bound": start_time})
        self._db.execute(_RAISE_END, {"sighting_id": sighting_id, "bound": end_time})

    def shift_visit(self, sighting_id: int, shift_s: float, time_source: str) -> None:
        """Add `shift_s` to both times of a sighting, which `time_source` has corrected."""
        times = {column: column + shift_s for column in events.c["time", "end_time"]}
        self._db.execute(events.update().filter_by(id=sighting_id).values(times))
        self._update_detail(sighting_id, time_source=time_source)

    def set_score(self, sighting_id: int, score: float) -> None:
        self._update_detail(sighting_id, score=round(score, 4))

    def list_overlapping_groups(
        self, source: str, person_id: int | None, start_time: float, end_time: float
    ) -> list[bytes]:
        """Return the group ids of a person's or of strangers' visible sightings in a range."""
        # The concatenation and `time + 0` keep the planner on the index of `end_time`.
        query = select(events.c.visit).where(
            events.c.person_id == person_id,
            events.c.end_time.between(start_time, end_time + MAX_JOINED_DURATION_S),
            events.c.time + 0 <= end_time,
            events.c.source + "" == source,
            events.c.non_face_id.is_(None),
        )
        return list(filter(None, self._db.scalars(query)))

    def add_joined_group(self, group_id: bytes, sighting_id: int) -> None:
        self._db.execute(joined_groups.insert(), {"visit": group_id, "event_id": sighting_id})

    def move_groups(self, from_id: int, into_id: int) -> None:
        """Make the group ids of the sighting `from_id` refer to the sighting `into_id`."""
        old_group_id, new_group_id = (
            self._db.execute(select(events.c.visit).filter_by(id=each)).scalar_one()
            for each in (from_id, into_id)
        )
        self._db.execute(
            joined_groups.update().filter_by(event_id=from_id).values(event_id=into_id)
        )
        self._db.execute(
            scene_faces.update().filter_by(visit=old_group_id).values(visit=new_group_id)
        )
        self.add_joined_group(old_group_id, into_id)

    def list_last_seen(self, sources: Collection[str] | None = None) -> dict[int, LastSeen]:
        """Return the `LastSeen` of each person who has a sighting at `sources`, by person id."""
        latest = events.alias()
        latest_id = select(latest.c.id).where(latest.c.person_id == people.c.id)
        if sources is not None:
            latest_id = latest_id.where(latest.c.source.in_(sources))
        latest_id = latest_id.order_by(latest.c.end_time.desc()).limit(1).correlate(people)
        query = select(people.c.id, *events.c["id", "end_time", "source"])
        query = query.join_from(people, events, events.c.id == latest_id.scalar_subquery())
        return {row[0]: LastSeen(*row[1:]) for row in self._db.execute(query)}

    def _update_detail(self, sighting_id: int, **values: str | float) -> None:
        detail = self._db.execute(select(events.c.detail).filter_by(id=sighting_id)).scalar_one()
        self._db.execute(events.update().filter_by(id=sighting_id).values(detail=detail | values))
