"""Random-matrix theory: the spectrum of white noise, and the spiked covariance model.

`ratio` is the aspect ratio d / n, features over independent samples, and may exceed 1.
`noise_level` is the noise variance of one feature.
"""

from math import sqrt
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from stream_pca.subspace.components import FloatArray

# Mean, standard deviation and skewness of the Tracy-Widom distribution for real data (beta = 1).
TW_MEAN, TW_STD, TW_SKEWNESS = -1.206534, 1.267983, 0.293465


def marchenko_pastur_edges(ratio: float, noise_level: float = 1.0) -> tuple[float, float]:
    """Return the bounds of the nonzero eigenvalues of noise: noise_level (1 -+ sqrt(ratio))^2.

    Raises `ValueError` if `ratio` or `noise_level` is negative.
    """
    if not (ratio >= 0 and noise_level >= 0):
        raise ValueError(f"ratio={ratio} and noise_level={noise_level} must be non-negative")
    return noise_level * (1 - sqrt(ratio)) ** 2, noise_level * (1 + sqrt(ratio)) ** 2


def marchenko_pastur_density(x: ArrayLike, ratio: float, noise_level: float = 1.0) -> FloatArray:
    """Evaluate the density of all d eigenvalues of noise at `x`.

    If ratio > 1 the density integrates to 1 / ratio, because the other eigenvalues are exactly
    zero. In that case multiply by `ratio` to compare with a histogram of the nonzero eigenvalues.
    Raises `ValueError` if `ratio` or `noise_level` is negative.
    """
    lower, upper = marchenko_pastur_edges(ratio, noise_level)
    x = np.asarray(x, np.float64)
    numerator = np.sqrt(np.maximum((upper - x) * (x - lower), 0))
    density: FloatArray = np.divide(
        numerator, 2 * np.pi * ratio * noise_level * x, out=np.zeros_like(x), where=numerator > 0
    )
    return density


def tracy_widom_quantile(probability: float) -> float:
    """Approximate a quantile of the Tracy-Widom distribution for real data.

    Applies the Wilson-Hilferty transformation to the gamma distribution with the same three
    moments. The error is below 0.03 for `probability` from 0.05 to 0.999. Raises `ValueError`
    unless 0 < probability < 1.
    """
    if not 0 < probability < 1:
        raise ValueError(f"probability must be in (0, 1), got {probability}")
    cube_root_std = TW_SKEWNESS / 6
    gamma_quantile = (1 + cube_root_std * NormalDist().inv_cdf(probability) - cube_root_std**2) ** 3
    return TW_MEAN + TW_STD * (gamma_quantile - 1) / (3 * cube_root_std)


def tracy_widom_threshold(
    samples: float,
    width: int,
    noise_level: float = 1.0,
    false_alarm: float = 0.01,
    *,
    estimated: bool = False,
) -> float:
    """Return the value that the top eigenvalue of noise exceeds with probability `false_alarm`.

    Parameters
    ----------
    samples, width : float, int
        The numbers of rows and columns. The rows are centered on their sample mean.
    noise_level : float
        The noise variance of one column.
    false_alarm : float
        The false positive rate.
    estimated : bool
        Whether `noise_level` is the mean variance of the same rows, and not known in advance.

    Raises
    ------
    ValueError
        If samples < 2, width < 1, or `false_alarm` is outside (0, 1).
    """
    if samples < 2 or width < 1:
        raise ValueError(f"expected samples >= 2 and width >= 1, got {samples} and {width}")
    # Subtracting 1/2 from each dimension makes the limit distribution accurate for small matrices.
    sqrt_n, sqrt_d = sqrt(samples - 1.5), sqrt(width - 0.5)
    scale: float = (sqrt_n + sqrt_d) * (1 / sqrt_n + 1 / sqrt_d) ** (1 / 3)
    mean, variance = (sqrt_n + sqrt_d) ** 2 + scale * TW_MEAN, (scale * TW_STD) ** 2
    if estimated:
        # The top eigenvalue is the mean variance times an independent factor, so dividing by the
        # mean variance removes the relative variance of the trace.
        trace_variance = 2 / ((samples - 1) * width)
        variance = max(variance - mean**2 * trace_variance, 0) / (1 + trace_variance)
    z_score = (tracy_widom_quantile(1 - false_alarm) - TW_MEAN) / TW_STD
    return noise_level * (mean + z_score * sqrt(variance)) / (samples - 1)


def bbp_threshold(ratio: float, noise_level: float = 1.0) -> float:
    """Return the minimum spike variance that separates from the bulk: noise_level sqrt(ratio).

    This is the phase transition of Baik, Ben Arous and Peche.
    """
    return noise_level * sqrt(ratio)


def spike_strength(eigenvalues: ArrayLike, ratio: float, noise_level: float = 1.0) -> FloatArray:
    """Estimate the variance s that each component adds, from the biased sample `eigenvalues`.

    Inverts eigenvalue = (noise_level + s)(1 + ratio noise_level / s), and returns 0 within the
    bulk. Raises `ValueError` if `ratio` or `noise_level` is negative.
    """
    values = np.asarray(eigenvalues, np.float64)
    half_excess = (values - noise_level * (1 + ratio)) / 2
    strength = half_excess + np.sqrt(np.maximum(half_excess**2 - ratio * noise_level**2, 0))
    return np.where(values > marchenko_pastur_edges(ratio, noise_level)[1], strength, 0.0)
