import subprocess
import sys

import numpy as np
import pytest

from stream_pca import StreamingPCA
from stream_pca.subspace import Subspace, spectrum
from tests.subspace.synthetic import generate_noise, generate_spiked_noise


@pytest.mark.parametrize("shape", [(1000, 100), (100, 1000)])
def test_noise_eigenvalues_span_the_edges(shape):
    rows = 3 * generate_noise(*shape)
    values, result = StreamingPCA().fit(rows).subspace_.variances, spectrum.noise_edge(rows)
    assert (values[-1], values[0]) == pytest.approx((result.lower_edge, result.edge), rel=0.06)
    assert result.noise_level == pytest.approx(9, rel=0.02)


@pytest.mark.parametrize("shape", [(200, 5), (100, 20), (40, 40), (20, 200)])
def test_white_noise_gives_nominal_false_alarm_rate(shape):
    false_alarms = [
        spectrum.noise_edge(generate_noise(*shape, seed), false_alarm=0.1).above > 0
        for seed in range(500)
    ]
    assert np.mean(false_alarms) == pytest.approx(0.1, abs=0.04)


@pytest.mark.parametrize("shape", [(400, 100), (100, 400)])
def test_spike_is_detected_only_above_bbp_threshold(shape):
    threshold = spectrum.bbp_threshold(shape[1] / shape[0])
    subcritical, supercritical = (
        [spectrum.noise_edge(generate_spiked_noise(*shape, strength, seed)) for seed in range(20)]
        for strength in (0.5 * threshold, 3 * threshold)
    )
    assert sum(result.above for result in subcritical) <= 1
    assert sum(result.above == 1 for result in supercritical) >= 19
    mean_strength = np.mean([result.strengths[0] for result in supercritical])
    assert mean_strength == pytest.approx(3 * threshold, rel=0.1)


@pytest.mark.parametrize("repeat_counts", [20, np.r_[100, np.ones(99, int)]])
def test_duplicate_rows_create_no_components(repeat_counts):
    rows = generate_noise(100, 150).repeat(repeat_counts, axis=0)
    result = spectrum.noise_edge(rows)
    assert (result.above, result.samples) == (0, 100)
    assert spectrum.permutation_null(rows).above == 0


def test_grouped_rows_create_no_components():
    groups = np.arange(100).repeat(10)
    rows = generate_noise(100, 150)[groups] + 0.1 * generate_noise(1000, 150, seed=1)
    assert spectrum.noise_edge(rows).above > 10
    assert spectrum.noise_edge(rows, groups=groups).above == 0
    assert spectrum.noise_edge(StreamingPCA(50).partial_fit(rows, groups=groups)).above == 0


@pytest.mark.parametrize(("n_features", "half_life"), [(1000, 30), (100, 100), (20, 200)])
def test_decay_preserves_component_count(n_features, half_life):
    for strength, expected_count in ((0, 0), (n_features / 10, 1)):
        rows = generate_spiked_noise(8 * half_life, n_features, strength, seed=0)
        model = StreamingPCA(10, half_life=half_life).fit(rows)
        assert spectrum.noise_edge(model).above == expected_count


def test_constant_columns_create_no_components():
    rows = np.hstack([generate_noise(500, 20), np.full((500, 40), 0.1)])
    assert spectrum.noise_edge(rows).above == 0


@pytest.mark.parametrize("rank", [10, 40, 100, 200])
@pytest.mark.parametrize("batch_size", [5, 300])
def test_spectrum_without_noise_floor_uses_mean_variance(rank, batch_size):
    rows = generate_noise(300, 200) / np.sqrt(np.arange(1, 201))
    assert spectrum.noise_edge(StreamingPCA(rank, batch_size=batch_size).fit(rows)).method == "mean"


def test_bulk_that_fails_goodness_of_fit_uses_mean_variance():
    rows = generate_noise(2000, 50) * np.r_[5, np.ones(39), np.full(10, 0.7)]
    assert spectrum.noise_edge(rows).method == "mean"


@pytest.mark.parametrize("shape", [(0, 5), (1, 5), (2, 5), (9, 1)])
def test_insufficient_data_gives_no_components(shape):
    rows = generate_noise(*shape)
    for data_or_model in (rows, Subspace.create_empty(shape[1]).update(rows, rank=3)):
        result = spectrum.noise_edge(data_or_model)
        assert (result.edge, result.above) == (0, 0)
        assert spectrum.components_for(data_or_model, 1.0) == min(max(shape[0] - 1, 0), shape[1])
    assert spectrum.permutation_null(rows).above == 0


@pytest.mark.parametrize(
    ("data_or_model", "keyword"),
    [([1.0, 2.0], r"matrix.*\(2,\)"), ([[1.0, np.nan]], "NaN"), (StreamingPCA(), "fitted")],
)
def test_noise_edge_rejects_invalid_input(data_or_model, keyword):
    with pytest.raises(ValueError, match=keyword):
        spectrum.noise_edge(data_or_model)


def test_permutation_null_detects_only_correlation():
    heteroscedastic = generate_noise(300, 30) * np.linspace(1, 2, 30)
    assert spectrum.permutation_null(heteroscedastic).above == 0
    result = spectrum.permutation_null(heteroscedastic + generate_noise(300, 1, seed=1), rounds=7)
    assert (result.above, result.spectra.shape) == (1, (7, 30))


def test_noise_edge_imports_neither_scikit_learn_nor_scipy():
    script = (
        "import sys, stream_pca.subspace.spectrum as s; s.noise_edge([[1, 2], [3, 1], [0, 0]]);"
        "sys.exit(bool({'scipy', 'sklearn'} & sys.modules.keys()))"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
