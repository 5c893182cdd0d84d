"""The health of a camera: whether it has stopped sending frames, or repeats one frame."""

import math
import zlib
from dataclasses import dataclass
from typing import Literal

from stream_pca.records.images import Frame

MIN_DEFAULT_TIMEOUT_S, TIMEOUT_INTERVAL_COUNT = 10.0, 2.5
"""The default timeout is the greater of this time and this many frame intervals, so that a slow
camera can lose one frame."""

STALL_INTERVAL_COUNT, STALL_MARGIN_S = 1.5, 1.5
"""A camera is stalled after this many frame intervals plus this allowance for network jitter."""

INTERVAL_HALF_LIFE_S = 5.0

FREEZE_CHECK_INTERVAL_S = 0.25
MIN_GRAY_RANGE = 8
"""A frame with a smaller range of gray levels is a dark scene, which may legitimately be static."""


@dataclass(frozen=True)
class CameraHealth:
    """A snapshot of the connection state and the counters of a camera."""

    healthy: bool | None
    """None until the first frame or the first failure."""
    error: str | None
    """Plain-language text about the camera, for the page and for alerts. Contains no secret."""
    frame_count: int
    """Frames received."""
    dropped_count: int
    """Received frames that were skipped, or replaced before a call to `Camera.pop_frame`."""
    last_frame_age_s: float | None
    frame_interval_s: float | None = None
    """The longest recent gap between two frames. None until it is known."""
    is_stalled: bool = False
    """Whether the next frame is overdue by that interval. Unlike `healthy`, it causes no alert."""

    @property
    def state(self) -> Literal["connecting", "failing", "stalled", "live"]:
        """`healthy` and `is_stalled` as one value."""
        if not self.healthy:
            return "connecting" if self.healthy is None else "failing"
        return "stalled" if self.is_stalled else "live"


class FrameTiming:
    """Derives the timeouts of a camera from the arrival times of its frames. Not thread-safe.

    Parameters
    ----------
    read_timeout_s : float or None
        None adapts to the frame interval.

    Attributes
    ----------
    last_frame_s : float or None
        The last arrival time.
    poll_interval_s : float
        The time for which no frame is requested. It is 0 for a stream.
    """

    def __init__(self, read_timeout_s: float | None) -> None:
        self._read_timeout_s = read_timeout_s
        self._peak_gap_s: float | None = None
        self.last_frame_s: float | None = None
        self.poll_interval_s = 0.0

    @property
    def interval_s(self) -> float | None:
        """The longest recent gap between frames. An average would misjudge bursts, as in HLS."""
        return max(self._peak_gap_s or 0, self.poll_interval_s) or None

    @property
    def read_timeout_s(self) -> float:
        """How long one read of the connection may block."""
        gap_s = 0 if self.poll_interval_s else self._peak_gap_s or 0
        return self._read_timeout_s or max(MIN_DEFAULT_TIMEOUT_S, TIMEOUT_INTERVAL_COUNT * gap_s)

    def add_frame(self, arrival_s: float, *, is_after_outage: bool) -> None:
        """Record a frame. The duration of an outage does not count as a frame interval."""
        if self.last_frame_s is not None and not is_after_outage:
            gap_s = arrival_s - self.last_frame_s
            decay = 0.5 ** (gap_s / INTERVAL_HALF_LIFE_S)
            self._peak_gap_s = max(gap_s, decay * (self._peak_gap_s or 0))
        self.last_frame_s = arrival_s

    def compute_age(self, now_s: float) -> float | None:
        """Return the time since the last frame, or None before the first."""
        return None if self.last_frame_s is None else now_s - self.last_frame_s

    def has_timed_out(self, now_s: float) -> bool:
        """Return whether the next frame is so late that the camera is unhealthy."""
        return (self.compute_age(now_s) or 0) > self.poll_interval_s + self.read_timeout_s

    def is_stalled(self, now_s: float) -> bool:
        """Return whether the next frame is overdue, which usually precedes the timeout."""
        limit_s = STALL_INTERVAL_COUNT * (self.interval_s or math.inf) + STALL_MARGIN_S
        return (self.compute_age(now_s) or 0) > limit_s or self.has_timed_out(now_s)


class FreezeDetector:
    """Compares checksums. Sensor noise changes some pixels, at the latest at each keyframe.

    Attributes
    ----------
    last_change_s : float
        The time of the last frame that differed from its predecessor.
    """

    def __init__(self) -> None:
        self._last_checksum: int | None = None
        self._last_check_s = self.last_change_s = 0.0

    def detect_change(self, frame: Frame, now_s: float) -> bool:
        """Return whether `frame` was checked and has changed."""
        if now_s - self._last_check_s < FREEZE_CHECK_INTERVAL_S:
            return False
        sample = frame.get_gray()[::4, ::4].copy()
        previous, self._last_checksum = self._last_checksum, zlib.crc32(sample.data)
        self._last_check_s = now_s
        if previous == self._last_checksum and sample.max() - sample.min() >= MIN_GRAY_RANGE:
            return False
        self.last_change_s = now_s
        return True
