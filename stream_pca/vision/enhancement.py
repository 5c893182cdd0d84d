"""Exposure correction and denoising of a face, for networks that were trained on good photos."""

from typing import NamedTuple

import cv2
import numpy as np

from stream_pca.records.images import Image
from stream_pca.vision.imaging import convert_to_gray, measure_intensity

MIN_BRIGHTNESS, MAX_GAIN = 120, 16
"""A darker face is amplified to this mean gray level, by at most this factor."""

HIGHLIGHT_STD_COUNT = 2.5
"""The gain leaves levels up to this many standard deviations above the mean unclipped."""

HIGH_PASS_SIGMA_PX, BLOCK_COUNT, FLAT_QUANTILE = 1.5, 7, 0.2
"""Noise is the high-pass amplitude at this quantile of 7 x 7 blocks, which excludes the edges."""

TEXTURE_STD, FULL_CONTRAST = 5.5, 44
"""The noise estimate that skin texture reaches in a sharp photo, and the standard deviation of
such a face, in gray levels. A face with less contrast has proportionally less texture."""

GAUSSIAN_PX_PER_ROOT_STD, MAX_GAUSSIAN_PX, CHROMA_FACTOR = 0.28, 1.3, 4
"""The Gaussian filter widens with the square root of the noise. Color needs less detail."""

BILATERAL_PX, BILATERAL_STD_COUNT = 2.5, 1.8
"""The bilateral filter's width in space, and in standard deviations of the noise."""


class Exposure(NamedTuple):
    """The result of `measure_exposure`."""

    gain: float
    """The factor that corrects underexposure. At least 1."""
    noise_std: float
    """The noise in gray levels after `gain`, in excess of skin texture. 0 for a good photo."""


def measure_exposure(image: Image) -> Exposure:
    """Measure the face in the center of `image`, which has about the size of a chip."""
    height, width = image.shape[:2]
    face = convert_to_gray(image[height // 3 : height * 5 // 6, width // 4 : width * 3 // 4])
    brightness, contrast = measure_intensity(face)
    highlight = brightness + HIGHLIGHT_STD_COUNT * contrast
    gain = max(1, min(MIN_BRIGHTNESS / (brightness + 1), 255 / (highlight + 1), MAX_GAIN))
    detail = face - cv2.GaussianBlur(face.astype(np.float32), (0, 0), HIGH_PASS_SIGMA_PX)
    variances = cv2.resize(detail**2, (BLOCK_COUNT, BLOCK_COUNT), interpolation=cv2.INTER_AREA)
    variance = float(np.sort(variances, axis=None)[int(FLAT_QUANTILE * variances.size)])
    texture_std = TEXTURE_STD * min(gain * contrast / FULL_CONTRAST, 1)
    return Exposure(gain, max(gain**2 * variance - texture_std**2, 0) ** 0.5)


def enhance_face(image: Image, min_noise_std: float = 0) -> Image:
    """Brighten and denoise a BGR `image` as much as the face in its center needs.

    An image of a well exposed face without noise is returned unchanged. `min_noise_std` is for
    noise that is known to be present, but may be too weak to be told from texture.
    """
    gain, noise_std = measure_exposure(image)
    if gain > 1:
        image = np.asarray(cv2.convertScaleAbs(image, alpha=gain))
    if not (noise_std := max(noise_std, min_noise_std)):
        return image
    sigma_px = min(GAUSSIAN_PX_PER_ROOT_STD * noise_std**0.5, MAX_GAUSSIAN_PX)
    channels = cv2.cvtColor(image, cv2.COLOR_BGR2YCrCb)
    luma = cv2.GaussianBlur(channels[..., 0], (0, 0), sigma_px)
    filtered = cv2.GaussianBlur(channels, (0, 0), CHROMA_FACTOR * sigma_px)
    filtered[..., 0] = cv2.bilateralFilter(luma, 0, BILATERAL_STD_COUNT * noise_std, BILATERAL_PX)
    return np.asarray(cv2.cvtColor(filtered, cv2.COLOR_YCrCb2BGR))
