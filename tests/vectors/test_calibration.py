import numpy as np
import pytest

from stream_pca.vectors.calibration import estimate_max_location, estimate_tail_scale


def test_max_location_is_robust_to_related_scores():
    scores = np.tanh(0.4 - 0.05 * np.log(np.arange(1, 41)))
    assert estimate_max_location(scores, 0.05) == pytest.approx(0.4)
    scores[:3] = 0.95
    assert estimate_max_location(scores, 0.05) == pytest.approx(0.4)


def test_tail_scale_moves_from_the_initial_value_to_the_sample():
    scores = np.tanh(np.random.default_rng(0).normal(0, 0.18, 5000))
    assert estimate_tail_scale(scores[:1], 0.03, pseudocount=4) == pytest.approx(0.03)
    assert estimate_tail_scale(scores, 0.03, pseudocount=4) == pytest.approx(0.1, rel=0.03)
