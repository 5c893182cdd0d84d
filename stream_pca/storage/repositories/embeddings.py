"""The embeddings of stored faces, selected for matching and for training."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from sqlalchemy import ColumnElement, Connection, Row, Select, select

from stream_pca.records.gallery import EmbeddingBatch, EnrolledIdentity, FaceRole, FaceSample
from stream_pca.records.retention import NO_CUTOFF, ExpiryCutoff
from stream_pca.storage.codecs.vectors import VectorDecoder, encode_vector
from stream_pca.storage.repositories.base import Repository, is_among_keys, split_into_batches
from stream_pca.storage.schema import IS_TRAINING_FACE, crops, embeddings, events, faces, state

if TYPE_CHECKING:  # imports NumPy, which commands such as `people` do not need
    from stream_pca.records.images import Vectors

_SIGHTING_OF_FACE = select(events.c.id).where(events.c.id == faces.c.event_id).correlate(faces)
_IS_IDENTIFIED = _SIGHTING_OF_FACE.where(events.c.person_id.is_not(None)).exists()
_ACTIVE_FINGERPRINT = select(state.c.fingerprint).scalar_subquery()


class EmbeddingRepository(Repository):
    """Reads the embeddings that have `fingerprint`, or by default those in use.

    Faces whose vector is damaged or missing are omitted, and reported to `decoder`. Each batch is
    in ascending order of face id.
    """

    def __init__(self, db: Connection, decoder: VectorDecoder, fingerprint: str | None) -> None:
        super().__init__(db)
        self._decoder, self._fingerprint = decoder, fingerprint

    def iterate_identities(self, names: Mapping[int, str]) -> Iterator[EnrolledIdentity]:
        """Yield each person of `names`, which is keyed by id, who has an enrolled face.

        The people are read in batches, so that a large gallery is never in memory at once.
        """
        for person_ids in split_into_batches(list(names)):
            query = self._select_faces(faces.c.person_id.in_(person_ids))
            rows = self._db.execute(query.add_columns(faces.c.person_id, faces.c.role)).all()
            groups = defaultdict(list)
            for row in sorted(rows, key=itemgetter(0)):  # sorting in SQL would copy every vector
                groups[row.person_id, row.role].append(row)
            for person_id in person_ids:
                enrolled = self._decode_batch(groups[person_id, FaceRole.ENROLLED])
                hard_negatives = self._decode_batch(groups[person_id, FaceRole.HARD_NEGATIVE])
                if enrolled.face_ids:
                    yield EnrolledIdentity(person_id, names[person_id], enrolled, hard_negatives)

    def get_strangers(self, *, up_to_id: int, limit: int) -> EmbeddingBatch:
        """Return the newest `limit` unidentified faces that pass the quality gate."""
        return self._read_newest(faces.c.stranger & (faces.c.id <= up_to_id), limit)

    def get_faces(
        self, face_ids: Sequence[int], cutoff: ExpiryCutoff = NO_CUTOFF
    ) -> EmbeddingBatch:
        """Return those of `face_ids` that exist and have not expired."""
        query = self._select_faces(is_unexpired(cutoff))
        return self._decode_batch(self._read_matching(query, faces.c.id, face_ids))

    def get_sighting_embeddings(
        self, sighting_ids: Sequence[int], cutoff: ExpiryCutoff, *, strangers_only: bool = False
    ) -> dict[int, Vectors]:
        """Return the (m, dimension) unexpired embeddings of each sighting that has any.

        With `strangers_only`, a face must be unidentified and pass the quality gate.
        """
        query = self._select_faces(is_unexpired(cutoff))
        query = query.add_columns(faces.c.event_id, faces.c.stranger)
        rows = self._read_matching(query, faces.c.event_id, sighting_ids)
        # Filtered here, since SQLite would prefer the index on `stranger` to that on `event_id`.
        rows = [row for row in rows if row.stranger or not strangers_only]
        valid_rows, vectors = self._decoder.decode_rows(rows)
        indices = defaultdict(list)
        for index, row in enumerate(valid_rows):
            indices[row.event_id].append(index)
        return {sighting_id: vectors[each] for sighting_id, each in indices.items()}

    def get_non_faces(self, limit: int) -> EmbeddingBatch:
        """Return the newest `limit` detections that the user labeled as not a face."""
        return self._read_newest(faces.c.role == FaceRole.NON_FACE, limit)

    def get_latest_training_faces(
        self, limit: int, cutoff: ExpiryCutoff = NO_CUTOFF
    ) -> EmbeddingBatch:
        """Return the newest `limit` faces whose weight is positive or not yet assigned."""
        return self._read_newest((faces.c.id > 0) & IS_TRAINING_FACE & is_unexpired(cutoff), limit)

    def get_unidentified_faces(self, after_id: int, limit: int) -> EmbeddingBatch:
        """Return the next `limit` faces that are neither enrolled nor of an identified sighting."""
        condition = (faces.c.role != FaceRole.ENROLLED) & ~_IS_IDENTIFIED & (faces.c.id > after_id)
        return _create_batch(*self._read_page(self._select_faces(condition), limit))

    def get_training_faces(
        self,
        after_id: int,
        up_to_id: int,
        limit: int,
        *,
        unweighted: bool = False,
        cutoff: ExpiryCutoff = NO_CUTOFF,
    ) -> tuple[EmbeddingBatch, list[float]]:
        """Return the first `limit` faces with `after_id` < id <= `up_to_id`, and their weights.

        The faces have a positive weight or, with `unweighted`, no weight yet.
        """
        weight_condition = faces.c.weight.is_(None) if unweighted else faces.c.weight > 0
        query = self._select_faces(weight_condition & IS_TRAINING_FACE & is_unexpired(cutoff))
        query = query.where(faces.c.id > after_id, faces.c.id <= up_to_id)
        rows, vectors = self._read_page(query.add_columns(faces.c.weight), limit)
        return _create_batch(rows, vectors), [row.weight for row in rows]

    def get_sighting_samples(
        self, sighting_ids: Sequence[int], cutoff: ExpiryCutoff = NO_CUTOFF
    ) -> dict[int, list[FaceSample]]:
        """Return the unexpired faces of each sighting that has any, by descending quality."""
        samples = defaultdict(list)
        for batch in split_into_batches(sighting_ids):
            query = self._select_faces(faces.c.event_id.in_(batch) & is_unexpired(cutoff))
            query = query.join(crops, crops.c.face_id == faces.c.id)
            query = query.add_columns(*faces.c["event_id", "quality", "sound"], crops.c.jpeg)
            rows = self._db.execute(query.order_by(faces.c.quality.desc(), faces.c.id)).all()
            for row, vector in zip(*self._decoder.decode_rows(rows), strict=True):
                samples[row.event_id].append(
                    FaceSample(row.visit, vector, row.fingerprint, row.jpeg, row.quality, row.sound)
                )
        return dict(samples)

    def list_faces_without_embedding(self, fingerprint: str) -> list[int]:
        """Return the ids of the faces that have no embedding with `fingerprint`."""
        query = select(embeddings.c.face_id).filter_by(face_id=faces.c.id, fingerprint=fingerprint)
        return list(self._db.scalars(select(faces.c.id).where(~query.exists())))

    def add_embeddings(self, vectors: Mapping[int, Vectors], fingerprint: str) -> None:
        """Store `vectors`, which is keyed by face id. Ids of deleted faces are skipped."""
        for batch in split_into_batches(list(vectors)):
            rows = [
                {"face_id": key, "fingerprint": fingerprint, "vector": encode_vector(vectors[key])}
                for key in self._db.scalars(select(faces.c.id).where(faces.c.id.in_(batch)))
            ]
            self._insert_rows(embeddings, rows)

    def remove_other_fingerprints(self) -> None:
        """Delete the embeddings that this repository does not read."""
        self._db.execute(embeddings.delete().where(~self._has_fingerprint()))

    def _has_fingerprint(self) -> ColumnElement[bool]:
        return embeddings.c.fingerprint == (self._fingerprint or _ACTIVE_FINGERPRINT)

    def _select_faces(self, condition: ColumnElement[bool]) -> Select[Any]:
        columns = faces.c.id, *embeddings.c["fingerprint", "vector"], faces.c.visit
        join_condition = (embeddings.c.face_id == faces.c.id) & self._has_fingerprint()
        return select(*columns).outerjoin_from(faces, embeddings, join_condition).where(condition)

    def _read_page(self, query: Select[Any], limit: int) -> tuple[Sequence[Row[Any]], Vectors]:
        """Return the first page, in id order, that contains a valid vector."""
        page_query = query = query.order_by(faces.c.id).limit(limit)
        while True:
            rows = self._db.execute(page_query).all()
            valid_rows, vectors = self._decoder.decode_rows(rows)
            if valid_rows or not rows:
                return valid_rows, vectors
            page_query = query.where(faces.c.id > rows[-1].id)

    def _read_matching(
        self, query: Select[Any], column: ColumnElement[int], ids: Sequence[int]
    ) -> list[Row[Any]]:
        """Return the rows of `query` whose `column` is among `ids`, in order of face id."""
        rows = self._select_by_keys(query.where(is_among_keys(column)), ids)
        return sorted(rows, key=itemgetter(0))

    def _read_newest(self, condition: ColumnElement[bool], limit: int) -> EmbeddingBatch:
        query = self._select_faces(condition).order_by(faces.c.id.desc()).limit(limit)
        return self._decode_batch(self._db.execute(query).all()[::-1])

    def _decode_batch(self, rows: Sequence[Row[Any]]) -> EmbeddingBatch:
        return _create_batch(*self._decoder.decode_rows(rows))


def is_unexpired(cutoff: ExpiryCutoff) -> ColumnElement[bool]:
    """Only sighted faces expire."""
    is_in_range = faces.c.added_at.between(cutoff.min_time, cutoff.max_time)
    return (faces.c.role != FaceRole.SIGHTED) | (is_in_range & (faces.c.id > cutoff.after_id))


def _create_batch(rows: Sequence[Row[Any]], vectors: Vectors) -> EmbeddingBatch:
    return EmbeddingBatch(tuple(row.id for row in rows), tuple(row.visit for row in rows), vectors)
