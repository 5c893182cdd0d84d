"""Landmark regression by the supervised descent method (Xiong and De la Torre, 2013).

Each stage of a short cascade computes a descriptor at the current pose estimate, and predicts the
positions of the eyes, the nose tip and the mouth corners from it by linear regression.
"""

from collections.abc import Iterator
from typing import NamedTuple, Self

import cv2
import numpy as np

from stream_pca.records.images import CROP_PX, Image, Vectors
from stream_pca.vision.descriptors import CellGrid, compute_histograms, normalize_exposure
from stream_pca.vision.geometry import Points
from stream_pca.vision.imaging import convert_to_gray, warp_similarity

MEAN_SHAPE: Points = np.array([-22 - 13.3j, 22 - 13.3j, 12.2j, -18.6 + 32.2j, 18.6 + 32.2j])
"""The mean positions of the eyes, the nose tip and the mouth corners, from a chip's center."""

LANDMARK_WEIGHTS = np.array([1, 1, 0.3, 1, 1]) / 4.3
"""The weights of the pose fit. The nose moves most when the head turns."""

DESCRIPTOR_GRID = CellGrid(image_px=56, stride_px=5, row_count=11, column_count=11)

STAGE_SCALES = (2.5, 2.0, 1.8, 1.8)
"""Chip pixels per pixel of each stage's patch. The first patch covers the whole head."""


class Pose(NamedTuple):
    """A similarity transform: z, from the chip's center, is at `transform * z + center`."""

    transform: complex
    center: complex

    @classmethod
    def fit_landmarks(cls, points: Points) -> Self:
        """Return the weighted least-squares pose that maps `MEAN_SHAPE` to `points`."""
        shape_center, center = LANDMARK_WEIGHTS @ MEAN_SHAPE, LANDMARK_WEIGHTS @ points
        shape = MEAN_SHAPE - shape_center
        covariance = (LANDMARK_WEIGHTS * shape.conj()) @ (points - center)
        transform = covariance / (LANDMARK_WEIGHTS @ np.abs(shape) ** 2)
        return cls(complex(transform), complex(center - transform * shape_center))

    def compute_offsets(self, points: Points) -> Points:
        """Return the offsets of `points` from `MEAN_SHAPE`, in chip pixels."""
        return (points - self.center) / self.transform - MEAN_SHAPE


INITIAL_POSE = Pose(1, (1 + 1j) * (CROP_PX - 1) / 2)
"""The pose of a face that fills its detection box in a crop."""


def locate_landmarks(crop: Image, regressors: Vectors) -> tuple[Points, Vectors]:
    """Return the five landmarks in the pixels of `crop`, and the last stage's descriptor."""
    *_, (points, _, descriptor) = iterate_stages(crop, regressors)
    return points, descriptor


def iterate_stages(crop: Image, regressors: Vectors) -> Iterator[tuple[Points, Pose, Vectors]]:
    """Yield each stage's landmarks, their pose, and the descriptor that predicted them."""
    image, pose = preprocess_crop(crop), INITIAL_POSE
    for scale, weights in zip(STAGE_SCALES, regressors, strict=True):
        descriptor = compute_pose_descriptor(image, pose, scale)
        offsets = (descriptor @ weights).view(np.complex64)
        points: Points = pose.transform * (MEAN_SHAPE + offsets) + pose.center
        pose = Pose.fit_landmarks(points)
        yield points, pose, descriptor


def preprocess_crop(crop: Image) -> Vectors:
    """Normalize the exposure of `crop`, and blur it so that the patches do not alias."""
    image = normalize_exposure(convert_to_gray(crop))
    return np.asarray(cv2.GaussianBlur(image, (0, 0), 1.0), np.float32)


def compute_pose_descriptor(image: Vectors, pose: Pose, scale: float) -> Vectors:
    """Return a stage's input: the histograms of the patch at `pose`, and a constant term."""
    transform, size_px = pose.transform * scale, DESCRIPTOR_GRID.image_px
    origin = pose.center - transform * (1 + 1j) * (size_px - 1) / 2
    patch = warp_similarity(image, transform, origin, size_px)
    return np.append(compute_histograms(patch, 1, 0.5, DESCRIPTOR_GRID) - 1, np.float32(1))
