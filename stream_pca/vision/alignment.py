"""Face alignment: warping a crop onto the mean face or onto the ArcFace template."""

import cmath
import math
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from stream_pca.pretrained import load_pretrained_model
from stream_pca.records.images import CHIP_PX, CROP_PX, Image, Vectors
from stream_pca.vision.geometry import ARCFACE_CHIP_BOX, Points, RotatedBox
from stream_pca.vision.imaging import warp_crop
from stream_pca.vision.landmarks import MEAN_SHAPE, Pose, iterate_stages, locate_landmarks

ALIGNMENT_VERSION = 1
"""Part of a pipeline's fingerprint. Increment it when the chip of a given image changes."""

RBF_SIGMA_PX = 25
"""The width of the Gaussian radial basis functions. The warp undoes part of a head turn."""

RBF_REGULARIZATION = 0.05
"""Keeps the warp smooth, by leaving the landmarks slightly off `MEAN_SHAPE`."""

PRECROPPED_FRAMINGS = ((0.9, 0.55), (1.2, 0.45), (0.68, 0.52), (0.48, 0.5))
"""Candidate faces: the side as a fraction of the shorter image side, and y of the height."""

PRECROPPED_MIN_SCORE, PRECROPPED_EARLY_EXIT_SCORE = 0.55, 0.9
"""The frontal face scores at which a precropped image is aligned, and the search stops."""

ROLL_MIN_SCORE = 0.4
"""The frontal face score above which the regressed landmarks give a reliable roll."""

UPRIGHT_ROLL = math.radians(4)
"""A roll below this after the second stage stays below 7 degrees, so later stages are skipped."""


@dataclass(frozen=True, eq=False)
class AlignedFace:
    """The result of `align_to_mean_face`."""

    chip: Image
    landmarks: Points
    """In the pixels of the crop."""
    frontal_face_score: float
    """From 0 for a false detection to 1 for a clear frontal face."""


def extract_crop(image: Image, box: RotatedBox) -> Image:
    """Return the upright crop of `CROP_PX` whose central `CHIP_PX` is `box`."""
    return warp_crop(image, box.scale_side(CROP_PX / CHIP_PX), CROP_PX)


def align_to_mean_face(crop: Image) -> AlignedFace:
    """Locate the landmarks in a result of `extract_crop`, and warp them onto the mean face."""
    landmarks, descriptor = locate_landmarks(crop, load_pretrained_model().landmark_regressors)
    return AlignedFace(warp_to_mean_shape(crop, landmarks), landmarks, _score_face(descriptor))


def measure_roll(image: Image, box: RotatedBox) -> float | None:
    """Return the roll relative to `box`, or None if the face is upright or is not near frontal."""
    stages = iterate_stages(extract_crop(image, box), load_pretrained_model().landmark_regressors)
    for index, stage in enumerate(stages):
        _, pose, descriptor = stage
        roll = cmath.phase(pose.transform)
        if index == 1 and abs(roll) < UPRIGHT_ROLL:
            return None
    return roll if _score_face(descriptor) > ROLL_MIN_SCORE else None


def align_to_arcface(image: Image, box: RotatedBox) -> Image:
    """Return the ArcFace chip of the face at `box`."""
    return warp_crop(image, box.map_from_patch(ARCFACE_CHIP_BOX, CHIP_PX), CHIP_PX)


def align_precropped(image: Image) -> Image:
    """Return the chip of a precropped face, or `image` itself if it shows no face."""
    height, width = image.shape[:2]
    best_chip, best_score = image, PRECROPPED_MIN_SCORE
    for side, y in PRECROPPED_FRAMINGS:
        box = RotatedBox(width / 2, height * y, side * min(width, height) * CROP_PX / CHIP_PX)
        aligned = align_to_mean_face(warp_crop(image, box, CROP_PX))
        if aligned.frontal_face_score > best_score:
            best_chip, best_score = aligned.chip, aligned.frontal_face_score
        if best_score >= PRECROPPED_EARLY_EXIT_SCORE:
            break
    return best_chip


def warp_to_mean_shape(crop: Image, landmarks: Points) -> Image:
    """Return the chip in which the `landmarks` of `crop` lie on `MEAN_SHAPE`."""
    pose = Pose.fit_landmarks(landmarks)
    pixels, weights = _compute_rbf_weights()
    warped = pixels + weights @ pose.compute_offsets(landmarks).astype(np.complex64)
    source = (pose.transform * warped + pose.center).view(np.float32).reshape(CHIP_PX, CHIP_PX, 2)
    chip = cv2.remap(crop, source, np.empty(0), cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(chip, np.uint8)


def _score_face(descriptor: Vectors) -> float:
    """Return the frontal face score of the last stage's `descriptor`."""
    return min(max(float(descriptor @ load_pretrained_model().frontal_face_weights), 0.0), 1.0)


@cache
def _compute_rbf_weights() -> tuple[NDArray[np.complex64], NDArray[np.complex64]]:
    """Return the chip's pixel positions, and the weight of each landmark offset at each."""

    def evaluate_kernel(points: Points) -> NDArray[np.float64]:
        return np.asarray(np.exp(-0.5 * (np.abs(points[:, None] - MEAN_SHAPE) / RBF_SIGMA_PX) ** 2))

    axis = np.arange(CHIP_PX) - (CHIP_PX - 1) / 2
    pixels = (axis + 1j * axis[:, None]).ravel()
    gram = evaluate_kernel(MEAN_SHAPE) + RBF_REGULARIZATION * np.eye(len(MEAN_SHAPE))
    weights = evaluate_kernel(pixels) @ np.linalg.inv(gram)
    return pixels.astype(np.complex64), weights.astype(np.complex64)
