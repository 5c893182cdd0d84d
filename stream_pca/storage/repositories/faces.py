"""Stored faces and their crops."""

from collections.abc import Mapping, Sequence

from sqlalchemy import bindparam, func, select

from stream_pca.errors import NotFoundError
from stream_pca.records.gallery import FaceRole, FaceSample, StoredFace
from stream_pca.records.retention import ExpiryCutoff
from stream_pca.storage.codecs.vectors import encode_vector
from stream_pca.storage.repositories.base import (
    IDS_PER_QUERY,
    LAST_FACE_ID,
    Repository,
    is_among_keys,
    split_into_batches,
)
from stream_pca.storage.schema import IS_TRAINING_FACE, crops, embeddings, events, faces

_SIGHTED_PERSON = select(events.c.person_id).where(events.c.id == bindparam("event_id"))


class FaceRepository(Repository):
    def add_faces(
        self,
        samples: Sequence[FaceSample],
        role: FaceRole,
        *,
        now: float,
        weight: float | None = None,
        person_id: int | None = None,
        event_id: int | None = None,
        content_hash: bytes | None = None,
    ) -> None:
        """Store `samples` with their crops and embeddings.

        Parameters
        ----------
        samples : sequence of FaceSample
        role : FaceRole
        now : float
            Seconds since the epoch.
        weight : float, optional
            The PCA sample weight. By default, training assigns it. A sample that fails the
            quality gate always gets 0.
        person_id, event_id : int, optional
            The person of an enrolled face or a hard negative; the sighting of a sighted face.
        content_hash : bytes, optional
            The hash of the source file, for `has_content_hash`.
        """
        if not samples:
            return
        has_name = event_id and self._db.scalar(_SIGHTED_PERSON, {"event_id": event_id})
        is_unidentified = role in (FaceRole.SIGHTED, FaceRole.LEARNED) and not has_name
        vectors = [encode_vector(sample.embedding) for sample in samples]
        rows = [
            {
                "role": role,
                "person_id": person_id,
                "event_id": event_id,
                "origin": content_hash,
                "visit": sample.group_id,
                "quality": sample.quality,
                "sound": sample.passes_quality_gate,
                "stranger": is_unidentified and sample.passes_quality_gate,
                "weight": weight if sample.passes_quality_gate else 0.0,
                "added_at": now,
                "size": len(sample.crop_jpeg) + len(vector),
            }
            for sample, vector in zip(samples, vectors, strict=True)
        ]
        size_bytes = sum(map(len, vectors)) + sum(len(sample.crop_jpeg) for sample in samples)
        self._update_counters({f"faces/{role}": len(samples), f"bytes/{role}": size_bytes})
        crop_rows, embedding_rows = [], []
        for row, sample, vector in zip(rows, samples, vectors, strict=True):
            key = {"face_id": self._insert_row(faces, **row)}
            crop_rows.append({**key, "jpeg": sample.crop_jpeg})
            embedding_rows.append({**key, "fingerprint": sample.fingerprint, "vector": vector})
        self._insert_rows(crops, crop_rows)
        self._insert_rows(embeddings, embedding_rows)

    def remove_faces(self, ids: Sequence[int]) -> None:
        for batch in split_into_batches(ids):
            self._delete_faces(faces.c.id.in_(batch))

    def remove_group(self, person_id: int, role: FaceRole, group_id: bytes) -> None:
        """Delete the faces of `person_id` that have `role` and `group_id`."""
        is_in_group = faces.c.visit == group_id
        self._delete_faces(faces.c.person_id == person_id, faces.c.role == role, is_in_group)

    def find_expired(self, cutoff: ExpiryCutoff, limit: int) -> list[int]:
        """Return the ids of up to `limit` sighted faces that `cutoff` excludes."""
        query = select(faces.c.id).filter_by(role=FaceRole.SIGHTED)
        return self._find_expired(query, faces.c.added_at, cutoff, limit)

    def find_excess(self, max_bytes: float) -> list[int]:
        """Return the ids of the oldest sighted faces, without which the rest fit in `max_bytes`."""
        excess_bytes = self.get_total_bytes(FaceRole.SIGHTED) - max_bytes
        query = select(faces.c.id, faces.c.size).filter_by(role=FaceRole.SIGHTED)
        query = query.order_by(faces.c.id).limit(IDS_PER_QUERY)
        ids: list[int] = []
        while excess_bytes > 0:
            rows = self._db.execute(query.where(faces.c.id > (ids[-1] if ids else 0))).all()
            if not rows:
                break
            for row in rows:
                if excess_bytes > 0:
                    ids.append(row.id)
                    excess_bytes -= row.size
        return ids

    def count_faces(self, role: FaceRole) -> int:
        return self._read_counter(f"faces/{role}")

    def get_total_bytes(self, role: FaceRole) -> int:
        """Return the size of the crops and embeddings that have `role`."""
        return self._read_counter(f"bytes/{role}")

    def get_last_id(self) -> int:
        """Return the highest id, or 0 if there is no face."""
        return self._db.scalar(LAST_FACE_ID) or 0

    def list_enrolled_faces(self, person_id: int) -> list[StoredFace]:
        """Return the enrolled faces of `person_id`, oldest first."""
        return self.list_faces(person_id, FaceRole.ENROLLED)

    def list_faces(self, person_id: int, role: FaceRole) -> list[StoredFace]:
        """Return the faces of `person_id` that have `role`, oldest first."""
        query = select(faces.c.id, faces.c.quality, faces.c.added_at).order_by(faces.c.id)
        rows = self._db.execute(query.filter_by(person_id=person_id, role=role))
        return [StoredFace(row.id, row.quality, row.added_at) for row in rows]

    def get_person_id(self, face_id: int) -> int:
        """Return the person of an enrolled face. Raises `NotFoundError` for any other `face_id`."""
        query = select(faces.c.person_id).filter_by(id=face_id, role=FaceRole.ENROLLED)
        if (person_id := self._db.scalar(query)) is None:
            raise NotFoundError(f"there is no enrolled face {face_id}")
        return int(person_id)

    def get_crops(self, ids: Sequence[int]) -> dict[int, bytes]:
        """Return the JPEG of each of `ids` that exists."""
        query = select(crops).where(is_among_keys(crops.c.face_id))
        return {row.face_id: row.jpeg for row in self._select_by_keys(query, ids)}

    def has_content_hash(self, content_hash: bytes, person_id: int | None) -> bool:
        """Return whether a file was enrolled for `person_id` or, with None, passed to `learn`."""
        # With `person_id IS NULL` in the query, SQLite would choose the index on `person_id`.
        person_ids = self._db.scalars(select(faces.c.person_id).filter_by(origin=content_hash))
        return person_id in set(person_ids)

    def list_content_hashes(self, person_id: int) -> set[bytes]:
        hashes = self._db.scalars(select(faces.c.origin).filter_by(person_id=person_id))
        return set(filter(None, hashes))

    def count_training_faces(self, after_id: int) -> int:
        """Count the faces after `after_id` whose weight is positive or not yet assigned."""
        query = select(func.count()).where(faces.c.id > after_id, IS_TRAINING_FACE)
        return self._db.execute(query).scalar_one()

    def set_weights(self, weights: Mapping[int, float]) -> None:
        """Set the PCA sample weights, by face id."""
        if rows := [{"face_id": key, "weight": weight} for key, weight in weights.items()]:
            self._db.execute(faces.update().where(faces.c.id == bindparam("face_id")), rows)

    def exclude_from_training(self, after_id: int, up_to_id: int) -> None:
        """Set the weight of the faces with `after_id` < id <= `up_to_id` to 0."""
        update = faces.update().where(faces.c.id > after_id, faces.c.id <= up_to_id)
        self._db.execute(update.values(weight=0))

    def exclude_sighting_from_training(self, sighting_id: int) -> None:
        self._db.execute(faces.update().filter_by(event_id=sighting_id).values(weight=0))
