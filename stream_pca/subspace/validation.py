"""Validation of the arguments of the `spectrum` functions, and their conversion to `Subspace`."""

from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from stream_pca.subspace.components import FloatArray
from stream_pca.subspace.incremental import Subspace


class FittedEstimator(Protocol):
    """The structural type of a fitted `StreamingPCA`, which avoids importing scikit-learn."""

    subspace_: Subspace


Model = Subspace | FittedEstimator


def get_subspace(data_or_model: object) -> Subspace | None:
    """Return the subspace of a model, or None for data.

    Raises `ValueError` for an estimator that is not a fitted `StreamingPCA`.
    """
    subspace = getattr(data_or_model, "subspace_", data_or_model)
    if isinstance(subspace, Subspace):
        return subspace
    if hasattr(data_or_model, "fit"):
        raise ValueError(f"expected a fitted StreamingPCA, got {data_or_model!r}")
    return None


def validate_matrix(data: object) -> FloatArray:
    """Return `data` as an (n, d) float64 matrix. Raises `ValueError` unless finite with d > 0."""
    rows = np.asarray(data, np.float64)
    if rows.ndim != 2 or not rows.shape[1]:
        raise ValueError(f"expected a matrix of shape (n_samples, n_features), got {rows.shape}")
    if not np.isfinite(rows).all():
        raise ValueError(f"the matrix of shape {rows.shape} contains NaN or infinity")
    return rows


def drop_duplicate_rows(rows: FloatArray) -> FloatArray:
    """Return the unique rows of `rows`, in order of first occurrence."""
    # Adding zero converts -0.0 to 0.0, so that equal rows have equal bytes.
    return rows[list({(row + 0.0).tobytes(): index for index, row in enumerate(rows)}.values())]


def fit_exact_pca(rows: FloatArray, groups: ArrayLike | None = None) -> Subspace:
    """Fit a full-rank float64 PCA to `rows` (n, d), with equal weight for each of `groups`."""
    weights = None
    if groups is not None:
        _, inverse, sizes = np.unique(np.asarray(groups), return_inverse=True, return_counts=True)
        weights = 1 / sizes[inverse]
    empty = Subspace.create_empty(rows.shape[1], np.float64)
    return empty.update(rows, rank=empty.n_features, weights=weights, groups=groups)
