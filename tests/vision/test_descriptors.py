import numpy as np
import pytest

from stream_pca.vision.descriptors import (
    CHANNEL_COUNT,
    ORIENTATION_COUNT,
    CellGrid,
    compute_histograms,
    mirror_histograms,
)

GRID = CellGrid(image_px=48, stride_px=8, row_count=3, column_count=4)


@pytest.mark.parametrize("order", [1, 2, 3])
def test_mirrored_histograms_equal_those_of_the_flipped_image(order):
    image = np.random.default_rng(order).random((48, 48), np.float32)
    expected = compute_histograms(image[:, ::-1].copy(), order, 1.0, GRID)
    mirrored = mirror_histograms(compute_histograms(image, order, 1.0, GRID), order)
    np.testing.assert_allclose(mirrored, expected, atol=2e-3)


@pytest.mark.parametrize("channel", range(CHANNEL_COUNT))
def test_gradient_responds_in_the_channel_of_its_orientation(channel):
    angle, (y, x) = channel * np.pi / ORIENTATION_COUNT, np.mgrid[:48, :48]
    image = (1 + (x * np.cos(angle) + y * np.sin(angle)) / 100).astype(np.float32)
    assert (compute_histograms(image, 1, 1.0, GRID).argmax(axis=0) == channel).all()
