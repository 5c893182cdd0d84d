"""Reproduces the published results in docs/method.md."""

import numpy as np
import pytest
from PIL import Image

from stream_pca import StreamingPCA
from stream_pca.subspace import spectrum


@pytest.fixture(scope="module")
def olivetti(data):
    return np.load(data / "olivetti.npz")["images"].reshape(400, -1).astype(np.float32)


@pytest.mark.parametrize("rank", [400, 256, 150])
def test_olivetti_has_thirty_components_above_the_edge(olivetti, rank):
    model = StreamingPCA(rank)
    for batch in np.split(olivetti, 10):
        model.partial_fit(batch)
    result = spectrum.noise_edge(model)
    assert (round(result.edge, 3), result.above, result.method) == (0.341, 30, "mean")
    if rank == 400:
        assert spectrum.components_for(model, 0.95) == 123


def test_olivetti_permutation_null_matches_noise_edge(olivetti):
    assert spectrum.permutation_null(olivetti, rounds=5).above in (29, 30)


def test_eigenfaces_identify_ten_orl_subjects(data):
    directories = sorted((data / "orl").iterdir(), key=lambda path: (len(path.name), path.name))
    images = np.array(
        [
            [np.ravel(Image.open(directory / f"{index}.pgm")) for index in range(1, 9)]
            for directory in directories[:10]
        ]
    )
    gallery, probes = np.concatenate(images[:, :6]), np.concatenate(images[:, 6:])
    model = StreamingPCA(30, batch_size=30).fit(gallery)
    distances = np.linalg.norm(model.transform(probes)[:, None] - model.transform(gallery), axis=2)
    assert np.count_nonzero(distances.argmin(axis=1) // 6 == np.arange(20) // 2) >= 19


def test_galton_mean_scatter_and_ellipse(data):
    table = np.genfromtxt(data / "galton.csv", delimiter=",", names=True)
    points = np.column_stack([(table["father"] + 1.08 * table["mother"]) / 2, table["height"]])
    model = StreamingPCA(2, batch_size=50).fit(points)
    assert model.mean_ == pytest.approx([69.222007, 66.760690], abs=1e-6)
    assert model.singular_values_**2 == pytest.approx([11918.393, 2560.573], abs=1e-3)
    is_inside = spectrum.concentration_ellipse(points, 2).contains(points)
    assert (is_inside.sum(), len(is_inside)) == (782, 898)


def simulate_stock_returns(seed):
    """Return (500 days, 50 stocks): a market factor in all, and a sector factor in the first 10."""
    rng = np.random.default_rng(seed)
    market, sector = rng.normal(0, [[0.02], [0.005]], (2, 500))
    returns = np.outer(market, rng.uniform(0.8, 1.2, 50)) + rng.normal(0, 0.01, (500, 50))
    returns[:, :10] += sector[:, None]
    return returns


@pytest.mark.parametrize("seed", range(5))
def test_stock_returns_have_market_and_sector_components(seed):
    returns = simulate_stock_returns(seed)
    model = StreamingPCA(10, batch_size=50).fit(returns)
    for result in (spectrum.noise_edge(returns), spectrum.noise_edge(model)):
        assert (result.above, result.method) == (2, "bulk")
        assert result.noise_level == pytest.approx(0.01**2, rel=0.05)
    assert set(np.argsort(model.components_[1])[-10:]) == set(range(10))
    # The market factor inflates the mean variance, whose edge exceeds the sector eigenvalue.
    _, naive_edge = spectrum.marchenko_pastur_edges(50 / 500, model.total_variance_ / 50)
    assert np.count_nonzero(model.explained_variance_ > naive_edge) == 1
