"""`SearchService`: finds the past sightings of a face."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from stream_pca.errors import InputError, StoreError, UsageError
from stream_pca.recognition import pose
from stream_pca.recognition.snapshot import ModelSnapshot
from stream_pca.recognition.subjects import FaceCandidate, select_dominant_face
from stream_pca.records.audit import AuditAction
from stream_pca.records.faces import Face
from stream_pca.records.gallery import FaceRole
from stream_pca.records.images import Vectors
from stream_pca.records.results import IngestResult
from stream_pca.records.sightings import SightingFilter
from stream_pca.schemas.search import PhotoSearch, SearchFace, SightingMatch
from stream_pca.services.extraction import compute_center_distance
from stream_pca.services.identification import detect_photo_faces
from stream_pca.services.inputs import MediaInput
from stream_pca.services.model.loader import ModelLoader
from stream_pca.services.retention.service import RetentionService
from stream_pca.services.search.index import IndexVersion, check_is_current
from stream_pca.services.search.retrieval import RetrievedSighting, SightingRetriever
from stream_pca.services.search.strangers import StrangerService
from stream_pca.services.sightings import resolve_filter
from stream_pca.storage import Store, Transaction
from stream_pca.vision.jpeg import encode_jpeg

log = logging.getLogger(__name__)

GALLERY_RATE_FRACTION = 0.25
"""The part of `false_name_rate` that the comparison of a photo with the gallery may use."""


@dataclass(frozen=True, eq=False)
class SearchService:
    """Searches the sightings whose faces have not expired. A search stores only its audit entry."""

    store: Store
    retention: RetentionService
    model_loader: ModelLoader
    strangers: StrangerService

    def search_photo(
        self, media: MediaInput, face_number: int | None = None, limit: int | None = None
    ) -> PhotoSearch:
        """Search for the face `face_number` of a photo, or by default for its dominant face.

        If no face is dominant, the result lists the faces, and nothing is searched.

        Raises
        ------
        InputError
            If `media` cannot be read, is a video, or shows no face.
        UsageError
            If `face_number` or `limit` is out of range.
        """
        if limit is not None and limit < 1:
            raise UsageError(f"limit must be at least 1, got {limit}")
        snapshot, pipeline = self.model_loader.ensure_model_loaded()
        image, faces = detect_photo_faces(pipeline, media)
        if not (faces := sorted(faces, key=lambda face: face.box.x)):
            raise InputError(f"{media.label}: no face was found")
        if face_number is None:
            face_number = _find_dominant_face(faces, image.shape[1], image.shape[0])
        elif not 1 <= face_number <= len(faces):
            raise UsageError(f"face must be from 1 to {len(faces)}, got {face_number}")
        choices = tuple(SearchFace(face.box, encode_jpeg(face.crop)) for face in faces)
        if face_number is None:
            return PhotoSearch(media.label, choices, None, [])
        selected = [faces[face_number - 1]]
        (embedding,) = pipeline.embed_faces(selected)
        sightings = self.search_embedding(
            snapshot, embedding, limit, is_side_view=pose.is_side_view(selected)
        )
        return PhotoSearch(media.label, choices, face_number, sightings)

    def search_embedding(
        self,
        snapshot: ModelSnapshot,
        embedding: Vectors,
        limit: int | None = None,
        *,
        is_side_view: bool = False,
    ) -> list[SightingMatch]:
        """Return up to `limit` sightings of the face with `embedding`, most similar first."""
        rate = snapshot.matcher.false_name_rate
        gallery = replace(snapshot.matcher, false_name_rate=GALLERY_RATE_FRACTION * rate)
        match = gallery.match_face(embedding, is_side_view=is_side_view)
        person_id = match.person_id if match.accepted else None
        is_warped = is_side_view and snapshot.spec.alignment == "mean_face"
        while True:
            index = self.strangers.index.refresh(snapshot)
            with self.store.read() as tx:
                retriever = self._create_retriever(tx, snapshot, index)
                retriever = replace(retriever, is_warped_side_view=is_warped)
                known_faces = _read_enrolled_mean(tx, person_id) if person_id else []
                found = retriever.find_sightings(embedding, known_faces, limit)
                sightings = _read_sightings(tx, found)[:limit]
            if not self.strangers.repair_reported_faces():
                break
        self._record_search(person_id, sightings)
        return sightings

    def search_person(self, name: str | None, person_id: int | None) -> list[SightingMatch]:
        """Return the strangers' sightings that show an enrolled person, most similar first.

        Each passes the threshold of a search, and would be given that name by the current gallery.
        Raises `NotFoundError` for an unknown person.
        """
        with self.store.read() as tx:
            person_id = resolve_filter(tx, SightingFilter(name, person_id=person_id)).person_id
        if person_id is None:
            raise UsageError("either name or person_id is required")
        sightings = self._find_earlier_sightings(person_id)
        self._record_search(person_id, sightings)
        return sightings

    def add_earlier_sightings(self, result: IngestResult) -> IngestResult:
        """Return the `result` of an enrollment with the ids that `search_person` would find."""
        if not result.added or result.person_id is None:
            return result
        try:
            sightings = self._find_earlier_sightings(result.person_id)
        except StoreError as error:  # the enrollment is committed
            log.warning("Earlier sightings were not searched: %s", error)
            return result
        return replace(result, earlier_sightings=tuple(each.id for each in sightings))

    def _find_earlier_sightings(self, person_id: int) -> list[SightingMatch]:
        with self.store.read() as tx:
            if not tx.faces.count_faces(FaceRole.SIGHTED):
                return []
        snapshot = self.model_loader.ensure_snapshot_loaded(load_gallery=False)
        index = self.strangers.index.refresh(snapshot)
        with self.store.read() as tx:
            retriever = replace(self._create_retriever(tx, snapshot, index), strangers_only=True)
            means = _read_enrolled_mean(tx, person_id)
            found = retriever.find_sightings(means[0]) if means else []
        if not found:  # the usual case, which needs no gallery
            return []
        matcher = self.model_loader.ensure_snapshot_loaded().matcher
        with self.store.read() as tx:
            check_is_current(tx, index)
            matches = {each: matcher.match_face(each.embeddings) for each in found}
            found = [e for e, m in matches.items() if m.accepted and m.person_id == person_id]
            return _read_sightings(tx, found)

    def _create_retriever(
        self, tx: Transaction, snapshot: ModelSnapshot, index: IndexVersion
    ) -> SightingRetriever:
        check_is_current(tx, index)
        rate = (1 - GALLERY_RATE_FRACTION) * snapshot.matcher.false_name_rate
        cutoff = self.retention.get_crop_cutoff(tx)
        return SightingRetriever(tx, snapshot.comparator, index, cutoff, rate)

    def _record_search(self, person_id: int | None, sightings: Sequence[SightingMatch]) -> None:
        with self.store.write() as tx:
            tx.audit.record_action(
                AuditAction.SEARCH,
                person_id=person_id,
                result_count=len(sightings),
                best_sighting_id=sightings[0].id if sightings else None,
            )


def _find_dominant_face(faces: Sequence[Face], width: int, height: int) -> int | None:
    """Return the number, from 1, of the face that enrollment would select."""
    candidates = [
        FaceCandidate(face.box, (), None, compute_center_distance(face.box, width, height))
        for face in faces
    ]
    dominant = select_dominant_face(candidates)
    return candidates.index(dominant) + 1 if dominant else None


def _read_enrolled_mean(tx: Transaction, person_id: int) -> list[Vectors]:
    """Return the mean of a person's enrolled embeddings, or nothing if they have none."""
    identities = tx.embeddings.iterate_identities({person_id: ""})
    return [np.mean(identity.faces.embeddings, axis=0) for identity in identities]


def _read_sightings(tx: Transaction, found: Sequence[RetrievedSighting]) -> list[SightingMatch]:
    sightings = tx.events.get_sightings([each.id for each in found])
    return [
        SightingMatch(**dict(sightings[each.id]), similarity=round(each.similarity, 4))
        for each in found
        if each.id in sightings
    ]
