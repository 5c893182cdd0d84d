"""The drift statistics of a camera, as a configuration of the k-NN residual detector."""

import numpy as np

from stream_pca.recognition.camera_faults.descriptor import (
    BACKGROUND_COLUMN,
    BAND_COLUMNS,
    DCT_COLUMNS,
    DETAIL_COLUMNS,
    GRAIN_COLUMN,
    HASH_COLUMNS,
)
from stream_pca.records.images import Vectors
from stream_pca.subspace import FloatArray
from stream_pca.vectors.drift.config import DriftConfig, ShiftStatistic, View
from stream_pca.vectors.drift.residuals import WindowComparison


def get_illumination_shift(comparison: WindowComparison) -> FloatArray:
    """Return the shift of all 36 DCT coefficients. The first is the shift in brightness."""
    return np.concatenate([comparison.shifts["cues"][:1], comparison.shifts["pixels"]])


def _extract_cues(descriptors: Vectors) -> Vectors:
    """Return the columns face brightness, background brightness, sharpness and grain."""
    brightness, bands = descriptors[:, DCT_COLUMNS.start], descriptors[:, BAND_COLUMNS]
    # Log ratios of two bands, because the contrast of one band depends on the face and the light.
    sharpness, grain = bands[:, 0] - bands[:, 2], descriptors[:, GRAIN_COLUMN] - bands[:, 1]
    return np.column_stack([brightness, descriptors[:, BACKGROUND_COLUMN], sharpness, grain])


def _compute_brightness_change(cue_shifts: FloatArray) -> float:
    # Skin and walls vary independently. Only the camera or the illumination changes both.
    face, background = cue_shifts[:2].tolist()
    return float(min(abs(face), abs(background))) if face * background > 0 else 0.0


# The names are the released keys of `DriftWindow.shares`, and checkpoints depend on their order.
# The minimum thresholds are logarithms of a ratio: 0.14 is about 14%.
CAMERA_DRIFT_CONFIG = DriftConfig(
    views=(
        View("features", lambda rows: rows[:, HASH_COLUMNS], knn_weight=1.0, n_components=40),
        View("pixels", lambda rows: rows[:, DCT_COLUMNS][:, 1:], knn_weight=0.4, n_components=35),
        View("detail", lambda rows: rows[:, DETAIL_COLUMNS], knn_weight=0.3, n_components=15),
        View("cues", _extract_cues, knn_weight=0.35),
    ),
    shift_statistics=(
        ShiftStatistic("blur", "cues", lambda shift: -shift[2], 0.14),
        ShiftStatistic("grain", "cues", lambda shift: shift[3], 0.25),
        ShiftStatistic("brightness", "cues", _compute_brightness_change, 0.22),
        ShiftStatistic("side light", "pixels", lambda s: float(np.linalg.norm(s[:2])), 0.06),
        ShiftStatistic("lost detail", "detail", lambda shift: float(-shift.min()), 0.4),
    ),
)
