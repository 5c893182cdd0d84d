"""Cheap appearance descriptors for association over short times. They identify nobody."""

import math
from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np

from stream_pca.pretrained import load_pretrained_model
from stream_pca.records.images import CHIP_PX, Image, Vectors
from stream_pca.vision.geometry import RotatedBox
from stream_pca.vision.imaging import measure_intensity, warp_crop

HEAD_SCALE = 1.4
"""The side of the head, in face sides. Within one track, hair is as distinctive as the face."""

HEAD_PX, CELL_PX, ORIENTATION_COUNT = 64, 4, 8
ROW_COUNT = HEAD_PX // CELL_PX

FACE_ONLY_PENALTY = 0.12
"""Without the hair, the similarity of look-alikes is up to this much higher."""

FACE_HALVES = (np.s_[2:-2, 2:7], np.s_[2:-2, 7:-2], np.s_[2:8, 2:-2], np.s_[8:-2, 2:-2])
"""The cells of the left, right, upper and lower half of the face."""


def compute_appearance(gray: Image, box: RotatedBox) -> Vectors:
    """Return a unit histogram of oriented gradients of the head, orthogonal to the mean face's.

    Successive observations of one head mostly have a cosine above 0.8. Two people in front of
    one camera have about 0.3, and look-alikes up to 0.75.
    """
    histograms, mean = _compute_histograms(gray, box).ravel(), _compute_mean_appearance()
    return _l2_normalize(histograms - (histograms @ mean) * mean)


class AppearanceHistory:
    """Earlier results of `compute_appearance` for one face, prepared for many comparisons."""

    def __init__(self, appearances: Sequence[Vectors]) -> None:
        self._heads, mask = np.array(appearances), _compute_face_mask()
        faces = self._heads * mask
        self._faces = faces / (np.sqrt(np.vecdot(faces, faces))[:, None] + 1e-6)

    def compute_max_similarity(self, appearance: Vectors) -> float:
        """Return the highest cosine of `appearance` with an earlier one.

        The face alone is compared too, less `FACE_ONLY_PENALTY`, since the background may change.
        """
        face = appearance * _compute_face_mask()
        face_score = max((self._faces @ face).tolist()) / (math.sqrt(face @ face) + 1e-6)
        return float(max(*(self._heads @ appearance).tolist(), face_score - FACE_ONLY_PENALTY))


def compare_halves(first: Vectors, second: Vectors) -> Vectors:
    """Return the cosine of two appearances in each of `FACE_HALVES`. Look-alikes reach 0.88."""
    grids = np.reshape([first, second], (2, ROW_COUNT, -1, ORIENTATION_COUNT))
    halves = ([_l2_normalize(grid[half]) for grid in grids] for half in FACE_HALVES)
    return np.array([np.vdot(*pair) for pair in halves])


def measure_change(before: Image, after: Image) -> float:
    """Return the change of a gray patch beyond noise and exposure, as a fraction of its variance.

    This is the lag-1 autocovariance of the standardized difference. Noise is uncorrelated between
    neighboring pixels, so only motion contributes.
    """
    (before_mean, before_std), (after_mean, after_std) = map(measure_intensity, (before, after))
    before_gain, after_gain = 1 / (before_std + 0.1), 1 / (after_std + 0.1)
    offset = before_gain * before_mean - after_gain * after_mean
    difference = cv2.addWeighted(after, after_gain, before, -before_gain, offset, dtype=cv2.CV_32F)
    horizontal = np.vdot(difference[:, 1:], difference[:, :-1])
    vertical = np.vdot(difference[1:], difference[:-1])
    return float(horizontal + vertical) / (2 * difference.size)


@cache
def _compute_mean_appearance() -> Vectors:
    """Return the component that all faces share, which would make any two similar."""
    mean_face = (load_pretrained_model().mean_face * 255).astype(np.uint8)
    histograms = _compute_histograms(mean_face, RotatedBox(CHIP_PX / 2, CHIP_PX / 2, CHIP_PX))
    inner = np.zeros_like(histograms)
    inner[3:-3, 2:-2] = histograms[3:-3, 2:-2]
    return _l2_normalize(inner.ravel())


def _compute_histograms(gray: Image, box: RotatedBox) -> Vectors:
    """Return an array of shape (rows, columns, ORIENTATION_COUNT)."""
    head = warp_crop(gray, box.scale_side(HEAD_SCALE), HEAD_PX)[:, CELL_PX:-CELL_PX]
    smooth = cv2.GaussianBlur(np.sqrt(head, dtype=np.float32), (0, 0), 0.7)
    gradient = np.empty((3, *head.shape), np.float32)
    horizontal, vertical, magnitude = gradient
    cv2.Sobel(smooth, -1, 1, 0, horizontal, ksize=1)
    cv2.Sobel(smooth, -1, 0, 1, vertical, ksize=1)
    cv2.magnitude(horizontal, vertical, magnitude)
    gradient /= cv2.GaussianBlur(magnitude, (0, 0), CELL_PX) + np.float32(0.02)
    responses = _compute_orientation_weights() @ gradient.reshape(3, -1)
    responses = np.maximum(responses, 0, out=responses).reshape(-1, *head.shape)
    rows, columns = map(_compute_pooling_matrix, head.shape)
    cells = np.sqrt(rows @ responses @ columns.T)
    return np.asarray(cells - cells.sum(axis=0) / ORIENTATION_COUNT).transpose(1, 2, 0)


@cache
def _compute_orientation_weights() -> Vectors:
    """Return the (ORIENTATION_COUNT, 3) map from dx, dy and the magnitude to each response."""
    angles = np.linspace(0, 2 * np.pi, ORIENTATION_COUNT, endpoint=False)
    return np.array([(np.cos(angle), np.sin(angle), -0.7) for angle in angles], np.float32)


@cache
def _compute_pooling_matrix(size_px: int) -> Vectors:
    """Return the (cells, size_px) weights of a Gaussian blur, sampled at each cell's center."""
    blur = cv2.GaussianBlur(np.eye(size_px, dtype=np.float32), (1, 9), 0, sigmaY=CELL_PX / 2)
    return np.ascontiguousarray(blur[CELL_PX // 2 :: CELL_PX], np.float32)


@cache
def _compute_face_mask() -> Vectors:
    """Return the weight of each element of an appearance: 1 on the face, and 0 outside it."""
    rows, columns = np.ogrid[-1 : 1 : ROW_COUNT * 1j, -1 : 1 : (ROW_COUNT - 2) * 1j]
    oval = np.clip((1.1 - np.hypot(rows, columns)) * 3, 0, 1)
    return np.asarray(oval.repeat(ORIENTATION_COUNT), np.float32)


def _l2_normalize(vector: Vectors) -> Vectors:
    return np.asarray(vector / (math.sqrt(np.vdot(vector, vector)) + 1e-6), np.float32)
