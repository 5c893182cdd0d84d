"""Resampling and color conversion."""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from stream_pca.records.images import Box, Image
from stream_pca.vision.geometry import RotatedBox

MAX_WARP_PX = 32766
"""The longest image side that `cv2.warpAffine` accepts."""


def slice_box(image: Image, box: Box) -> Image:
    """Return the view of `image` that `box` covers."""
    return image[box.y : box.y + box.h, box.x : box.x + box.w]


def warp_crop(image: Image, box: RotatedBox, size_px: int) -> Image:
    """Resample `box` to an upright square of `size_px`, replicating the border of `image`."""
    transform, center = box.rotation * box.side / size_px, complex(box.x, box.y)
    if box.side >= 2 * size_px or max(image.shape) > MAX_WARP_PX:
        image, corner, factor = _reduce_surroundings(image, box, size_px)
        transform, center = transform / factor, (center - corner) / factor
    origin = center - transform * (1 + 1j) * (size_px - 1) / 2 - (0.5 + 0.5j)
    return warp_similarity(image, transform, origin, size_px)


def _reduce_surroundings(image: Image, box: RotatedBox, size_px: int) -> tuple[Image, complex, int]:
    """Return the downsampled part of `image` that `box` covers, its corner and the factor."""
    rotation = box.rotation
    extent = box.scale_side(abs(rotation.real) + abs(rotation.imag) + 4 / size_px)
    bounds = extent.clip_to_image(image.shape[1], image.shape[0])
    source, factor = downsample_pyramid(slice_box(image, bounds), box.side / size_px)
    if max(source.shape[:2]) > MAX_WARP_PX:  # The image is too thin to be halved any further.
        stride = math.ceil(max(source.shape[:2]) / MAX_WARP_PX)
        source, factor = source[::stride, ::stride], factor * stride
    return source, complex(bounds.x, bounds.y), factor


def warp_similarity(
    image: NDArray[Any], transform: complex, origin: complex, size_px: int
) -> NDArray[Any]:
    """Return the square whose pixel z = x + iy is sampled at `transform * z + origin`."""
    a, b = transform.real, transform.imag
    matrix = np.array([[a, -b, origin.real], [b, a, origin.imag]])
    flags, size = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, (size_px, size_px)
    return np.asarray(
        cv2.warpAffine(image, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    )


def downsample_pyramid(image: Image, max_factor: float) -> tuple[Image, int]:
    """Downsample by the largest power of two up to `max_factor`. Return the image and the factor.

    Halving is OpenCV's only fast area average. The remaining factor is small enough for bilinear
    interpolation not to alias.
    """
    factor = 1
    while factor * 2 <= max_factor and min(image.shape[:2]) >= 2:
        height, width = image.shape[0] // 2, image.shape[1] // 2
        even = image[: height * 2, : width * 2]
        image = np.asarray(cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA))
        factor *= 2
    return image, factor


def rotate_image(image: Image, turn_count: int) -> Image:
    """Rotate `image` counterclockwise by `turn_count` quarter turns, from 1 to 3."""
    codes = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}
    return np.asarray(cv2.rotate(image, codes[turn_count]))


def resize_to_square(image: Image, size_px: int) -> Image:
    """Resize an image of any shape to `size_px` by `size_px`."""
    # Area averaging is correct for downsampling, but upsamples to blocks with spurious edges.
    method = cv2.INTER_AREA if max(image.shape[:2]) > size_px else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(image, (size_px, size_px), interpolation=method), np.uint8)


def normalize_contrast(image: Image) -> Image:
    """Apply min-max normalization to 0..255, since detectors skip low-contrast windows."""
    return np.asarray(cv2.normalize(image, np.empty_like(image), 0, 255, cv2.NORM_MINMAX))


def convert_to_gray(image: Image) -> Image:
    """Convert a BGR image to gray. A gray image is returned unchanged."""
    return image if image.ndim == 2 else np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY))


def measure_intensity(gray: Image) -> tuple[float, float]:
    """Return the mean and the standard deviation of the gray levels."""
    mean, std = cv2.meanStdDev(gray)
    return float(mean[0, 0]), float(std[0, 0])


def compute_median(values: NDArray[Any]) -> float:
    """Return the upper median of all `values`, several times as fast as `np.median`."""
    return float(np.partition(values, values.size // 2, axis=None)[values.size // 2])
