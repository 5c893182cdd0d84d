import io
import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA, IncrementalPCA
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from stream_pca import StreamingPCA

TOLERANCE = {np.float32: 1e-4, np.float64: 1e-8}
# Below this fraction of the top variance, rounding the components alone exceeds TOLERANCE.
MIN_VARIANCE_RATIO = {np.float32: 1e-7, np.float64: 1e-14}


def generate_datasets(row_count, n_features):
    """Return white noise and ill-conditioned variants of it, by name."""
    rng = np.random.default_rng(0)
    noise = rng.standard_normal((row_count, n_features))
    rotation = np.linalg.qr(rng.standard_normal((n_features, n_features))).Q
    return {
        "white_noise": noise,
        "rank_deficient": noise[:, :5] @ rotation[:5],
        "low_noise_floor": noise[:, :5] @ rotation[:5] + 1e-3 * noise,
        "geometric_spectrum": noise * 0.4 ** np.arange(n_features) @ rotation,
        "scaled_columns": noise * 10.0 ** rng.uniform(-6, 6, n_features),
        "scaled_rows": noise * 10.0 ** rng.uniform(-3, 3, (row_count, 1)),
        "large_offset": noise / np.arange(1, n_features + 1) + 1e4,
        "duplicate_rows": noise[rng.integers(8, size=row_count)],
        "large_magnitude": noise * 1e18,
        "small_magnitude": noise * 1e-18,
    }


def generate_rows(row_count, n_features, dataset="white_noise"):
    return generate_datasets(row_count, n_features)[dataset]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("dataset", generate_datasets(8, 5))
@pytest.mark.parametrize(
    ("row_count", "n_features", "batch_size"),
    [(80, 120, 1), (150, 120, 25), (900, 24, 300), (640, 340, 300)],
)
def test_variances_match_incremental_pca(dataset, row_count, n_features, batch_size, dtype):
    rows = generate_rows(row_count, n_features, dataset).astype(dtype)
    model, reference = StreamingPCA(20), IncrementalPCA(20)
    for batch in np.split(rows, range(25, row_count, batch_size)):
        model.partial_fit(batch)
        reference.partial_fit(batch.astype(np.float64))
    variances = reference.explained_variance_
    mask = variances > MIN_VARIANCE_RATIO[dtype] * variances[0]
    for name in ("explained_variance_", "explained_variance_ratio_", "singular_values_"):
        np.testing.assert_allclose(
            getattr(model, name)[mask], getattr(reference, name)[mask], rtol=TOLERANCE[dtype]
        )
    assert model.components_.dtype == model.transform(rows).dtype == dtype
    np.testing.assert_allclose(
        model.components_ @ model.components_.T, np.eye(20), atol=TOLERANCE[dtype]
    )


@pytest.mark.parametrize("row_count", range(30, 90, 7))
def test_equal_eigenvalues_give_all_components(row_count):
    model = StreamingPCA(4).partial_fit(np.eye(row_count, 100))
    assert model.explained_variance_ == pytest.approx([1 / (row_count - 1)] * 4)
    np.testing.assert_allclose(model.components_ @ model.components_.T, np.eye(4), atol=1e-12)


@pytest.mark.parametrize("model", [StreamingPCA(), StreamingPCA(2, whiten=True)], ids=repr)
def test_passes_scikit_learn_estimator_checks(model):
    results = check_estimator(model, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize("convert_input", [np.asarray, sparse.csr_array, sparse.lil_matrix])
@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("n_components", [4, None])
def test_attributes_and_transforms_match_incremental_pca(n_components, whiten, convert_input):
    rows = generate_rows(95, 30, "large_offset") - 9990
    options = {"n_components": n_components, "whiten": whiten, "batch_size": 10}
    model = StreamingPCA(**options).fit(convert_input(rows))
    reference = IncrementalPCA(**options).fit(rows)
    for name in vars(reference).keys() - {"noise_variance_"}:
        assert getattr(model, name) == pytest.approx(getattr(reference, name), abs=1e-9), name
    projections = model.transform(convert_input(rows))
    np.testing.assert_allclose(projections, reference.transform(rows), atol=1e-8)
    np.testing.assert_allclose(
        model.inverse_transform(projections), reference.inverse_transform(projections)
    )
    assert list(model.get_feature_names_out())[:2] == ["streamingpca0", "streamingpca1"]


def test_noise_model_matches_batch_pca():
    rows = generate_rows(400, 12, "low_noise_floor")
    model, reference = StreamingPCA(5, batch_size=20).fit(rows), PCA(5).fit(rows)
    assert model.noise_variance_ == pytest.approx(reference.noise_variance_, rel=1e-4)
    assert model.total_variance_ == pytest.approx(rows.var(axis=0, ddof=1).sum())
    covariance = model.get_covariance()
    np.testing.assert_allclose(covariance, reference.get_covariance(), atol=1e-8)
    np.testing.assert_allclose(model.get_precision() @ covariance, np.eye(12), atol=1e-6)


def test_works_in_scikit_learn_pipeline():
    rows, labels = load_iris(return_X_y=True)
    pipeline = make_pipeline(StreamingPCA(2), LogisticRegression()).set_output(transform="default")
    assert pipeline.fit(rows, labels).score(rows, labels) > 0.95


@pytest.mark.parametrize(("n_components", "final_rank"), [(4, 4), (None, 6)])
def test_rank_grows_from_one_sample(n_components, final_rank):
    rows, model = generate_rows(9, 6), StreamingPCA(n_components, whiten=True)
    for row_count, row in enumerate(rows, 1):
        projections = model.partial_fit(row[None]).transform(rows)
        assert projections.shape == (9, min(row_count, final_rank))
        assert np.abs(projections).max() < 100


def test_float32_transform_is_accurate_at_large_offset():
    rows = (generate_rows(200, 50) + 1e5).astype(np.float32)
    model = StreamingPCA(3).fit(rows)
    np.testing.assert_allclose(
        model.transform(rows).var(axis=0, ddof=1), model.explained_variance_, rtol=1e-4
    )


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize("is_fitted", [False, True])
@pytest.mark.parametrize(
    ("rows", "weights"),
    [
        (np.full((2, 6), np.nan), None),
        (np.full((2, 6), np.inf), None),
        (np.ones((2, 2)), None),
        (np.ones((0, 6)), None),
        (np.ones((2, 6)), [1, -1]),
    ],
)
def test_invalid_batch_leaves_model_unchanged(rows, weights, is_fitted, method):
    model = StreamingPCA(3).fit(generate_rows(9, 6)) if is_fitted else StreamingPCA(3)
    expected_state = pickle.dumps(model)
    with pytest.raises(ValueError, match=r"NaN|infinity|features|sample|negative"):
        getattr(model, method)(rows, sample_weight=weights)
    assert pickle.dumps(model) == expected_state


def test_partial_fit_rejects_changed_n_components():
    rows = generate_rows(9, 6)
    model = StreamingPCA(3).partial_fit(rows).set_params(n_components=2)
    with pytest.raises(ValueError, match=r"n_components.*3.*2"):
        model.partial_fit(rows)
    assert model.fit(rows).n_components_ == 2


def test_decay_tracks_distribution_shift():
    noise = generate_rows(1200, 6)
    rows = np.vstack([noise[:1000] * [5, 1, 1, 1, 1, 1], noise[1000:] * [1, 5, 1, 1, 1, 1]])
    assert StreamingPCA(2).fit(rows).components_[0].argmax() == 0
    model = StreamingPCA(2, half_life=30).fit(rows)
    assert model.components_[0].argmax() == 1
    assert model.effective_samples_ == pytest.approx(86.6, abs=0.1)


def test_merge_equals_fit_on_all_rows():
    rows, merged = generate_rows(90, 8, "large_offset"), StreamingPCA(8)
    for batch in np.split(rows, [1, 40]):
        merged.merge(StreamingPCA(8).fit(batch))
    np.testing.assert_allclose(
        merged.transform(rows), PCA(8, svd_solver="full").fit_transform(rows), atol=1e-8
    )
    assert merged.n_samples_seen_ == 90
    with pytest.raises(ValueError, match=r"n_features=5.*8"):
        merged.merge(StreamingPCA(2).fit(rows[:, :5]))


def test_restored_model_resumes_training_exactly():
    rows, file = generate_rows(60, 20).astype(np.float32), io.BytesIO()
    model = StreamingPCA(5, whiten=True, half_life=25.0).partial_fit(rows[:3])
    np.savez(file, **model.to_arrays())
    file.seek(0)
    loaded = StreamingPCA.from_arrays(np.load(file, allow_pickle=False))
    assert loaded.get_params() == model.get_params()
    np.testing.assert_array_equal(
        loaded.partial_fit(rows[3:]).transform(rows), model.partial_fit(rows[3:]).transform(rows)
    )


def test_stored_keys_keep_their_names_and_meanings():
    parameters = {"n_components": 2, "whiten": True, "copy": False, "batch_size": 7, "half_life": 9}
    model = StreamingPCA(**parameters).fit(generate_rows(9, 3))
    model.feature_names_in_ = np.array(["x", "y", "z"], object)
    arrays, subspace_keys = model.to_arrays(), model.subspace_.to_arrays().keys()
    assert arrays.keys() >= subspace_keys
    expected = parameters | {"rank": 2, "feature_names": ["x", "y", "z"]}
    assert {key: arrays[key].tolist() for key in arrays.keys() - subspace_keys} == expected
    loaded = StreamingPCA.from_arrays(arrays)
    assert loaded.get_params() == parameters
    assert loaded.feature_names_in_.tolist() == ["x", "y", "z"]


def test_to_arrays_omits_parameters_that_are_none():
    model = StreamingPCA().fit(generate_rows(9, 3))
    assert model.to_arrays().keys() - model.subspace_.to_arrays() == {"copy", "whiten", "rank"}


@pytest.mark.parametrize("batch_size", [1, 7])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-4), (np.float64, 1e-9)])
def test_lazy_components_match_eager_components(batch_size, dtype, tolerance):
    rows = np.random.default_rng(0).standard_normal((240, 300)) / np.arange(1, 301)
    eager, lazy = (StreamingPCA(20).partial_fit(rows[:30].astype(dtype)) for _ in range(2))
    for start in range(30, 240, batch_size):
        assert len(eager.partial_fit(rows[start : start + batch_size]).components_) == 20
        lazy.partial_fit(rows[start : start + batch_size])
    np.testing.assert_allclose(lazy.explained_variance_, eager.explained_variance_, rtol=tolerance)
    np.testing.assert_allclose(lazy.components_, eager.components_, atol=10 * tolerance)


@pytest.mark.parametrize("is_fitted", [False, True])
def test_sparse_partial_fit_raises_the_error_of_incremental_pca(is_fitted):
    rows = generate_rows(20, 6)
    with pytest.raises(TypeError) as expected:
        IncrementalPCA(2).partial_fit(sparse.csr_array(rows))
    model = StreamingPCA(2).fit(rows) if is_fitted else StreamingPCA(2)
    with pytest.raises(TypeError) as raised:
        model.partial_fit(sparse.csr_array(rows))
    assert str(expected.value) in str(raised.value)


def test_covariance_keeps_the_total_variance_across_batches():
    rows = generate_rows(200, 12)
    covariance = StreamingPCA(3, batch_size=20).fit(rows).get_covariance()
    assert np.trace(covariance) == pytest.approx(rows.var(axis=0, ddof=1).sum())
