"""Decodes a live stream, but only as much of it as its latest frame needs."""

import time
from collections import deque
from collections.abc import Callable
from threading import Lock
from typing import TYPE_CHECKING

from stream_pca.records.images import Frame
from stream_pca.sources.frames import FrameConverter

if TYPE_CHECKING:
    import av

MAX_PACKET_AGE_S = 1.0
"""An older packet is dropped, with all others up to the next keyframe. This bounds the latency of
a stream that decodes more slowly than it arrives."""


class LiveDecoder:
    """Queues the packets of one connection until a frame is needed. Thread-safe.

    Parameters
    ----------
    stream : av.VideoStream
    origin_s : float
        The `time.monotonic` value at which `Frame.offset_s` is 0.
    publish_frame : callable
        Receives each frame with its arrival time, or None in place of a dropped frame.

    Attributes
    ----------
    packets : deque of (packet, arrival time)
        The backlog, to which the reader appends.
    is_closed : bool
        The reader sets it after the last packet.
    """

    def __init__(
        self,
        stream: "av.VideoStream",
        origin_s: float,
        publish_frame: Callable[[Frame | None, float], None],
    ) -> None:
        self.packets: deque[tuple[av.Packet[av.VideoStream], float]] = deque()
        self.is_closed = False
        self._converter, self._origin_s = FrameConverter(stream), origin_s
        self._publish_frame = publish_frame
        self._lock, self._is_dropping = Lock(), False

    def decode_backlog(self) -> None:
        """Decode the queued packets from the last keyframe among them, and drop those before it."""
        with self._lock:
            backlog = [self.packets.popleft() for _ in range(len(self.packets))]
            keyframes = [index for index, (packet, _) in enumerate(backlog) if packet.is_keyframe]
            first_index = max(keyframes, default=0)
            for index, (packet, arrival_s) in enumerate(backlog):
                is_obsolete = index < first_index or time.monotonic() - arrival_s > MAX_PACKET_AGE_S
                self._is_dropping = is_obsolete or (self._is_dropping and not packet.is_keyframe)
                if self._is_dropping:
                    self._publish_frame(None, arrival_s)
                else:
                    self._decode_packet(packet, arrival_s)

    def _decode_packet(self, packet: "av.Packet[av.VideoStream]", arrival_s: float) -> None:
        import av

        try:
            for decoded in packet.decode():
                frame = self._converter.convert_frame(decoded, arrival_s - self._origin_s)
                self._publish_frame(frame, arrival_s)
        except av.FFmpegError:
            pass  # Decoding recovers at the next keyframe, or the connection times out.
