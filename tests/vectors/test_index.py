"""The conformance test of `VectorIndex`, and the properties specific to `HammingIndex`."""

import numpy as np
import pytest

from stream_pca.storage.codecs.arrays import decode_arrays, encode_arrays
from stream_pca.vectors.index import HammingIndex
from stream_pca.vectors.projected.config import IndexConfig
from stream_pca.vectors.projected.index import ProjectedIndex
from stream_pca.vectors.whitening import l2_normalize

IMPLEMENTATIONS = {
    "hamming": HammingIndex,
    "hamming-small-pages": lambda: HammingIndex(page_size=64),
    "hamming-shortest-codes": lambda: HammingIndex(words_per_query=1),
    "projected": ProjectedIndex,
    "projected-int8": lambda: ProjectedIndex(IndexConfig(storage="int8")),
}


def generate_vectors(seed, count, dimension=128):
    return l2_normalize(np.random.default_rng(seed).standard_normal((count, dimension), np.float32))


@pytest.mark.parametrize("create_index", IMPLEMENTATIONS.values(), ids=IMPLEMENTATIONS)
class TestConformance:
    @pytest.mark.parametrize("dimension", [128, 2000])
    def test_shortlist_contains_the_exact_nearest_neighbor(self, create_index, dimension):
        vectors = generate_vectors(0, 5000, dimension)
        queries = l2_normalize(vectors[::25] + 1.7 * generate_vectors(1, 200, dimension))
        index = create_index().apply_changes(dict(enumerate(vectors)), ())
        scores, ids = index.search_neighbors(queries, 128)
        exact_scores = queries @ vectors.T
        assert (scores.shape, scores.dtype) == ((200, 128), np.float32)
        assert (ids.shape, ids.dtype) == ((200, 128), np.int64)
        assert (ids == exact_scores.argmax(axis=1)[:, None]).any(axis=1).mean() >= 0.99
        assert (np.diff(scores, axis=1) <= 0).all()
        assert scores[:, 0] == pytest.approx(exact_scores.max(axis=1), abs=0.2)

    def test_every_version_equals_a_dictionary_with_the_same_changes(self, create_index):
        rng, rows = np.random.default_rng(1), generate_vectors(2, 900)
        vectors = iter(np.rint(127 * rows / np.abs(rows).max(axis=1, keepdims=True)))  # exact int8
        index, expected, versions = create_index(), {}, []
        for _ in range(30):
            keys = rng.choice(500, 50, replace=False).tolist()
            upserts, removed_ids = {key: next(vectors) for key in keys[:30]}, keys[25:]
            index = index.apply_changes(upserts, removed_ids)
            expected = {k: v for k, v in expected.items() if k not in removed_ids} | upserts
            versions.append((index, expected))
        for index, expected in versions[::7]:
            scores, ids = index.search_neighbors(np.array(list(expected.values())), 1000)
            assert ids[:, 0].tolist() == list(expected)
            assert scores[:, 0] == pytest.approx(1, abs=1e-5)
            assert sorted(ids[0]) == sorted(expected)

    def test_vector_length_and_quantization_are_irrelevant(self, create_index):
        vectors = generate_vectors(3, 50)
        quantized = np.rint(127 * vectors / np.abs(vectors).max()).astype(np.int8)
        index = create_index().apply_changes(dict(enumerate(quantized)), ())
        scores, ids = index.search_neighbors(1e-3 * vectors, 1)
        assert ids[:, 0].tolist() == list(range(50))
        assert scores == pytest.approx(1, abs=0.01)

    def test_ties_return_k_distinct_ids(self, create_index):
        vector = generate_vectors(4, 1)
        index = create_index().apply_changes(dict.fromkeys(range(500), vector[0]), ())
        [ids] = index.search_neighbors(vector, 128)[1]
        assert len(ids) == len(set(ids)) == 128

    def test_empty_index_returns_no_columns(self, create_index):
        vectors = generate_vectors(5, 3)
        emptied = create_index().apply_changes({7: vectors[0]}, ()).apply_changes({}, [7, 8])
        for index in (create_index(), emptied):
            assert [array.shape for array in index.search_neighbors(vectors, 5)] == [(3, 0)] * 2

    @pytest.mark.parametrize("count", [0, 300])
    def test_arrays_restore_an_index_that_accepts_changes(self, create_index, count):
        vectors = generate_vectors(8, 301)
        index = create_index().apply_changes(dict(enumerate(vectors[:count])), ())
        restored = index.from_arrays(decode_arrays([encode_arrays(index.to_arrays())], "index"))
        actual, expected = (
            each.apply_changes({300: vectors[300]}, [0]).search_neighbors(vectors, 5)
            for each in (restored, index)
        )
        np.testing.assert_array_equal(actual, expected)

    def test_k_below_one_is_rejected(self, create_index):
        with pytest.raises(ValueError, match="k=0"):
            create_index().search_neighbors(generate_vectors(6, 1), 0)


def test_hamming_index_shares_unmodified_pages():
    vectors = generate_vectors(7, 11)
    old = HammingIndex(page_size=10).apply_changes(dict(enumerate(vectors[:10])), ())
    assert old.apply_changes({10: vectors[10]}, ()).pages[0] is old.pages[0]
