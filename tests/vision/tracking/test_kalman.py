import numpy as np
import pytest

from stream_pca.vision.geometry import RotatedBox
from stream_pca.vision.tracking.kalman import MAX_EXTRAPOLATION_S, ConstantVelocityFilter


def get_true_box(offset_s):
    return RotatedBox(100 + 120 * offset_s, 200 - 40 * offset_s, 60)


def test_constant_velocity_is_extrapolated_from_noisy_irregular_measurements():
    rng = np.random.default_rng(0)
    motion = ConstantVelocityFilter(get_true_box(0), 0)
    for offset_s in np.cumsum(rng.uniform(0.03, 0.3, 12)):
        motion.add_measurement(get_true_box(offset_s).translate_by(*rng.normal(0, 2, 2)), offset_s)
    assert motion.predict_box(offset_s + 0.5).measure_distance(get_true_box(offset_s + 0.5)) < 0.2


def test_extrapolation_is_bounded():
    motion = ConstantVelocityFilter(get_true_box(0), 0)
    motion.add_measurement(get_true_box(0.5), 0.5)
    assert motion.predict_box(3600).x == pytest.approx(
        get_true_box(0.5 + MAX_EXTRAPOLATION_S).x, abs=15
    )
