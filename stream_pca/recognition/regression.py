"""The regression gate that a new generation must pass to replace the serving one."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from stream_pca.recognition.similarity import FaceComparator
from stream_pca.recognition.templates import (
    build_templates,
    compute_direction_starts,
    compute_group_means_by_batch,
    dequantize_templates,
)
from stream_pca.records.gallery import EnrolledIdentity
from stream_pca.records.images import Vectors
from stream_pca.subspace import Subspace
from stream_pca.vectors.whitening import l2_normalize

MIN_RETAINED_FRACTION, MIN_EXPLAINED_VARIANCE = 0.4, 0.1
"""A subspace must keep 0.4 of the serving explained variance ratio, unless that is below 0.1."""

MIN_SERVING_WEIGHT = 200
"""A subspace of fewer people overfits its training faces, so it is not a valid baseline."""

PROBES_PER_IDENTITY = 5

MAX_ACCURACY_LOSS, MAX_Z_SCORE = 0.15, 3.0
"""A loss of rank-1 accuracy is a regression if it exceeds both, the latter in McNemar's test."""


def detect_model_regression(
    candidate: FaceComparator, serving: FaceComparator, identities: Sequence[EnrolledIdentity]
) -> str | None:
    """Check whether a new generation is significantly worse than the serving one.

    Parameters
    ----------
    candidate, serving : FaceComparator
        The comparators of the two generations.
    identities : sequence of EnrolledIdentity
        A sample of the gallery. May be empty.

    Returns
    -------
    str or None
        The reason for rejecting `candidate`, as released text for the user. None if it passes.
    """
    if not candidate.whitener.is_finite:
        return "its basis holds values that are not numbers"
    if not identities:
        return None
    after, before = (_evaluate_rank_one(each, identities) for each in (candidate, serving))
    lost, gained = int((before & ~after).sum()), int((after & ~before).sum())
    if lost - gained > max(MAX_ACCURACY_LOSS * len(after), MAX_Z_SCORE * math.sqrt(lost + gained)):
        return (
            f"it matches {after.sum()} of {len(after)} enrolled faces to the right person, "
            f"and the serving one {before.sum()}"
        )
    return _detect_variance_regression(candidate.subspace, serving.subspace, identities)


def _detect_variance_regression(
    candidate: Subspace, serving: Subspace, identities: Sequence[EnrolledIdentity]
) -> str | None:
    """Compare explained variance. This needs only one face, and whitening cannot mask it."""
    if serving.total_weight < MIN_SERVING_WEIGHT:
        return None
    embeddings = np.concatenate([identity.faces.embeddings[:1] for identity in identities])
    # At a rank near n_features, every subspace explains all of the variance.
    rank = min(candidate.n_components, serving.n_components, serving.n_features // 4)
    total = _compute_reconstruction_error(serving, 0, embeddings) or 1.0
    after, before = (
        max(1 - _compute_reconstruction_error(subspace, rank, embeddings) / total, 0)
        for subspace in (candidate, serving)
    )
    if before >= MIN_EXPLAINED_VARIANCE and after < MIN_RETAINED_FRACTION * before:
        return f"it explains {after:.0%} of the enrolled faces, and the serving one {before:.0%}"
    return None


def _evaluate_rank_one(
    comparator: FaceComparator, identities: Sequence[EnrolledIdentity]
) -> NDArray[np.bool_]:
    """Return whether each leave-one-out probe ranks its own identity first."""
    templates = build_templates(identities, comparator.whitener)
    directions, starts = dequantize_templates(templates), compute_direction_starts(templates)
    probes, columns, own_scores = [], [], []
    batches = [identity.faces for identity in identities]
    for column, means in enumerate(compute_group_means_by_batch(batches, comparator.whitener)):
        if len(means) > 1:
            rows = means[:PROBES_PER_IDENTITY]
            probes.append(rows)
            columns += [column] * len(rows)
            own_scores += list((rows * l2_normalize(means.sum(axis=0) - rows)).sum(axis=1))
    if not probes:
        return np.empty(0, bool)
    scores = np.maximum.reduceat(np.concatenate(probes) @ directions.T, starts, axis=1)
    scores[np.arange(len(columns)), columns] = own_scores
    return np.asarray(scores.argmax(axis=1) == columns, bool)


def _compute_reconstruction_error(subspace: Subspace, rank: int, embeddings: Vectors) -> float:
    """Return the sum of squared errors with the mean and the first `rank` components."""
    reconstructed = subspace.inverse_transform(subspace.transform(embeddings)[:, :rank])
    return float(np.square(embeddings - reconstructed).sum())
