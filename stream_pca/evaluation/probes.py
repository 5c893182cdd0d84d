"""The embeddings of a probe file, which are extracted once and matched against many models."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from stream_pca.recognition.decision import Match, resolve_duplicate_identities
from stream_pca.recognition.matcher import GalleryMatcher
from stream_pca.recognition.pose import is_side_view
from stream_pca.recognition.subjects import FaceCandidate, exclude_static, select_dominant_face
from stream_pca.recognition.track_identity import select_matching_faces
from stream_pca.records.faces import Face
from stream_pca.records.gallery import FaceSample
from stream_pca.records.images import Vectors
from stream_pca.services.extraction import FaceExtractor
from stream_pca.vision.pipeline import FacePipeline


@dataclass(frozen=True, eq=False)
class SideViewSample(FaceSample):
    """A sample of a candidate for which `is_side_view` holds."""


class ProbeExtractor(FaceExtractor):
    """Keeps the observations that recognition uses, which may fail the quality gate."""

    def __init__(self, pipeline: FacePipeline) -> None:
        super().__init__(pipeline, max_samples_per_track=0)

    def create_samples(self, faces: Sequence[Face], group_id: bytes) -> tuple[FaceSample, ...]:
        """Embed the matching observations of `faces`. The crops are dropped to save memory."""
        selected = select_matching_faces(faces)
        sample_type = SideViewSample if is_side_view(selected) else FaceSample
        samples = self.pipeline.create_samples(selected, group_id)
        return tuple(sample_type(**vars(replace(sample, crop_jpeg=b""))) for sample in samples)


@dataclass(frozen=True, eq=False)
class Probe:
    """One labeled photo or clip."""

    person: str
    face_embeddings: tuple[Vectors, ...]
    """The subject's embeddings, then those of each concurrent face. Empty without a detection."""
    side_view_indices: frozenset[int] = frozenset()
    """The entries of `face_embeddings` that are side views."""

    @classmethod
    def from_candidates(cls, person: str, candidates: Sequence[FaceCandidate]) -> Self:
        """Select the subject by geometry, never by score: the dominant or the most central face."""
        if not candidates:
            return cls(person, ())
        faces = exclude_static(candidates)
        subject = select_dominant_face(faces) or min(faces, key=lambda face: face.center_distance)
        others = (face for face in faces if face is not subject and face.overlaps_in_time(subject))
        ordered = (subject, *others)
        side_view_indices = frozenset(
            index
            for index, face in enumerate(ordered)
            if any(isinstance(sample, SideViewSample) for sample in face.samples)
        )
        return cls(person, tuple(face.embeddings for face in ordered), side_view_indices)

    def match_subject(self, matcher: GalleryMatcher) -> Match | None:
        """Return the subject's match, or None if no face was detected."""
        matches = [
            matcher.match_face(embeddings, is_side_view=index in self.side_view_indices)
            for index, embeddings in enumerate(self.face_embeddings)
        ]
        return resolve_duplicate_identities(matches)[0] if matches else None
