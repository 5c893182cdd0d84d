"""Conversion of decoded PyAV frames to upright `Frame` objects with lazily converted pixels."""

import struct
from functools import partial
from threading import Lock
from typing import TYPE_CHECKING, cast

import numpy as np

from stream_pca.records.images import Frame, Image
from stream_pca.sources.colorspaces import convert_pixels
from stream_pca.sources.validation import MAX_FRAME_PIXELS, check_image_size

if TYPE_CHECKING:
    import av
    from av.container import InputContainer

DECODER_OPTIONS = {"max_pixels": str(MAX_FRAME_PIXELS)}
"""Also passed to `av.open`, which decodes some frames to probe the streams."""

_LUMA_PLANE_FORMATS = frozenset(
    ["gray", "nv12", "nv21"]
    + [f"yuv{infix}{chroma}p" for infix in ("", "j", "a") for chroma in (411, 420, 422, 440, 444)]
)
"""Pixel formats whose first plane is 8-bit luma."""

_MIN_PIXEL_ASPECT, _MAX_PIXEL_ASPECT = 0.25, 4.0
"""A sample aspect ratio outside this range does not occur in real video, and is ignored."""


def select_video_stream(container: "InputContainer") -> "av.VideoStream | None":
    """Return the first decodable video stream that is not cover art, with its decoder configured.

    Returns None if there is none. Raises `InputError` if its frames exceed `MAX_FRAME_PIXELS`.
    """
    from av.stream import Disposition

    for stream in container.streams.video:
        decoder = stream.codec_context
        if decoder is None or stream.disposition & Disposition.attached_pic:
            continue
        check_image_size(decoder.width, decoder.height, MAX_FRAME_PIXELS)
        decoder.options = dict(DECODER_OPTIONS)
        decoder.thread_count = 1  # More threads cost CPU time that other sources need.
        return stream
    return None


class FrameConverter:
    """Applies the sample aspect ratio and the display matrix to the frames of one stream."""

    def __init__(self, stream: "av.VideoStream") -> None:
        from av.video.reformatter import VideoReformatter

        decoder = self._decoder = stream.codec_context
        self._declared_aspect = stream.sample_aspect_ratio
        self._declared_geometry = decoder.width, decoder.height, decoder.sample_aspect_ratio
        self._coded_size, self._pixel_aspect = (0, 0), 1.0
        self._orientation: tuple[bool, bool, bool] | None = None
        # Initializing a reformatter costs more than one conversion, so all frames share these.
        self._reformatters = {"gray": VideoReformatter(), "bgr24": VideoReformatter()}
        self._reformat_lock = Lock()

    def convert_frame(self, decoded: "av.VideoFrame", offset_s: float) -> Frame:
        """Wrap the decoder's latest frame in a `Frame`. Pixels are converted on first access."""
        # The decoder's ratio is that of its latest packet, which is ahead of a reordered frame. A
        # new ratio starts at a keyframe.
        if decoded.key_frame or (decoded.width, decoded.height) != self._coded_size:
            self._coded_size = decoded.width, decoded.height
            self._pixel_aspect = self._read_pixel_aspect()
        orientation = self._orientation = self._orientation or _read_orientation(decoded)
        width, height = max(1, round(decoded.width * self._pixel_aspect)), decoded.height
        cache: dict[str, Image] = {}  # `functools.cache` is too slow to set up for every frame.

        def get_image(pixel_format: str) -> Image:
            if (image := cache.get(pixel_format)) is None:
                image = self._convert_pixels(decoded, pixel_format, width)
                image = cache[pixel_format] = _apply_orientation(image, *orientation)
            return image

        size = (height, width) if orientation[0] else (width, height)
        getters = partial(get_image, "gray"), partial(get_image, "bgr24")
        return Frame(offset_s, *size, *getters, cache.clear)

    def _read_pixel_aspect(self) -> float:
        """The container's ratio overrides the bitstream's, for the geometry that it describes."""
        ratio = self._decoder.sample_aspect_ratio
        if (*self._coded_size, ratio) == self._declared_geometry:
            ratio = self._declared_aspect
        aspect = float(ratio or 1)
        return aspect if _MIN_PIXEL_ASPECT <= aspect <= _MAX_PIXEL_ASPECT else 1.0

    def _convert_pixels(self, decoded: "av.VideoFrame", pixel_format: str, width: int) -> Image:
        has_luma_plane = decoded.format.name in _LUMA_PLANE_FORMATS
        if pixel_format == "gray" and has_luma_plane and width == decoded.width:
            plane = decoded.planes[0]
            luma = np.frombuffer(memoryview(plane).toreadonly(), np.uint8)
            return luma.reshape(-1, plane.line_size)[: decoded.height, :width]
        with self._reformat_lock:
            return convert_pixels(self._reformatters[pixel_format], decoded, pixel_format, width)


def _read_orientation(decoded: "av.VideoFrame") -> tuple[bool, bool, bool]:
    """Return the flags for `_apply_orientation`. `decoded.rotation` would omit mirroring.

    The display matrix maps the pixel (x, y) to (a x + c y, b x + d y).
    """
    matrix = decoded.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return False, False, False
    a, b, _, c, d = struct.unpack_from("5i", bytes(matrix))
    return (True, c < 0, b < 0) if abs(b) > abs(a) else (False, a < 0, d < 0)


def _apply_orientation(image: Image, transpose: bool, flip_x: bool, flip_y: bool) -> Image:
    import cv2

    if transpose:
        image = cast(Image, cv2.transpose(image))
    if flip_x or flip_y:
        image = cast(Image, cv2.flip(image, -1 if flip_x and flip_y else int(flip_x)))
    return image
