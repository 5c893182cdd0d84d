import numpy as np
import pytest

from stream_pca.records.images import Box
from stream_pca.vision.imaging import convert_to_gray
from stream_pca.vision.tracking.motion import PASSES_PER_CHANGE, MotionGate
from tests.vision.scenes import (
    add_noise,
    render_scene,
)


@pytest.fixture
def gate():
    """A gate that has completed its passes over the empty room."""
    gate = MotionGate(40)
    assert gate.select_areas(convert_to_gray(render_scene()), PASSES_PER_CHANGE) == [
        Box(0, 0, 320, 240)
    ]
    assert gate.is_idle
    return gate


def test_noise_and_exposure_changes_select_almost_no_area(gate):
    for seed, gain in enumerate([1, 1, 0.9, 0.6, 1.3, 1]):
        areas = gate.select_areas(convert_to_gray(add_noise(render_scene() * gain, 3, seed)), 1)
        assert sum(area.w * area.h for area in areas) < 0.03 * 320 * 240


def test_change_is_selected_for_several_passes_with_a_margin(gate):
    gray = convert_to_gray(render_scene((0, 200, 100, 44)))
    for _ in range(PASSES_PER_CHANGE):
        [(x, y, w, h)] = gate.select_areas(gray, 1)
        assert x <= 170 < 230 <= x + w < x + 130
        assert y <= 70 < 130 <= y + h < y + 130
    assert gate.select_areas(gray, 1) == []


def test_slow_change_accumulates(gate):
    fractions = np.linspace(0, 1, 200)
    empty, full = convert_to_gray(render_scene()), convert_to_gray(render_scene((0, 200, 100, 60)))
    assert any(
        gate.select_areas((empty * (1 - s) + full * s).astype(np.uint8), 1) for s in fractions
    )


def test_new_frame_size_selects_the_whole_frame(gate):
    assert gate.select_areas(convert_to_gray(render_scene(size=(160, 120))), 1) == [
        Box(0, 0, 160, 120)
    ]
