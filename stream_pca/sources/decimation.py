"""Skips the decoding of frames that no other frame references and that tracking does not need."""

from collections import deque
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import av

MAX_STEP_S = 0.09
"""A frame is decoded if the decoded frames before and after it would be further apart."""

HISTORY_LENGTH = 16
"""The largest number of frames by which H.264 and HEVC reorder."""


class FrameDecimator:
    """Sets the decoder's `skip_frame` for each packet of one stream.

    A B-frame is stored after the frames on both sides of it, so the gap that its absence leaves is
    known. The decoder skips it only if it is not a reference, so the other frames are bit-exact. A
    stream without B-frames or without presentation timestamps is decoded in full.
    """

    def __init__(self, stream: "av.VideoStream") -> None:
        self._decoder, self._tick_s = stream.codec_context, float(stream.time_base or 0)
        self._decoded_timestamps: deque[int] = deque(maxlen=HISTORY_LENGTH)

    def configure_decoder(self, packet: "av.Packet[av.VideoStream]") -> None:
        """Call this before `packet` is decoded."""
        timestamp = packet.pts
        is_optional = timestamp is not None and self._measure_gap_s(timestamp) <= MAX_STEP_S
        self._decoder.skip_frame = "NONREF" if is_optional else "DEFAULT"
        if timestamp is not None and not is_optional:
            self._decoded_timestamps.append(timestamp)

    def _measure_gap_s(self, timestamp: int) -> float:
        """Return the time between the decoded frames around `timestamp`, or infinity."""
        earlier = [each for each in self._decoded_timestamps if each < timestamp]
        later = [each for each in self._decoded_timestamps if each > timestamp]
        return (min(later) - max(earlier)) * self._tick_s if earlier and later else float("inf")
