import numpy as np
import pytest
from scipy import integrate

from stream_pca.subspace import spectrum


@pytest.mark.parametrize("ratio", [0.1, 1.0, 10.0])
def test_marchenko_pastur_density_has_expected_mass_and_mean(ratio):
    lower, upper = spectrum.marchenko_pastur_edges(ratio, 2.0)

    def compute_moment(order):
        return integrate.quad(
            lambda x: x**order * spectrum.marchenko_pastur_density(x, ratio, 2.0), lower, upper
        )[0]

    assert compute_moment(0) == pytest.approx(min(1, 1 / ratio))
    assert compute_moment(1) == pytest.approx(2.0)
    assert not spectrum.marchenko_pastur_density([-1, 0, upper + 1], ratio, 2.0).any()


@pytest.mark.parametrize(
    ("probability", "expected"),
    [(0.05, -3.1808), (0.5, -1.2686), (0.95, 0.9793), (0.99, 2.0234), (0.999, 3.2724)],
)
def test_tracy_widom_quantile_matches_tabulated_value(probability, expected):
    assert spectrum.tracy_widom_quantile(probability) == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("estimated", [False, True])
@pytest.mark.parametrize("shape", [(200, 3), (20, 20), (5, 100)])
def test_tracy_widom_threshold_gives_nominal_false_alarm_rate(shape, estimated):
    matrices = np.random.default_rng(1).standard_normal((4000, *shape))
    centered = matrices - matrices.mean(axis=1, keepdims=True)
    eigenvalues = np.linalg.svdvals(centered) ** 2 / (shape[0] - 1)
    noise_level = eigenvalues.sum(axis=1) / shape[1] if estimated else 1
    threshold = noise_level * spectrum.tracy_widom_threshold(*shape, estimated=estimated)
    assert (eigenvalues[:, 0] > threshold).mean() == pytest.approx(0.01, abs=0.005)


def test_spike_strength_removes_sample_bias():
    biased = (2 + 5) * (1 + 0.25 * 2 / 5)
    assert spectrum.spike_strength([biased, 4.4, 0], 0.25, 2) == pytest.approx([5, 0, 0])
