"""Identification of a walking face by its best view.

A person who walks through changing light and distance resembles their enrolled face in only a part
of the track, so the median score of the track rejects them.
"""

import math
from dataclasses import dataclass

import numpy as np

from stream_pca.recognition.decision import Match
from stream_pca.recognition.matcher import GalleryMatcher
from stream_pca.records.images import Vectors

MIN_SUPPORT_FACTOR = 0.6
"""Scales `same_identity_threshold`. A view must be this similar to another observation of its
track, or it may show a person who passed in front."""


@dataclass
class PeakMatch:
    """The best-scoring view of one visit, which outlives the eviction of its observation."""

    score: float = -math.inf
    """Of the best view, against the gallery as it was when a view was last added."""
    _embedding: Vectors | None = None
    _view_count: int = 0

    def add_views(self, added: Vectors, embeddings: Vectors, matcher: GalleryMatcher) -> None:
        """Consider the rows `added`, which are among the visit's current `embeddings`."""
        self._view_count += len(added)
        comparator = matcher.comparator
        scores = comparator.compute_pairwise_scores(np.vstack([added, embeddings]))
        min_score = MIN_SUPPORT_FACTOR * comparator.track_split_threshold
        match_counts = (scores[: len(added), len(added) :] >= min_score).sum(axis=1)
        self._keep_best(list(added[match_counts > 1]), matcher)  # Each row also matches itself.

    def merge_views(self, other: "PeakMatch", matcher: GalleryMatcher) -> None:
        """Include the views of an earlier fragment of the visit."""
        self._view_count += other._view_count
        self._keep_best([] if other._embedding is None else [other._embedding], matcher)

    def find_match(self, embeddings: Vectors, matcher: GalleryMatcher) -> Match | None:
        """Return an accepted match of the best view or of the mean of `embeddings`, or None.

        Each view is one more chance for an impostor, so the threshold gets a Bonferroni correction.
        """
        views = [embeddings.mean(axis=0), *([] if self._embedding is None else [self._embedding])]
        match = max(map(matcher.match_face, views), key=lambda each: each.score)
        margin = matcher.comparator.profile.initial_tail_scale * math.log(self._view_count + 1)
        return match if match.is_accepted_with_margin(margin) else None

    def _keep_best(self, views: list[Vectors], matcher: GalleryMatcher) -> None:
        views = views if self._embedding is None else [self._embedding, *views]
        if scores := [matcher.match_face(view).score for view in views]:
            self.score = max(scores)
            self._embedding = views[scores.index(self.score)]
