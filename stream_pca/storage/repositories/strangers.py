"""The groups of strangers, and the labels that users put on sightings."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from sqlalchemy import func, select

from stream_pca.records.gallery import FaceRole
from stream_pca.records.retention import ExpiryCutoff
from stream_pca.records.sightings import SightingLabel, SightingState, StrangerGroup
from stream_pca.storage.repositories.base import (
    UPDATE_SIGHTING,
    Repository,
    is_among_keys,
    split_into_batches,
)
from stream_pca.storage.repositories.embeddings import is_unexpired
from stream_pca.storage.schema import events, faces

_IS_UNNAMED = events.c.person_id.is_(None) & events.c.non_face_id.is_(None)
_IS_STRANGER_FACE = faces.c.stranger & (faces.c.role == FaceRole.SIGHTED)
_STATE_COLUMNS = events.c["id", "person_id", "stranger_id", "dismissed", "non_face_id", "label"]
_STATES = select(*_STATE_COLUMNS, *events.c["visit", "kind"]).where(is_among_keys(events.c.id))
_MEMBER_COUNTS = (
    select(events.c.stranger_id, func.count())
    .where(is_among_keys(events.c.stranger_id), _IS_UNNAMED)
    .group_by(events.c.stranger_id)
)


class StrangerRepository(Repository):
    def get_states(self, sighting_ids: Sequence[int]) -> dict[int, SightingState]:
        """Return the state of each of `sighting_ids` that exists, including hidden sightings."""
        rows = self._select_by_keys(_STATES, sighting_ids)
        return {row.id: SightingState(*row[1:-1]) for row in rows if row.kind == "sighting"}

    def list_member_ids(self, sighting_id: int) -> Sequence[int]:
        """Return the sightings of the group with this id or this member, named ones included."""
        own_group = self._db.scalar(select(events.c.stranger_id).filter_by(id=sighting_id))
        query = select(events.c.id).filter_by(stranger_id=own_group or sighting_id)
        return self._db.scalars(query.order_by(events.c.id)).all()

    def set_label(self, sighting_id: int, label: SightingLabel | None) -> None:
        """Set `label` and a score of 0. With None, restore the score of the automatic decision."""
        detail = self._db.execute(select(events.c.detail).filter_by(id=sighting_id)).scalar_one()
        score = detail.pop("automatic_score", detail.get("score"))
        detail |= {"score": score} if label is None else {"score": 0.0, "automatic_score": score}
        update = events.update().filter_by(id=sighting_id)
        self._db.execute(update.values(label=label, detail=detail))

    def restore_dismissed(self, sighting_ids: Sequence[int]) -> None:
        """Return dismissed sightings to their groups."""
        for batch in split_into_batches(sighting_ids):
            self._db.execute(events.update().where(events.c.id.in_(batch)).values(dismissed=False))

    def list_ungrouped(self, cutoff: ExpiryCutoff) -> list[int]:
        """Return, ascending, the strangers' sightings that have a usable face and no group."""
        query = select(events.c.id).join_from(faces, events).distinct()
        conditions = _IS_STRANGER_FACE, is_unexpired(cutoff), events.c.stranger_id.is_(None)
        return sorted(self._db.scalars(query.where(*conditions)))

    def list_newest_members(self, stranger_id: int, limit: int) -> Sequence[int]:
        """Return the ids of the newest `limit` unnamed sightings of a group, newest first."""
        query = select(events.c.id).where(events.c.stranger_id == stranger_id, _IS_UNNAMED)
        return self._db.scalars(query.order_by(events.c.id.desc()).limit(limit)).all()

    def add_members(self, stranger_ids: Mapping[int, int]) -> None:
        """Add each sighting of `stranger_ids` to its group, and give it a visit number.

        A visit number counts the group's unnamed sightings that the log holds.
        """
        groups = self._select_by_keys(_MEMBER_COUNTS, list(set(stranger_ids.values())))
        counts = defaultdict(int, {row[0]: row[1] for row in groups})
        rows = []
        for key, stranger_id in stranger_ids.items():
            counts[stranger_id] += 1
            rows.append(
                {
                    "sighting_id": key,
                    "stranger_id": stranger_id,
                    "visit_number": counts[stranger_id],
                }
            )
        if rows:
            self._db.execute(UPDATE_SIGHTING, rows)

    def decrement_later_visits(self, sighting_id: int) -> None:
        """Close the gap that a sighting leaves in the visit numbers of its group."""
        query = select(*events.c["stranger_id", "visit_number"]).filter_by(id=sighting_id)
        if (row := self._db.execute(query.where(_IS_UNNAMED)).first()) and row.stranger_id:
            update = events.update().filter_by(stranger_id=row.stranger_id)
            update = update.where(events.c.visit_number > row.visit_number)
            self._db.execute(update.values(visit_number=events.c.visit_number - 1))

    def list_groups(self, cutoff: ExpiryCutoff) -> list[StrangerGroup]:
        """Return the undismissed sightings by group, for each group that has a usable face.

        A sighting that is not yet grouped is a group of its own.
        """
        is_listed = _IS_UNNAMED & ~events.c.dismissed
        query = select(*events.c["id", "stranger_id", "time", "end_time", "source"])
        with_face = query.join_from(faces, events).where(_IS_STRANGER_FACE, is_unexpired(cutoff))
        rows = {row.id: row for row in self._db.execute(with_face.where(is_listed))}
        members = defaultdict(list)
        for row in rows.values():
            members[row.stranger_id or row.id].append(row)
        for row in self._db.execute(query.where(events.c.stranger_id.is_not(None), is_listed)):
            if row.id not in rows and row.stranger_id in members:
                members[row.stranger_id].append(row)
        return [
            StrangerGroup(
                stranger_id,
                tuple(sorted((row.id for row in group), reverse=True)),
                min(row.time for row in group),
                max(row.end_time for row in group),
                tuple(sorted({row.source for row in group})),
            )
            for stranger_id, group in members.items()
        ]

    def list_relabeled_groups(self, person_id: int) -> Sequence[bytes]:
        """Return the group ids of a person's sightings that once had no name or another one."""
        is_relabeled = events.c.stranger_id.is_not(None) | events.c.label.is_not(None)
        query = select(events.c.visit).filter_by(person_id=person_id).where(is_relabeled)
        return list(filter(None, self._db.scalars(query)))

    def dissolve_groups(self, sighting_ids: Sequence[int]) -> None:
        """Unlink every group that contains one of `sighting_ids`.

        An erasure calls this before it deletes those sightings, so that no id links the rest of
        the person's visits. Members that still have a face are grouped again.
        """
        query = select(events.c.stranger_id).where(events.c.stranger_id.is_not(None))
        rows = self._select_by_keys(query.where(is_among_keys(events.c.id)), sighting_ids)
        stranger_ids = {row.stranger_id for row in rows}
        for batch in split_into_batches(list(stranger_ids)):
            update = events.update().where(events.c.stranger_id.in_(batch))
            self._db.execute(update.values(stranger_id=None, visit_number=None))
