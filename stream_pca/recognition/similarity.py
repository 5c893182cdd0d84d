"""Comparisons between faces that do not depend on the gallery."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from stream_pca.recognition.impostor_excess import ImpostorExcess
from stream_pca.recognition.templates import compute_group_means
from stream_pca.records.embedders import CalibrationProfile
from stream_pca.records.gallery import EmbeddingBatch
from stream_pca.records.images import Vectors
from stream_pca.subspace import Subspace
from stream_pca.vectors.clustering import cluster_vectors
from stream_pca.vectors.whitening import Whitener

MAX_STRANGER_GROUPS, MAX_DISTINCT_STRANGERS = 300, 100
"""Number of newest groups that are clustered into people, and number of people that are kept."""

SAME_IDENTITY_Z_SCORE = 3.0
"""The number of deviations by which `same_identity_threshold` rises for a weak embedder."""

MIN_GROUPS_FOR_OUTLIERS = 3
"""If two groups differ, neither can be identified as the outlier."""

OUTLIER_SIMILARITY_RATIO, OUTLIER_MARGIN_SCALES = 0.35, 7
"""An outlier's mean score against the other groups is below this fraction of their mean pairwise
score, and this many tail scales below it. Groups that are all dissimilar have no outlier."""


@dataclass(frozen=True, eq=False)
class FaceComparator:
    """The similarity measure of one generation, and the same-identity decisions on it. Immutable.

    Arguments named `embeddings` are the (m, dimension) embeddings of m observations of one face.
    "Group means" are results of `compute_group_means`.
    """

    subspace: Subspace
    whitener: Whitener
    profile: CalibrationProfile

    @classmethod
    def from_subspace(cls, subspace: Subspace, profile: CalibrationProfile) -> Self:
        """Whiten with `subspace`, as far as `profile` allows."""
        weight = subspace.total_weight
        shrinkage_weight = weight / (weight + profile.shrinkage_pseudocount) if weight else 0.0
        moments, regularization = profile.pretrained_moments, profile.whitening_regularization
        if moments is not None and profile.clamp_to_pretrained:
            whitener = Whitener.from_clamped_subspace(subspace, moments, regularization)
            whitener = replace(whitener, block_size=profile.block_size)
        else:
            whitener = Whitener.from_subspace(
                subspace,
                regularization,
                shrinkage_weight,
                limit_energy=moments is not None,
                centers_rows=profile.ignores_brightness,
            )
        factor = 1 - profile.whitening_discount * shrinkage_weight
        excess = ImpostorExcess.from_evidence(profile, subspace.n_features)
        adapted = replace(
            profile,
            same_identity_threshold=excess.raise_threshold(
                profile.same_identity_threshold, SAME_IDENTITY_Z_SCORE
            ),
            same_camera_location=factor * profile.same_camera_location,
            small_gallery_margin=factor * profile.small_gallery_margin,
        )
        return cls(subspace, whitener, adapted)

    @property
    def track_split_threshold(self) -> float:
        """The pairwise score at which two observations of a track show the same person."""
        return self.profile.same_identity_threshold

    def compute_pairwise_scores(self, embeddings: Vectors) -> Vectors:
        """Return the (m, m) scores between the observations of one track."""
        normalized = self.whitener.normalize_vectors(embeddings)
        return normalized @ normalized.T

    def compute_group_means(self, faces: EmbeddingBatch) -> Vectors:
        """Return one normalized row per group, in order of first appearance. There may be none."""
        return compute_group_means(faces, self.whitener)

    def compute_sighting_means(self, faces: Mapping[int, Vectors]) -> Vectors:
        """Return one normalized row for the `embeddings` in each value of `faces`."""
        means = np.array([embeddings.mean(axis=0) for embeddings in faces.values()], np.float32)
        return self.whitener.normalize_vectors(means)

    def is_same_identity(self, embeddings: Vectors, other_embeddings: Vectors) -> bool:
        """Return whether two faces show one person, as in a repeated sighting."""
        return self.compare_identities(embeddings, [other_embeddings])[0]

    def compare_identities(self, embeddings: Vectors, others: Sequence[Vectors]) -> list[bool]:
        """Return `is_same_identity` for each of `others`, at little more than the cost of one."""
        means = np.array([each.mean(axis=0) for each in (embeddings, *others)])
        normalized = self.whitener.normalize_vectors(means)
        scores = normalized[1:] @ normalized[0]
        return list(map(bool, scores >= self.profile.same_identity_threshold))

    def count_earlier_repeats(self, means: Vectors, earlier_means: Vectors) -> NDArray[np.intp]:
        """For each of the group `means`, count the earlier groups that show the same person.

        The earlier groups are all of `earlier_means` and the preceding rows of `means`.
        """
        scores = means @ np.vstack([earlier_means, means]).T
        is_repeat = np.tril(scores >= self.profile.same_identity_threshold, len(earlier_means) - 1)
        return np.asarray(is_repeat.sum(axis=1))

    def select_distinct_strangers(self, faces: EmbeddingBatch) -> Vectors:
        """Return the newest face of each person, normalized, so that a regular counts once."""
        newest_rows: dict[bytes, int] = {}
        for row in np.argsort(faces.face_ids)[::-1]:
            newest_rows.setdefault(faces.group_ids[row], row)
        rows = list(newest_rows.values())[:MAX_STRANGER_GROUPS]
        normalized = self.whitener.normalize_vectors(faces.embeddings[rows])
        clusters = cluster_vectors(normalized, self.profile.same_identity_threshold)
        return normalized[[cluster[0] for cluster in clusters[:MAX_DISTINCT_STRANGERS]]]

    def find_outlier_groups(self, faces: EmbeddingBatch) -> list[bytes]:
        """Return the ids of the groups that are dissimilar to the rest of one person's `faces`."""
        means = self.compute_group_means(faces)
        if (count := len(means)) < MIN_GROUPS_FOR_OUTLIERS:
            return []
        score_sums = means @ means.sum(axis=0) - 1
        # Mean scores of the pairs that include each group, and of the pairs that exclude it.
        included = score_sums / (count - 1)
        excluded = (score_sums.sum() - 2 * score_sums) / ((count - 1) * (count - 2))
        margin = OUTLIER_MARGIN_SCALES * self.profile.tail_scale
        is_outlier = included < np.minimum(OUTLIER_SIMILARITY_RATIO * excluded, excluded - margin)
        group_ids = list(dict.fromkeys(faces.group_ids))
        return [group_ids[row] for row in np.flatnonzero(is_outlier)]
