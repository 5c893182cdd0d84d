"""The Frigate objects that were processed, and the name that Frigate has for each."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, func, select

from stream_pca.records.frigate import PendingLabel
from stream_pca.storage.repositories.base import Repository, split_into_batches
from stream_pca.storage.schema import events, former_names, frigate_objects, people

USER_SCORE = 1.0
"""For a name from the user, whose stored score is 0. Frigate would keep the previous name's score
if none were sent."""

_COLUMNS = frigate_objects.c
_CURRENT_NAME = func.coalesce(people.c.name, "")
_WITH_PEOPLE = frigate_objects.outerjoin(events).outerjoin(people)


class FrigateObjectRepository(Repository):
    """`topic_prefix` identifies a Frigate server, and `object_id` one of its objects."""

    def has_object(self, topic_prefix: str, object_id: str) -> bool:
        query = select(_COLUMNS.object_id).where(_match_object(topic_prefix, object_id))
        return self._db.scalar(query) is not None

    def add_object(
        self, topic_prefix: str, object_id: str, sighting_id: int | None, now: float
    ) -> None:
        """Record an object that has no label yet, unless it is already recorded."""
        if not self.has_object(topic_prefix, object_id):
            key = {"topic_prefix": topic_prefix, "object_id": object_id}
            values = {"event_id": sighting_id, "label": "", "stored_at": now}
            self._db.execute(frigate_objects.insert(), key | values)

    def list_pending_labels(self, topic_prefix: str, limit: int) -> list[PendingLabel]:
        """Return up to `limit` objects whose label is not their sighting's name, newest first."""
        query = select(_COLUMNS.object_id, _CURRENT_NAME, events.c.detail).select_from(_WITH_PEOPLE)
        query = query.where(
            _COLUMNS.topic_prefix == topic_prefix, _COLUMNS.label.is_distinct_from(_CURRENT_NAME)
        )
        rows = self._db.execute(query.order_by(_COLUMNS.stored_at.desc()).limit(limit))
        return [
            PendingLabel(object_id, name, (detail["score"] or USER_SCORE) if name else None)
            for object_id, name, detail in rows
        ]

    def begin_label(self, topic_prefix: str, object_id: str, name: str) -> bool:
        """Mark a label as unknown, before a request whose outcome may never be recorded.

        Returns False, and changes nothing, if the sighting's name is no longer `name`.
        """
        return self._set_label(topic_prefix, object_id, name, None)

    def confirm_label(self, topic_prefix: str, object_id: str, name: str) -> None:
        """Record that Frigate has `name`, unless the sighting's name has changed meanwhile."""
        self._set_label(topic_prefix, object_id, name, name)

    def detach_erased(self, person_id: int, stranger_sighting_ids: Sequence[int]) -> None:
        """Keep the objects of an erasure's sightings, without the name. Call it before deleting.

        Their labels are then pending, and a redelivered message cannot restore a sighting.
        """
        update = frigate_objects.update()
        for names in (
            select(people.c.name).filter_by(id=person_id),
            select(former_names.c.name).filter_by(person_id=person_id),
        ):
            self._db.execute(update.where(_COLUMNS.label.in_(names)).values(label=None))
        own_ids = select(events.c.id).filter_by(person_id=person_id)
        detach = update.values(event_id=None)
        self._db.execute(detach.where(_COLUMNS.event_id.in_(own_ids)))
        for batch in split_into_batches(stranger_sighting_ids):
            self._db.execute(detach.where(_COLUMNS.event_id.in_(batch)))

    def remove_detached(self, min_time: float) -> None:
        """Delete the objects stored before `min_time` that have no sighting and no label."""
        conditions = _COLUMNS.event_id.is_(None), _COLUMNS.label == ""
        self._db.execute(frigate_objects.delete().where(*conditions, _COLUMNS.stored_at < min_time))

    def _set_label(self, topic_prefix: str, object_id: str, name: str, label: str | None) -> bool:
        is_object = _match_object(topic_prefix, object_id)
        query = select(_CURRENT_NAME).select_from(_WITH_PEOPLE).where(is_object)
        if is_current := self._db.scalar(query) == name:
            self._db.execute(frigate_objects.update().where(is_object).values(label=label))
        return bool(is_current)


def _match_object(topic_prefix: str, object_id: str) -> ColumnElement[bool]:
    return (_COLUMNS.topic_prefix == topic_prefix) & (_COLUMNS.object_id == object_id)
