import numpy as np
import pytest

from stream_pca.records.images import Box
from stream_pca.vision.geometry import get_region_bounds
from stream_pca.vision.orientation.correction import Correction


@pytest.mark.parametrize("rotation_degrees", [0, 90, 180, 270, 30, 315])
@pytest.mark.parametrize("aspect_ratio", [None, 16 / 9, 1.0])
def test_images_boxes_and_regions_share_one_transform(rotation_degrees, aspect_ratio):
    correction, image = Correction(rotation_degrees, aspect_ratio), np.zeros((120, 160), np.uint8)
    image[20:40, 100:130] = 255
    corrected = correction.correct_image(image)
    rows, columns = np.nonzero(corrected > 127)
    box = Box(columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1)
    x, y, w, h = correction.restore_box(box, 160, 120)
    assert (x + w / 2, y + h / 2) == pytest.approx((115, 30), abs=1)
    region = correction.correct_region((100 / 160, 20 / 120, 30 / 160, 20 / 120), 160, 120)
    assert get_region_bounds(region, *corrected.shape[::-1]) == pytest.approx(box, abs=2)


def test_the_stretch_precedes_a_clockwise_rotation():
    image = np.zeros((90, 90), np.uint8)
    image[:10] = 255
    corrected = Correction(90, 16 / 9).correct_image(image)
    assert corrected.shape == (160, 90) and corrected[:, -10:].all()
    assert Correction(90, 16 / 9).format_settings() == "rotation_degrees: 90, aspect_ratio: 16:9"
