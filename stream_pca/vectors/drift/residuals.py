"""Drift statistics on the residuals of a k-nearest-neighbor reconstruction.

A stream is usually a mixture whose proportions change. Each vector is therefore compared with its
nearest neighbors in the reference, not with the reference mean. The residual is noise for every
mixture component, unless the distribution itself has changed.
"""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from stream_pca.records.images import Vectors
from stream_pca.subspace import FloatArray
from stream_pca.subspace.random_matrix import marchenko_pastur_edges
from stream_pca.vectors.drift.config import DriftConfig

ArraysByView: TypeAlias = dict[str, FloatArray]

NEIGHBOR_COUNT = 6
"""Small, so that a rare mixture component still has this many vectors in the reference."""

MAX_DISTANCE_RATIO = 2.0
"""Highest squared distance of a neighbor, as a multiple of that of the nearest neighbor."""

EXCLUSION_RADIUS = 4
"""Reference vectors this close in the stream may be correlated, so they are not neighbors."""

WHITENING_REGULARIZATION = 0.1
"""Fraction of the mean variance added to each variance, since the smallest are underestimated."""

RUN_LENGTH, RUN_MARGIN = 50, 1.6
"""A threshold is at least `RUN_MARGIN` times the maximum over runs of reference vectors."""

NEIGHBORHOOD_SIZE, NEIGHBORHOOD_MARGIN = 25, 1.5
"""The same for neighborhoods in the reference. It applies to the top eigenvalues and the explained
variance, which also respond when the stream narrows to one mixture component."""

FULL_SUPPORT, MAX_THRESHOLD_INFLATION = 80, 2.0
"""If a window's neighbors are fewer than `FULL_SUPPORT` reference vectors, the thresholds grow like
a standard error. The growth is capped, because severely drifted vectors also have few neighbors."""

SMALL_REFERENCE_EXPONENT = 0.25
"""Thresholds are multiplied by (max_reference_size / reference size) to this power, since a small
reference has seen less of the normal variation."""

EPSILON = 1e-12


@dataclass(frozen=True, eq=False)
class WindowComparison:
    """The difference between a window and the reference."""

    threshold_ratios: dict[str, float]
    """Each statistic over its threshold, by name."""
    shifts: ArraysByView
    """The interquartile mean of the residuals of each view."""


class ResidualModel:
    """The residual distribution of a reference sample, and a threshold for each statistic.

    Parameters
    ----------
    reference : ndarray of shape (n, dimension)
        At least `RUN_LENGTH` vectors, oldest first.
    config : DriftConfig
    thresholds : list of float, optional
        The `thresholds` of an earlier model of the same reference. Skips the calibration.
    """

    def __init__(
        self, reference: Vectors, config: DriftConfig, thresholds: list[float] | None = None
    ) -> None:
        self._config, self._primary_name = config, config.views[0].name
        self._views = self._extract_views(reference)
        self._scales = {
            view.name: view.knn_weight * _compute_column_scales(self._views[view.name])
            for view in config.views
        }
        self._coordinates = self._compute_coordinates(self._views)
        self._total_variance = self._views[self._primary_name].var(axis=0).sum() + EPSILON

        # Leave-one-out neighbors give reference vectors the same residuals as new vectors.
        distances, indices = self._compute_distances(self._views), np.arange(len(reference))
        is_independent = np.abs(indices[:, None] - indices) > EXCLUSION_RADIUS
        knn_weights = _compute_knn_weights(np.where(is_independent, distances, np.inf))
        residuals = self._compute_residuals(self._views, knn_weights)
        self._whitening = {
            view.name: _fit_whitening_matrix(residuals[view.name], view.n_components)
            for view in config.views
            if view.n_components
        }
        self._reference_errors = self._compute_errors(residuals)
        self.thresholds = thresholds or self._calibrate_thresholds(
            residuals, knn_weights, distances
        )

    def compare_window(self, window: Vectors) -> WindowComparison:
        """Compute the statistics of the (m, dimension) vectors in `window`."""
        views = self._extract_views(window)
        knn_weights = _compute_knn_weights(self._compute_distances(views))
        residuals = self._compute_residuals(views, knn_weights)
        inflation = np.sqrt(FULL_SUPPORT / _count_support(knn_weights))
        statistics, shifts = self._compute_statistics(residuals, knn_weights)
        ratios = statistics / self.thresholds / np.clip(inflation, 1, MAX_THRESHOLD_INFLATION)
        names = self._config.min_thresholds
        return WindowComparison(dict(zip(names, ratios.tolist(), strict=True)), shifts)

    def _calibrate_thresholds(
        self, residuals: ArraysByView, knn_weights: FloatArray, distances: FloatArray
    ) -> list[float]:
        """Return a margin over the highest statistics of subsets of the reference."""

        def compute_maxima(subsets: NDArray[np.intp]) -> FloatArray:
            statistics = []
            for rows in subsets:
                subset = {name: view[rows] for name, view in residuals.items()}
                statistics.append(self._compute_statistics(subset, knn_weights[rows])[0])
            return np.asarray(np.max(statistics, axis=0))

        runs = sliding_window_view(np.arange(len(knn_weights)), RUN_LENGTH)[:: RUN_LENGTH // 2]
        nearest = np.argsort(distances[:: NEIGHBORHOOD_SIZE // 5], axis=1)[:, :NEIGHBORHOOD_SIZE]
        minima = list(self._config.min_thresholds.values())
        thresholds = np.maximum(minima, RUN_MARGIN * compute_maxima(runs))
        spectral = slice(len(self._whitening) + 1)
        raised = np.maximum(thresholds, NEIGHBORHOOD_MARGIN * compute_maxima(nearest))
        thresholds[spectral] = raised[spectral]
        thresholds *= (self._config.max_reference_size / len(distances)) ** SMALL_REFERENCE_EXPONENT
        return [float(threshold) for threshold in thresholds]

    def _extract_views(self, vectors: Vectors) -> ArraysByView:
        return {v.name: v.extract_columns(vectors).astype(np.float64) for v in self._config.views}

    def _compute_coordinates(self, views: ArraysByView) -> FloatArray:
        return np.hstack([views[name] * scale for name, scale in self._scales.items()])

    def _compute_distances(self, views: ArraysByView) -> FloatArray:
        """Return the (m, reference size) squared Euclidean distances."""
        queries, reference = self._compute_coordinates(views), self._coordinates
        squared_norms = (queries**2).sum(axis=1)[:, None] + (reference**2).sum(axis=1)
        return np.asarray(np.maximum(squared_norms - 2 * queries @ reference.T, 0))

    def _compute_residuals(self, views: ArraysByView, knn_weights: FloatArray) -> ArraysByView:
        return {name: view - knn_weights @ self._views[name] for name, view in views.items()}

    def _compute_errors(self, residuals: ArraysByView) -> FloatArray:
        """Return 1 minus the explained variance ratio of each vector, in the first view."""
        return np.asarray((residuals[self._primary_name] ** 2).sum(axis=1) / self._total_variance)

    def _compute_statistics(
        self, residuals: ArraysByView, knn_weights: FloatArray
    ) -> tuple[FloatArray, ArraysByView]:
        """Return the statistics, in the order of `DriftConfig.min_thresholds`, and the shifts."""
        weights = _compute_sample_weights(knn_weights)
        effective_samples = min(1 / float(weights @ weights), _count_support(knn_weights))
        values = [
            compute_top_eigenvalue_ratio(residuals[name] @ matrix, weights, effective_samples)
            for name, matrix in self._whitening.items()
        ]
        excess_errors = self._compute_errors(residuals) - knn_weights @ self._reference_errors
        values.append(float(_compute_interquartile_mean(excess_errors, weights)))
        shifts = {name: _compute_interquartile_mean(r, weights) for name, r in residuals.items()}
        values += [s.compute_value(shifts[s.view_name]) for s in self._config.shift_statistics]
        return np.asarray(np.maximum(values, 0)), shifts


def compute_top_eigenvalue_ratio(
    whitened: FloatArray, sample_weights: FloatArray, effective_samples: float
) -> float:
    """Return the top eigenvalue over the Marchenko-Pastur edge (1 + sqrt(k / effective_samples))^2.

    The rows of `whitened` (m, k) are not centered, so that a common shift raises the eigenvalue.
    They are L2-normalized (a spatial sign covariance), so that heavy tails do not raise it.
    `sample_weights` (m,) must sum to 1.
    """
    dimension = whitened.shape[1]
    rows = whitened / (np.linalg.norm(whitened, axis=1, keepdims=True) + EPSILON)
    top_eigenvalue = np.linalg.eigvalsh(dimension * (rows.T * sample_weights) @ rows)[-1]
    return float(top_eigenvalue / marchenko_pastur_edges(dimension / effective_samples)[1])


def _compute_knn_weights(distances: FloatArray) -> FloatArray:
    """Return (m, reference size) weights that average the neighbors of each vector."""
    nearest = np.sort(np.partition(distances, NEIGHBOR_COUNT, axis=1)[:, :NEIGHBOR_COUNT], axis=1)
    is_neighbor = distances <= np.minimum(nearest[:, -1:], MAX_DISTANCE_RATIO * nearest[:, :1])
    return np.asarray(is_neighbor / is_neighbor.sum(axis=1, keepdims=True))


def _compute_sample_weights(knn_weights: FloatArray) -> FloatArray:
    """Return inverse-density weights: vectors with the same neighbors share one unit of weight.

    A mixture component that is rare in the reference keeps a low weight when it becomes frequent.
    """
    weights = 1 / np.maximum(knn_weights @ knn_weights.sum(axis=0), 1)
    return np.asarray(weights / weights.sum())


def _count_support(knn_weights: FloatArray) -> int:
    """Count the reference vectors that are neighbors. A low count means a high sampling error."""
    return int(np.count_nonzero(knn_weights.any(axis=0)))


def _fit_whitening_matrix(residuals: FloatArray, n_components: int) -> FloatArray:
    """Return a (columns, n_components) projection on the leading components, to unit variance."""
    variances, components = np.linalg.eigh(residuals.T @ residuals / len(residuals))
    regularized = variances[-n_components:] + WHITENING_REGULARIZATION * variances.mean() + EPSILON
    return np.asarray(components[:, -n_components:] / np.sqrt(regularized))


def _compute_interquartile_mean(values: FloatArray, sample_weights: FloatArray) -> FloatArray:
    """Return the weighted interquartile mean along axis 0. It ignores a minority of outliers."""
    order = np.argsort(values, axis=0)
    quantiles = np.clip(np.cumsum(sample_weights[order], axis=0), 0.25, 0.75)
    weights = 2 * np.diff(quantiles, axis=0, prepend=0.25)
    return np.asarray((np.take_along_axis(values, order, axis=0) * weights).sum(axis=0))


def _compute_column_scales(view: FloatArray) -> FloatArray:
    """Return factors that give `view` a total variance of 1 and attenuate dominant columns."""
    deviations = view.std(axis=0) + EPSILON
    return np.asarray(1 / np.sqrt(deviations * deviations.sum()))
