"""Local orientation histograms of Gaussian derivatives, from steerable filters.

The landmark regressor and the gradient embedder are trained on these descriptors, so a change
here requires a new pretrained model.
"""

from dataclasses import dataclass
from functools import cache
from math import comb

import cv2
import numpy as np

from stream_pca.records.images import Image, Vectors

ORIENTATION_COUNT = 6
"""Over 180 degrees. Each orientation has a positive and a negative channel."""

CHANNEL_COUNT = 2 * ORIENTATION_COUNT

NORMALIZATION_WINDOW_PX = 9
"""A response is divided by the mean response in a square of this side, against uneven light."""

NOISE_FLOOR = 0.004
"""Responses below about this value are noise, which the normalization must not amplify."""


@dataclass(frozen=True)
class CellGrid:
    """Overlapping Gaussian pooling cells, centered on a square image."""

    image_px: int
    stride_px: int
    row_count: int
    column_count: int


def normalize_exposure(gray: Image) -> Vectors:
    """Return the square root of each gray level relative to the mean level."""
    exposure = np.float32(max(cv2.mean(gray)[0], 1.0))
    return np.asarray(np.sqrt(gray * (1 / exposure)), np.float32)


def compute_histograms(image: Vectors, order: int, sigma_px: float, grid: CellGrid) -> Vectors:
    """Return each cell's response per orientation: (CHANNEL_COUNT, rows, columns).

    The derivative of `order` 1 responds to edges, 2 to lines, and 3 to folds such as an eyelid.
    Each is steered to all orientations from `order` + 1 separable filters (Freeman and Adelson,
    1991), after a Gaussian blur of `sigma_px`. `image` is a result of `normalize_exposure`.
    """
    smooth = cv2.GaussianBlur(image, (0, 0), sigma_px)
    taps = 3 if order < 3 else 5
    partials = np.empty((order + 1, *image.shape), np.float32)
    for k, partial in enumerate(partials):
        cv2.Sobel(smooth, -1, order - k, k, partial, ksize=taps)
    signed, magnitude = responses = np.empty((2, ORIENTATION_COUNT, image.size), np.float32)
    np.matmul(_compute_steering_matrix(order), partials.reshape(order + 1, -1), out=signed)
    np.abs(signed, out=magnitude)
    mean = cv2.reduce(magnitude, 0, cv2.REDUCE_AVG).reshape(image.shape)
    responses /= cv2.blur(mean, (NORMALIZATION_WINDOW_PX,) * 2).ravel() + NOISE_FLOOR
    rows, columns = _compute_pooling_matrices(grid)
    pooled = responses.reshape(-1, len(columns)) @ columns
    signed, magnitude = rows @ pooled.reshape(2, ORIENTATION_COUNT, len(image), -1)
    rectified = np.concatenate([magnitude + signed, magnitude - signed])
    return np.asarray(np.sqrt(np.maximum(rectified, 0)), np.float32)


def mirror_histograms(histograms: Vectors, order: int) -> Vectors:
    """Permute a result of `compute_histograms` into that of the horizontally flipped image."""
    channels, count = np.arange(CHANNEL_COUNT), ORIENTATION_COUNT
    if order % 2:
        return histograms[(count - channels) % CHANNEL_COUNT, :, ::-1]
    # An even derivative is invariant to a rotation by 180 degrees, and keeps its sign.
    return histograms[-channels % count + channels // count * count, :, ::-1]


@cache
def _compute_steering_matrix(order: int) -> Vectors:
    angles = np.arange(ORIENTATION_COUNT) * np.pi / ORIENTATION_COUNT
    cos, sin = np.cos(angles), np.sin(angles)
    terms = [comb(order, k) * cos ** (order - k) * sin**k for k in range(order + 1)]
    return np.stack(terms, axis=1).astype(np.float32)


@cache
def _compute_pooling_matrices(grid: CellGrid) -> tuple[Vectors, Vectors]:
    def compute_windows(count: int) -> Vectors:
        centers = (grid.image_px - 1) / 2 + grid.stride_px * (np.arange(count) - (count - 1) / 2)
        windows = np.exp(-2 * ((np.arange(grid.image_px) - centers[:, None]) / grid.stride_px) ** 2)
        windows[windows < 1e-6] = 0  # Denormal numbers would slow the matrix products.
        return np.asarray(windows / windows.sum(axis=1, keepdims=True), np.float32)

    columns = np.ascontiguousarray(compute_windows(grid.column_count).T)
    return compute_windows(grid.row_count), columns
