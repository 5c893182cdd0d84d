import numpy as np
import pytest

from stream_pca.vectors.drift.residuals import compute_top_eigenvalue_ratio

UNIFORM_WEIGHTS = np.full(100, 0.01)


@pytest.mark.parametrize("degrees_of_freedom", [3, 1000])
def test_student_t_noise_reaches_the_edge_for_any_tail_weight(degrees_of_freedom):
    rng = np.random.default_rng(degrees_of_freedom)
    noise = rng.normal(size=(20, 100, 40))
    noise /= np.sqrt(rng.chisquare(degrees_of_freedom, (20, 100, 1)))
    ratios = [compute_top_eigenvalue_ratio(window, UNIFORM_WEIGHTS, 100) for window in noise]
    assert 0.8 < min(ratios) < max(ratios) < 1.1


def test_common_shift_exceeds_the_edge():
    window = np.random.default_rng(0).normal(0.5, 1, (100, 40))
    assert compute_top_eigenvalue_ratio(window, UNIFORM_WEIGHTS, 100) > 2.5
