"""JPEG coding of crops and previews. OpenCV is imported on the first call."""

import numpy as np

from stream_pca.records.images import Image

JPEG_QUALITY = 90
"""An embedding recomputed from a crop of this quality scores like that of the original."""

_END_OF_IMAGE = b"\xff\xd9"


def encode_jpeg(image: Image) -> bytes:
    """Encode a BGR image at `JPEG_QUALITY`."""
    import cv2

    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()


def decode_jpeg(jpeg: bytes) -> Image | None:
    """Decode the result of `encode_jpeg` to BGR. Return None if `jpeg` is truncated or corrupt."""
    import cv2

    # OpenCV decodes a truncated JPEG without an error, and fills the rest with gray.
    if not isinstance(jpeg, bytes) or not jpeg.endswith(_END_OF_IMAGE):
        return None
    try:
        image = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)
    except cv2.error:  # a damaged header that declares too many pixels
        return None
    return None if image is None else np.asarray(image)
