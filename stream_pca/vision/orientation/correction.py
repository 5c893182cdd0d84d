"""The geometric correction of a source, applied to frames, boxes and regions."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray

from stream_pca.records.images import Box, Frame, Image, Region
from stream_pca.vision.geometry import clip_box, get_region_vertices

Matrix = NDArray[np.float64]

_QUARTER_TURNS: dict[float, int] = {
    90: cv2.ROTATE_90_CLOCKWISE,
    180: cv2.ROTATE_180,
    270: cv2.ROTATE_90_COUNTERCLOCKWISE,
}


@dataclass(frozen=True)
class Correction:
    """Stretches a frame to `aspect_ratio`, and then rotates it. The default changes nothing.

    The stretch enlarges one side, and the result contains the whole frame, so no detail is lost.
    """

    rotation_degrees: float = 0.0
    """Clockwise, from 0 up to 360."""
    aspect_ratio: float | None = None
    """The true width / height of the frame as it arrives. None means square pixels."""

    def format_settings(self) -> str:
        """Return the source settings that select this correction, in YAML."""
        parts = [f"rotation_degrees: {self.rotation_degrees:g}"] if self.rotation_degrees else []
        if self.aspect_ratio:
            parts.append(f"aspect_ratio: {_format_ratio(self.aspect_ratio)}")
        return ", ".join(parts)

    def compute_stretch(self, width: int, height: int) -> float:
        """Return the true width / height of one pixel in a frame of that size."""
        return self.aspect_ratio * height / width if self.aspect_ratio else 1.0

    def correct_image(self, image: Image) -> Image:
        """Return the corrected `image`. The corners that a tilt uncovers are black."""
        height, width = image.shape[:2]
        if self.rotation_degrees % 90:
            matrix, size = self._compute_transform(width, height)
            matrix[:, 2] += matrix[:, :2] @ (0.5, 0.5) - 0.5  # OpenCV's origin is a pixel center.
            return np.asarray(cv2.warpAffine(image, matrix, size), np.uint8)
        if (size := self._compute_stretched_size(width, height)) != (width, height):
            image = np.asarray(cv2.resize(image, size), np.uint8)
        if self.rotation_degrees:
            image = np.asarray(cv2.rotate(image, _QUARTER_TURNS[self.rotation_degrees]), np.uint8)
        return image

    def correct_frame(self, frame: Frame) -> Frame:
        """Return the corrected `frame`. Its pixels are computed on first access."""
        if self == NO_CORRECTION:
            return frame
        images: dict[object, Image] = {}

        def get_image(convert: Callable[[], Image]) -> Image:
            if convert not in images:
                images[convert] = self.correct_image(convert())
            return images[convert]

        _, size = self._compute_transform(frame.width, frame.height)
        getters = partial(get_image, frame.get_gray), partial(get_image, frame.get_color)
        return Frame(frame.offset_s, *size, *getters)

    def correct_region(self, region: Region | None, width: int, height: int) -> Region | None:
        """Return `region` of a frame of that size, as a region of the corrected frame."""
        if region is None or not self.rotation_degrees:
            return region
        matrix, size = self._compute_transform(width, height)
        vertices = get_region_vertices(region) * (width, height) @ matrix[:, :2].T + matrix[:, 2]
        return tuple((x, y) for x, y in (vertices / size).tolist())

    def restore_box(self, box: Box, width: int, height: int) -> Box:
        """Map a face's `box` from the corrected frame to the original, which has that size."""
        if self == NO_CORRECTION:
            return box
        inverse = cv2.invertAffineTransform(self._compute_transform(width, height)[0])
        x, y = inverse @ (box.x + box.w / 2, box.y + box.h / 2, 1)
        # The bounds of the inscribed ellipse, since those of the corners would grow with the tilt.
        half_w, half_h = np.linalg.norm(inverse[:, :2] * (box.w / 2, box.h / 2), axis=1)
        return clip_box(x - half_w, y - half_h, x + half_w, y + half_h, width, height)

    def _compute_stretched_size(self, width: int, height: int) -> tuple[int, int]:
        stretch = self.compute_stretch(width, height)
        return round(width * max(stretch, 1)), round(height / min(stretch, 1))

    def _compute_transform(self, width: int, height: int) -> tuple[Matrix, tuple[int, int]]:
        """Return the (2, 3) affine matrix to the corrected frame, and the size of that frame."""
        scales = np.divide(self._compute_stretched_size(width, height), (width, height))
        linear = create_rotation_matrix(self.rotation_degrees) * scales
        size = np.round(np.abs(linear) @ (width, height))
        offset = (size - linear @ (width, height)) / 2
        return np.column_stack([linear, offset]), (int(size[0]), int(size[1]))


NO_CORRECTION = Correction()


def create_rotation_matrix(degrees: float) -> Matrix:
    """Return the (2, 2) matrix that rotates image coordinates clockwise."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return np.array([[cos, -sin], [sin, cos]])


def subtract_angles(first_degrees: float, second_degrees: float) -> float:
    """Return the difference of two angles, from -180 up to 180 degrees."""
    return (first_degrees - second_degrees + 180) % 360 - 180


def _format_ratio(ratio: float) -> str:
    fraction = Fraction(ratio).limit_denominator(16)
    is_exact = math.isclose(fraction, ratio)
    return f"{fraction.numerator}:{fraction.denominator}" if is_exact else f"{ratio:.2f}"
