"""Estimation of the number of components above the noise."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from stream_pca.subspace import random_matrix, validation
from stream_pca.subspace.components import FloatArray
from stream_pca.subspace.incremental import Subspace
from stream_pca.subspace.validation import Model, fit_exact_pca, validate_matrix

# Two samples or one feature give a single eigenvalue, so there is no bulk to compare with.
MIN_SAMPLES, MIN_FEATURES = 3, 2
# A spectrum without a noise floor has no gap at any edge. Real components rarely put more than
# this many eigenvalues within this fraction of the bulk width above the threshold.
MAX_EIGENVALUES_IN_GAP, GAP_FRACTION = 2, 0.25
# Maximum Kolmogorov-Smirnov distance from the bulk to the Marchenko-Pastur distribution. White
# noise deviates by about two eigenvalues, so this tolerates slightly unequal noise variances.
MAX_KS_DISTANCE = 0.1
INTEGRATION_STEPS = 256  # Keeps the integration error well below MAX_KS_DISTANCE.
# A smaller relative difference in variance is rounding error, not truncation or signal.
VARIANCE_TOLERANCE = 1e-4
# A smaller weight imbalance does not measurably distort the Marchenko-Pastur distribution.
MAX_WEIGHT_IMBALANCE = 1.1


@dataclass(frozen=True)
class NoiseEdge:
    """The boundary between noise and signal. With too little data, the edges and `above` are 0."""

    edge: float  # upper Marchenko-Pastur edge
    lower_edge: float
    threshold: float  # `edge` plus the Tracy-Widom margin
    above: int  # components above `threshold`; for a model, at most the number that it retains
    noise_level: float  # noise variance of one feature
    method: Literal["mean", "bulk"]  # whether `noise_level` averages all eigenvalues or the bulk
    ratio: float  # aspect ratio d / n: non-constant features over degrees of freedom
    samples: float  # effective sample size
    strengths: tuple[float, ...]  # debiased variance added by each component above `threshold`


@dataclass(frozen=True, eq=False)
class PermutationNull:
    """The null distribution of the spectrum under independent permutation of each column."""

    spectra: FloatArray  # (rounds, min(n - 1, d)) eigenvalues, descending
    edge: float  # maximum of `spectra`
    above: int  # eigenvalues of the unpermuted data above `edge`


def noise_edge(
    data_or_model: ArrayLike | Model, *, false_alarm: float = 0.01, groups: ArrayLike | None = None
) -> NoiseEdge:
    """Count the components above the Marchenko-Pastur edge, with a Tracy-Widom margin.

    Parameters
    ----------
    data_or_model : array-like of shape (n, d), Subspace or fitted StreamingPCA
        Without `groups`, duplicate rows of a matrix count once.
    false_alarm : float
        The probability of reporting a component in white noise.
    groups : array-like of shape (n,), optional
        Rows with equal labels count as one sample. Only valid with a matrix.

    Raises
    ------
    ValueError
        If `false_alarm` is outside (0, 1), the matrix is invalid, the estimator is not fitted, or
        `groups` accompanies a model.
    """
    if not 0 < false_alarm < 1:
        raise ValueError(f"false_alarm must be in (0, 1), got {false_alarm}")
    subspace = validation.get_subspace(data_or_model)
    if subspace is None:
        rows = validate_matrix(data_or_model)
        rows = validation.drop_duplicate_rows(rows) if groups is None else rows
        subspace = fit_exact_pca(rows, groups)
    elif groups is not None:
        raise ValueError("groups must be None for a model; pass groups to partial_fit instead")

    # Constant features contain no noise, and would bias `noise_level` downward.
    n_samples, n_features = subspace.effective_samples, int((subspace.column_scatter != 0).sum())
    mean_level = subspace.total_variance / max(n_features, 1)
    if round(n_samples) < MIN_SAMPLES or n_features < MIN_FEATURES:
        return NoiseEdge(0.0, 0.0, 0.0, 0, mean_level, "mean", 0.0, n_samples, ())

    ratio = n_features / (n_samples - 1)
    lower, upper = random_matrix.marchenko_pastur_edges(ratio)
    # Unequal weights raise the edge more than the effective sample size predicts (docs/method.md).
    correction = n_features / n_samples * max(_compute_weight_imbalance(subspace) - 1, 0.0)
    unit_threshold = correction + random_matrix.tracy_widom_threshold(
        n_samples, n_features, 1.0, false_alarm, estimated=True
    )
    bulk_level = _estimate_bulk_level(subspace, n_features, unit_threshold, upper - lower)
    noise_level = bulk_level or mean_level
    spikes = subspace.variances[subspace.variances > noise_level * unit_threshold]
    return NoiseEdge(
        edge=noise_level * (upper + correction),
        lower_edge=noise_level * lower,
        threshold=noise_level * unit_threshold,
        above=len(spikes),
        noise_level=noise_level,
        method="bulk" if bulk_level else "mean",
        ratio=ratio,
        samples=n_samples,
        strengths=tuple(random_matrix.spike_strength(spikes, ratio, noise_level).tolist()),
    )


def permutation_null(data: ArrayLike, *, rounds: int = 19, seed: int = 0) -> PermutationNull:
    """Count components by parallel analysis, a nonparametric cross-check of `noise_edge`.

    Permuting each column preserves its marginal distribution and destroys all correlation.

    Parameters
    ----------
    data : array-like of shape (n, d)
        Duplicate rows count once.
    rounds : int
        The number of permutations. The false positive rate is 1 / (rounds + 1).
    seed : int
        The seed of the random number generator.

    Raises
    ------
    ValueError
        If rounds < 1 or `data` is not a finite matrix.
    """
    if rounds < 1:
        raise ValueError(f"rounds must be at least 1, got {rounds}")
    rows = validation.drop_duplicate_rows(validate_matrix(data))
    rng = np.random.default_rng(seed)
    spectra = np.zeros((rounds, min(max(len(rows) - 1, 0), rows.shape[1])))
    for spectrum in spectra:
        variances = fit_exact_pca(rng.permuted(rows, axis=0)).variances[: len(spectrum)]
        spectrum[: len(variances)] = variances
    edge = float(spectra.max(initial=0))
    # With one column or two rows, every permutation has the spectrum of `data` up to rounding.
    above = np.count_nonzero(fit_exact_pca(rows).variances > edge * (1 + VARIANCE_TOLERANCE))
    return PermutationNull(spectra, edge, int(above))


def _compute_weight_imbalance(subspace: Subspace) -> float:
    """Return the maximum group weight over the weighted mean: 1 if equal, 2 under decay."""
    return subspace.max_group_weight * subspace.total_weight / subspace.squared_weight_sum


def _estimate_bulk_level(
    subspace: Subspace, n_features: int, unit_threshold: float, unit_bulk_width: float
) -> float | None:
    """Estimate the noise variance from the eigenvalues below the edge, by fixed-point iteration.

    `unit_threshold` and `unit_bulk_width` assume a noise variance of 1. Returns None unless the
    iteration converges to a bulk that fits the Marchenko-Pastur distribution.
    """
    values, total_variance = subspace.variances, subspace.total_variance
    dof = subspace.effective_samples - 1  # Degrees of freedom.
    n_spikes, level = 0, total_variance / n_features
    while (n_above := int(np.count_nonzero(values > level * unit_threshold))) > n_spikes:
        n_spikes = n_above
        if 2 * n_spikes > min(len(values) + 1, dof, n_features):
            return None
        # Each spike removes one row and one column from the noise matrix.
        residual = float(total_variance - values[:n_spikes].sum())
        level = residual * dof / (dof - n_spikes) / (n_features - n_spikes)

    bulk, gap_end = values[n_spikes:], level * (unit_threshold + GAP_FRACTION * unit_bulk_width)
    if not (n_spikes and len(bulk)) or (values[:n_spikes] < gap_end).sum() > MAX_EIGENVALUES_IN_GAP:
        return None
    # Truncation shrinks the small eigenvalues and unequal weights disperse them, so the goodness of
    # fit is tested only on a complete, equally weighted spectrum.
    is_complete = total_variance - values.sum() < VARIANCE_TOLERANCE * bulk.sum()
    if is_complete and _compute_weight_imbalance(subspace) < MAX_WEIGHT_IMBALANCE:
        min_size, max_size = sorted([dof - n_spikes, n_features - n_spikes])
        distance = _compute_ks_distance(bulk * dof / (level * max_size), min_size / max_size)
        if distance > MAX_KS_DISTANCE + 1 / len(bulk):
            return None
    return level


def _compute_ks_distance(bulk: FloatArray, ratio: float) -> float:
    """Return the Kolmogorov-Smirnov distance of the descending `bulk` to unit noise, ratio <= 1."""
    lower, upper = random_matrix.marchenko_pastur_edges(ratio)
    # The step size shrinks toward the edges, because the density has a pole at 0 if ratio is 1.
    grid = lower + (upper - lower) * np.sin(np.linspace(0, np.pi / 2, INTEGRATION_STEPS)) ** 2
    density = random_matrix.marchenko_pastur_density((grid[1:] + grid[:-1]) / 2, ratio)
    cdf = np.cumsum(density * np.diff(grid))
    expected = np.interp(bulk[::-1], grid[1:], cdf / cdf[-1])
    return float(np.abs(expected - (np.arange(len(bulk)) + 0.5) / len(bulk)).max())
