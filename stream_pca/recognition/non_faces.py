"""Suppression of the detections that the user dismissed as not a face."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from stream_pca.recognition.similarity import FaceComparator
from stream_pca.records.gallery import EmbeddingBatch
from stream_pca.records.images import Box, Vectors

MAX_NON_FACES = 300
"""Number of newest dismissed faces that are compared with each detection."""

UNCONDITIONAL_PERIOD_S = 24 * 3600
"""For this long after a dismissal, a similar detection is suppressed at any position."""

DUPLICATE_FRACTION = 0.85
"""A duplicate image scores this fraction of the way from the same-identity threshold to 1."""


@dataclass(frozen=True, eq=False)
class _DismissedDetection:
    normalized_embedding: Vectors
    box: Box | None
    dismissed_at: float


@dataclass(frozen=True, eq=False)
class NonFaceFilter:
    """Suppresses fixed objects permanently, and anything else for `UNCONDITIONAL_PERIOD_S`.

    The embedding alone cannot distinguish a poster from a visitor who was dismissed by mistake.
    A fixed object has the dismissed position, and is a static track or a duplicate image.
    """

    detections: Sequence[_DismissedDetection] = ()

    @classmethod
    def from_faces(
        cls,
        comparator: FaceComparator,
        faces: EmbeddingBatch,
        dismissals: Mapping[int, tuple[Sequence[int] | None, float]],
    ) -> Self:
        """Create a filter. `dismissals` maps a face id to its optional box and dismissal time."""
        if not faces.face_ids:
            return cls()
        normalized, detections = comparator.whitener.normalize_vectors(faces.embeddings), []
        for face_id, embedding in zip(faces.face_ids, normalized, strict=True):
            box, timestamp = dismissals[face_id]
            detections.append(_DismissedDetection(embedding, Box(*box) if box else None, timestamp))
        return cls(detections)

    def is_suppressed(
        self,
        comparator: FaceComparator,
        embeddings: Vectors,
        box: Box,
        now: float,
        *,
        is_static: bool,
    ) -> bool:
        """Test the (m, dimension) `embeddings` of a detection at `box`, at the epoch time `now`."""
        if not self.detections:
            return False
        (mean,) = comparator.whitener.normalize_vectors(embeddings.mean(axis=0, keepdims=True))
        threshold = comparator.profile.same_identity_threshold
        duplicate_threshold = threshold + DUPLICATE_FRACTION * (1 - threshold)
        for dismissed in self.detections:
            score = float(mean @ dismissed.normalized_embedding)
            is_recent = abs(now - dismissed.dismissed_at) < UNCONDITIONAL_PERIOD_S
            is_at_position = dismissed.box is None or is_same_position(dismissed.box, box)
            # The mean of several observations has less noise, so it scores high for a visitor too.
            is_duplicate = len(embeddings) == 1 and score >= duplicate_threshold
            is_fixed = is_at_position and (is_static or is_duplicate)
            if score >= threshold and (is_recent or is_fixed):
                return True
        return False


def is_same_position(first: Box, second: Box) -> bool:
    """Return whether no coordinate differs by half the width of `first` or more."""
    return max(abs(a - b) for a, b in zip(first, second, strict=True)) < first.w / 2
