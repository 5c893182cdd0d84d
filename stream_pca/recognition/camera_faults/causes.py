"""Classifies the cause of an alarm, and provides the released messages."""

import numpy as np

from stream_pca.recognition.camera_faults.descriptor import compute_inverse_dct
from stream_pca.recognition.camera_faults.statistics import get_illumination_shift
from stream_pca.records.drift import DriftChange
from stream_pca.records.images import Vectors
from stream_pca.vectors.drift.residuals import WindowComparison

ADVICE_BY_CAUSE = {
    "blurrier": "Faces are blurrier than they used to be. Check the focus, and clean the lens.",
    "darker": "Faces are darker or grainier than they used to be. Check the lamps and the "
    "camera's exposure.",
    "lit differently": "Faces are lit differently than they used to be. Check whether a lamp, a "
    "blind or the camera has moved.",
    "partly covered": "Faces are partly covered. Clean the lens, and check that nothing is in "
    "front of it.",
    "something new": "Faces show something new, unlike those seen before. Check whether the camera "
    "has moved or its settings have changed.",
}

MIN_CAUSE_RATIO = 0.7
"""During an alarm, a statistic above this fraction of its threshold can determine the cause."""

GRADIENT_COEFFICIENTS, MIN_GRADIENT_ENERGY = slice(1, 3), 0.45
"""An uneven shift is due to lighting if these DCT coefficients hold this fraction of its energy."""

OCCLUSION_AREA, MIN_OCCLUSION_ENERGY = 0.25, 0.75
"""It is due to an occlusion if this fraction of the face holds this fraction of its energy."""


def classify_cause(comparison: WindowComparison) -> str:
    """Return the most probable cause of an alarm, as a key of `ADVICE_BY_CAUSE`."""
    ratios, shift = comparison.threshold_ratios, get_illumination_shift(comparison)
    brighter, darker = (ratios["brightness"], 0.0) if shift[0] > 0 else (0.0, ratios["brightness"])
    gradient_energy = np.sum(shift[GRADIENT_COEFFICIENTS] ** 2)
    is_gradient = gradient_energy > MIN_GRADIENT_ENERGY * np.sum(shift[1:] ** 2)
    unevenness = max(ratios["side light"], ratios["top eigenvalue of pixels"])
    ratio_by_cause = {
        "blurrier": ratios["blur"],
        "darker": max(darker, ratios["grain"]),
        "lit differently": max(brighter, unevenness if is_gradient else 0),
        "partly covered": ratios["lost detail"],
    }
    cause = max(ratio_by_cause, key=ratio_by_cause.__getitem__)
    if ratio_by_cause[cause] > MIN_CAUSE_RATIO:
        return cause
    is_occluded = unevenness > MIN_CAUSE_RATIO and _is_localized(compute_inverse_dct(shift))
    return "partly covered" if is_occluded else "something new"


def create_change(drifting: bool, cause: str) -> DriftChange:
    """Return the alarm for `cause` if `drifting`, and otherwise the recovery from that alarm."""
    if not drifting:
        return DriftChange(False, cause, "Faces look as they used to again.")
    accept_hint = "If this is the new normal, run: stream-pca drift --accept SOURCE"
    return DriftChange(True, cause, f"{ADVICE_BY_CAUSE[cause]} {accept_hint}")


def _is_localized(shift_image: Vectors) -> bool:
    energy = np.sort((shift_image - np.median(shift_image)).ravel() ** 2)[::-1]
    peak_energy = energy[: int(OCCLUSION_AREA * len(energy))].sum()
    return bool(peak_energy > MIN_OCCLUSION_ENERGY * energy.sum())
