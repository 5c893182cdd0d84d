"""Encoding of frames to a widely compatible MP4 file."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Self, cast

import numpy as np

from stream_pca.errors import InputError
from stream_pca.records.images import Image

if TYPE_CHECKING:
    import av

_TIME_BASE = Fraction(1, 90_000)
"""The MPEG 90 kHz clock, in which all common frame intervals are integers."""
_NOMINAL_FPS = 25
"""Only a hint to the encoder: each frame has its own timestamp."""
# Without B-frames, the duration of the file is correct at a variable frame rate.
_ENCODER_OPTIONS = {"preset": "veryfast", "crf": "21", "bf": "0"}
_MAX_SIDE_PX = 16384
"""x264 rejects a larger width or height, so a larger first frame is scaled down."""
_COLORSPACE_SMPTE_170M = 6
"""The color matrix of FFmpeg's conversion. Players assume another for HD video without this tag."""


class VideoWriter:
    """Writes H.264 in 4:2:0 to `path`, at the size of the first frame. A context manager.

    The file is not created until the first frame is written. The constructor and all methods raise
    `InputError` if `path` cannot be written.
    """

    def __init__(self, path: Path) -> None:
        import av
        from av.video.reformatter import VideoReformatter

        if not path.parent.is_dir():
            raise InputError("the file cannot be written: the parent directory does not exist")
        self._container = av.open(
            f"file:{path}", "w", format="mp4", container_options={"movflags": "+faststart"}
        )
        self._reformatter = VideoReformatter()
        self._stream: av.VideoStream | None = None
        self._frame_size = (0, 0)
        self._last_pts = -1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def write(self, image: Image, offset_s: float) -> None:
        """Append the BGR `image` at `offset_s` seconds. An image of another size is letterboxed."""
        import av

        with _translate_write_errors():
            if self._stream is None:
                scale = min(1, _MAX_SIDE_PX / max(image.shape[:2]))
                height, width = (max(1, round(size * scale)) for size in image.shape[:2])
                self._frame_size = width, height
                self._stream = self._add_stream()
            image = _letterbox_image(image, *self._frame_size)
            # 4:2:0 chroma subsampling requires an even width and height.
            image = np.pad(image, [(0, size % 2) for size in image.shape[:2]] + [(0, 0)], "edge")
            frame = av.VideoFrame.from_ndarray(image, format="bgr24")
            frame = self._reformatter.reformat(frame, format="yuv420p")
            self._last_pts = max(self._last_pts + 1, round(offset_s / _TIME_BASE))
            frame.pts, frame.time_base = self._last_pts, _TIME_BASE
            self._container.mux(self._stream.encode(frame))

    def close(self) -> None:
        """Flush the encoder and close the file."""
        stream, self._stream = self._stream, None
        with _translate_write_errors(), self._container:
            if stream is not None:
                self._container.mux(stream.encode(None))

    def _add_stream(self) -> "av.VideoStream":
        stream = self._container.add_stream("libx264", _NOMINAL_FPS, options=_ENCODER_OPTIONS)
        encoder = stream.codec_context
        encoder.width, encoder.height = (size + size % 2 for size in self._frame_size)
        encoder.pix_fmt, encoder.colorspace = "yuv420p", _COLORSPACE_SMPTE_170M
        encoder.time_base = stream.time_base = _TIME_BASE
        return stream


@contextmanager
def _translate_write_errors() -> Iterator[None]:
    import av

    try:
        yield
    except av.FFmpegError as error:
        raise InputError(f"the file cannot be written: {error.strerror}") from None


def _letterbox_image(image: Image, width: int, height: int) -> Image:
    import cv2

    if image.shape[:2] == (height, width):
        return image
    scale = min(width / image.shape[1], height / image.shape[0])
    h, w = (max(1, round(size * scale)) for size in image.shape[:2])
    top, left = (height - h) // 2, (width - w) // 2
    scaled = cast(Image, cv2.resize(image, (w, h), interpolation=cv2.INTER_AREA))
    return np.pad(scaled, [(top, height - h - top), (left, width - w - left), (0, 0)])
