"""The quality score of a chip, and the quality gate."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from stream_pca.records.images import CHIP_PX, CROP_PX, Image
from stream_pca.vision.geometry import RotatedBox, estimate_yaw
from stream_pca.vision.imaging import convert_to_gray, measure_intensity

MIN_FRONTAL_FACE_SCORE = 0.4
"""All but a few faces in a thousand reach this score, and false detections seldom do."""

MIN_CONFIDENCE = 0.3
"""A detection with landmarks is less confident than this if the face is mostly covered."""

MAX_YAW = math.radians(55)
"""Profiles of different people have similar embeddings, so they are matched but not enrolled."""

INNER_FACE = np.s_[14:106, 16:96]
"""From the brows to the chin. The brightness and sharpness of the background are irrelevant."""

MIN_CONTRAST = 3.0
"""The standard deviation of gray levels below which quantization has destroyed the face."""

DARK_LEVEL = 64
"""The mean gray level below which a low-contrast face is reported as dark."""

MIN_SHARPNESS, TYPICAL_SHARPNESS, MAX_SHARPNESS = 0.19, 0.33, 0.8
"""The sharpness of a face with too little detail, of a good photo, and of mostly noise."""

SIZE_SATURATION_PX = 60
"""The face width beyond which more pixels have diminishing returns."""


@dataclass(frozen=True)
class Quality:
    """The assessment of one face."""

    score: float
    """From 0 to 1. Higher is sharper, larger and more frontal."""
    rejection_reason: str | None
    """Completes the sentence "the face is ...". None if the face passes the gate."""


def assess_quality(chip: Image, frontal_face_score: float, width_px: int) -> Quality:
    """Assess a chip on the mean face, whose face was `width_px` wide in the original image."""
    is_frontal = frontal_face_score >= MIN_FRONTAL_FACE_SCORE
    return _assess_face(chip, width_px, frontal_face_score, is_recognizable=is_frontal)


def assess_detection(crop: Image, box: RotatedBox) -> Quality:
    """Assess the stored `crop` of a face by the confidence and the landmarks of its `box`."""
    yaw = estimate_yaw(np.array(box.landmarks))
    is_recognizable = box.confidence >= MIN_CONFIDENCE and yaw <= MAX_YAW
    view_score = math.sqrt(box.confidence * math.cos(yaw))
    center = slice((CROP_PX - CHIP_PX) // 2, (CROP_PX + CHIP_PX) // 2)
    return _assess_face(crop[center, center], box.side, view_score, is_recognizable=is_recognizable)


def _assess_face(
    face: Image, width_px: float, view_score: float, *, is_recognizable: bool
) -> Quality:
    """`view_score` and `is_recognizable` describe the pose and occlusion of `face`."""
    gray = convert_to_gray(face)
    brightness, contrast = measure_intensity(gray[INNER_FACE])
    sharpness = measure_sharpness(gray)
    reason = None
    if contrast < MIN_CONTRAST:
        reason = "too dark" if brightness < DARK_LEVEL else "washed out"
    elif sharpness < MIN_SHARPNESS:
        reason = "too blurred"
    elif sharpness > MAX_SHARPNESS:
        reason = "too noisy"
    elif not is_recognizable:
        reason = "turned away or covered"
    # tanh saturates softly, so that two good observations are still ranked.
    score = view_score * math.tanh((sharpness / TYPICAL_SHARPNESS) ** 2 * 1.5)
    return Quality(score * math.tanh(width_px / SIZE_SATURATION_PX), reason)


def measure_sharpness(gray: Image) -> float:
    """Return the ratio of a fine to a coarse difference of Gaussians, which ignores exposure."""
    values = gray.astype(np.float32)
    fine, middle, coarse = (cv2.GaussianBlur(values, (0, 0), s)[INNER_FACE] for s in (1, 2, 6))
    return float(np.std(fine - middle) / (np.std(middle - coarse) + 1e-3))
