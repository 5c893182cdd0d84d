"""Sample weights of a batch under grouping and exponential decay."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from stream_pca.subspace.components import FloatArray


@dataclass(frozen=True, eq=False)
class BatchWeights:
    """The weights of a batch of n rows, decayed to the end of that batch."""

    row_weights: FloatArray  # (n,)
    group_weights: FloatArray  # (n,) each group's sum at the index of its first row, otherwise 0
    nonzero_count: int  # rows with a nonzero weight before decay
    decay_factor: float  # multiplies the weights of all earlier batches


def validate_weights(row_count: int, weights: ArrayLike | None) -> FloatArray:
    """Return `weights` as a (row_count,) float64 array, or ones if `weights` is None.

    Raises `ValueError` for another shape, or for a negative or non-finite weight.
    """
    array = np.ones(row_count) if weights is None else np.asarray(weights, np.float64)
    if array.shape != (row_count,):
        raise ValueError(f"weights must have shape ({row_count},), got {array.shape}")
    if not (is_valid := np.isfinite(array) & (array >= 0)).all():
        raise ValueError(f"weights must be finite and non-negative, got {array[~is_valid][0]}")
    return array


def compute_batch_weights(
    row_count: int, weights: ArrayLike | None, groups: ArrayLike | None, half_life: float | None
) -> BatchWeights:
    """Compute the weights of a batch. See `Subspace.update` for the parameters and exceptions.

    Decay also applies within the batch, so the result does not depend on batch boundaries.
    """
    if half_life is not None and not half_life > 0:
        raise ValueError(f"half_life must be positive, got {half_life}")
    row_weights = validate_weights(row_count, weights)
    nonzero_count = int(np.count_nonzero(row_weights))

    # The index of its first row identifies a group, which also sorts the groups by arrival.
    group_indices = np.arange(row_count)
    if groups is not None:
        labels = np.asarray(groups)
        if labels.shape != (row_count,):
            raise ValueError(f"groups must have shape ({row_count},), got {labels.shape}")
        _, first_indices, inverse = np.unique(labels, return_index=True, return_inverse=True)
        group_indices = first_indices[inverse]
    sums: FloatArray = np.bincount(group_indices, row_weights, row_count).astype(np.float64)
    if half_life is None:
        return BatchWeights(row_weights, sums, nonzero_count, 1.0)

    arrival_order = np.cumsum(sums > 0)
    group_count = int(arrival_order.max(initial=0))
    decay = 0.5 ** ((group_count - arrival_order) / half_life)
    row_weights = row_weights * decay[group_indices]
    return BatchWeights(row_weights, sums * decay, nonzero_count, 0.5 ** (group_count / half_life))
