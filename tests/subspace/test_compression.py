import numpy as np
import pytest

from stream_pca.subspace import Subspace
from stream_pca.subspace.compression import PROBE_COUNT, compress_rows
from tests.subspace.synthetic import generate_noise

ROW_COUNT, N_FEATURES, RANK = 400, 120, 8
COMPONENTS = np.eye(RANK, N_FEATURES, dtype=np.float32)


def generate_rows(seed=0):
    """Return rows whose leading principal axes are `COMPONENTS`."""
    scales = 1 / np.arange(1, N_FEATURES + 1)
    return (generate_noise(ROW_COUNT, N_FEATURES, seed) * scales).astype(np.float32)


def compute_scatter(rows):
    return rows.T.astype(np.float64) @ rows


def test_compressed_scatter_is_exact_on_the_components_and_never_larger():
    rows = generate_rows()
    compressed = compress_rows(rows, COMPONENTS)
    assert compressed.dtype == np.float32 and len(compressed) <= RANK + PROBE_COUNT
    deficit = compute_scatter(rows) - compute_scatter(compressed)
    assert np.abs(COMPONENTS @ deficit).max() < 1e-5 * ROW_COUNT
    assert np.linalg.eigvalsh(deficit).min() > -1e-5 * ROW_COUNT


def test_probes_find_a_direction_that_is_orthogonal_to_the_components():
    rows = generate_rows()
    rows[201:204] = 5 * np.eye(N_FEATURES)[-1]
    scatter = compute_scatter(compress_rows(rows, COMPONENTS))
    assert scatter[-1, -1] == pytest.approx(compute_scatter(rows)[-1, -1], rel=1e-2)


@pytest.mark.parametrize("distinct_count", [0, 1, 3, 20])
def test_a_rank_deficient_batch_loses_no_scatter(distinct_count):
    rows = np.zeros((ROW_COUNT, N_FEATURES), np.float32)
    rows[: 20 * distinct_count] = generate_rows()[:distinct_count].repeat(20, axis=0)
    actual = compute_scatter(compress_rows(rows, COMPONENTS))
    np.testing.assert_allclose(actual, compute_scatter(rows), rtol=0, atol=1e-4 * ROW_COUNT)


def test_a_sketch_that_underflows_gives_finite_rows():
    assert np.isfinite(compress_rows(1e-21 * generate_rows(), COMPONENTS)).all()


@pytest.mark.parametrize("shape", [(80, N_FEATURES), (ROW_COUNT, 80)])
def test_a_short_or_narrow_batch_is_not_compressed(shape):
    rows = generate_noise(*shape)
    assert compress_rows(rows, np.eye(RANK, shape[1])) is rows


@pytest.mark.parametrize("scale", [1e-25, 1e-4, 1, 1e3, 1e25])
def test_a_compressed_update_agrees_with_the_exact_one(scale):
    initial = Subspace.create_empty(N_FEATURES).update(scale * generate_rows(1), rank=RANK)
    rows = scale * generate_rows(2)
    expected, actual = (initial.update(rows, rank=RANK, compress=flag) for flag in (False, True))
    np.testing.assert_array_equal(actual.mean_float64, expected.mean_float64)
    assert actual.total_variance == expected.total_variance
    np.testing.assert_allclose(actual.variances, expected.variances, rtol=1e-3)
    np.testing.assert_allclose(actual.components, expected.components, atol=1e-2)
