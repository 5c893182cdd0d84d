"""The decision whether a past sighting shows the face of a query."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from stream_pca.recognition.impostor_excess import ImpostorExcess
from stream_pca.recognition.similarity import FaceComparator
from stream_pca.recognition.threshold import (
    MIN_COHORT_SIZE,
    NORMAL_STD_TO_SCALE_RATIO,
    SAFETY_FACTOR,
    ThresholdInputs,
    compute_threshold,
    estimate_cohort_moments,
)
from stream_pca.records.images import Vectors
from stream_pca.vectors.calibration import estimate_max_location

TOP_COHORT_SIZE, MIN_TAIL_COHORT_SIZE = 16, 24
"""A tail is fitted to the 16 most similar of at least 24 people. That is twice a gallery's count,
because several of them can be unrecognized faces of the person sought."""

SIDE_VIEW_SIMILARITY = 0.4
"""The score that two side views reach by their pose alone, once warped onto a frontal mean face."""

_NO_SCORES = np.empty(0, np.float32)


@dataclass(frozen=True, eq=False)
class SightingMatcher:
    """Compares a query with sightings, at one false-positive rate for all comparisons together."""

    comparator: FaceComparator
    false_name_rate: float
    comparison_count: int
    """The Bonferroni correction divides `false_name_rate` by this."""
    get_cohort: Callable[[], Vectors]
    """Returns one normalized face of each of several sighted people, who may include the one
    sought. It is called at most once, and only if a score reaches `min_threshold`."""
    excess_energy_ratio: float
    """That of the face that is sought. See `Whitener.compute_excess_energy_ratio`."""
    is_warped_side_view: bool = False
    """Whether that face is seen from the side, and its embedder aligns to the mean face."""

    @cached_property
    def min_threshold(self) -> float:
        """A lower bound on the threshold, whatever the query and the cohort."""
        profile = self.comparator.profile
        profile = replace(profile, initial_tail_scale=profile.tail_scale, small_gallery_margin=0.0)
        inputs = self._create_inputs(_NO_SCORES, ImpostorExcess(), 0.0)
        return compute_threshold(profile, self.false_name_rate, inputs).score

    def compute_scores(self, query: Vectors, faces: Mapping[int, Vectors]) -> dict[int, float]:
        """Return the cosine between the embedding `query` and the mean of each value of `faces`."""
        (direction,) = self.comparator.whitener.normalize_vectors(query)
        scores = self.comparator.compute_sighting_means(faces) @ direction
        return dict(zip(faces, np.minimum(scores, 1).tolist(), strict=True))

    def select_matches(self, query: Vectors, faces: Mapping[int, Vectors]) -> dict[int, float]:
        """Return the scores of `compute_scores` that reach the threshold."""
        whitener, scores = self.comparator.whitener, self.compute_scores(query, faces)
        if all(score < self.min_threshold for score in scores.values()):
            return {}
        cohort_scores = self._cohort @ whitener.normalize_vectors(query)[0]
        # A member of the cohort who would be accepted is the person sought, and no impostor.
        cohort_scores = cohort_scores[cohort_scores < self._compute_threshold(_NO_SCORES)]
        threshold = self._compute_threshold(cohort_scores)
        matches = {key: score for key, score in scores.items() if score >= threshold}
        for key in list(matches) if self.excess_energy_ratio else ():
            ratio = whitener.compute_excess_energy_ratio(whitener.whiten_vectors(faces[key]))
            outlier_similarity = math.sqrt(self.excess_energy_ratio * ratio)
            if matches[key] < self._compute_threshold(cohort_scores, outlier_similarity):
                del matches[key]
        return matches

    @cached_property
    def _cohort(self) -> Vectors:
        return self.get_cohort()

    @cached_property
    def _impostor_excess(self) -> ImpostorExcess:
        profile = self.comparator.profile
        return ImpostorExcess.from_evidence(profile, self._cohort.shape[1], self._cohort)

    def _create_inputs(
        self, cohort_scores: Vectors, excess: ImpostorExcess, outlier_similarity: float
    ) -> ThresholdInputs:
        if self.is_warped_side_view:
            outlier_similarity = max(outlier_similarity, SIDE_VIEW_SIMILARITY)
        return ThresholdInputs(
            gallery_size=len(cohort_scores) + 1,
            comparison_count=self.comparison_count,
            excess=excess,
            is_side_view=False,
            template_concentration=1.0,
            outlier_similarity=outlier_similarity,
            top_cohort_scores=_NO_SCORES,
            sampled_cohort_scores=cohort_scores,
            stranger_scores=_NO_SCORES,
        )

    def _compute_threshold(self, cohort_scores: Vectors, outlier_similarity: float = 0.0) -> float:
        profile = self.comparator.profile
        inputs = self._create_inputs(cohort_scores, self._impostor_excess, outlier_similarity)
        threshold = compute_threshold(profile, self.false_name_rate, inputs).score
        if len(cohort_scores) < MIN_COHORT_SIZE:
            return threshold
        # Every sighting may share the query's camera, and such scores have an exponential tail.
        mean, std = estimate_cohort_moments(profile, inputs)
        location, scale = mean, std / NORMAL_STD_TO_SCALE_RATIO
        if len(cohort_scores) >= MIN_TAIL_COHORT_SIZE:
            # Those who also share its pose are a separate mode, which the moments understate.
            top_location = estimate_max_location(np.sort(cohort_scores)[-TOP_COHORT_SIZE:], scale)
            location = max(location, top_location - scale * math.log(len(cohort_scores)))
        log_ratio = math.log(self.comparison_count / (SAFETY_FACTOR * self.false_name_rate))
        return max(threshold, math.tanh(location + scale * log_ratio))
