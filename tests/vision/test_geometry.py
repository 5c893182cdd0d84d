import cv2
import numpy as np
import pytest

from stream_pca.records.images import CHIP_PX, Box
from stream_pca.vision.geometry import (
    ARCFACE_CHIP_BOX,
    ARCFACE_TEMPLATE,
    RotatedBox,
    fit_box_to_landmarks,
    get_region_bounds,
    is_in_region,
    suppress_non_maxima,
)
from stream_pca.vision.imaging import downsample_pyramid, warp_crop


@pytest.mark.parametrize("seed", range(20))
def test_point_in_a_patch_maps_back_to_the_image(seed):
    rng = np.random.default_rng(seed)
    box = RotatedBox(*rng.uniform(300, 500, 2), rng.uniform(60, 400), rng.uniform(-0.7, 0.7))
    dot = np.round([box.x, box.y] + rng.uniform(-0.2, 0.2, 2) * box.side).astype(int)
    image = cv2.circle(np.zeros((800, 800), np.uint8), dot.tolist(), int(box.side / 12), 255, -1)
    moments = cv2.moments(warp_crop(image, box, 64))
    inner = RotatedBox(
        moments["m10"] / moments["m00"] + 0.5, moments["m01"] / moments["m00"] + 0.5, 64
    )
    mapped = box.map_from_patch(inner, 64)
    assert (mapped.x, mapped.y) == pytest.approx(dot + 0.5, abs=0.5)
    assert (mapped.side, mapped.roll) == pytest.approx((box.side, box.roll))


def test_large_box_is_downsampled_without_aliasing():
    stripes = np.tile(np.uint8([0, 255]), (1000, 500))
    assert np.abs(warp_crop(stripes, RotatedBox(500, 500, 777), 64) - 127.5).max() < 2


@pytest.mark.parametrize("x", [-500, -3, 0, 50, 99, 600])
def test_box_may_be_outside_the_image(x):
    rotated_box = RotatedBox(x, x, 40)
    assert (warp_crop(np.full((80, 100, 3), 9, np.uint8), rotated_box, 32) == 9).all()
    box = rotated_box.clip_to_image(100, 80)
    assert 0 <= box.x < box.x + box.w <= 100
    assert 0 <= box.y < box.y + box.h <= 80


@pytest.mark.parametrize(
    ("shape", "max_factor", "expected"),
    [((65, 33), 7.9, ((16, 8), 4)), ((64, 64), 1.9, ((64, 64), 1)), ((2, 90), 8, ((1, 45), 2))],
)
def test_pyramid_stops_at_max_factor_or_one_pixel(shape, max_factor, expected):
    small, factor = downsample_pyramid(np.zeros(shape, np.uint8), max_factor)
    assert (small.shape, factor) == expected


def test_non_maximum_suppression_keeps_the_most_confident_box():
    face, neighbor = (
        RotatedBox(100, 100, 80, confidence=0.7),
        RotatedBox(170, 100, 80, confidence=0.3),
    )
    duplicate, eye = RotatedBox(105, 98, 90, confidence=0.6), RotatedBox(85, 90, 25, confidence=0.4)
    assert suppress_non_maxima([eye, neighbor, duplicate, face]) == [face, neighbor]


def test_image_too_thin_to_halve_is_warped():
    strip = np.full((1, 60_000, 3), 9, np.uint8)
    assert (warp_crop(strip, RotatedBox(30_000, 0.5, 72_000), 200) == 9).all()


@pytest.mark.parametrize("seed", range(5))
def test_fitted_box_maps_the_landmarks_to_the_arcface_template(seed):
    x, y, zoom, roll = np.random.default_rng(seed).uniform([0, 0, 0.4, -1], [500, 500, 3, 1])
    points = ARCFACE_TEMPLATE * zoom * np.exp(1j * roll) + complex(x, y)
    chip = fit_box_to_landmarks(points).map_from_patch(ARCFACE_CHIP_BOX, CHIP_PX)
    in_chip = (points - complex(chip.x, chip.y)) / chip.rotation * CHIP_PX / chip.side
    assert in_chip + (1 + 1j) * CHIP_PX / 2 == pytest.approx(ARCFACE_TEMPLATE)


def test_region_contains_a_box_by_its_center():
    region = (0.5, 0.25, 0.25, 0.5)
    assert get_region_bounds(region, 200, 100) == Box(100, 25, 50, 50)
    assert is_in_region(Box(80, 40, 40, 20), region, 200, 100)
    assert not is_in_region(Box(79, 40, 40, 20), region, 200, 100)
    assert not is_in_region(Box(110, 66, 20, 20), region, 200, 100)
    assert is_in_region(Box(0, 0, 5, 5), None, 200, 100)
