"""Open-set identification rates, with confidence intervals clustered by person.

A mated probe shows an enrolled person. A non-mated probe shows a stranger.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

TARGET_FPIR = 0.01
"""The false positive identification rate at which DIR is reported."""

UPPER_QUANTILE, Z_SCORE = 0.975, 1.959964
"""The upper end of a 95% interval, and the standard normal quantile at that probability."""

BOOTSTRAP_COUNT = 500


@dataclass(frozen=True)
class ProbeResult:
    """The match of one photo or clip. The defaults mean that no face was detected."""

    person: str
    """The ground-truth identity."""
    nearest_person: str | None = None
    score: float = -math.inf
    is_accepted: bool = False
    """Whether `score` passed the recognizer's own threshold for `nearest_person`."""

    @property
    def is_detected(self) -> bool:
        return self.score > -math.inf


@dataclass(frozen=True)
class RateEstimate:
    """The rate `count` / `total`, with the 95% confidence interval from `low` to `high`."""

    value: float
    low: float
    high: float
    count: int
    total: int


@dataclass(frozen=True)
class Accuracy:
    """The rates of one split. A mated probe without a detected face counts as a failure."""

    rank1: RateEstimate
    """Mated probes whose nearest person is correct."""
    dir: RateEstimate
    """Detection and identification rate: mated probes that are correct at rank 1 and pass the
    single threshold, chosen afterwards, that accepts `TARGET_FPIR` of the non-mated probes."""
    correct_accept_rate: RateEstimate
    """Mated probes accepted as the correct person at the recognizer's own threshold."""
    misidentification_rate: RateEstimate
    """Mated probes accepted as another person."""
    fpir: RateEstimate
    """False positive identification rate: non-mated probes accepted as any person."""
    detection_miss_rate: RateEstimate
    """Probes of either kind in which no face was detected."""


def compute_accuracy(mated: Sequence[ProbeResult], non_mated: Sequence[ProbeResult]) -> Accuracy:
    """Compute the identification rates.

    Parameters
    ----------
    mated, non_mated : sequence of ProbeResult
        The results for enrolled people and for strangers. Neither may be empty.

    Returns
    -------
    Accuracy
    """
    people, strangers = [each.person for each in mated], [each.person for each in non_mated]
    is_correct = np.array([each.nearest_person == each.person for each in mated])
    is_accepted = np.array([each.is_accepted for each in mated])
    genuine_scores = np.where(is_correct, [each.score for each in mated], -np.inf)
    impostor_scores = np.array([each.score for each in non_mated])
    is_missed = [not each.is_detected for each in (*mated, *non_mated)]
    return Accuracy(
        rank1=estimate_rate(is_correct, people),
        dir=_estimate_dir(genuine_scores, people, impostor_scores, strangers),
        correct_accept_rate=estimate_rate(is_accepted & is_correct, people),
        misidentification_rate=estimate_rate(is_accepted & ~is_correct, people),
        fpir=estimate_rate([each.is_accepted for each in non_mated], strangers),
        detection_miss_rate=estimate_rate(is_missed, people + strangers),
    )


def estimate_rate(outcomes: ArrayLike, people: Sequence[str]) -> RateEstimate:
    """Estimate a rate, with a Wilson score interval at the effective sample size.

    The effective sample size is n divided by the design effect. That is 1 if a person's outcomes
    are independent, and the number of outcomes per person if they are identical. It is estimated
    from the variance between people, and shrunk towards its maximum while few people have the
    rarer outcome. If all outcomes are equal, each person therefore counts as one trial.

    Parameters
    ----------
    outcomes : array-like of bool, shape (n,)
    people : sequence of str, length n
        The person of each outcome.

    Returns
    -------
    RateEstimate
    """
    _, person_indices = np.unique(people, return_inverse=True)
    totals = np.bincount(person_indices)
    counts = np.bincount(person_indices, np.asarray(outcomes, float))
    count, total = int(counts.sum()), int(totals.sum())
    rate = count / total
    design_effect = max_effect = float(totals @ totals) / total
    minority_count = int(min((counts > 0).sum(), (counts < totals).sum()))
    if len(totals) > 1 and minority_count:
        variance = float(np.square(counts - rate * totals).sum()) * len(totals) / (len(totals) - 1)
        observed_effect = min(max(variance / (total * rate * (1 - rate)), 1.0), max_effect)
        design_effect = (minority_count * observed_effect + max_effect) / (minority_count + 1)
    size, z_squared = total / design_effect, Z_SCORE**2
    center = (size * rate + z_squared / 2) / (size + z_squared)
    margin = Z_SCORE * math.sqrt(size * rate * (1 - rate) + z_squared / 4) / (size + z_squared)
    low, high = center - margin if count else 0.0, center + margin if count < total else 1.0
    return RateEstimate(rate, low, high, count, total)


def _estimate_dir(
    genuine_scores: NDArray[np.float64],
    people: Sequence[str],
    impostor_scores: NDArray[np.float64],
    strangers: Sequence[str],
) -> RateEstimate:
    """The threshold's error, from a cluster bootstrap of `strangers`, is added in quadrature."""
    order = np.argsort(-impostor_scores)
    names, stranger_indices = np.unique(strangers, return_inverse=True)
    sorted_scores, stranger_indices = impostor_scores[order], stranger_indices[order]

    def apply_threshold(multiplicities: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Return which probes pass, with each stranger repeated `multiplicities` times."""
        false_accepts = np.cumsum(multiplicities[stranger_indices])
        threshold = sorted_scores[(false_accepts > TARGET_FPIR * false_accepts[-1]).argmax()]
        return np.asarray(genuine_scores > threshold)

    size, rng = len(names), np.random.default_rng(0)
    point = estimate_rate(apply_threshold(np.ones(size, np.int64)), people)
    rates = [
        apply_threshold(np.bincount(rng.integers(size, size=size), minlength=size)).mean()
        for _ in range(BOOTSTRAP_COUNT)
    ]
    bootstrap_low, bootstrap_high = np.quantile(rates, [1 - UPPER_QUANTILE, UPPER_QUANTILE])
    low = point.value - math.hypot(point.value - point.low, point.value - bootstrap_low)
    high = point.value + math.hypot(point.high - point.value, bootstrap_high - point.value)
    return RateEstimate(point.value, max(low, 0.0), min(high, 1.0), point.count, point.total)
