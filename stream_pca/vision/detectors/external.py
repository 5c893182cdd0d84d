"""The adapter that validates a user's `FaceDetector` and makes it a `Detector`."""

import math
import reprlib
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_pca.records.images import CHIP_PX, Frame, Image
from stream_pca.vision.detectors.base import (
    MIN_SIZE_TOLERANCE,
    Detector,
    FramedDetection,
    SearchPlan,
    SearchResult,
    select_nearest,
)
from stream_pca.vision.extensions import CallGuard
from stream_pca.vision.geometry import (
    CROP_FACE_BOX,
    RotatedBox,
    clip_box,
    fit_box_to_landmarks,
    suppress_non_maxima,
)
from stream_pca.vision.protocols import FaceDetector

MAX_FITTED_SIDE_RATIO = 4
"""Landmarks that imply a face this much larger or smaller than the box are degenerate, as for
some profiles, and are ignored."""


class ExternalDetector(Detector):
    """Calls `detector.detect_faces` on a copy of a whole color image, at most once per frame.

    Every method raises `ModelError` if `detector` raises or returns an invalid detection.
    """

    def __init__(self, detector: FaceDetector, fingerprint: str = "external") -> None:
        self.fingerprint = fingerprint
        self._detector, self._guard = detector, CallGuard(detector, "detect_faces")

    def detect_faces(self, image: Image, min_size_px: int) -> list[FramedDetection]:
        with self._guard.protect_call():
            results = list(self._detector.detect_faces(image.copy(), min_size_px))
            with self._guard.protect_result():  # under the lock, as buffers may be reused
                converted = [_convert_detection(result, image, min_size_px) for result in results]
        by_box = {detection.rotated_box: detection for detection in converted if detection}
        return [by_box[box] for box in suppress_non_maxima(by_box)]

    def detect_in_frame(self, frame: Frame, min_size_px: int, plan: SearchPlan) -> SearchResult:
        def is_requested(detection: FramedDetection) -> bool:
            is_same_face = detection.rotated_box.is_same_face
            is_tracked = any(map(is_same_face, plan.tracked_boxes))
            return any(map(is_same_face, plan.proposals)) or not is_tracked

        detections = self.detect_faces(frame.get_color(), min_size_px)
        return SearchResult(list(filter(is_requested, detections)))

    def locate_in_crop(self, crop: Image) -> RotatedBox:
        boxes = (detection.rotated_box for detection in self.detect_faces(crop, CHIP_PX // 2))
        fitted = (box for box in boxes if box.landmarks)
        return select_nearest(fitted, CROP_FACE_BOX) or CROP_FACE_BOX


def _convert_detection(result: Any, image: Image, min_size_px: int) -> FramedDetection | None:
    """Return None for a face that is too small or outside `image`. Raise if it is malformed."""
    box = result.box
    box = (box.x, box.y, box.w, box.h) if hasattr(box, "w") else box
    x, y, w, h = _read_numbers("box", box, (4,)).tolist()
    if w <= 0 or h <= 0:
        raise ValueError(f"box must have a positive width and height, got {box!r}")
    confidence = float(np.clip(_read_numbers("score", result.score, ()), 0, 1))
    rotated_box = RotatedBox(x + w / 2, y + h / 2, math.sqrt(w * h), confidence=confidence)
    if (landmarks := getattr(result, "landmarks", None)) is not None:
        points = _read_numbers("landmarks", landmarks, (5, 2)) @ (1, 1j)
        with np.errstate(all="ignore"):
            fitted = fit_box_to_landmarks(points, confidence)
        if not any(x <= point.real <= x + w and y <= point.imag <= y + h for point in points):
            raise ValueError(f"landmarks={points.view(float).tolist()} are outside box={box!r}")
        if 1 / MAX_FITTED_SIDE_RATIO < fitted.side / rotated_box.side < MAX_FITTED_SIDE_RATIO:
            rotated_box = fitted
    height, width = image.shape[:2]
    is_outside = x >= width or y >= height or x + w <= 0 or y + h <= 0
    if is_outside or max(w, h) < MIN_SIZE_TOLERANCE * min_size_px:
        return None
    detection = FramedDetection.from_rotated_box(rotated_box, image)
    return replace(detection, box=clip_box(x, y, x + w, y + h, width, height))


def _read_numbers(name: str, value: Any, shape: tuple[int, ...]) -> NDArray[np.float64]:
    try:
        array = np.asarray(value, np.float64)
        if array.shape == shape and np.isfinite(array).all():
            return array
    except (TypeError, ValueError):
        pass
    raise ValueError(f"{name} must be finite and have shape {shape}, got {reprlib.repr(value)}")
