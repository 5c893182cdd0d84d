import io

import numpy as np
import pytest

from stream_pca.subspace import Subspace


def generate_rows(row_count, n_features, seed=0):
    noise = np.random.default_rng(seed).standard_normal((row_count, n_features))
    return 3 + noise / np.arange(1, n_features + 1)


def fit_in_batches(rows, batch_size, rank, dtype=np.float64, **options):
    subspace = Subspace.create_empty(rows.shape[1], dtype)
    for start in range(0, len(rows), batch_size):
        subspace = subspace.update(rows[start : start + batch_size], rank=rank, **options)
    return subspace


def compute_covariance(subspace):
    return subspace.components.T * subspace.variances @ subspace.components


def assert_covariance_close(subspace, expected):
    np.testing.assert_allclose(compute_covariance(subspace), expected, atol=1e-12)


def assert_subspaces_close(actual, expected):
    np.testing.assert_allclose(actual.mean, expected.mean, atol=1e-12)
    assert_covariance_close(actual, compute_covariance(expected))
    assert actual.total_variance == pytest.approx(expected.total_variance)


def assert_orthonormal(components, row_count, atol):
    np.testing.assert_allclose(components @ components.T, np.eye(row_count), atol=atol)


@pytest.mark.parametrize("shape", [(60, 200), (200, 12), (30, 30)])
@pytest.mark.parametrize("batch_size", [1, 7, 500])
def test_full_rank_equals_batch_pca(shape, batch_size):
    rows = generate_rows(*shape)
    subspace = fit_in_batches(rows, batch_size, rank=500)
    assert_covariance_close(subspace, np.cov(rows.T))
    np.testing.assert_allclose(subspace.inverse_transform(subspace.transform(rows)), rows)
    assert len(subspace.components) == subspace.n_components == min(shape[0] - 1, shape[1])
    assert subspace.n_samples == subspace.effective_samples == shape[0]


def test_total_and_noise_variance_include_discarded_directions():
    rows = generate_rows(200, 40)
    subspace = fit_in_batches(rows, 3, rank=5)
    expected = np.linalg.eigvalsh(np.cov(rows.T))[::-1]
    assert subspace.total_variance == pytest.approx(expected.sum(), rel=1e-12)
    assert subspace.noise_variance == pytest.approx(expected[5:].mean(), rel=0.05)


@pytest.mark.parametrize("row_count", [0, 1, 5])
def test_constant_rows_give_no_components(row_count):
    subspace = Subspace.create_empty(8).update(np.full((row_count, 8), 0.1), rank=4)
    assert subspace.components.shape == (0, 8)
    assert subspace.total_variance == subspace.noise_variance == 0
    assert subspace.transform(np.ones((2, 8))).shape == (2, 0)
    assert Subspace.from_arrays(subspace.to_arrays()).n_samples == row_count


def test_update_neither_mutates_nor_aliases_its_inputs():
    rows = generate_rows(40, 50)
    original, control = (fit_in_batches(rows[:22], 1, rank=9) for _ in range(2))
    buffer = rows[22:24].copy()
    updated = original.update(buffer, rank=9)
    np.testing.assert_array_equal(buffer, rows[22:24])
    buffer[:] = 0
    assert_subspaces_close(original, control)
    assert_subspaces_close(updated, control.update(rows[22:24], rank=9))


def test_integer_weights_equal_duplicate_rows():
    rows, weights = generate_rows(20, 30), np.arange(20) % 4
    weighted = fit_in_batches(rows, 20, rank=30, weights=weights)
    assert_subspaces_close(weighted, fit_in_batches(rows.repeat(weights, axis=0), 4, rank=30))


def test_normalized_weights_give_unbiased_covariance():
    rows, weights = generate_rows(20, 6), np.random.default_rng(1).dirichlet(np.ones(20))
    subspace = fit_in_batches(rows, 20, rank=6, weights=weights)
    assert_covariance_close(subspace, np.cov(rows.T, aweights=weights))


@pytest.mark.parametrize("half_life", [None, 5])
def test_group_counts_as_one_sample(half_life):
    rows, group_sizes = generate_rows(10, 30), np.arange(10) % 3 + 1
    grouped = Subspace.create_empty(30, np.float64).update(
        rows.repeat(group_sizes, axis=0),
        rank=30,
        weights=(1 / group_sizes).repeat(group_sizes),
        groups=np.array(list("zyxwvutsrq")).repeat(group_sizes),
        half_life=half_life,
    )
    expected = fit_in_batches(rows, 10, rank=30, half_life=half_life)
    assert_subspaces_close(grouped, expected)
    assert grouped.effective_samples == pytest.approx(expected.effective_samples)
    assert grouped.n_samples == group_sizes.sum()


@pytest.mark.parametrize("batch_size", [1, 13, 400])
def test_decay_equals_exponential_weights_for_any_batch_size(batch_size):
    rows, weights = generate_rows(400, 6), 0.5 ** (np.arange(400)[::-1] / 20)
    subspace = fit_in_batches(rows, batch_size, rank=6, half_life=20)
    np.testing.assert_allclose(subspace.mean, np.average(rows, axis=0, weights=weights))
    assert_covariance_close(subspace, np.cov(rows.T, aweights=weights))
    assert subspace.effective_samples == pytest.approx(2 * 20 / np.log(2), rel=1e-3)


def test_merge_equals_fit_on_all_rows():
    rows = np.vstack([generate_rows(15, 60), 2 * generate_rows(25, 60, seed=1)])
    merged = empty = Subspace.create_empty(60, np.float64)
    for batch in (rows[:1], rows[1:15], rows[15:15], rows[15:]):
        merged = merged.merge(empty.update(batch, rank=60), rank=60)
    assert_subspaces_close(merged, fit_in_batches(rows, 40, rank=60))
    assert merged.n_samples == merged.effective_samples == 40


@pytest.mark.parametrize("half_life", [None, 50])
def test_long_float32_stream_stays_orthonormal_and_accurate(half_life):
    rows = generate_rows(4000, 24).astype(np.float32)
    subspace = fit_in_batches(rows, 1, 8, np.float32, half_life=half_life)
    assert subspace.components.dtype == subspace.mean.dtype == np.float32
    assert_orthonormal(subspace.components, 8, atol=3e-5)
    expected = fit_in_batches(rows, 1, 8, np.float64, half_life=half_life)
    np.testing.assert_allclose(subspace.variances, expected.variances, rtol=1e-4)


@pytest.mark.parametrize("half_life", [None, 200, 2])
@pytest.mark.parametrize("growth_factor", [1, 1.5])
def test_factored_components_stay_accurate_under_rotation(half_life, growth_factor):
    lazy, eager = Subspace.create_empty(200), Subspace.create_empty(200, np.float64)
    for step in range(80):
        rows = np.roll(generate_rows(5, 200, step), step // 4, axis=1) * growth_factor**step
        rows = rows.astype(np.float32)
        lazy = lazy.update(rows, rank=12, half_life=half_life)
        eager = eager.update(rows, rank=12, half_life=half_life)
        assert len(eager.components)  # Reading the components materializes them.
    np.testing.assert_allclose(lazy.variances, eager.variances, rtol=1e-4)
    np.testing.assert_allclose(np.abs(lazy.components @ eager.components.T), np.eye(12), atol=1e-3)


def test_update_restores_orthonormality():
    arrays = fit_in_batches(generate_rows(50, 40), 50, 8, np.float32).to_arrays()
    arrays["axes"] = arrays["axes"] + 2e-4 * arrays["axes"][::-1]
    updated = Subspace.from_arrays(arrays).update(generate_rows(1, 40), rank=8)
    assert_orthonormal(updated.components, 8, atol=1e-6)


def test_training_resumes_from_quantized_moments():
    rows = generate_rows(300, 40)
    initial = fit_in_batches(rows[:200], 200, rank=10)
    quantized = (np.round(initial.components * 127) / 127).astype(np.float16)
    restored = Subspace.from_moments(
        initial.mean, quantized, initial.variances, initial.total_variance, 200
    )
    assert_orthonormal(restored.components, 10, atol=1e-6)
    actual, expected = restored.update(rows[200:], rank=10), initial.update(rows[200:], rank=10)
    np.testing.assert_allclose(actual.variances, expected.variances, rtol=0.02)
    assert actual.total_variance == pytest.approx(expected.total_variance, rel=1e-5)


def test_arrays_round_trip_without_pickling():
    subspace = fit_in_batches(generate_rows(33, 20), 1, 6, np.float32, half_life=9)
    file = io.BytesIO()
    np.savez(file, **subspace.to_arrays())
    file.seek(0)
    loaded = Subspace.from_arrays(np.load(file, allow_pickle=False))
    np.testing.assert_equal(loaded.to_arrays(), subspace.to_arrays())
    assert loaded.components.dtype == np.float32


def test_stored_keys_keep_their_names_dtypes_and_meanings():
    stored = {
        "centre": np.array([1.0, 2.0]),
        "axes": np.array([[0, 1]], np.float32),
        "scatter": np.array([8.0]),
        "column_scatter": np.array([3.0, 8.0]),
        "samples": np.array(7, np.int64),
        "weight": np.array(5.0),
        "squared_weight": np.array(6.0),
        "heaviest": np.array(1.5),
    }
    subspace = Subspace.from_arrays(stored)
    assert (subspace.mean.tolist(), subspace.components.tolist()) == ([1, 2], [[0, 1]])
    assert (subspace.variances.tolist(), subspace.total_variance) == ([2], 2.75)
    assert (subspace.n_samples, subspace.total_weight) == (7, 5)
    assert (subspace.squared_weight_sum, subspace.max_group_weight) == (6, 1.5)
    arrays = subspace.to_arrays()
    assert arrays.keys() == stored.keys()
    for key, expected in stored.items():
        np.testing.assert_array_equal(arrays[key], expected, strict=True)


@pytest.mark.parametrize(
    ("key", "corrupt_array", "keyword"),
    [
        ("axes", lambda components: components[:, 1:], "shape"),
        ("axes", lambda components: components * 2, "orthonormal"),
        ("axes", lambda components: components.astype(int), "int64"),
        ("centre", lambda mean: mean * np.nan, "NaN"),
        ("scatter", lambda scatter: scatter[::-1], "descending"),
        ("weight", lambda weight: -weight, "-30"),
        ("samples", None, "missing"),
    ],
)
def test_from_arrays_rejects_corrupt_array(key, corrupt_array, keyword):
    arrays = fit_in_batches(generate_rows(30, 20), 30, 6).to_arrays()
    array = arrays.pop(key)
    with pytest.raises(ValueError, match=keyword) as error:
        Subspace.from_arrays(arrays | ({key: corrupt_array(array)} if corrupt_array else {}))
    assert key in str(error.value)


@pytest.mark.parametrize(
    ("parameter", "value", "detail"),
    [
        ("rows", np.ones((2, 5)), r"\(n, 4\).*\(2, 5\)"),
        ("rows", np.full((2, 4), np.nan), "NaN"),
        ("rows", np.full((2, 4), 1e300), "float32"),
        ("weights", [1, -1], "-1"),
        ("weights", [1], r"\(2,\).*\(1,\)"),
        ("groups", [1], r"\(2,\).*\(1,\)"),
        ("half_life", 0, "0"),
        ("rank", 0, "0"),
    ],
)
def test_update_rejects_invalid_argument(parameter, value, detail):
    with pytest.raises(ValueError, match=f"{parameter}.*{detail}"):
        Subspace.create_empty(4).update(**{"rows": np.eye(2, 4), "rank": 2, parameter: value})
