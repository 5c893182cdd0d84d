"""An exponential model of the upper tail of similarity scores between unrelated vectors.

After the Fisher transform x = atanh(score), the fraction of scores above x is
exp((location - x) / scale). The threshold for a false-positive rate is therefore
tanh(location + scale * ln(1 / rate)). A small sample has no tail to fit, and is modeled as normal.
"""

import math
from statistics import NormalDist

import numpy as np

from stream_pca.records.images import Vectors
from stream_pca.subspace import FloatArray

STD_TO_SCALE_RATIO = 1.8
"""Standard deviation of the transformed scores over the tail scale. A normal distribution has 2.5
or more."""

WINSORIZING_Z_SCORE = 4.0
"""A score this many deviations above the median is of a related vector, and is clipped there."""


def estimate_tail_scale(scores: Vectors, initial_scale: float, pseudocount: float) -> float:
    """Estimate the tail scale from the variance of a random sample of `scores`.

    The estimate is pooled with `initial_scale`, which counts as `pseudocount` degrees of freedom.
    With fewer than 2 scores, the result is `initial_scale`.
    """
    degrees_of_freedom, sum_of_squares = max(len(scores) - 1, 0), 0.0
    if degrees_of_freedom:
        variance = float(_fisher_transform(scores).var())
        sum_of_squares = variance * len(scores) / STD_TO_SCALE_RATIO**2
    pooled = pseudocount * initial_scale**2 + sum_of_squares
    return math.sqrt(pooled / (pseudocount + degrees_of_freedom))


def estimate_max_location(top_scores: Vectors, scale: float) -> float:
    """Estimate the tail location of a sample's maximum from its `top_scores`, in any order.

    The k-th highest transformed score is expected `scale * ln(k)` below that location. The median
    of the resulting estimates is robust to a few scores of related vectors.
    """
    ranks = np.arange(len(top_scores), 0, -1)
    estimates = _fisher_transform(np.sort(top_scores)) + scale * np.log(ranks)
    return float(compute_lower_median(estimates))


def estimate_normal_moments(
    scores: Vectors, prior_mean: float, prior_std: float, pseudocounts: tuple[float, float]
) -> tuple[float, float]:
    """Estimate the mean and the standard deviation of the Fisher transform of non-empty `scores`.

    Each is shrunk towards its prior, which weighs as many scores as its entry of `pseudocounts`.
    Shrinkage lowers the mean by at most one standard error (limited translation), so that a prior
    that is far too low does little harm.
    """
    values, count = _fisher_transform(scores), len(scores)
    values = np.minimum(values, compute_lower_median(values) + WINSORIZING_Z_SCORE * prior_std)
    mean, (mean_weight, std_weight) = float(values.mean()), pseudocounts
    sum_of_squares = float(np.square(values - mean).sum()) + std_weight * prior_std**2
    std = math.sqrt(sum_of_squares / (std_weight + count - 1))
    shrunk = (count * mean + mean_weight * prior_mean) / (count + mean_weight)
    return max(shrunk, mean - std / math.sqrt(count)), std


def compute_z_score(rate: float) -> float:
    """Return the value that a standard normal variable exceeds with the probability `rate`."""
    return -NormalDist().inv_cdf(rate)


def compute_pair_moments(rows: Vectors) -> tuple[float, float]:
    """Return the mean cosine of all pairs of the unit `rows`, and their deviation over 1 - mean."""
    scores = (rows @ rows.T)[np.triu_indices(len(rows), 1)]
    mean = min(float(scores.mean()), 1 - 1e-6)
    return mean, float(scores.std()) / (1 - mean)


def compute_lower_median(values: FloatArray) -> FloatArray:
    """Return the median along axis 0. For an even count, it is the lower of the middle two."""
    return np.asarray(np.sort(values, axis=0)[(len(values) - 1) // 2])


def _fisher_transform(scores: Vectors) -> Vectors:
    return np.asarray(np.arctanh(scores.clip(-0.99, 0.99)))
