"""Rotated face boxes, and their relation to landmarks and to watched regions."""

import cmath
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stream_pca.records.images import CHIP_PX, CROP_PX, Box, Region

Points: TypeAlias = NDArray[np.complex128]
"""Image points as complex numbers, x + iy."""

SAME_FACE_DISTANCE = 0.55
"""Boxes whose centers are closer than this fraction of the larger side show one face."""

FULL_REGION: Region = (0.0, 0.0, 1.0, 1.0)


@dataclass(frozen=True)
class RotatedBox:
    """A square around a face in the cascade's framing, from forehead to chin."""

    x: float
    """The center, measured from the image corner and not from the center of the first pixel."""
    y: float
    side: float
    roll: float = 0.0
    """Clockwise, in radians."""
    confidence: float = 0.0
    """From 0 to 1, on a scale that all detectors share."""
    landmarks: tuple[complex, ...] = ()
    """The five points to which the box was fitted, or none. Derived boxes do not keep them."""

    @property
    def rotation(self) -> complex:
        """`roll` as a unit factor that rotates a point x + iy."""
        return complex(math.cos(self.roll), math.sin(self.roll))

    def map_from_patch(self, inner: "RotatedBox", patch_px: int) -> "RotatedBox":
        """Map `inner` from the coordinates of `warp_crop(image, self, patch_px)` to `image`."""
        scale, middle = self.side / patch_px, complex(patch_px / 2, patch_px / 2)
        origin, transform = complex(self.x, self.y), self.rotation * scale
        center, *landmarks = [
            origin + (point - middle) * transform
            for point in (complex(inner.x, inner.y), *inner.landmarks)
        ]
        side, roll = inner.side * scale, self.roll + inner.roll
        return RotatedBox(center.real, center.imag, side, roll, inner.confidence, tuple(landmarks))

    def undo_rotation(self, turn_count: int, width: int, height: int) -> "RotatedBox":
        """Map the box from `rotate_image(image, turn_count)` to `image`, which has that size."""
        x, y = {1: (width, 0), 2: (width, height), 3: (0, height)}[turn_count]
        # A patch of 2 pixels at the origin of the rotated image defines the same transform.
        center = complex(x, y) + (1 + 1j) * 1j**turn_count
        patch = RotatedBox(center.real, center.imag, 2, turn_count * math.pi / 2)
        return patch.map_from_patch(self, 2)

    def scale_side(self, factor: float) -> "RotatedBox":
        """Return the box with the same center and `factor` times the side."""
        return RotatedBox(self.x, self.y, self.side * factor, self.roll, self.confidence)

    def scale_coordinates(self, factor: float) -> "RotatedBox":
        """Return the box in an image that is `factor` times as large."""
        return replace(self.scale_side(factor), x=self.x * factor, y=self.y * factor)

    def rotate_by(self, roll: float) -> "RotatedBox":
        """Return the box rotated clockwise about its center by `roll` radians."""
        return RotatedBox(self.x, self.y, self.side, self.roll + roll, self.confidence)

    def translate_by(self, x: float, y: float) -> "RotatedBox":
        """Return the box shifted by `x` and `y` pixels."""
        return RotatedBox(self.x + x, self.y + y, self.side, self.roll, self.confidence)

    def measure_distance(self, other: "RotatedBox") -> float:
        """Return the distance between the centers, in sides of the larger box."""
        return math.hypot(self.x - other.x, self.y - other.y) / max(self.side, other.side)

    def is_same_face(self, other: "RotatedBox") -> bool:
        """Return whether the centers coincide. A much smaller box is then part of the other."""
        return self.measure_distance(other) < SAME_FACE_DISTANCE

    def clip_to_image(self, width: int, height: int) -> Box:
        """Return the part of the unrotated square that is inside an image of that size."""
        half = self.side / 2
        return clip_box(self.x - half, self.y - half, self.x + half, self.y + half, width, height)


CROP_FACE_BOX = RotatedBox(CROP_PX / 2, CROP_PX / 2, CHIP_PX)
"""The position of the face in a stored crop."""

ARCFACE_CHIP_BOX = RotatedBox(56.0, 47.5, 134.5)
"""The position of an ArcFace chip on a face whose box is scaled to `CHIP_PX`."""

ARCFACE_TEMPLATE = np.array(
    [38.29 + 51.70j, 73.53 + 51.50j, 56.03 + 71.74j, 41.55 + 92.37j, 70.73 + 92.20j]
)
"""The eyes, the nose tip and the mouth corners in an ArcFace chip."""

_TEMPLATE_MEAN = complex(ARCFACE_TEMPLATE.mean())
_CENTERED_TEMPLATE = ARCFACE_TEMPLATE - _TEMPLATE_MEAN

NOSE_DEPTH_RATIO = 0.5
"""The protrusion of the nose tip, as a fraction of the distance between the eyes."""


def fit_box_to_landmarks(points: NDArray[Any], confidence: float = 0.0) -> RotatedBox:
    """Return the face box given by the least-squares similarity transform to `ARCFACE_TEMPLATE`."""
    mean = complex(points.sum()) / len(points)
    centered = points - mean
    # Fitted from the image to the template, as in ArcFace. The inverse fit shrinks a turned face.
    transform = complex(np.vdot(centered, centered) / np.vdot(centered, _CENTERED_TEMPLATE))
    zoom = CHIP_PX / ARCFACE_CHIP_BOX.side
    middle = (1 + 1j) * CHIP_PX / 2
    center_in_chip = middle + (middle - complex(ARCFACE_CHIP_BOX.x, ARCFACE_CHIP_BOX.y)) * zoom
    center = mean + (center_in_chip - _TEMPLATE_MEAN) * transform
    side, roll = abs(transform) * CHIP_PX * zoom, cmath.phase(transform)
    return RotatedBox(center.real, center.imag, side, roll, confidence, tuple(points.tolist()))


def estimate_yaw(landmarks: NDArray[Any]) -> float:
    """Return the magnitude of a head's turn in radians, from its five landmarks.

    Measured across the axis from the eyes to the mouth, the distance between the eyes is
    proportional to the cosine of the yaw, and the offset of the nose tip to its sine.
    """
    left_eye, right_eye, nose, left_mouth, right_mouth = landmarks.tolist()
    top, bottom = (left_eye + right_eye) / 2, (left_mouth + right_mouth) / 2
    axis = (bottom - top).conjugate()
    eye_distance, nose_offset = ((right_eye - left_eye) * axis).imag, ((nose - top) * axis).imag
    return math.atan2(abs(nose_offset), NOSE_DEPTH_RATIO * abs(eye_distance))


def suppress_non_maxima(boxes: Iterable[RotatedBox]) -> list[RotatedBox]:
    """Apply non-maximum suppression by center distance. The result has descending confidence."""
    kept: list[RotatedBox] = []
    for box in sorted(boxes, key=lambda box: -box.confidence):
        if not any(box.is_same_face(other) for other in kept):
            kept.append(box)
    return kept


def clip_box(left: float, top: float, right: float, bottom: float, width: int, height: int) -> Box:
    """Round the edges and clip them to an image. The result covers at least one pixel."""
    x, y = min(max(round(left), 0), width - 1), min(max(round(top), 0), height - 1)
    x_end, y_end = min(max(round(right), x + 1), width), min(max(round(bottom), y + 1), height)
    return Box(x, y, x_end - x, y_end - y)


def get_region_vertices(region: Region | None) -> NDArray[np.float64]:
    """Return the (n, 2) vertices of `region`, as fractions. None is the whole image."""
    values = np.array(region or FULL_REGION, np.float64)
    if values.ndim == 2:
        return values
    unit_square = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
    return np.asarray(values[:2] + values[2:] * unit_square, np.float64)


def is_in_region(box: Box, region: Region | None, width: int, height: int) -> bool:
    """Return whether the center of `box` is in `region` or on its edge. None is the whole image."""
    import cv2  # The quick commands import this module, and avoid OpenCV.

    outline = (get_region_vertices(region) * (width, height)).astype(np.float32)
    center = box.x + box.w / 2, box.y + box.h / 2
    return cv2.pointPolygonTest(outline, center, measureDist=False) >= 0


def get_region_bounds(region: Region | None, width: int, height: int, margin_px: float = 0) -> Box:
    """Return the bounding box of `region` in pixels, with `margin_px`. None is the whole image."""
    vertices = get_region_vertices(region) * (width, height)
    left, top = (vertices.min(axis=0) - margin_px).tolist()
    right, bottom = (vertices.max(axis=0) + margin_px).tolist()
    return clip_box(left, top, right, bottom, width, height)
