"""Motion-compensated temporal denoising, which recovers detail that one frame does not show."""

from collections import deque
from collections.abc import Iterable, Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from stream_pca.records.images import CROP_PX, Frame, Image
from stream_pca.vision.imaging import convert_to_gray, normalize_contrast

MAX_FRAME_COUNT, MAX_AGE_S = 6, 0.5
"""The limits of a `FrameHistory`. They bound its memory, and the change of pose within it."""

MIN_INTERVAL_S = 0.06
"""A codec copies much of the noise of one frame to the next, so closer frames add little."""

FLOW_PX = CROP_PX // 2
"""The side at which optical flow is estimated. Downsampling keeps it from following the noise."""

DIFFERENCE_SIGMA_PX = 3
"""Differences between crops are smoothed by this much, which leaves little of the noise."""


class FrameHistory:
    """The latest frames of one source. No pixels are converted until they are iterated."""

    def __init__(self) -> None:
        self._frames: deque[Frame] = deque(maxlen=MAX_FRAME_COUNT + 1)

    def add_frame(self, frame: Frame) -> None:
        """Drop the expired frames, and keep `frame` unless it follows within `MIN_INTERVAL_S`."""
        while self._frames and frame.offset_s - self._frames[0].offset_s > MAX_AGE_S:
            self._frames.popleft()
        if not self._frames or frame.offset_s - self._frames[-1].offset_s >= MIN_INTERVAL_S:
            self._frames.append(frame)

    def iterate_earlier_images(self, current: Frame) -> Iterator[Image]:
        """Yield the color images that shortly precede `current` and have its size."""
        for frame in self._frames:
            has_same_size = (frame.width, frame.height) == (current.width, current.height)
            if has_same_size and 0 < current.offset_s - frame.offset_s <= MAX_AGE_S:
                yield frame.get_color()


def average_crops(crop: Image, others: Iterable[Image]) -> Image:
    """Return the weighted mean of `crop` and `others`, each warped onto it by optical flow.

    A pixel of another crop loses its weight where it differs by more than noise, as at an
    occlusion or after a cut to another person.
    """
    estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    estimator.setFinestScale(1)
    grid = np.dstack(np.meshgrid(*[np.arange(CROP_PX, dtype=np.float32)] * 2))
    reference, gray = _reduce_crop(crop), convert_to_gray(crop).astype(np.float32)
    total, total_weight = crop.astype(np.float32), np.ones((CROP_PX, CROP_PX, 1), np.float32)
    for other in others:
        flow = estimator.calc(reference, _reduce_crop(other), np.empty(0))
        positions = grid + cv2.resize(flow, (CROP_PX, CROP_PX)) * (CROP_PX / FLOW_PX)
        warped = cv2.remap(
            other, positions, np.empty(0), cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
        )
        weight = _compute_weights(gray - convert_to_gray(np.asarray(warped)))[..., None]
        total += weight * warped
        total_weight += weight
    return np.asarray(np.rint(total / total_weight), np.uint8)


def _reduce_crop(crop: Image) -> Image:
    gray = cv2.resize(convert_to_gray(crop), (FLOW_PX, FLOW_PX), interpolation=cv2.INTER_AREA)
    return normalize_contrast(np.asarray(cv2.GaussianBlur(gray, (0, 0), 1)))


def _compute_weights(difference: NDArray[np.float32]) -> NDArray[np.float32]:
    """The weight is 1/2 where the smoothed `difference` is as large as the median noise."""
    smooth = cv2.GaussianBlur(difference, (0, 0), DIFFERENCE_SIGMA_PX)
    noise = float(np.median(np.abs(difference - smooth)[::4, ::4]))
    mismatch = cv2.GaussianBlur(smooth**2, (0, 0), DIFFERENCE_SIGMA_PX)
    return np.asarray(1 / (1 + (mismatch / (noise + 0.1) ** 2) ** 2), np.float32)
