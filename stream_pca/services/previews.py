"""Preview images of cameras."""

import time

import cv2
import numpy as np

from stream_pca.errors import InputError, UsageError
from stream_pca.records.images import Image
from stream_pca.settings.sources import SourceSettings
from stream_pca.sources import Camera
from stream_pca.vision.jpeg import encode_jpeg

MAX_PREVIEW_PX = 1280
MAX_TIMEOUT_S = 60.0
HEALTH_POLL_INTERVAL_S = 0.05


def encode_preview(image: Image) -> bytes:
    """Return `image` as a JPEG whose sides are at most `MAX_PREVIEW_PX`."""
    height, width = image.shape[:2]
    if (scale := MAX_PREVIEW_PX / max(width, height)) < 1:
        size = max(1, round(width * scale)), max(1, round(height * scale))
        image = np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA), np.uint8)
    return encode_jpeg(image)


def capture_preview(settings: SourceSettings, timeout_s: float) -> bytes:
    """Connect to a camera, and return its first frame as it arrives, in JPEG.

    Raises
    ------
    InputError
        With the cause, if the connection fails or no frame arrives within `timeout_s`.
    UsageError
        If `settings` do not describe a camera, or `timeout_s` is out of range.
    """
    if not 0 < timeout_s <= MAX_TIMEOUT_S:
        raise UsageError(f"timeout_s={timeout_s:g} must be above 0 and at most {MAX_TIMEOUT_S:g}")
    deadline_s = time.monotonic() + timeout_s
    # The read timeout also bounds how long a blocked reader thread outlives this call.
    camera = Camera.from_settings(settings.model_copy(update={"read_timeout_s": timeout_s}))
    camera.start()
    try:
        while time.monotonic() < deadline_s:
            camera.wait_for_frame(HEALTH_POLL_INTERVAL_S)
            error = camera.get_health().error
            if frame := camera.pop_frame():
                return encode_preview(frame.get_color())
            if error:
                raise InputError(f"{settings.url}: {error}")
    finally:
        camera.stop()
    raise InputError(f"{settings.url}: no frame arrived within timeout_s={timeout_s:g}")
