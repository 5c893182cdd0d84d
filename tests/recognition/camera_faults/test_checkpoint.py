import io
import json

import numpy as np
import pytest

from stream_pca.recognition.camera_faults import descriptor
from stream_pca.recognition.camera_faults.alarm import AlarmState
from stream_pca.recognition.camera_faults.checkpoint import decode_checkpoint, encode_checkpoint
from stream_pca.recognition.camera_faults.statistics import CAMERA_DRIFT_CONFIG as CONFIG
from stream_pca.records.drift import DriftWindow
from tools.drift_trials import apply_defocus

# The format of release 0.1.0. These literals must not be derived from the source.
STATISTIC_NAMES = [
    "top eigenvalue of features",
    "top eigenvalue of pixels",
    "top eigenvalue of detail",
    "explained variance",
    "blur",
    "grain",
    "brightness",
    "side light",
    "lost detail",
]
DESCRIPTOR_FIELDS = [
    ("features", "<f4", (64,)),
    ("pixels", "<f4", (36,)),
    ("detail", "<f4", (16,)),
    ("bands", "<f4", (4,)),
    ("grain", "<f4"),
    ("scene", "<f4"),
]
PROGRESS = (
    '{"width": 128, "faces": 650, "repeats": 7, "limits": [1.8, 1.9, 2.0, 0.6, 0.14, 0.25, 0.22, '
    '0.06, 0.4], "over": 3, "calm": 0.5, "cause": "darker", "since": 1234.5, "recovered": 425, '
    '"relapses": 2}'
)


def reload_monitor(monitor):
    file = io.BytesIO()
    np.savez(file, **encode_checkpoint(monitor))
    file.seek(0)
    return decode_checkpoint(dict(np.load(file, allow_pickle=False)))


def test_released_format_is_decoded_and_encoded_exactly():
    rows = np.arange(600 * 122, dtype=np.float32).reshape(600, 122)
    records = rows.view(DESCRIPTOR_FIELDS)[:, 0]
    arrays = {
        "normal": records[:500],
        "window": records[500:],
        "history": np.array([[1234.5, 1, *range(2, 11)]]),
        "progress": np.array(PROGRESS),
    }
    monitor = decode_checkpoint(arrays)
    detector, ratios = monitor.detector, dict(zip(STATISTIC_NAMES, range(2, 11), strict=True))
    assert (monitor.embedding_dimension, monitor.duplicate_count) == (128, 7)
    assert (detector.sample_count, detector.thresholds) == (650, json.loads(PROGRESS)["limits"])
    assert monitor.alarm == AlarmState(3, 0.5, "darker", 1234.5, 425, 2)
    assert monitor.history == (DriftWindow(1234.5, ratios, True),)
    assert np.array_equal(np.vstack([detector.reference, detector.window]), rows)
    for field, columns in {
        "features": descriptor.HASH_COLUMNS,
        "pixels": descriptor.DCT_COLUMNS,
        "detail": descriptor.DETAIL_COLUMNS,
        "bands": descriptor.BAND_COLUMNS,
        "grain": descriptor.GRAIN_COLUMN,
        "scene": descriptor.BACKGROUND_COLUMN,
    }.items():
        assert np.array_equal(detector.window[:, columns], arrays["window"][field])

    encoded = encode_checkpoint(monitor)
    assert list(encoded) == list(arrays)
    for key, expected in arrays.items():
        np.testing.assert_array_equal(encoded[key], expected, strict=True)


@pytest.mark.parametrize("reference_size", [300, 500])
def test_released_checkpoint_continues(camera, reference_size):
    """Release 0.1.0 has no window and no limits until its reference has 500 faces."""
    records = encode_checkpoint(camera.monitor)["normal"]
    progress = json.loads(PROGRESS) | {"width": 4096, "faces": 0, "limits": None, "over": 0}
    camera.monitor = decode_checkpoint(
        {
            "normal": records[:reference_size],
            "window": records[:0],
            "history": np.empty((0, 11)),
            "progress": np.array(json.dumps(progress | {"since": None, "cause": ""})),
        }
    )
    status = camera.monitor.get_status("door")
    assert (status.drifting, status.reference_faces) == (False, reference_size)
    assert status.embedding.explained_variance == status.embedding.reference_explained_variance
    assert camera.send_faces(50) == []
    assert [change.cause for change in camera.send_faces(150, apply_defocus)] == ["blurrier"]


def test_checks_report_the_released_statistics_in_order(camera):
    camera.send_faces(CONFIG.step_size)
    assert list(camera.monitor.get_status("door").history[-1].shares) == STATISTIC_NAMES


def test_incomplete_reference_is_restored(new_camera):
    for count in (0, 30):
        new_camera.send_faces(count)
        status = reload_monitor(new_camera.monitor).get_status("door")
        assert (status.drifting, status.faces) == (None, count)


def test_reloading_does_not_change_any_result(camera):
    reloaded, changes = reload_monitor(camera.monitor), []
    for index, fault in enumerate([apply_defocus] * 130 + [None] * 170):
        sighting = camera.generate_sighting(fault=fault)
        changes.append(camera.monitor.observe_face(*sighting))
        reloaded = reload_monitor(reloaded) if index % 7 == 0 else reloaded
        assert reloaded.observe_face(*sighting) == changes[-1]
    assert [change.drifting for change in changes if change] == [True, False]
    assert reloaded.get_status("door") == camera.monitor.get_status("door")


def test_checkpoint_is_too_small_to_hold_images(calibrated_checkpoint):
    size_bytes = sum(array.nbytes for array in calibrated_checkpoint.values())
    assert size_bytes / (CONFIG.max_reference_size + CONFIG.window_size) < 512
