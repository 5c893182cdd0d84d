import numpy as np
import pytest

from stream_pca.evaluation import ProbeResult, compute_accuracy, estimate_rate


def test_rates_match_a_worked_example():
    mated = [
        ProbeResult("a", "a", 0.9, is_accepted=True),
        ProbeResult("a", "a", 0.198),  # equal to the DIR threshold, so rejected
        ProbeResult("b", "b", 0.1985),
        ProbeResult("b", "a", 0.9, is_accepted=True),
        ProbeResult("b"),
    ]
    non_mated = [ProbeResult(f"s{n}", "a", n / 1000, is_accepted=n > 197) for n in range(1, 201)]
    rates = vars(compute_accuracy(mated, non_mated))
    assert {name: (rate.count, rate.total) for name, rate in rates.items()} == {
        "rank1": (3, 5),
        "dir": (2, 5),
        "correct_accept_rate": (1, 5),
        "misidentification_rate": (1, 5),
        "fpir": (3, 200),
        "detection_miss_rate": (1, 205),
    }


def test_undetected_probe_fails_even_if_no_stranger_is_detected():
    result = compute_accuracy([ProbeResult("a"), ProbeResult("b", "b", -0.5)], [ProbeResult("s")])
    assert (result.dir.count, result.fpir.count, result.detection_miss_rate.count) == (1, 0, 2)


def test_one_outcome_per_person_gives_the_wilson_interval():
    rate = estimate_rate(np.arange(1000) < 100, [str(n) for n in range(1000)])
    assert (rate.low, rate.high) == pytest.approx((0.0829, 0.1202), abs=2e-4)


@pytest.mark.parametrize("success_count", [20, 0])
def test_repeated_outcomes_do_not_narrow_the_interval(success_count):
    outcomes, people = np.arange(30) < success_count, np.arange(30).astype(str)
    single = estimate_rate(outcomes, people)
    repeated = estimate_rate(outcomes.repeat(10), people.repeat(10))
    assert (repeated.low, repeated.high) == pytest.approx((single.low, single.high))


@pytest.mark.parametrize("person_count", [3, 10, 60])
@pytest.mark.parametrize(("alpha", "beta"), [(0.4, 0.1), (4, 1), (400, 100), (0.05, 2.45)])
def test_interval_coverage_for_beta_binomial_outcomes(person_count, alpha, beta):
    rng, is_covered = np.random.default_rng(0), []
    for _ in range(300):
        people = np.repeat(np.arange(person_count), rng.integers(1, 15, person_count))
        outcomes = rng.random(len(people)) < rng.beta(alpha, beta, person_count)[people]
        rate = estimate_rate(outcomes, people)
        is_covered.append(rate.low <= alpha / (alpha + beta) <= rate.high)
    assert np.mean(is_covered) >= 0.91


def test_dir_interval_includes_the_uncertainty_of_the_threshold():
    rng, is_covered = np.random.default_rng(0), []
    for _ in range(30):
        # Half of the genuine scores exceed the true 99th percentile of the impostor scores.
        genuine_scores, impostor_scores = rng.normal(2.326, 1, 2000), rng.normal(size=500)
        mated = [ProbeResult(str(n), str(n), score) for n, score in enumerate(genuine_scores)]
        non_mated = [ProbeResult(f"s{n}", "0", score) for n, score in enumerate(impostor_scores)]
        rate = compute_accuracy(mated, non_mated).dir
        is_covered.append(rate.low <= 0.5 <= rate.high)
    assert sum(is_covered) >= 26
