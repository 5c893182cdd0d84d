"""Queries that verify stored faces, and the record of damaged crops."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from sqlalchemy import ColumnElement, Row, Select, select

from stream_pca.records.damage import DamagedCrop, FaceReference
from stream_pca.records.gallery import FaceRole
from stream_pca.storage.codecs.vectors import encode_vector
from stream_pca.storage.repositories.base import Repository
from stream_pca.storage.schema import damaged_crops, embeddings, faces, people, state

if TYPE_CHECKING:
    from stream_pca.records.images import Vectors


class DamageRepository(Repository):
    """A `face_ids` parameter takes at most `IDS_PER_QUERY` ids."""

    def list_face_ids(self, *, after_id: int, limit: int) -> list[int]:
        query = select(faces.c.id).where(faces.c.id > after_id)
        return list(self._db.scalars(query.order_by(faces.c.id).limit(limit)))

    def list_sighting_face_ids(self, sighting_id: int) -> list[int]:
        return list(self._db.scalars(select(faces.c.id).filter_by(event_id=sighting_id)))

    def read_vector_rows(self, face_ids: Sequence[int]) -> Sequence[Row[Any]]:
        """Return the vectors of the fingerprint in use, as rows for `VectorDecoder`."""
        fingerprint = select(state.c.fingerprint).scalar_subquery()
        query: Select[Any] = select(*embeddings.c["face_id", "fingerprint", "vector"])
        conditions = embeddings.c.face_id.in_(face_ids), embeddings.c.fingerprint == fingerprint
        return self._db.execute(query.where(*conditions)).all()

    def get_references(self, face_ids: Sequence[int]) -> list[FaceReference]:
        """Return a reference to each of the faces that still exists."""
        rows = self._db.execute(_select_references(faces.c.id.in_(face_ids)))
        return [_create_reference(row) for row in rows]

    def replace_vector(self, face_id: int, fingerprint: str, vector: Vectors) -> None:
        blob = encode_vector(vector)
        self._replace_row(embeddings, face_id=face_id, fingerprint=fingerprint, vector=blob)

    def add_damaged_crop(self, crop: DamagedCrop) -> None:
        self._replace_row(
            damaged_crops, face_id=crop.face.id, has_valid_vector=crop.has_valid_vector
        )

    def list_damaged_crops(self) -> list[DamagedCrop]:
        """Return the damaged crops that have been detected, in order of face id."""
        query = select(damaged_crops.c.face_id, damaged_crops.c.has_valid_vector)
        has_valid_vector = {row.face_id: row.has_valid_vector for row in self._db.execute(query)}
        is_damaged = faces.c.id.in_(select(damaged_crops.c.face_id))
        rows = self._db.execute(_select_references(is_damaged))
        return [DamagedCrop(_create_reference(row), has_valid_vector[row.id]) for row in rows]


def _select_references(condition: ColumnElement[bool]) -> Select[Any]:
    query: Select[Any] = select(*faces.c["id", "role", "person_id", "event_id"], people.c.name)
    return query.outerjoin_from(faces, people).where(condition).order_by(faces.c.id)


def _create_reference(row: Row[Any]) -> FaceReference:
    return FaceReference(row.id, FaceRole(row.role), row.person_id, row.name, row.event_id)
