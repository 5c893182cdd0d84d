"""Dismissals of detections that are not faces, and the sightings that they hide."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import func, select

from stream_pca.errors import NotFoundError
from stream_pca.records.gallery import FaceRole
from stream_pca.records.sightings import NonFace
from stream_pca.storage.repositories.base import Repository, is_among_keys, split_into_batches
from stream_pca.storage.schema import events, faces, non_faces

# A face that format 1 stored has no row in `non_faces`, and is a dismissal of its own.
_DISMISSAL_ID = func.coalesce(non_faces.c.dismissal_id, faces.c.id)
_FACES = (
    select(faces.c.id).outerjoin_from(faces, non_faces).where(faces.c.role == FaceRole.NON_FACE)
)
_IS_HIDDEN = events.c.non_face_id.is_not(None)


class NonFaceRepository(Repository):
    def add_dismissal(self, boxes: Sequence[Sequence[int]], sighting_ids: Sequence[int]) -> None:
        """Group the newest `len(boxes)` faces of the role NON_FACE, and hide `sighting_ids`."""
        newest = _FACES.order_by(faces.c.id.desc()).limit(len(boxes))
        face_ids = sorted(self._db.scalars(newest))
        rows = [
            {"face_id": face_id, "dismissal_id": face_ids[0], "box": list(box)}
            for face_id, box in zip(face_ids, boxes, strict=True)
        ]
        self._db.execute(non_faces.insert(), rows)
        for batch in split_into_batches(sighting_ids):
            hide = events.update().where(events.c.id.in_(batch))
            self._db.execute(hide.values(non_face_id=face_ids[0]))
            face_update = faces.update().where(faces.c.event_id.in_(batch))
            self._db.execute(face_update.values(stranger=False, weight=0))

    def list_dismissals(self) -> list[NonFace]:
        """Return every dismissal, newest first."""
        hidden = defaultdict(list)
        query = select(*events.c["non_face_id", "id", "source"]).where(_IS_HIDDEN)
        for row in self._db.execute(query):
            hidden[row.non_face_id].append(row)
        dismissals = _FACES.with_only_columns(_DISMISSAL_ID, faces.c.added_at)
        times = {row[0]: row.added_at for row in self._db.execute(dismissals)}
        return [
            NonFace(
                dismissal_id,
                times[dismissal_id],
                tuple(sorted((row.id for row in hidden[dismissal_id]), reverse=True)),
                tuple(sorted({row.source or "" for row in hidden[dismissal_id]})),
            )
            for dismissal_id in sorted(times, reverse=True)
        ]

    def get_face_ids(self, dismissal_id: int) -> list[int]:
        """Return a dismissal's faces, best first. Raises `NotFoundError` if there is none."""
        query = _FACES.add_columns(_DISMISSAL_ID.label("dismissal_id"))
        rows = self._db.execute(query.order_by(faces.c.quality.desc()))
        if not (face_ids := [row.id for row in rows if row.dismissal_id == dismissal_id]):
            raise NotFoundError(f"there is no non-face with id {dismissal_id}")
        return face_ids

    def get_detections(self, face_ids: Sequence[int]) -> dict[int, tuple[list[int] | None, float]]:
        """Return the box and the time of dismissal by face id. Format 1 stored no box."""
        query = _FACES.add_columns(non_faces.c.box, faces.c.added_at)
        rows = self._select_by_keys(query.where(is_among_keys(faces.c.id)), face_ids)
        return {row.id: (row.box, row.added_at) for row in rows}

    def count_hidden_sightings(self) -> int:
        return self._db.execute(select(func.count()).where(_IS_HIDDEN)).scalar_one()

    def remove_dismissal(self, dismissal_id: int) -> int:
        """Delete a dismissal's faces, restore its sightings, and return their count."""
        self._delete_faces(faces.c.id.in_(self.get_face_ids(dismissal_id)))
        is_hidden = events.c.non_face_id == dismissal_id
        hidden_ids = select(events.c.id).where(is_hidden)
        face_update = faces.update().where(faces.c.event_id.in_(hidden_ids))
        self._db.execute(face_update.values(stranger=faces.c.sound))
        restore = events.update().where(is_hidden).values(non_face_id=None, dismissed=False)
        return self._db.execute(restore).rowcount
