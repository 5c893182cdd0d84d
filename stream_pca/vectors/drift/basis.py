"""A robust PCA that splits each vector into component scores and a whitened residual."""

from dataclasses import dataclass

import numpy as np

from stream_pca.records.images import Vectors
from stream_pca.subspace import FloatArray
from stream_pca.subspace.random_matrix import tracy_widom_threshold

MAX_STANDARD_SCORE = 1e6
"""Standardized values are clipped to this magnitude, so that their squares fit in float32."""

MIN_VARIANCE = 1e-5
"""A smaller fraction of the typical variance of a column is rounding error."""

MAX_ROW_WEIGHT = 3.0
"""Bounds the factor by which a row with a small residual is scaled up for the fit."""

MAX_RESIDUAL_SCORE = 6.0
"""Whitened coordinates are winsorized here, so that one heavy-tailed column is not a factor."""

MAX_NORM_DEVIATIONS = 3.0
"""The squared norm of a whitened residual is clipped this many standard deviations above normal."""

MIN_MEAN_SQUARE = 1e-3
"""A smaller whitened residual is rounding error, and is not scaled up."""

SPURIOUS_COMPONENT_RATE = 0.001
"""The probability that white noise adds a component to the basis."""


@dataclass(frozen=True, eq=False)
class Projection:
    """The decomposition of n vectors. Energies are squared norms in standardized units."""

    scores: Vectors
    """(n, signal_count) component scores of unit variance."""
    residuals: Vectors
    """(n, dimension) whitened residuals, scaled so that their norms have no heavy tail."""
    residual_energies: Vectors
    explained_energies: Vectors
    """Within the first `n_components` components."""
    total_energies: Vectors

    @property
    def explained_variance(self) -> float:
        """The explained variance ratio of all n vectors. 1 if they have no variance."""
        total = float(self.total_energies.sum(dtype=np.float64))
        explained = float(self.explained_energies.sum(dtype=np.float64))
        return min(explained / total, 1.0) if total else 1.0


class RobustBasis:
    """The components of `vectors` that lie above the Marchenko-Pastur edge.

    Parameters
    ----------
    vectors : ndarray of shape (n, dimension)
        At least 2 rows.
    n_components : int, optional
        The number of components that count as explained variance. By default `signal_count`.

    Attributes
    ----------
    signal_count : int
        The number of components above the edge: at most half of the dimension and of n.
    residual_dimension : int
    noise_level : float
        The mean variance of a residual direction, in the units of `vectors`.
    """

    def __init__(self, vectors: Vectors, n_components: int | None = None) -> None:
        exact_rows, dimension = vectors.astype(np.float64), vectors.shape[1]
        norms = np.linalg.norm(exact_rows - np.median(exact_rows, axis=0), axis=1)
        typical_norm = float(np.median(norms) or norms.max() or 1.0)
        weights = typical_norm / np.maximum(norms, typical_norm)
        mean, self._scale = weights @ exact_rows / weights.sum(), typical_norm / dimension**0.5
        self._mean = mean.astype(np.float32)
        rows = self._standardize(vectors)

        # The first pass only locates the signal. The second gives all residuals the same norm,
        # under which the Marchenko-Pastur law also holds for heavy-tailed noise.
        _, components, count = _fit_spectrum(rows * weights[:, None].astype(np.float32))
        norms = np.linalg.norm(rows @ components[:, count:], axis=1) + MIN_VARIANCE**0.5
        weights = np.minimum(np.median(norms) / norms, MAX_ROW_WEIGHT)
        variances, components, count = _fit_spectrum(rows * weights[:, None].astype(np.float32))

        self.signal_count, self.residual_dimension = count, dimension - count
        self.noise_level = float(variances[count:].mean()) * self._scale**2
        self._explained_count = n_components or count
        self._components = components[:, : max(count, self._explained_count)].copy()
        self._deviations = np.sqrt(variances[:count]).astype(np.float32)
        residual_axes = components[:, count:]
        gains = _shrink_variances(variances[count:], len(rows)).astype(np.float32) ** -0.5
        # ZCA whitening keeps the columns in place, which `MAX_RESIDUAL_SCORE` depends on.
        self._whitening = (residual_axes * gains) @ residual_axes.T
        # nu / (nu + residual_dimension) for Student's t with nu degrees of freedom, by moments.
        log_variance = float(np.log(self._compute_mean_squares(rows @ self._whitening)).var())
        normal_log_variance = 2 / self.residual_dimension
        self._normality = normal_log_variance / max(log_variance, normal_log_variance)

    def project_vectors(self, vectors: Vectors) -> Projection:
        """Decompose (n, dimension) `vectors`, at a cost of n * dimension^2."""
        rows = self._standardize(vectors)
        scores = rows @ self._components
        signal_scores, total_energies = scores[:, : self.signal_count], compute_energies(rows)
        residuals = self._normalize_rows(rows @ self._whitening)
        np.clip(residuals, -MAX_RESIDUAL_SCORE, MAX_RESIDUAL_SCORE, out=residuals)
        return Projection(
            scores=signal_scores / self._deviations,
            residuals=residuals,
            residual_energies=np.maximum(total_energies - compute_energies(signal_scores), 0),
            explained_energies=compute_energies(scores[:, : self._explained_count]),
            total_energies=total_energies,
        )

    def _standardize(self, vectors: Vectors) -> Vectors:
        with np.errstate(over="ignore"):
            rows = (vectors - self._mean).astype(np.float32, copy=False)
            rows /= np.float32(self._scale)
        return np.asarray(np.clip(rows, -MAX_STANDARD_SCORE, MAX_STANDARD_SCORE, out=rows))

    def _compute_mean_squares(self, whitened: Vectors) -> Vectors:
        return np.asarray(compute_energies(whitened) / self.residual_dimension + MIN_MEAN_SQUARE)

    def _normalize_rows(self, whitened: Vectors) -> Vectors:
        """Apply the weights of a Student's t M-estimator of scatter, in place.

        They are 1 for normal noise, which preserves power. For heavy tails they give each row the
        same norm (a spatial sign). Outliers are scaled down in both cases.
        """
        mean_squares = self._compute_mean_squares(whitened)
        divisors = self._normality + (1 - self._normality) * mean_squares
        max_mean_square = 1 + MAX_NORM_DEVIATIONS * (2 / self.residual_dimension) ** 0.5
        whitened /= np.sqrt(np.maximum(divisors, mean_squares / max_mean_square))[:, None]
        return whitened


def compute_energies(rows: Vectors) -> Vectors:
    """Return the squared norm of each row."""
    return np.asarray(np.einsum("ij,ij->i", rows, rows))


def _fit_spectrum(rows: Vectors) -> tuple[FloatArray, Vectors, int]:
    """Return the descending variances, their components as columns, and the count above the edge.

    The noise level is the mean of the variances below the edge, found by fixed-point iteration.
    """
    row_count, dimension = rows.shape
    exact_rows = rows.astype(np.float64)
    variances, components = np.linalg.eigh(exact_rows.T @ exact_rows / row_count)
    variances = np.maximum(variances[::-1], MIN_VARIANCE)
    count, max_count = 0, min(row_count - 1, dimension) // 2
    while True:
        level = float(variances[count:].mean()) * row_count / (row_count - count)
        edge = tracy_widom_threshold(row_count, dimension - count, level, SPURIOUS_COMPONENT_RATE)
        above_count = min(int(np.count_nonzero(variances > edge)), max_count)
        if above_count <= count:
            return variances, components[:, ::-1].astype(np.float32), count
        count = above_count


def _shrink_variances(variances: FloatArray, row_count: int) -> FloatArray:
    """Apply linear (Ledoit-Wolf) shrinkage, which removes the dispersion of sampling error."""
    mean = variances.mean()
    sampling_dispersion = len(variances) / row_count
    intensity = sampling_dispersion / max(variances.var() / mean**2, sampling_dispersion)
    return np.asarray(variances + intensity * (mean - variances))
