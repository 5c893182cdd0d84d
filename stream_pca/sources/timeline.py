"""The offset of each frame of a video file, from timestamps that may be missing or misordered."""

from collections import deque
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import av


class FrameTimeline:
    """Assigns increasing offsets to the frames of `stream`, starting at 0.

    AVI, ASF and an MP4 without composition offsets store decoding timestamps only. With B-frames,
    the decoder then outputs its frames in the right order but with permuted timestamps. So until a
    packet's timestamp decreases, the n-th frame takes the timestamp of the n-th packet.

    Parameters
    ----------
    stream : av.VideoStream
    interval_s : float
        The step for a frame without a timestamp, and across a discontinuity.

    Attributes
    ----------
    end_s : float
        The offset at which the last frame ends.
    """

    def __init__(self, stream: "av.VideoStream", interval_s: float) -> None:
        self._decoder, self._interval_s = stream.codec_context, interval_s
        self._tick_s = float(stream.time_base or 0)
        self._packet_timestamps: deque[int] | None = deque()
        """Of the packets whose frames the decoder still holds. None once frames' own are valid."""
        self._offset_s: float | None = None
        self._origin_s: float | None = None
        self.end_s = 0.0

    def add_packet(self, packet: "av.Packet[av.VideoStream]") -> None:
        """Register `packet` before it is decoded."""
        if (timestamps := self._packet_timestamps) is None:
            return
        if packet.pts is None or (timestamps and packet.pts < timestamps[-1]):
            self._packet_timestamps = None
            return
        while len(timestamps) > self._decoder.reorder_depth:  # These packets gave no frame.
            timestamps.popleft()
        timestamps.append(packet.pts)

    def assign_offset(self, decoded: "av.VideoFrame") -> float:
        """Return the offset of the decoder's next frame, in seconds."""
        timestamps = self._packet_timestamps
        timestamp = timestamps.popleft() if timestamps else decoded.best_effort_timestamp
        time_s = None if timestamp is None else timestamp * self._tick_s
        offset_s = 0.0 if self._offset_s is None else self._offset_s + self._interval_s
        if time_s is not None:
            if self._origin_s is not None and time_s - self._origin_s > (self._offset_s or 0):
                offset_s = time_s - self._origin_s
            else:  # The first timestamp, or a discontinuity between recordings.
                self._origin_s = time_s - offset_s
        self._offset_s = offset_s
        self.end_s = offset_s + max(self._interval_s, (decoded.duration or 0) * self._tick_s)
        return offset_s
