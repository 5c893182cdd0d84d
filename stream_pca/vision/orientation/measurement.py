"""Measurement of the rotation and the stretch that make one face upright and well proportioned.

Detectors only locate the face. YuNet's landmarks barely follow roll, and it accepts upside-down
faces, so the pose comes from the landmark regressor, which serves the cascade too.
"""

import cmath
import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple, TypeAlias

import cv2
import numpy as np

from stream_pca.pretrained import MODEL_PATH, load_pretrained_model
from stream_pca.records.images import CHIP_PX, CROP_PX, Box, Image, Vectors
from stream_pca.vision.detectors.base import FramedDetection
from stream_pca.vision.geometry import clip_box
from stream_pca.vision.imaging import downsample_pyramid, slice_box
from stream_pca.vision.landmarks import INITIAL_POSE, Pose, locate_landmarks
from stream_pca.vision.orientation.correction import Matrix, create_rotation_matrix

STRETCH_WEIGHTS_PATH = MODEL_PATH.with_name("stretch_weights.npy")
"""A linear map from the landmark regressor's last descriptor to the logarithm of the factor by
which a face is too wide. `tools/make_stretch_weights.py` fits it."""

MIN_FRONTAL_SCORE = 0.65
"""Sideways and upside-down faces score up to about 0.55, and clear upright ones about 1."""

MIN_INITIAL_SCORE = 0.25
"""Below this score, the regressor has not found the face, and further iterations are wasted."""

MAX_ITERATIONS = 3
CONVERGED_DEGREES, CONVERGED_LOG_STRETCH = 12.0, 0.2
"""A smaller update is accurate without another iteration."""

MAX_LOG_STRETCH = math.log(3)

MIN_AXIS_ALIGNMENT = 0.75
"""Of |cos(2 * rotation)|. A stretch shears a diagonal face, and does not change its proportions."""

MAX_AREA_ASPECT_RATIO = 20
"""A thinner area is not searched: its rotated view would exceed the size that OpenCV can warp."""

VIEW_FACE_PX, MAX_AREA_TO_FACE_RATIO = 24, 10
"""A view shows the smallest face at `VIEW_FACE_PX`, and the ratio bounds the view's size."""

MAX_CANDIDATE_COUNT = 2

FaceLocator: TypeAlias = Callable[[Image, int], Sequence[FramedDetection]]
"""`FacePipeline.locate_faces`."""


class FaceGeometry(NamedTuple):
    """A horizontal stretch by exp(`log_stretch`), followed by a clockwise rotation."""

    rotation_degrees: float
    log_stretch: float = 0.0
    frontal_score: float = 0.0
    """Of the face on which this geometry was measured, or 0 for a guess."""

    @property
    def axis_alignment(self) -> float:
        """1 if the stretch widens the face, -1 if it lengthens it, and 0 for a diagonal face."""
        alignment = math.cos(2 * math.radians(self.rotation_degrees))
        return math.copysign(1, alignment) if abs(alignment) >= MIN_AXIS_ALIGNMENT else 0.0

    def to_matrix(self) -> Matrix:
        """Return the (2, 2) matrix from the source to the upright face. It preserves area."""
        scales = np.exp([self.log_stretch / 2, -self.log_stretch / 2])
        return np.asarray(create_rotation_matrix(self.rotation_degrees) * scales)


def measure_area(
    image: Image, area: Box, guess: FaceGeometry, locate_faces: FaceLocator, min_size_px: float
) -> FaceGeometry | None:
    """Return the geometry of a frontal face in `area` that is near `guess`, or None.

    The cost does not grow with the size of `area`, because the smallest face grows with it.
    """
    if max(area.w, area.h) > MAX_AREA_ASPECT_RATIO * min(area.w, area.h):
        return None
    matrix = guess.to_matrix()
    matrix *= VIEW_FACE_PX / max(min_size_px, math.sqrt(area.w * area.h) / MAX_AREA_TO_FACE_RATIO)
    size = np.ceil(np.abs(matrix) @ (area.w, area.h))
    center = np.array([area.x + area.w / 2, area.y + area.h / 2])
    view = warp_view(image, center, matrix, (int(size[0]), int(size[1])))
    for detection in locate_faces(view, VIEW_FACE_PX)[:MAX_CANDIDATE_COUNT]:
        box = detection.rotated_box
        face_center = center + np.linalg.solve(matrix, (box.x, box.y) - size / 2)
        side_px = box.side / math.sqrt(np.linalg.det(matrix))
        if geometry := _refine_geometry(image, face_center, side_px, guess):
            return geometry
    return None


def warp_view(image: Image, center: Matrix, matrix: Matrix, size: tuple[int, int]) -> Image:
    """Return the image of `size` that shows the surroundings of `center`, mapped by `matrix`."""
    inverse = np.linalg.inv(matrix)
    extent = np.abs(inverse) @ size / 2 + 1
    (left, top), (right, bottom) = center - extent, center + extent
    bounds = clip_box(left, top, right, bottom, image.shape[1], image.shape[0])
    max_factor = math.sqrt(np.linalg.det(inverse))
    source, factor = downsample_pyramid(slice_box(image, bounds), max_factor)
    origin = (center - bounds[:2] - inverse @ (np.array(size) - 1) / 2) / factor - 0.5
    transform = np.column_stack([inverse / factor, origin])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    view = cv2.warpAffine(source, transform, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(view, np.uint8)


def _refine_geometry(
    image: Image, center: Matrix, side_px: float, geometry: FaceGeometry
) -> FaceGeometry | None:
    """Alternate between cropping with `geometry` and subtracting the residual of that crop."""
    model = load_pretrained_model()
    for _ in range(MAX_ITERATIONS):
        matrix = geometry.to_matrix() * CHIP_PX / side_px
        crop = warp_view(image, center, matrix, (CROP_PX, CROP_PX))
        landmarks, descriptor = locate_landmarks(crop, model.landmark_regressors)
        if (score := descriptor @ model.frontal_face_weights) < MIN_INITIAL_SCORE:
            return None
        pose = Pose.fit_landmarks(landmarks)
        shift = pose.center - INITIAL_POSE.center
        center = center + np.linalg.solve(matrix, (shift.real, shift.imag))
        side_px *= abs(pose.transform)
        roll_degrees = math.degrees(cmath.phase(pose.transform))
        geometry = geometry._replace(rotation_degrees=geometry.rotation_degrees - roll_degrees)
        excess = float(descriptor @ _load_stretch_weights()) * geometry.axis_alignment
        geometry = geometry._replace(log_stretch=geometry.log_stretch - excess)
        if abs(roll_degrees) < CONVERGED_DEGREES and abs(excess) < CONVERGED_LOG_STRETCH:
            is_valid = score >= MIN_FRONTAL_SCORE and abs(geometry.log_stretch) < MAX_LOG_STRETCH
            return geometry._replace(frontal_score=float(score)) if is_valid else None
    return None


@cache
def _load_stretch_weights() -> Vectors:
    return np.asarray(np.load(STRETCH_WEIGHTS_PATH), np.float32)
