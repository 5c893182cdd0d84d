"""`FaceRepairer`: verifies stored faces, and recomputes damaged embeddings from the crops."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING

from stream_pca.errors import ModelError, StoreError
from stream_pca.records.damage import DamagedCrop, FaceReference
from stream_pca.records.gallery import FaceRole
from stream_pca.records.store import StoreState
from stream_pca.storage import Store, Transaction
from stream_pca.storage.repositories.base import IDS_PER_QUERY, split_into_batches
from stream_pca.vision.cache import PipelineCache

if TYPE_CHECKING:  # the quick commands avoid importing NumPy
    from stream_pca.records.images import Vectors

log = logging.getLogger(__name__)


class FaceRepairer:
    """Repairs the faces of one store. Call its methods outside of any transaction.

    | vector  | crop    | result                                                       |
    | damaged | valid   | the vector is recomputed                                     |
    | valid   | damaged | the face stays in use, and `status` lists it                 |
    | damaged | damaged | an enrolled face is listed by `status`; any other is deleted |
    """

    def __init__(self, store: Store, pipelines: PipelineCache) -> None:
        self._store, self._pipelines = store, pipelines
        self._decoder = store.vector_decoder
        self._logged_crops: set[tuple[int, bool]] = set()

    def repair_faces(self, *, after_id: int = 0, verify_crops: bool = False) -> None:
        """Repair every face after `after_id` whose vector, or optionally crop, is damaged."""
        while True:
            with self._store.read() as tx:
                face_ids = tx.damage.list_face_ids(after_id=after_id, limit=IDS_PER_QUERY)
                valid_ids = self._find_valid_vectors(tx, face_ids)
                crops = tx.faces.get_crops(face_ids) if verify_crops else {}
            if not face_ids:
                break
            if verify_crops:
                valid_ids &= _find_valid_crops(crops)
            self._decoder.report_suspects(set(face_ids) - valid_ids)
            after_id = face_ids[-1]
        self.repair_reported_faces()

    def repair_reported_faces(self) -> bool:
        """Verify and repair the faces that readers have reported. Return whether any was repaired.

        A failure, such as a full disk or missing weights, is logged and not raised, because readers
        exclude damaged faces in any case.
        """
        repaired_count = 0
        for face_ids in split_into_batches(self._decoder.pop_suspects()):
            try:
                repaired_count += self._repair_batch(face_ids)
            except (ModelError, StoreError) as error:
                log.warning("Cannot repair the damaged faces with ids %s: %s", face_ids, error)
        return repaired_count > 0

    def _repair_batch(self, face_ids: Sequence[int]) -> int:
        with self._store.read() as tx:
            state, faces = tx.state.get_state(), tx.damage.get_references(face_ids)
            valid_vector_ids = self._find_valid_vectors(tx, face_ids)
            crops = tx.faces.get_crops(face_ids)
            known_damage = set(tx.damage.list_damaged_crops())
        valid_crop_ids = _find_valid_crops(crops)
        repairable_ids = valid_crop_ids - valid_vector_ids
        vectors = self._embed_crops(state, {face_id: crops[face_id] for face_id in repairable_ids})
        damaged_crops = [
            DamagedCrop(face, face.id in valid_vector_ids)
            for face in faces
            if face.id not in vectors and face.id not in valid_vector_ids & valid_crop_ids
        ]
        self._log_damaged_crops(damaged_crops)
        if not vectors and known_damage.issuperset(damaged_crops):
            return 0
        with self._store.write() as tx:
            fingerprint = tx.state.get_state().fingerprint
            if fingerprint is None or fingerprint != state.fingerprint:
                return 0  # a conversion has replaced every vector
            existing = {face.id: face for face in tx.damage.get_references(face_ids)}
            repaired = [face for face in existing.values() if face.id in vectors]
            for face in repaired:
                tx.damage.replace_vector(face.id, fingerprint, vectors[face.id])
                _increment_revision(tx, face)
            for crop in damaged_crops:
                if crop.face.id in existing:
                    _record_damaged_crop(tx, crop)
        for face in repaired:
            log.warning("Recomputed the damaged feature vector of %s from its crop", face)
        return len(repaired)

    def _find_valid_vectors(self, tx: Transaction, face_ids: Sequence[int]) -> set[int]:
        rows, _ = self._decoder.select_valid_rows(tx.damage.read_vector_rows(face_ids))
        return {row.face_id for row in rows}

    def _embed_crops(self, state: StoreState, crops: dict[int, bytes]) -> dict[int, Vectors]:
        """Return the vector of each crop that yields a valid one."""
        if not crops or state.pipeline_config is None:
            return {}
        pipeline = self._pipelines.get_pipeline(state.pipeline_config)
        if pipeline.spec.fingerprint != state.fingerprint:
            raise ModelError(f"the embedder does not have fingerprint={state.fingerprint!r}")
        vectors = {face_id: pipeline.embed_crop(jpeg) for face_id, jpeg in crops.items()}
        return {
            face_id: vector
            for face_id, vector in vectors.items()
            if vector is not None and (state.pipeline_config.cropped or vector.any())
        }

    def _log_damaged_crops(self, crops: Sequence[DamagedCrop]) -> None:
        for crop in crops:
            if (key := (crop.face.id, crop.has_valid_vector)) not in self._logged_crops:
                self._logged_crops.add(key)
                log.warning("The %s", crop)


def _find_valid_crops(crops: dict[int, bytes]) -> set[int]:
    from stream_pca.vision.jpeg import decode_jpeg

    return {face_id for face_id, jpeg in crops.items() if decode_jpeg(jpeg) is not None}


def _increment_revision(tx: Transaction, face: FaceReference) -> None:
    """Make every process reload the part of its snapshot that contains `face`."""
    if face.person_id is not None:
        tx.people.mark_changed(face.person_id)
    elif face.role is FaceRole.NON_FACE:
        tx.state.increment_revision()


def _record_damaged_crop(tx: Transaction, crop: DamagedCrop) -> None:
    if crop.has_valid_vector or crop.face.role is FaceRole.ENROLLED:
        tx.damage.add_damaged_crop(crop)
    else:  # the face is unusable, and `forget` could not match it to a person
        tx.faces.remove_faces([crop.face.id])
