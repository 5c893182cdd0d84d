"""Camera faults applied to real photos and frames."""

import cv2
import numpy as np


def degrade_exposure(image, gain, noise_std, seed=0):
    """Scale the levels by `gain`, and add sensor noise to luma and, at half the size, to chroma."""
    rng, (height, width) = np.random.default_rng(seed), image.shape[:2]
    channels = cv2.cvtColor(cv2.convertScaleAbs(image, alpha=gain), cv2.COLOR_BGR2YCrCb)
    chroma = rng.standard_normal((height // 2, width // 2, 2), np.float32)
    luma = rng.standard_normal((height, width), np.float32)
    noise = noise_std * np.dstack([luma, cv2.resize(chroma, (width, height))])
    return cv2.cvtColor(np.clip(channels + noise, 0, 255).astype(np.uint8), cv2.COLOR_YCrCb2BGR)


def roll_image(image, degrees):
    """Rotate `image` clockwise about its center."""
    height, width = image.shape[:2]
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), -degrees, 1)
    return cv2.warpAffine(image, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE)
