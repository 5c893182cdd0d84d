import numpy as np
import pytest
from scipy import linalg

from stream_pca import StreamingPCA
from stream_pca.subspace import Subspace, spectrum
from tests.subspace.synthetic import generate_noise


def test_components_for_returns_minimum_count():
    rows = linalg.hadamard(8)[:, 1:5] * np.sqrt([50, 30, 15, 5])
    fractions = [0.4, 0.5, 0.51, 0.95, 1.0]
    assert [spectrum.components_for(rows, fraction) for fraction in fractions] == [1, 1, 2, 3, 4]
    assert spectrum.components_for(StreamingPCA(2).fit(rows), 0.9) is None


def test_angles_match_scipy():
    a, b = generate_noise(7, 20), generate_noise(4, 20, seed=1)
    np.testing.assert_allclose(spectrum.angles(a, b), linalg.subspace_angles(a.T, b.T)[::-1])


@pytest.mark.parametrize("angle", [1e-10, 0.3, np.pi / 2 - 1e-10])
def test_angles_are_accurate_from_zero_to_right_angle(angle):
    rotated = [[np.cos(angle), np.sin(angle), 0], [0, 0, 1]]
    assert spectrum.angles(np.eye(3), rotated, leading=1) == pytest.approx([angle], abs=1e-14)


def test_angles_accept_models():
    model = StreamingPCA(3).fit(generate_noise(20, 6))
    assert spectrum.angles(model, model.subspace_) == pytest.approx([0, 0, 0], abs=1e-12)
    assert spectrum.angles(model, Subspace.create_empty(6)).shape == (0,)


def test_ellipse_contains_expected_fraction_of_normal_sample():
    points = generate_noise(20000, 2) @ [[3, 1], [0, 0.5]] + [10, -4]
    ellipse = spectrum.concentration_ellipse(points, 2)
    assert ellipse.contains(points).mean() == pytest.approx(1 - np.exp(-2), abs=0.01)
    offsets = ellipse.outline() - points.mean(axis=0)
    np.testing.assert_allclose((offsets @ np.linalg.inv(np.cov(points.T)) * offsets).sum(axis=1), 4)


@pytest.mark.parametrize("points", [[[0, 0]], [[1, 2]], [[1, 2], [3, 5]]])
def test_degenerate_ellipse_contains_its_points(points):
    ellipse = spectrum.concentration_ellipse(points)
    assert ellipse.radii[1] == 0
    assert ellipse.contains(points).all()
    assert not ellipse.contains([[2, 2]]).any()
