import numpy as np
import pytest

from stream_pca.records.images import Frame
from stream_pca.vision.orientation.consensus import select_aspect_ratio
from stream_pca.vision.orientation.measurement import FaceGeometry


@pytest.mark.parametrize(
    ("size", "measurements", "expected"),
    [
        ((800, 600), [(0.23, 0.81), (0.25, 0.82), (0.22, 1.1), (0.02, 0.99)], None),
        ((800, 600), [(0.22, 0.83), (0.27, 0.82)], None),
        ((800, 600), [(0.26, 1.0), (0.29, 0.95), (0.31, 1.05)], 16 / 9),
        ((704, 576), [(0.33, 0.83), (0.3, 0.82)], 16 / 9),
    ],
)
def test_a_stretch_needs_clear_faces_or_an_anamorphic_size(size, measurements, expected):
    get_image = np.zeros(size[::-1], np.uint8).copy
    faces = [FaceGeometry(0, log_stretch, score) for log_stretch, score in measurements]
    assert select_aspect_ratio(faces, None, Frame(0, *size, get_image, get_image)) == expected
