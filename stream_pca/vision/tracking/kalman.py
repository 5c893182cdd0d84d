"""The motion model of a tracked face."""

import math

from stream_pca.vision.geometry import RotatedBox

MEASUREMENT_STD = 0.08
"""The error of a measured center or side, in face sides."""

INITIAL_SPEED_STD = 2.0
"""In face sides per second, for a face that has one measurement."""

ACCELERATION_DENSITY = 2.0
"""The variance that the velocity gains per second, in (face sides per second) squared."""

SIZE_VELOCITY_GAIN = 0.35
"""Scales the gain of the growth rate, which varies much less than the velocity of the center."""

MAX_EXTRAPOLATION_S = 1.0
"""After this long without a measurement, a face is as likely to have stopped or turned."""

WALKING_DISTANCE, WALKING_SPEED, WALKING_SIZE_RATIO, WALKING_PERIOD_S = 0.75, 0.75, 1.3, 1.5
"""A face is walking for this period after it has moved by this many sides at this many sides per
second, or has changed its size by this ratio. The head of a person who stands moves less."""

INITIAL_WALKING_PERIOD_S = 0.6
"""A new face is presumed to be walking for this long, since its speed is still unknown."""


def measure_size_ratio(first: RotatedBox, second: RotatedBox) -> float:
    """Return the larger side divided by the smaller one."""
    return max(first.side / second.side, second.side / first.side)


class ConstantVelocityFilter:
    """A Kalman filter for x, y and the log of the side of a face, at any sequence of timestamps.

    The three coordinates share one covariance of position and velocity. It is in face sides, which
    makes the gain independent of the resolution. The 2 x 2 matrix products are written out, since
    array operations of that size are mostly overhead.
    """

    def __init__(self, box: RotatedBox, offset_s: float) -> None:
        self._position, self._velocity = _encode_box(box), [0.0, 0.0, 0.0]
        self._covariance = MEASUREMENT_STD**2, 0.0, INITIAL_SPEED_STD**2
        """Of the position, of the position with the velocity, and of the velocity."""
        self._roll, self._offset_s = box.roll, offset_s
        self._anchor_box, self._walking_end_s = box, offset_s + INITIAL_WALKING_PERIOD_S

    @property
    def is_walking(self) -> bool:
        """Whether the face was walking at its last measurement."""
        return self._offset_s < self._walking_end_s

    def predict_box(self, offset_s: float) -> RotatedBox:
        """Return the expected box at `offset_s`."""
        x, y, log_side = self._predict_position(self._get_step_s(offset_s))
        return RotatedBox(x, y, math.exp(log_side), self._roll)

    def add_measurement(self, box: RotatedBox, offset_s: float) -> None:
        """Correct the state with the face's `box` at `offset_s`, which must not decrease."""
        step_s = self._get_step_s(offset_s)
        position, cross, velocity = self._covariance
        noise = ACCELERATION_DENSITY * step_s
        position += step_s * (2 * cross + step_s * (velocity + noise / 3))
        cross += step_s * (velocity + noise / 2)
        velocity += noise
        position_gain, velocity_gain = (
            each / (position + MEASUREMENT_STD**2) for each in (position, cross)
        )
        self._position = self._predict_position(step_s)
        for axis, (measured, scale) in enumerate(
            zip(_encode_box(box), (1, 1, SIZE_VELOCITY_GAIN), strict=True)
        ):
            innovation = measured - self._position[axis]
            self._position[axis] += position_gain * innovation
            self._velocity[axis] += velocity_gain * innovation * scale
        self._covariance = (
            position * (1 - position_gain),
            cross * (1 - position_gain),
            velocity - velocity_gain * cross,
        )
        self._roll, self._offset_s = box.roll, offset_s
        has_resized = measure_size_ratio(box, self._anchor_box) >= WALKING_SIZE_RATIO
        has_moved = box.measure_distance(self._anchor_box) >= WALKING_DISTANCE
        if has_resized or has_moved:
            self._anchor_box = box
        is_fast = math.hypot(*self._velocity[:2]) >= WALKING_SPEED * box.side
        if has_resized or (has_moved and is_fast):
            self._walking_end_s = offset_s + WALKING_PERIOD_S

    def _predict_position(self, step_s: float) -> list[float]:
        pairs = zip(self._position, self._velocity, strict=True)
        return [position + velocity * step_s for position, velocity in pairs]

    def _get_step_s(self, offset_s: float) -> float:
        return min(offset_s - self._offset_s, MAX_EXTRAPOLATION_S)


def _encode_box(box: RotatedBox) -> list[float]:
    return [box.x, box.y, math.log(box.side)]
