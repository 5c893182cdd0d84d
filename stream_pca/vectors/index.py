"""Nearest-neighbor search: the `VectorIndex` protocol and a binary-code implementation."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any, Protocol, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stream_pca.records.images import Vectors
from stream_pca.vectors.paging import PAGE_SIZE, update_pages

Ids: TypeAlias = NDArray[np.int64]
Scores: TypeAlias = NDArray[np.float32]
Directions: TypeAlias = Vectors | NDArray[np.int8]
"""Vectors whose length is irrelevant, so quantized vectors need no scale factor."""

CODE_WORDS, WORD_BYTES = 7, 64
"""Shape of a binary code. FAISS compares 64-byte words twice as fast per byte as longer ones."""

MIN_SEARCH_WORDS = 2


class VectorIndex(Protocol):
    """An immutable cosine-similarity index. Any number of threads may search it.

    All vectors and queries of one index must be finite and have the same dimension.
    """

    def apply_changes(
        self, upserts: Mapping[int, Directions], removed_ids: Collection[int]
    ) -> Self:
        """Return a new index with the changes applied.

        Parameters
        ----------
        upserts : mapping of int to ndarray of shape (dimension,)
            Vectors to add or replace, by id.
        removed_ids : collection of int
            Ids to remove before `upserts` is applied. Unknown ids are ignored.
        """

    def search_neighbors(self, queries: Vectors, k: int) -> tuple[Scores, Ids]:
        """Find the `k` most similar vectors for each query. The search may be approximate.

        Parameters
        ----------
        queries : ndarray of shape (n_queries, dimension)
        k : int
            Number of neighbors, at least 1.

        Returns
        -------
        scores, ids : ndarray of shape (n_queries, min(k, size of the index))
            Cosine similarities, or estimates of them, in descending order, and their ids.

        Raises
        ------
        ValueError
            If `k` is less than 1.
        """

    def to_arrays(self) -> Mapping[str, NDArray[Any]]:
        """Return the state as plain arrays, which need no pickle."""

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """Return the index that `to_arrays` described. Nothing is encoded or trained again."""


@dataclass(frozen=True, eq=False)
class _CodePage:
    ids: Ids  # (n,)
    codes: NDArray[np.uint8]  # (CODE_WORDS, n, WORD_BYTES)

    def __len__(self) -> int:
        return len(self.ids)

    def compute_distances(self, code: NDArray[np.uint8]) -> NDArray[np.int32]:
        """Return the (n,) Hamming distances to `code`, which may have fewer than `CODE_WORDS`."""
        from faiss import hammings, swig_ptr  # type: ignore[attr-defined]

        distances = np.empty((len(code), len(self)), np.int32)
        for word, words, out in zip(code, self.codes, distances, strict=False):
            hammings(swig_ptr(word), swig_ptr(words), 1, len(words), WORD_BYTES, swig_ptr(out))
        return np.asarray(distances.sum(axis=0, dtype=np.int32))


_EMPTY_PAGE = _CodePage(np.empty(0, np.int64), np.empty((CODE_WORDS, 0, WORD_BYTES), np.uint8))


@dataclass(frozen=True, eq=False)
class HammingIndex:
    """A `VectorIndex` that scans binary codes with FAISS (locality-sensitive hashing).

    Each bit of a code compares two coordinates, so the Hamming distance between two codes
    estimates the angle between their vectors, after each is centered on its own mean. The index
    stores 448 bytes of code per id and no vectors: use it to select a shortlist, and rescore that
    exactly. FAISS is imported by the first search.

    Parameters
    ----------
    page_size : int
        Number of consecutive ids per page. Versions of an index share their unmodified pages.
    words_per_query : int
        Number of code words that one query may scan. A large index is compared on a prefix of
        each code, down to `MIN_SEARCH_WORDS`, which loses only neighbors of low similarity.
    """

    page_size: int = PAGE_SIZE
    words_per_query: int = 250_000
    pages: Mapping[int, _CodePage] = field(default_factory=dict, repr=False)

    def apply_changes(
        self, upserts: Mapping[int, Directions], removed_ids: Collection[int]
    ) -> Self:
        """See `VectorIndex.apply_changes`."""
        pages = update_pages(self.pages, self.page_size, upserts, removed_ids, _update_page)
        return replace(self, pages=pages)

    def search_neighbors(self, queries: Vectors, k: int) -> tuple[Scores, Ids]:
        """See `VectorIndex.search_neighbors`. The scores are estimates."""
        if k < 1:
            raise ValueError(f"k must be at least 1, got k={k}")
        k = min(k, len(self._ids))
        scores, ids = np.empty((len(queries), k), np.float32), np.empty((len(queries), k), np.int64)
        if not k:
            return scores, ids
        word_count = max(MIN_SEARCH_WORDS, self.words_per_query // len(self._ids))
        codes = np.ascontiguousarray(_encode_vectors(queries)[:word_count].swapaxes(0, 1))
        for row, code in enumerate(codes):
            distances = np.concatenate([p.compute_distances(code) for p in self.pages.values()])
            # np.partition is several times faster than np.argpartition.
            nearest = np.flatnonzero(distances <= np.partition(distances, k - 1)[k - 1])
            nearest = nearest[np.argsort(distances[nearest], kind="stable")[:k]]
            scores[row] = np.cos(distances[nearest] * (np.pi / (8 * code.size)))
            ids[row] = self._ids[nearest]
        return scores, ids

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """See `VectorIndex.to_arrays`."""
        arrays = {"parameters": np.array([self.page_size, self.words_per_query])}
        for number, page in self.pages.items():
            arrays |= {f"ids_{number}": page.ids, f"codes_{number}": page.codes}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """See `VectorIndex.from_arrays`."""
        page_size, words_per_query = arrays["parameters"].tolist()
        numbers = [name.removeprefix("ids_") for name in arrays if name.startswith("ids_")]
        pages = {int(n): _CodePage(arrays[f"ids_{n}"], arrays[f"codes_{n}"]) for n in numbers}
        return cls(page_size, words_per_query, pages)

    @cached_property
    def _ids(self) -> Ids:
        return np.concatenate([page.ids for page in (_EMPTY_PAGE, *self.pages.values())])


def _update_page(
    page: _CodePage | None, stale_ids: list[int], upserts: dict[int, Directions]
) -> _CodePage:
    page = page or _EMPTY_PAGE
    kept = np.flatnonzero(~np.isin(page.ids, stale_ids))
    ids, codes = page.ids[kept], page.codes.take(kept, axis=1)
    if upserts:
        ids = np.concatenate([ids, list(upserts)])
        codes = np.concatenate([codes, _encode_vectors(np.array(list(upserts.values())))], axis=1)
    return _CodePage(ids, np.ascontiguousarray(codes))


def _encode_vectors(vectors: Directions) -> NDArray[np.uint8]:
    """Map (n, dimension) vectors to (CODE_WORDS, n, WORD_BYTES) codes."""
    first, second = _draw_coordinate_pairs(vectors.shape[1])
    bits = np.packbits(vectors.take(first, axis=1) > vectors.take(second, axis=1), axis=1)
    return bits.reshape(len(vectors), CODE_WORDS, WORD_BYTES).swapaxes(0, 1)


@cache
def _draw_coordinate_pairs(dimension: int) -> NDArray[np.int64]:
    """Return (2, bit count) seeded random coordinates, each used about equally often."""
    count, rng = 2 * 8 * CODE_WORDS * WORD_BYTES, np.random.default_rng(0)
    permutations = [rng.permutation(dimension) for _ in range(count // dimension + 1)]
    return np.concatenate(permutations)[:count].reshape(-1, 2).T.copy()
