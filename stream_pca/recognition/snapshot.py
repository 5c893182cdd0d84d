"""`ModelSnapshot`: all that is needed to identify a face, as one immutable value."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # the quick commands avoid importing NumPy
    from stream_pca.recognition.matcher import GalleryMatcher
    from stream_pca.recognition.non_faces import NonFaceFilter
    from stream_pca.recognition.similarity import FaceComparator
    from stream_pca.records.embedders import EmbedderSpec
    from stream_pca.records.images import Box, Vectors
    from stream_pca.records.model import Generation
    from stream_pca.records.pipeline import PipelineConfig
    from stream_pca.subspace import Subspace


@dataclass(frozen=True, eq=False)
class ModelSnapshot:
    """One generation, and the gallery at one revision. Any thread may use it without a lock."""

    pipeline_config: PipelineConfig
    generation: Generation
    spec: EmbedderSpec
    empty_matcher: GalleryMatcher
    """The generation with an empty gallery. Its identity changes only with the generation."""
    matcher: GalleryMatcher
    """`empty_matcher` until the gallery is loaded."""
    non_faces: NonFaceFilter
    unmatchable_ids: frozenset[int] = frozenset()
    """People who are absent from `matcher` because none of their faces has a valid embedding."""

    @property
    def comparator(self) -> FaceComparator:
        return self.empty_matcher.comparator

    @property
    def subspace(self) -> Subspace:
        return self.comparator.subspace

    @property
    def has_gallery(self) -> bool:
        return self.matcher is not self.empty_matcher

    def is_non_face(
        self, embeddings: Vectors, box: Box, now: float, *, is_static: bool = False
    ) -> bool:
        """Return whether a detection is suppressed. See `NonFaceFilter.is_suppressed`."""
        return self.non_faces.is_suppressed(
            self.comparator, embeddings, box, now, is_static=is_static
        )
