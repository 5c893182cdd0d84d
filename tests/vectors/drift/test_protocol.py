"""The conformance test of `DriftDetector`."""

import numpy as np
import pytest

from stream_pca.recognition.camera_faults.descriptor import DESCRIPTOR_DIMENSION as DIMENSION
from stream_pca.recognition.camera_faults.statistics import CAMERA_DRIFT_CONFIG
from stream_pca.vectors.drift.detector import SubspaceDriftDetector
from stream_pca.vectors.drift.knn_detector import KnnResidualDetector

IMPLEMENTATIONS = {
    "subspace": lambda: SubspaceDriftDetector(DIMENSION),
    "knn-residual": lambda: KnnResidualDetector.create_empty(DIMENSION),
    "knn-residual-camera": lambda: KnnResidualDetector.create_empty(DIMENSION, CAMERA_DRIFT_CONFIG),
}

pytestmark = pytest.mark.parametrize(
    "create_detector", IMPLEMENTATIONS.values(), ids=IMPLEMENTATIONS
)


def generate_vectors(seed, count):
    scales = np.linspace(1.5, 0.5, DIMENSION, dtype=np.float32)
    return np.random.default_rng(seed).standard_normal((count, DIMENSION), np.float32) * scales


def test_no_decision_during_warm_up(create_detector):
    detector = create_detector()
    for count in (0, 10):
        report = detector.update_statistics(generate_vectors(0, count))
        assert (report.drifting, report.is_calibrated, report.threshold_ratios) == (
            False,
            False,
            {},
        )


def test_shift_is_detected_and_a_stationary_stream_is_not(create_detector):
    detector, shift = create_detector(), generate_vectors(1, 1)
    assert detector.update_statistics(generate_vectors(2, 500)).drifting is False
    report = detector.update_statistics(generate_vectors(3, 200) + 2 * shift)
    assert report.drifting is True
    assert max(report.threshold_ratios.values()) > 1
    detector.update_statistics(generate_vectors(4, 200))
    assert detector.update_statistics(generate_vectors(5, 200)).drifting is False


def test_transient_shift_inside_one_batch_is_detected(create_detector):
    detector, vectors = create_detector(), generate_vectors(2, 700)
    detector.update_statistics(generate_vectors(3, 500))
    vectors[200:400] += 2 * generate_vectors(1, 1)
    assert detector.update_statistics(vectors).drifting is True


def test_rejected_batches_do_not_affect_the_result(create_detector):
    undisturbed, disturbed = create_detector(), create_detector()
    for batch in np.array_split(generate_vectors(6, 500), 5):
        with_nan = np.vstack([batch, np.full(DIMENSION, np.nan, np.float32)])
        for invalid in (with_nan, batch[:, 1:], batch[0]):
            with pytest.raises(ValueError, match="vectors"):
                disturbed.update_statistics(invalid)
        report = disturbed.update_statistics(batch)
        assert report == undisturbed.update_statistics(batch)
    assert report.threshold_ratios
