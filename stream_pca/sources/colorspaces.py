"""Pixel format conversion of decoded frames, for every color matrix of ITU-T H.273."""

from typing import TYPE_CHECKING, cast

import numpy as np

from stream_pca.records.images import Image

if TYPE_CHECKING:
    import av
    from av.video.reformatter import VideoReformatter

_UNSPECIFIED, _YCGCO, _BT2020_NCL = 2, 8, 9
_SWSCALE_MATRICES = frozenset({0, 1, _UNSPECIFIED, 4, 5, 6, 7, _BT2020_NCL})
"""libswscale raises an error for any other value of `matrix_coefficients`."""
_WIDE_GAMUT_MATRICES = range(10, 16)
"""Constant-luminance and ICtCp variants, which the BT.2020 matrix approximates."""
_FULL_RANGE = 2

_YCGCO_TO_BGR = np.array([[1, -1, -1], [1, 1, 0], [1, -1, 1]])


def convert_pixels(
    reformatter: "VideoReformatter", decoded: "av.VideoFrame", pixel_format: str, width: int
) -> Image:
    """Return `decoded` in `pixel_format` ("gray" or "bgr24"), scaled to `width`.

    It may modify `decoded.colorspace` during the call, so calls on one frame must not overlap.
    """
    matrix = decoded.colorspace
    if matrix in _SWSCALE_MATRICES:
        converted = reformatter.reformat(decoded, width, format=pixel_format, threads=1)
        return cast(Image, converted.to_ndarray())
    decoded.colorspace = _BT2020_NCL if matrix in _WIDE_GAMUT_MATRICES else _UNSPECIFIED
    try:
        if matrix == _YCGCO and pixel_format == "bgr24":
            return _convert_ycgco(reformatter.reformat(decoded, width, format="yuv444p", threads=1))
        return convert_pixels(reformatter, decoded, pixel_format, width)
    finally:
        decoded.colorspace = matrix


def _convert_ycgco(planar: "av.VideoFrame") -> Image:
    import cv2

    black_level, gain = (0, 1) if planar.color_range == _FULL_RANGE else (16, 255 / 219)
    matrix = gain * _YCGCO_TO_BGR
    affine = np.column_stack([matrix, -matrix @ (black_level, 128, 128)])
    return cast(Image, cv2.transform(np.dstack(list(planar.to_ndarray())), affine))
