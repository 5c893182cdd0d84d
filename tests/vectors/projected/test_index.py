"""`ProjectedIndex` in its trained state. tests/vectors/test_index.py covers the protocol."""

import numpy as np
import pytest

from stream_pca.subspace import Subspace
from stream_pca.vectors.projected.config import IndexConfig
from stream_pca.vectors.projected.index import ProjectedIndex
from tests.vectors.synthetic import SPECTRA, compute_exact_scores, generate_vectors, measure_recall


def build_index(vectors, **parameters):
    index = ProjectedIndex(IndexConfig(**parameters))
    return index.upsert_vectors(np.arange(len(vectors)), vectors).rebuild()


@pytest.fixture(scope="module")
def vectors():
    return generate_vectors("clustered", 12_000)


@pytest.fixture(scope="module")
def index(vectors):
    return build_index(vectors[:11_000])


@pytest.mark.parametrize("metric", ["cosine", "l2"])
@pytest.mark.parametrize("spectrum", SPECTRA)
def test_recall_holds_on_any_spectrum(spectrum, metric):
    queries, vectors = np.split(generate_vectors(spectrum, 10_200), [200])
    index = build_index(vectors, metric=metric)
    assert index.trained.codes.quantizer.list_count > 1
    for k in (1, 10, 50):
        assert measure_recall(index, queries, vectors, metric, k) >= 0.95


def test_clustered_data_is_searched_through_a_small_part_of_the_codes(index):
    plan = index.trained.select_plan(index.config, 10)
    assert plan.probe_count < index.trained.codes.quantizer.list_count / 10
    assert plan.shortlist_size < len(index) / 20


def test_too_few_components_cost_speed_and_not_recall():
    queries, vectors = np.split(generate_vectors("flat", 5100), [100])
    assert measure_recall(build_index(vectors, n_components=1), queries, vectors) >= 0.95


def test_component_count_follows_the_spectrum():
    indexes = [build_index(generate_vectors(name, 5000)) for name in ("spiked", "flat")]
    counts = [np.count_nonzero(i.trained.codes.quantizer.components.any(axis=1)) for i in indexes]
    assert counts[0] < 20 < counts[1]


def test_duplicates_do_not_mislead_the_calibration():
    queries, distinct = np.split(generate_vectors("flat", 1000), [200])
    vectors = distinct.repeat(15, axis=0)
    assert measure_recall(build_index(vectors), queries, vectors) >= 0.95


@pytest.mark.parametrize("metric", ["cosine", "l2"])
def test_identical_vectors_give_k_distinct_ids(metric):
    vectors = np.ones((5000, 3), np.float32)
    [ids] = build_index(vectors, metric=metric).search_neighbors(vectors[:1], 50)[1]
    assert len(set(ids)) == 50


def test_l2_is_exact_far_from_the_origin():
    queries, vectors = np.split(generate_vectors("flat", 5100) + 10_000, [100])
    assert measure_recall(build_index(vectors, metric="l2"), queries, vectors, "l2") >= 0.95


def test_changes_are_visible_at_once_and_leave_other_versions_intact(index, vectors):
    first = index.apply_changes({5: vectors[11_000], -1: vectors[11_001]}, [7])
    second = index.apply_changes({-2: vectors[11_002]}, ())
    assert first.search_neighbors(vectors[11_000:11_002], 1)[1].tolist() == [[5], [-1]]
    assert not {5, 7} & set(first.search_neighbors(vectors[[5, 7]], 1)[1].ravel())
    assert second.search_neighbors(vectors[[11_002, 5, 7]], 1)[1].tolist() == [[-2], [5], [7]]
    assert index.contains_ids(np.array([-1, -2, 7])).tolist() == [False, False, True]


def test_search_returns_k_ids_when_the_probed_lists_are_empty(index, vectors):
    farthest = compute_exact_scores(vectors[:1], vectors[:11_000])[0].argsort()
    _, ids = index.remove_vectors(farthest[20:]).search_neighbors(vectors[:1], 10)
    assert ids[0].tolist() == farthest[19:9:-1].tolist()


def test_maintenance_encodes_new_rows_without_retraining(index, vectors):
    assert index.run_maintenance() is index
    grown = index.upsert_vectors(np.arange(11_000, 12_000), vectors[11_000:]).run_maintenance()
    assert grown.trained.codes.quantizer is index.trained.codes.quantizer
    assert (grown.trained.codes.row_count, index.trained.codes.row_count) == (12_000, 11_000)
    assert measure_recall(grown, vectors[-100:], vectors) >= 0.95


def test_arrays_restore_the_same_results_without_the_removed_rows(index, vectors):
    changed = index.apply_changes({-1: vectors[-1]}, range(0, 3000, 3))
    arrays = changed.to_arrays()
    assert (len(arrays["vectors"]), len(arrays["codes"])) == (10_001, 10_000)
    restored = ProjectedIndex.from_arrays(arrays)
    expected = changed.search_neighbors(vectors[-50:], 10)[1]
    assert (restored.search_neighbors(vectors[-50:], 10)[1] == expected).mean() > 0.98
    assert all(np.array_equal(array, arrays[key]) for key, array in restored.to_arrays().items())


@pytest.mark.parametrize("key", ["vectors", "codes", "centroids", "codebooks", "mean", "plans"])
def test_inconsistent_arrays_are_rejected(index, key):
    arrays = index.to_arrays()
    with pytest.raises(ValueError):
        ProjectedIndex.from_arrays(arrays | {key: arrays[key][:1]})


def test_int8_storage_finds_the_sources_of_noisy_queries():
    vectors = generate_vectors("flat", 5000, 256)
    queries = vectors[:400] + 1.5 * generate_vectors("flat", 400, 256, seed=1)
    config = IndexConfig(storage="int8", neighbor_counts=(1,), target_recall=0.995)
    index = ProjectedIndex(config).upsert_vectors(np.arange(5000), vectors)
    index = index.rebuild(queries=queries[200:])
    scores, ids = index.search_neighbors(queries[:200], 5)
    assert index.to_arrays()["vectors"].dtype == np.int8
    assert ids[:, 0].tolist() == list(range(200))
    exact = compute_exact_scores(queries[:200], vectors[:200]).diagonal()
    assert scores[:, 0] == pytest.approx(exact, abs=0.002)


def test_a_subspace_of_other_data_is_not_used(index):
    other = Subspace.create_empty(32).update(generate_vectors("spiked", 500), rank=2)
    assert index.rebuild(other).trained.select_plan(index.config, 10) is not None
