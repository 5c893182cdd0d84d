"""The drift descriptor: 122 float32 values per face, too few to reconstruct its image.

All values but the embedding hash are logarithms, so a change in illumination adds the same offset
to every face.
"""

from functools import cache

import cv2
import numpy as np

from stream_pca.records.images import CHIP_PX, CROP_PX, Image, Vectors
from stream_pca.subspace import FloatArray

HASH_DIMENSION = 64
"""Signed feature hashing reduces any embedding to this dimension, and approximates distances."""

DCT_ORDER = 8
"""The 36 DCT basis images have up to 7 half-periods across the face, over both axes together."""

ANALYSIS_SIZE_PX = 56
GRID_SIZE = 4
"""Local contrast is measured on a grid with this many cells per side."""

BLUR_SIGMAS_PX = (0.7, 1.4, 2.8, 5.6)
"""The differences of these Gaussians are four frequency bands, one octave each."""

BLACK_OFFSET = 8
"""Added to gray values before the logarithm, to bound the noise in deep shadow."""

MIN_CONTRAST = 0.002
"""Contrast below this value is quantization noise."""

DUPLICATE_DCT_DISTANCE = 0.015
"""Images whose illumination differs by less than 1.5% are duplicates."""

REFRAMED_DCT_DISTANCE, DUPLICATE_HASH_RATIO = 0.06, 0.2
"""A detector frames copies of an image differently. The larger DCT distance applies if the distance
of the embeddings, which are aligned, is below this fraction of its 10th percentile."""

DESCRIPTOR_DIMENSION = 122
HASH_COLUMNS = slice(0, 64)
DCT_COLUMNS = slice(64, 100)
"""Lowest frequency first. The first coefficient is the brightness of the face."""
DETAIL_COLUMNS = slice(100, 116)
"""The contrast of each grid cell, relative to that of the whole face."""
BAND_COLUMNS = slice(116, 120)
"""The contrast of each frequency band, finest first."""
GRAIN_COLUMN = 120
"""The contrast of single pixels."""
BACKGROUND_COLUMN = 121
"""The brightness of the margin around the face."""


def compute_drift_descriptor(embedding: Vectors, crop: Image) -> Vectors:
    """Return the (DESCRIPTOR_DIMENSION,) descriptor of a face.

    `embedding` is one vector of any dimension. `crop` is a stored crop or a precropped image of
    any size, in BGR or gray.
    """
    face, background = _compute_log_luminance(crop)
    small = cv2.resize(face, (ANALYSIS_SIZE_PX, ANALYSIS_SIZE_PX), interpolation=cv2.INTER_AREA)
    blurred = np.array([small, *(cv2.GaussianBlur(small, (0, 0), s) for s in BLUR_SIGMAS_PX)])
    cell_px = ANALYSIS_SIZE_PX // GRID_SIZE
    bands = np.abs(np.diff(blurred, axis=0)).reshape(-1, GRID_SIZE, cell_px, GRID_SIZE, cell_px)
    contrast = np.log(bands.mean(axis=(2, 4)) + MIN_CONTRAST).reshape(len(BLUR_SIGMAS_PX), -1)
    detail = contrast[:3].mean(axis=0)
    buckets, signs = _draw_feature_hash(len(embedding))
    parts = [
        np.bincount(buckets, embedding * signs, HASH_DIMENSION),
        _build_dct_basis() @ small.ravel() / small.size,
        detail - detail.mean(),
        contrast.mean(axis=1),
        np.log(np.abs(face - cv2.blur(face, (3, 3))).mean() + MIN_CONTRAST),
        background,
    ]
    return np.hstack(parts).astype(np.float32)


def is_duplicate_image(descriptor: Vectors, earlier: Vectors) -> bool:
    """Return whether a row of `earlier` describes the same image, apart from noise and framing."""
    if not len(earlier):
        return False
    dct_distances, hash_distances = (
        np.linalg.norm(earlier[:, columns] - descriptor[columns], axis=1)
        for columns in (DCT_COLUMNS, HASH_COLUMNS)
    )
    same_embedding = hash_distances < DUPLICATE_HASH_RATIO * np.quantile(hash_distances, 0.1)
    max_distances = np.where(same_embedding, REFRAMED_DCT_DISTANCE, DUPLICATE_DCT_DISTANCE)
    return bool(np.any(dct_distances < max_distances))


def compute_inverse_dct(coefficients: FloatArray) -> Vectors:
    """Return the (ANALYSIS_SIZE_PX, ANALYSIS_SIZE_PX) image of 36 DCT `coefficients`."""
    return np.asarray(coefficients @ _build_dct_basis(), np.float32).reshape(ANALYSIS_SIZE_PX, -1)


def _compute_log_luminance(crop: Image) -> tuple[np.ndarray, float]:
    """Return the face at `CHIP_PX` and the mean of the margin. A precropped image supplies both."""
    gray = cv2.cvtColor(crop, cv2.COLOR_BGR2GRAY) if crop.ndim == 3 else crop
    luminance = np.log(gray + np.float32(BLACK_OFFSET))
    if luminance.shape == (CROP_PX, CROP_PX):
        margin_px = (CROP_PX - CHIP_PX) // 2
        face = luminance[margin_px:-margin_px, margin_px:-margin_px]
        return face, float(luminance.sum() - face.sum()) / (luminance.size - face.size)
    method = cv2.INTER_AREA if max(luminance.shape) > CHIP_PX else cv2.INTER_LINEAR
    return cv2.resize(luminance, (CHIP_PX, CHIP_PX), interpolation=method), float(luminance.mean())


@cache
def _draw_feature_hash(dimension: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the bucket and the sign of each coordinate."""
    # Checkpoints depend on these values, and NumPy guarantees the stream of RandomState only.
    rng = np.random.RandomState(0)
    return rng.permutation(dimension) % HASH_DIMENSION, rng.choice([-1.0, 1.0], dimension)


@cache
def _build_dct_basis() -> Vectors:
    """Return one flattened image per row, lowest frequency first, each with a mean square of 1."""
    phases = np.pi * np.outer(np.arange(DCT_ORDER), np.arange(ANALYSIS_SIZE_PX) + 0.5)
    cosines = np.cos(phases / ANALYSIS_SIZE_PX)
    cosines[1:] *= np.sqrt(2)
    frequencies = [(y, total - y) for total in range(DCT_ORDER) for y in range(total + 1)]
    return np.array([np.outer(cosines[y], cosines[x]).ravel() for y, x in frequencies], np.float32)
