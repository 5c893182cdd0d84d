import cv2
import numpy as np
import pytest

from stream_pca.pretrained import load_pretrained_model
from stream_pca.recognition.camera_faults.checkpoint import decode_checkpoint, encode_checkpoint
from stream_pca.recognition.camera_faults.monitor import CameraFaultMonitor
from stream_pca.recognition.camera_faults.statistics import CAMERA_DRIFT_CONFIG


class SyntheticCamera:
    """Feeds a monitor with 64x64 precropped synthetic faces, using the pixels as embeddings."""

    def __init__(self, monitor, seed=0):
        self.monitor, self.shot_count = monitor, seed
        self.rng = np.random.default_rng(seed)

    def generate_sighting(self, person=None, fault=None):
        """Return the arguments of `observe_face`. By default, each call shows a new person."""
        self.shot_count += 1
        model = load_pretrained_model()
        person_rng = np.random.default_rng(self.shot_count + 100 if person is None else person)
        rank = len(model.eigenfaces)
        weights = 0.6 * person_rng.normal(size=rank) + 0.3 * self.rng.normal(size=rank)
        weights = (weights * np.sqrt(model.eigenface_variances)).astype(np.float32)
        face = np.tensordot(weights, model.eigenfaces, 1) + cv2.resize(model.mean_face, (64, 64))
        image = cv2.cvtColor(np.clip(face * 255, 0, 255).astype(np.uint8), cv2.COLOR_GRAY2BGR)
        if fault:
            image = fault(image, 2, self.rng)
        return image[..., 0].ravel() / np.float32(255), image, float(self.shot_count)

    def send_faces(self, count, fault=None, person_probabilities=None):
        """Return the alarms and recoveries that `count` faces trigger."""
        people = [None] * count
        if person_probabilities:
            people = self.rng.choice(len(person_probabilities), count, p=person_probabilities)
        changes = [self.monitor.observe_face(*self.generate_sighting(p, fault)) for p in people]
        return [change for change in changes if change]


@pytest.fixture
def new_camera():
    """A camera whose monitor has seen no face."""
    return SyntheticCamera(CameraFaultMonitor())


@pytest.fixture(scope="session")
def calibrated_checkpoint():
    camera = SyntheticCamera(CameraFaultMonitor())
    assert camera.send_faces(CAMERA_DRIFT_CONFIG.max_reference_size + 113) == []
    return encode_checkpoint(camera.monitor)


@pytest.fixture
def camera(calibrated_checkpoint):
    """A camera whose monitor has a reference and a full window."""
    return SyntheticCamera(decode_checkpoint(calibrated_checkpoint), seed=1000)
