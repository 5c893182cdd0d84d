import cv2
import numpy as np
import pytest

from stream_pca.recognition.camera_faults.descriptor import HASH_COLUMNS, compute_drift_descriptor
from stream_pca.recognition.camera_faults.statistics import CAMERA_DRIFT_CONFIG
from stream_pca.records.images import CHIP_PX, CROP_PX
from stream_pca.vectors.drift.residuals import ResidualModel


def compute_ratios(reference, window):
    return ResidualModel(reference, CAMERA_DRIFT_CONFIG).compare_window(window).threshold_ratios


@pytest.fixture
def reference(camera):
    return camera.monitor.detector.reference.copy()


@pytest.fixture
def window(camera):
    return camera.monitor.detector.window.copy()


@pytest.mark.parametrize("scale", [1e-3, 1e3])
def test_ratios_are_invariant_to_the_scale_of_the_embeddings(reference, window, scale):
    expected = compute_ratios(reference, window)
    reference[:, HASH_COLUMNS] *= scale
    window[:, HASH_COLUMNS] *= scale
    assert compute_ratios(reference, window) == pytest.approx(expected, abs=1e-3)


def test_constant_embeddings_exceed_no_threshold(reference, window):
    reference[:, HASH_COLUMNS] = window[:, HASH_COLUMNS] = 0.3
    assert all(ratio < 1 for ratio in compute_ratios(reference, window).values())


def test_replayed_reference_exceeds_no_threshold(reference, window):
    for replayed in (reference[:100], np.concatenate([reference[:50], window[:50]])):
        assert all(ratio < 1 for ratio in compute_ratios(reference, replayed).values())


def test_darker_skin_is_not_a_change_in_brightness(new_camera):
    def generate_descriptors(count, skin_gain, background):
        descriptors, padding = [], [((CROP_PX - CHIP_PX) // 2,)] * 2 + [(0,)]
        for _ in range(count):
            embedding, face, _ = new_camera.generate_sighting()
            face = cv2.resize(face, (CHIP_PX, CHIP_PX)) * skin_gain
            crop = np.pad(face, padding, constant_values=background + new_camera.rng.normal(0, 5))
            descriptors.append(compute_drift_descriptor(embedding, crop.astype(np.uint8)))
        return np.array(descriptors)

    reference = generate_descriptors(200, skin_gain=1, background=120)
    assert compute_ratios(reference, generate_descriptors(100, 0.5, 120))["brightness"] < 0.2
    assert compute_ratios(reference, generate_descriptors(100, 0.5, 60))["brightness"] > 1
