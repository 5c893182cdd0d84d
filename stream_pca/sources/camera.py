"""Live camera capture that keeps only the latest frame and reconnects indefinitely."""

import time
from threading import Condition, Event, Thread
from typing import TYPE_CHECKING, NamedTuple, Self

from stream_pca.errors import InputError, UsageError
from stream_pca.records.images import Frame
from stream_pca.settings.secrets import SecretUrl
from stream_pca.settings.sources import DEFAULT_POLL_INTERVAL_S, RtspTransport, SourceSettings
from stream_pca.sources import connection
from stream_pca.sources.frames import select_video_stream
from stream_pca.sources.live_decoder import LiveDecoder
from stream_pca.sources.liveness import CameraHealth, FrameTiming, FreezeDetector
from stream_pca.transport.backoff import Backoff

if TYPE_CHECKING:
    from av.container import InputContainer

_MAX_DEFERRAL_S, _DEFERRAL_TIMEOUT_FRACTION = 0.5, 0.25
"""While a frame is unread, decoding waits for this long or this fraction of the read timeout."""

_KEYFRAME_TIMEOUT_FACTOR = 6
"""Packets may arrive for this multiple of the read timeout without a decoded frame. Decoding starts
at a keyframe, and "smart" codecs have keyframe intervals of up to 20 s."""

_JOIN_TIMEOUT_S = 0.2
"""`stop` does not wait longer for a blocked reader thread, which exits at its read timeout."""

_STALLED_MESSAGE = "it has stopped sending pictures"
_FROZEN_MESSAGE = "it keeps sending the same picture"
_UNDECODABLE_MESSAGE = "its pictures cannot be decoded"


class _Failure(NamedTuple):
    message: str
    depends_on_transport: bool = False


class Camera:
    """Buffers the latest frame of a camera, and reconnects after every failure. Thread-safe.

    One thread receives packets and another decodes them, so that a slow decoder cannot cause
    unmeasured latency in the socket buffers. While the buffered frame is unread, packets are left
    for `pop_frame` to decode, which costs less in one run. A URL that returns one image is polled.

    Parameters
    ----------
    url : str or SecretUrl
        An RTSP or HTTP URL, as typed or from `SecretUrl.reveal`, or a webcam index or device path.
    timeout_s : float, optional
        The camera is unhealthy after this time without a frame, not counting `poll_interval_s`.
        The default adapts to the frame interval.
    poll_interval_s : float
        The time between requests to a URL that returns one image.
    rtsp_transport : {"auto", "tcp", "udp"}
    frozen_timeout_s : float
        The camera is unhealthy after this time of identical frames.
    initial_retry_delay_s, max_retry_delay_s : float
        The bounds of the exponential backoff between connection attempts.
    verify_tls : bool
        Whether to verify the certificate of an `rtsps` or `https` URL.

    Attributes
    ----------
    start_time_s : float
        The `time.monotonic` value at construction, and the origin of `Frame.offset_s`.

    Raises
    ------
    UsageError
        If `url` is malformed or does not identify a camera.
    """

    def __init__(
        self,
        url: str | SecretUrl,
        *,
        timeout_s: float | None = None,
        poll_interval_s: float = DEFAULT_POLL_INTERVAL_S,
        rtsp_transport: RtspTransport = "auto",
        frozen_timeout_s: float = 60.0,
        initial_retry_delay_s: float = 0.5,
        max_retry_delay_s: float = 10.0,
        verify_tls: bool = True,
    ) -> None:
        try:
            self._url = SecretUrl(url) if isinstance(url, str) else url
        except ValueError as error:
            raise UsageError(str(error)) from None
        if not connection.is_camera(self._url.reveal()):
            raise UsageError(f"url={self._url} is not an RTSP or HTTP URL, or a webcam")
        self._timing, self._freeze = FrameTiming(timeout_s), FreezeDetector()
        self._poll_interval_s, self._frozen_timeout_s = poll_interval_s, frozen_timeout_s
        self._transports = connection.list_transports(self._url.reveal(), rtsp_transport)
        self._backoff = Backoff(initial_retry_delay_s, max_retry_delay_s)
        self._min_stable_uptime_s = max_retry_delay_s
        self._verify_tls = verify_tls
        self.start_time_s = time.monotonic()
        self._reader = Thread(target=self._run_reader, name=f"camera {self._url}", daemon=True)
        self._stop_event = Event()
        self._condition = Condition()
        self._latest_frame: Frame | None = None
        self._decoder: LiveDecoder | None = None
        self._error: str | None = None
        self._frame_count = self._dropped_count = 0

    @classmethod
    def from_settings(cls, settings: SourceSettings) -> Self:
        """Return the camera of a source."""
        return cls(
            settings.url,
            timeout_s=settings.read_timeout_s,
            poll_interval_s=settings.poll_interval_s,
            rtsp_transport=settings.rtsp_transport,
            verify_tls=settings.verify_tls,
        )

    def __repr__(self) -> str:
        return f"Camera({self._url.redacted!r})"

    def start(self) -> None:
        """Start connecting in the background. `get_health` reports failures."""
        self._reader.start()

    def stop(self) -> None:
        """Disconnect, and wake every thread in `wait_for_frame`."""
        self._stop_event.set()
        with self._condition:
            self._condition.notify_all()
        if self._reader.is_alive():
            self._reader.join(_JOIN_TIMEOUT_S)

    def wait_for_frame(self, timeout_s: float) -> None:
        """Block until a frame is buffered, the camera is stopped, or `timeout_s` has elapsed."""
        with self._condition:
            self._condition.wait_for(
                lambda: self._latest_frame or self._stop_event.is_set(), timeout_s
            )

    def pop_frame(self) -> Frame | None:
        """Remove and return the latest frame, or None. Its `offset_s` is its arrival time."""
        if decoder := self._decoder:
            decoder.decode_backlog()
        with self._condition:
            frame, self._latest_frame = self._latest_frame, None
            self._condition.notify_all()
        return frame

    def get_health(self) -> CameraHealth:
        """Return the current connection state and frame counters."""
        with self._condition:
            timing, error, now_s = self._timing, self._error, time.monotonic()
            if error is None and timing.has_timed_out(now_s):
                error = _STALLED_MESSAGE
            age_s = timing.compute_age(now_s)
            healthy = None if error is None and age_s is None else error is None
            counts = self._frame_count, self._dropped_count
            is_stalled = timing.is_stalled(now_s)
            return CameraHealth(healthy, error, *counts, age_s, timing.interval_s, is_stalled)

    def _run_reader(self) -> None:
        timing = self._timing
        while not self._stop_event.is_set():
            attempt_start_s = time.monotonic()
            failure = self._try_transports()
            if self._stop_event.is_set():
                return
            if failure is None:
                self._backoff.reset_delay()
                self._stop_event.wait(attempt_start_s + self._poll_interval_s - time.monotonic())
                continue
            # Busy cameras refuse single requests, so a polled one fails only at its timeout.
            if not timing.poll_interval_s or timing.has_timed_out(time.monotonic()):
                self._error = failure.message
            if (timing.last_frame_s or 0) - attempt_start_s > self._min_stable_uptime_s:
                self._backoff.reset_delay()
            self._stop_event.wait(self._backoff.compute_next_delay())

    def _try_transports(self) -> _Failure | None:
        """Run one connection for each transport, until one delivers frames or cannot."""
        initial_count = self._frame_count
        for transport in self._transports:
            failure = self._run_connection(transport)
            is_final = self._frame_count > initial_count or self._stop_event.is_set()
            if failure is None or not failure.depends_on_transport or is_final:
                break
            if failure.message == connection.TIMEOUT_MESSAGE:
                self._error = failure.message  # The next transport must not delay the alert.
        return failure

    def _run_connection(self, transport: str) -> _Failure | None:
        """Read one connection until it ends. Return None if it delivered a snapshot."""
        import av

        url, initial_count = self._url.reveal(), self._frame_count
        try:
            with connection.open_camera_stream(
                url, self._timing.read_timeout_s, self._verify_tls, transport
            ) as container:
                message = self._receive_packets(container)
                return None if message is None else _Failure(message, depends_on_transport=True)
        except av.FFmpegError as error:
            message = connection.describe_ffmpeg_error(error, url)
            if message == connection.TIMEOUT_MESSAGE and self._frame_count > initial_count:
                message = _STALLED_MESSAGE
            return _Failure(message, connection.depends_on_transport(error))
        except InputError as error:
            return _Failure(str(error))
        except Exception as error:  # Every failure is retried. `str(error)` may contain the URL.
            return _Failure(f"it cannot be read ({type(error).__name__})")

    def _receive_packets(self, container: "InputContainer") -> str | None:
        """Return the reason for the end of the stream, or None if it was a snapshot."""
        stream = select_video_stream(container)
        if stream is None:
            return "it sends no video that can be decoded"
        decoder = self._decoder = LiveDecoder(stream, self.start_time_s, self._publish_frame)
        thread = Thread(target=self._run_decoder, args=(decoder,), daemon=True)
        timing, packet_count = self._timing, 0
        connected_s = last_packet_s = time.monotonic()
        if not timing.poll_interval_s:
            self._freeze.last_change_s = connected_s
        thread.start()
        try:
            # Demux all streams, or a source that sends only audio would bypass the timeouts.
            for packet in container.demux():
                now_s = time.monotonic()
                if self._stop_event.is_set():
                    break
                is_video = packet.stream is stream and packet.size
                if is_video and not connection.is_truncated_jpeg(container, packet):  # type: ignore[arg-type]
                    with self._condition:
                        decoder.packets.append((packet, last_packet_s := now_s))  # type: ignore[arg-type]
                        if len(decoder.packets) == 1:
                            self._condition.notify_all()
                    packet_count += 1
                last_decode_s = max(connected_s, timing.last_frame_s or 0)
                if now_s - last_packet_s > timing.read_timeout_s:
                    return _STALLED_MESSAGE
                if now_s - last_decode_s > _KEYFRAME_TIMEOUT_FACTOR * timing.read_timeout_s:
                    return _UNDECODABLE_MESSAGE
                if packet_count > 1 and not connection.is_snapshot(container, packet_count):
                    timing.poll_interval_s = 0.0
                    if self._is_frozen():
                        return _FROZEN_MESSAGE
        except OSError:
            # FFmpeg reports the end of an HTTP/1.0 body without a length as an I/O error.
            if not connection.is_snapshot(container, packet_count):
                raise
        finally:
            with self._condition:
                decoder.is_closed, self._decoder = True, None
                self._condition.notify_all()
            thread.join()
        if not connection.is_snapshot(container, packet_count):
            return "it ended the stream"
        if (timing.last_frame_s or 0) < connected_s:
            return _UNDECODABLE_MESSAGE
        timing.poll_interval_s = self._poll_interval_s
        if self._is_frozen():
            self._error = _FROZEN_MESSAGE
        return None

    def _is_frozen(self) -> bool:
        unchanged_s = (self._timing.last_frame_s or 0) - self._freeze.last_change_s
        return unchanged_s > self._frozen_timeout_s

    def _run_decoder(self, decoder: LiveDecoder) -> None:
        is_last = False
        while not is_last:
            timeout_s = _DEFERRAL_TIMEOUT_FRACTION * self._timing.read_timeout_s
            with self._condition:
                self._condition.wait_for(lambda: decoder.is_closed or decoder.packets)
                self._condition.wait_for(
                    lambda: decoder.is_closed or self._latest_frame is None,
                    min(_MAX_DEFERRAL_S, timeout_s),
                )
                is_last = decoder.is_closed
            decoder.decode_backlog()

    def _publish_frame(self, frame: Frame | None, arrival_s: float) -> None:
        if frame is None:
            with self._condition:
                self._frame_count += 1
                self._dropped_count += 1
            return
        has_changed = self._freeze.detect_change(frame, arrival_s)
        with self._condition:
            self._frame_count += 1
            self._dropped_count += self._latest_frame is not None
            self._latest_frame = frame
            self._timing.add_frame(arrival_s, is_after_outage=self._error is not None)
            # Only a changed frame clears the frozen state; reconnecting does not.
            if has_changed or self._error != _FROZEN_MESSAGE:
                self._error = None
            self._condition.notify_all()
