import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from stream_pca.vision.tracking.assignment import solve_assignment


def test_best_pair_is_given_up_for_a_higher_total():
    assert solve_assignment(np.array([[0.9, 0.8], [0.7, 0.0]])) == {0: 1, 1: 0}


@pytest.mark.parametrize("decimals", [0, 6])
def test_total_weight_equals_that_of_scipy(decimals):
    rng = np.random.default_rng(0)
    for _ in range(200):
        weights = rng.normal(size=rng.integers(0, 9, 2)).round(decimals)
        matching = solve_assignment(weights)
        matched_weights = [weights[pair] for pair in matching.items()]
        expected = weights.clip(0)[linear_sum_assignment(weights.clip(0), maximize=True)].sum()
        assert sum(matched_weights) == pytest.approx(expected)
        assert len(set(matching.values())) == len(matching)
        assert all(weight > 0 for weight in matched_weights)
