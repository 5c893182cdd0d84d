"""Drift statistics on the basis of a reference sample, with limits from resampling that sample."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from stream_pca.records.images import Vectors
from stream_pca.subspace import FloatArray
from stream_pca.subspace import random_matrix as rmt
from stream_pca.vectors.blas_threads import limit_blas_threads
from stream_pca.vectors.drift.basis import MIN_VARIANCE, Projection, RobustBasis, compute_energies
from stream_pca.vectors.drift.protocol import DriftReport

Rows: TypeAlias = NDArray[np.intp] | slice

RATE_FRACTION_BY_STATISTIC = {
    "residual_eigenvalue": 0.85,
    "reconstruction_error": 0.05,
    "t_squared": 0.05,
    "mean_shift": 0.05,
}
"""A Bonferroni split of the false-alarm rate. A weak factor is the hardest change to detect."""

MIN_RESAMPLE_COUNT, MAX_RESAMPLE_COUNT, RESAMPLED_COLUMN_BUDGET = 40, 200, 12_800
"""The number of resamples is the budget over the dimension, since their cost grows with it."""

WINSORIZED_FRACTION = 0.01
"""The energies of a vector are clipped to this and the opposite quantile of the held-out ones."""

MIN_STANDARD_ERROR = 1e-3
"""Applies where a statistic is constant on the reference."""


@dataclass(frozen=True, eq=False)
class _Limits:
    """The mean and the limit of each statistic, in the order of `RATE_FRACTION_BY_STATISTIC`."""

    means: FloatArray
    limits: FloatArray


class ReferenceModel:
    """Fits a basis to a random half of a reference, and calibrates limits on the other half.

    A basis explains its own training rows better than new ones, so limits from those rows would
    raise false alarms. The result is a deterministic function of the arguments.

    Parameters
    ----------
    reference : ndarray of shape (n, dimension)
        At least 8 rows.
    false_alarm_rate : float
        The probability that a sample from the distribution of `reference` exceeds any limit.
    n_components : int, optional
        See `RobustBasis`.
    """

    def __init__(
        self,
        reference: Vectors,
        false_alarm_rate: float,
        n_components: int | None = None,
    ) -> None:
        training, held_out = np.array_split(np.random.default_rng(0).permutation(len(reference)), 2)
        self._basis = RobustBasis(reference[training], n_components)
        self._held_out = self._basis.project_vectors(reference[held_out])
        self._false_alarm_rate = false_alarm_rate
        self._limits_by_size: dict[int, _Limits] = {}
        log_energies = _compute_log_energies(self._held_out)
        fractions = [WINSORIZED_FRACTION, 1 - WINSORIZED_FRACTION]
        self._lower_energies, self._upper_energies = np.quantile(log_energies, fractions, axis=0)
        self._mean_scores = self._winsorize_scores(self._held_out).mean(axis=0)
        self.max_sample_size = len(held_out) // 2
        """Larger subsets of the held-out rows overlap too much to show the sampling error."""

    def describe_reference(self) -> DriftReport:
        """Return the spectrum of the reference itself, without threshold ratios."""
        return self._describe_projection(self._held_out, 0, {})

    def describe_sample(self, sample: Vectors) -> DriftReport:
        """Return the explained variance and the noise edge of `sample`, without testing it."""
        return self._describe_projection(self._basis.project_vectors(sample), 0, {})

    def compare_sample(self, sample: Vectors) -> DriftReport:
        """Test 1 to `max_sample_size` vectors. The first sample of each size calibrates limits."""
        if len(sample) not in self._limits_by_size:
            self._limits_by_size[len(sample)] = self._calibrate_limits(len(sample))
        calibration = self._limits_by_size[len(sample)]
        projection = self._basis.project_vectors(sample)
        values = self._prepare_statistics(projection)(slice(None))
        ratios = np.maximum(values - calibration.means, 0) / (
            calibration.limits - calibration.means
        )
        new_count = 0
        if ratios[0] > 1:
            eigenvalues = np.linalg.eigvalsh(_compute_gram_matrix(projection.residuals))
            new_count = max(int(np.count_nonzero(eigenvalues > calibration.limits[0])), 1)
        ratio_by_name = dict(zip(RATE_FRACTION_BY_STATISTIC, ratios.tolist(), strict=True))
        return self._describe_projection(projection, new_count, ratio_by_name)

    def _describe_projection(
        self, projection: Projection, new_count: int, ratios: dict[str, float]
    ) -> DriftReport:
        aspect_ratio = self._basis.residual_dimension / len(projection.scores)
        return DriftReport(
            drifting=max(ratios.values(), default=0) > 1,
            explained_variance=projection.explained_variance,
            reference_explained_variance=self._held_out.explained_variance,
            noise_edge=rmt.marchenko_pastur_edges(aspect_ratio, self._basis.noise_level)[1],
            above_edge=self._basis.signal_count + new_count,
            new_above_edge=new_count,
            threshold_ratios=ratios,
            is_calibrated=True,
        )

    def _prepare_statistics(self, projection: Projection) -> Callable[[Rows], FloatArray]:
        """Return a function that computes the four statistics of some rows of `projection`."""
        from scipy.linalg import eigh  # Its import would add a seventh to the start-up of `run`.

        log_energies = _compute_log_energies(projection)
        log_energies = np.clip(log_energies, self._lower_energies, self._upper_energies)
        scores = self._winsorize_scores(projection) - self._mean_scores

        def compute_statistics(rows: Rows) -> FloatArray:
            gram = _compute_gram_matrix(projection.residuals[rows])
            top_index = [len(gram) - 1] * 2
            [eigenvalue] = eigh(gram, eigvals_only=True, subset_by_index=top_index, driver="evx")
            subset = scores[rows]
            mean_t_squared = len(subset) * float(np.sum(subset.mean(axis=0) ** 2))
            # The cube root makes a chi-squared variable nearly normal (Wilson-Hilferty).
            return np.hstack([eigenvalue, log_energies[rows].mean(axis=0), np.cbrt(mean_t_squared)])

        return compute_statistics

    def _winsorize_scores(self, projection: Projection) -> FloatArray:
        """Return the scores, with each row's T-squared limited to the upper held-out quantile."""
        excess = np.maximum(_compute_log_energies(projection)[:, 1] - self._upper_energies[1], 0)
        return np.asarray(projection.scores * np.exp(-excess / 2)[:, None])

    def _calibrate_limits(self, size: int) -> _Limits:
        """Fit each statistic's null distribution to subsets of `size` held-out rows.

        The subsets are drawn without replacement, because duplicate rows raise the top eigenvalue.
        They give the mean and the standard deviation. The quantile is extrapolated with the
        Tracy-Widom distribution for the eigenvalue, and with the normal one for the rest.
        """
        pool_size, dimension = self._held_out.residuals.shape
        affordable_count = max(RESAMPLED_COLUMN_BUDGET // dimension, MIN_RESAMPLE_COUNT)
        count = min(affordable_count, MAX_RESAMPLE_COUNT)
        rng = np.random.default_rng(size)
        compute_statistics = self._prepare_statistics(self._held_out)
        subsets = (rng.choice(pool_size, size, replace=False) for _ in range(count))
        with limit_blas_threads():
            values = np.array([compute_statistics(rows) for rows in subsets])
        means, deviations = values.mean(axis=0), values.std(axis=0, ddof=1)

        levels = [1 - self._false_alarm_rate * f for f in RATE_FRACTION_BY_STATISTIC.values()]
        z_scores = np.array([NormalDist().inv_cdf(level) for level in levels])
        z_scores[0] = (rmt.tracy_widom_quantile(levels[0]) - rmt.TW_MEAN) / rmt.TW_STD
        # Student's correction for `count` resamples.
        z_scores *= 1 + (z_scores**2 + 1) / (4 * count)

        # Finite population correction: the subsets overlap, and share the sampling error of the
        # pool. Top eigenvalues correlate by between the overlap (a spike) and its square (noise).
        overlap = size / pool_size
        correlations = np.array([overlap**1.5, overlap, overlap, overlap])
        variance_factors = (1 + correlations) / (1 - correlations)
        shift_factor = np.cbrt(variance_factors[3])
        means[3] *= shift_factor
        deviations *= [*np.sqrt(variance_factors[:3]), shift_factor]
        return _Limits(means, means + z_scores * np.maximum(deviations, MIN_STANDARD_ERROR))


def _compute_log_energies(projection: Projection) -> FloatArray:
    """Return (n, 2) logarithms of the reconstruction error and of Hotelling's T-squared."""
    floor = MIN_VARIANCE * projection.residuals.shape[1]
    errors, t_squared = projection.residual_energies + floor, compute_energies(projection.scores)
    return np.log(np.column_stack([errors, t_squared + 1]), dtype=np.float64)


def _compute_gram_matrix(rows: Vectors) -> Vectors:
    """Return the smaller matrix with the nonzero eigenvalues of the uncentered covariance."""
    gram = rows @ rows.T if len(rows) < rows.shape[1] else rows.T @ rows
    return np.asarray(gram / np.float32(len(rows)))
