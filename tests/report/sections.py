"""Access to rendered sections and to the raster images within them."""

import re
from base64 import b64decode

import cv2
import numpy as np
import pytest

from stream_pca.report import render_sections

FAIL_ON_WARNINGS = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


def render_sections_by_id(inspection, **options):
    return {section.id: section for section in render_sections(inspection, **options)}


def extract_rasters(image):
    """Return the grayscale images embedded in an SVG, which stores them flipped vertically."""
    encoded = re.findall(rb"data:image/png;base64,([^\"]+)", image.data)
    return [cv2.imdecode(np.frombuffer(b64decode(png), np.uint8), 0)[::-1] for png in encoded]


def correlate_images(*images):
    resized = [cv2.resize(image, (64, 64), interpolation=cv2.INTER_AREA) for image in images]
    return np.corrcoef(*(image.ravel() for image in resized))[0, 1]
