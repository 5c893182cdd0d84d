import cv2
import numpy as np
import pytest

from stream_pca.records.images import CHIP_PX
from stream_pca.synthetic import render_portrait
from stream_pca.vision.enhancement import MIN_BRIGHTNESS, enhance_face, measure_exposure
from tests.vision.degradations import degrade_exposure


def render_chip(brightness):
    chip = render_portrait(0)[36:148, 44:156]
    return cv2.convertScaleAbs(chip, alpha=brightness / chip[37:93, 28:84].mean())


def test_well_exposed_face_is_unchanged():
    chip = render_chip(150)
    assert measure_exposure(chip) == (1, 0)
    assert np.array_equal(enhance_face(chip), chip)


@pytest.mark.parametrize("brightness", [15, 40, 90])
def test_dark_face_is_amplified(brightness):
    gain = measure_exposure(render_chip(brightness)).gain
    assert gain * brightness == pytest.approx(MIN_BRIGHTNESS, rel=0.15)


@pytest.mark.parametrize("noise_std", [8, 20])
def test_noise_is_measured_and_reduced(noise_std):
    chip = render_chip(150)
    noisy = degrade_exposure(chip, 1, noise_std)
    assert measure_exposure(noisy).noise_std == pytest.approx(noise_std, rel=0.3)
    assert cv2.PSNR(enhance_face(noisy), chip) > cv2.PSNR(noisy, chip) + 3


@pytest.mark.parametrize("level", [0, 255])
def test_uniform_image_is_unchanged(level):
    image = np.full((CHIP_PX, CHIP_PX, 3), level, np.uint8)
    assert np.array_equal(enhance_face(image), image)
