"""Rendering of boxes and names on an image."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from stream_pca.recognition.sightings import FaceLabel
from stream_pca.records.images import Image
from stream_pca.services.ingestion.fonts import select_font

IDENTIFIED_BGR, STRANGER_BGR, UNDECIDED_BGR = (110, 190, 40), (40, 160, 245), (200, 200, 200)
TEXT_BGR = (20, 20, 20)
MAX_CAPTION_LENGTH = 40


def draw_labels(image: Image, labels: Sequence[FaceLabel]) -> Image:
    """Return `image` with `labels` drawn on it. The argument is not modified."""
    if not labels:
        return image
    import cv2

    canvas = image.copy()
    font_size_px = max(14, min(image.shape[:2]) // 28)
    for label in labels:
        x, y, w, h = label.box
        unnamed_color = STRANGER_BGR if label.is_decided else UNDECIDED_BGR
        color = IDENTIFIED_BGR if label.name else unnamed_color
        cv2.rectangle(canvas, (x, y), (x + w, y + h), color, max(2, font_size_px // 9))
        if label.is_decided:
            text = (label.name or "stranger")[:MAX_CAPTION_LENGTH]
            caption = _render_caption(text, font_size_px, color)
            height, width = caption.shape[:2]
            top, left = max(0, y - height), max(0, min(x - 1, image.shape[1] - width))
            target = canvas[top : top + height, left : left + width]
            target[:] = caption[: target.shape[0], : target.shape[1]]
    return canvas


@lru_cache(maxsize=64)
def _render_caption(text: str, font_size_px: int, background: tuple[int, int, int]) -> Image:
    """OpenCV's fonts cover only ASCII, so Pillow draws the text."""
    from PIL import Image as pillow
    from PIL import ImageDraw, ImageFont

    font_path, text = select_font(text)
    font, margin = ImageFont.truetype(font_path, font_size_px), font_size_px // 3
    size = int(font.getlength(text)) + 2 * margin, font_size_px + 2 * margin
    caption = pillow.new("RGB", size, background)
    ImageDraw.Draw(caption).text((margin, caption.height / 2), text, TEXT_BGR, font, anchor="lm")
    return np.asarray(caption)
