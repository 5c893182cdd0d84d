"""Sequential decoding of video files."""

import re
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Self

from stream_pca.errors import InputError
from stream_pca.records.images import Frame
from stream_pca.sources.containers import ContainerStatus, has_zero_tail, read_container_status
from stream_pca.sources.decimation import FrameDecimator
from stream_pca.sources.frames import DECODER_OPTIONS, FrameConverter, select_video_stream
from stream_pca.sources.timeline import FrameTimeline
from stream_pca.sources.validation import TRUNCATED_MESSAGE, TruncatedFileError, open_regular_file

if TYPE_CHECKING:
    import av

# Playlist formats are excluded, because they would make FFmpeg open other files or URLs.
_ALLOWED_FORMATS = (
    "mov,matroska,avi,mpegts,mpeg,mpegvideo,flv,asf,ogg,gif,mxf,dv,ivf,nut,rm,wtv,"
    "dhav,hxvs,ifv,h263,h264,hevc,vvc,av1,obu,m4v,mjpeg,mpjpeg,yuv4mpegpipe"
)
_JPEG_SIGNATURE = b"\xff\xd8\xff"
_MATROSKA_DURATION = re.compile(r"(\d{1,6}):(\d\d):(\d\d(?:\.\d+)?)")
_DEFAULT_FPS = 25.0
"""FFmpeg's default, for an elementary stream without timestamps or a frame rate."""


class Video:
    """An open video file: a context manager, and a single-use iterable of `Frame`.

    Frames remain valid after `close`. Corrupt frames in the middle of the file are skipped.

    Parameters
    ----------
    content : Path or bytes
        The file, or its bytes.

    Attributes
    ----------
    fps, duration_s : float or None
        The frame rate and the duration of the video stream, if the file declares them.
    tags : dict of str
        The metadata of the container and of the video stream.

    Raises
    ------
    InputError
        From the constructor, if `content` is unreadable or has no usable video stream; from
        iteration, if no frame decodes. A truncated file yields its frames, then raises
        `TruncatedFileError`.
    """

    def __init__(self, content: Path | bytes) -> None:
        import av

        self._content = content
        with BytesIO(content) if isinstance(content, bytes) else open_regular_file(content) as file:
            # Probing would select an image demuxer for some MJPEG streams.
            self._is_mjpeg = file.read(3) == _JPEG_SIGNATURE
            self._is_truncated = read_container_status(file) is ContainerStatus.TRUNCATED
            self._has_zero_tail = has_zero_tail(file)
        try:
            self._container = self._open_container()
        except av.FFmpegError:
            raise self._create_open_error("is not a photo or video in a known format") from None
        try:
            stream = select_video_stream(self._container)
            if stream is None:
                raise self._create_open_error("contains no video that can be decoded")
        except InputError:
            self.close()
            raise
        self._stream = stream
        self.fps = self._read_frame_rate()
        self.duration_s = self._read_duration_s()
        self.tags = {**stream.metadata, **self._container.metadata}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the file."""
        self._container.close()

    def __iter__(self) -> Iterator[Frame]:
        return self.iterate_frames()

    def iterate_frames(self, *, decimate: bool = False) -> Iterator[Frame]:
        """Yield the frames. `decimate` omits those that `FrameDecimator` need not decode."""
        decimator = FrameDecimator(self._stream) if decimate else None
        converter = FrameConverter(self._stream)
        interval_s = 1 / (self.fps or _DEFAULT_FPS)
        timeline = FrameTimeline(self._stream, interval_s)
        for decoded in self._decode_frames(timeline, decimator):
            yield converter.convert_frame(decoded, timeline.assign_offset(decoded))
        ends_early = timeline.end_s + interval_s < (self.duration_s or 0)
        if self._is_truncated or (self._has_zero_tail and ends_early):
            raise TruncatedFileError(f"{TRUNCATED_MESSAGE} after {timeline.end_s:.1f} s")
        if not timeline.end_s:
            raise InputError("the file contains no frame that can be decoded")

    def measure_duration_s(self) -> float:
        """Return `duration_s`, or else an estimate from the packet count, which reads the file."""
        import av

        if self.duration_s:
            return self.duration_s
        packet_count = 0
        with suppress(av.FFmpegError, IndexError), self._open_container() as container:
            for packet in container.demux(container.streams[self._stream.index]):
                packet_count += bool(packet.size)
        return packet_count / (self.fps or _DEFAULT_FPS)

    def _open_container(self) -> "av.container.InputContainer":
        import av

        content = self._content
        return av.open(
            # Without the prefix, "cam-12:30.mp4" is parsed as a protocol.
            BytesIO(content) if isinstance(content, bytes) else f"file:{content}",
            "r",
            format="mjpeg" if self._is_mjpeg else None,
            options=DECODER_OPTIONS,
            container_options={"format_whitelist": _ALLOWED_FORMATS},
        )

    def _read_frame_rate(self) -> float | None:
        from av.format import Flags

        rates = [self._stream.average_rate, self._stream.guessed_rate]
        if self._container.format.flags & Flags.no_timestamps.value:
            rates.reverse()  # The average of an elementary stream is the demuxer's placeholder.
        return next((float(rate) for rate in rates if rate), None)

    def _read_duration_s(self) -> float | None:
        """Prefer the video stream's duration, since the container's includes longer audio."""
        import av

        stream, duration = self._stream, self._container.duration
        if stream.duration and stream.time_base:
            return float(stream.duration * stream.time_base)
        if tag := _MATROSKA_DURATION.fullmatch(stream.metadata.get("DURATION", "")):
            return 3600 * int(tag[1]) + 60 * int(tag[2]) + float(tag[3]) or None
        return duration / av.time_base if duration else None

    def _create_open_error(self, reason: str) -> InputError:
        if self._is_truncated:
            return TruncatedFileError(TRUNCATED_MESSAGE)
        return InputError(f"the file {reason}")

    def _decode_frames(
        self, timeline: FrameTimeline, decimator: FrameDecimator | None
    ) -> Iterator["av.VideoFrame"]:
        """Yield all decodable frames. Valid packets followed by a corrupt end imply truncation."""
        import av

        is_end_corrupt = has_decoded_packet = False
        try:
            for packet in self._container.demux(self._stream):
                if not packet.size:
                    continue
                timeline.add_packet(packet)
                if decimator:
                    decimator.configure_decoder(packet)
                try:
                    is_end_corrupt = packet.is_corrupt
                    yield from packet.decode()
                    has_decoded_packet = True
                except av.FFmpegError:
                    is_end_corrupt = True
        except av.FFmpegError:
            is_end_corrupt = True
        try:
            yield from self._stream.decode(None)  # Flushes the decoder.
        except av.FFmpegError:
            is_end_corrupt = True
        # The multipart demuxer reports the end of every file as corrupt.
        is_multipart = self._container.format.name == "mpjpeg"
        self._is_truncated |= is_end_corrupt and has_decoded_packet and not is_multipart
