"""Exact scores: the scan of a range of rows, and the rescoring of a shortlist."""

import numpy as np

from stream_pca.records.images import Vectors
from stream_pca.vectors.index import Scores
from stream_pca.vectors.projected.config import Metric
from stream_pca.vectors.projected.table import BLOCK_VALUE_COUNT, Rows, VectorTable

MIN_MATRIX_QUERIES = 8
"""From this many queries, a matrix product computes distances faster than a loop."""


def search_exactly(
    table: VectorTable, metric: Metric, queries: Vectors, k: int
) -> tuple[Scores, Rows]:
    """Return the (n, k) scores and rows of the nearest of at least `k` live rows, best first."""
    return rescore_rows(table, metric, queries, scan_rows(table, metric, queries, k), k)


def scan_rows(
    table: VectorTable, metric: Metric, queries: Vectors, k: int, first_row: int = 0
) -> Rows:
    """Return the nearest live rows from `first_row` on: up to `k` per query, unordered.

    Row -1 pads the result. A range of one block needs no heap, so a small index never loads FAISS.
    """
    blocks = (
        (start, _score_block(table, metric, queries, start, block))
        for start, block in table.iterate_blocks(first_row)
    )
    if (table.row_count - first_row) * table.dimension <= BLOCK_VALUE_COUNT:
        scores = np.concatenate([scores for _, scores in blocks], axis=1)
        count = min(k, scores.shape[1])
        rows = scores.argpartition(-count, axis=1)[:, -count:] + first_row
        return np.where(table.live_mask[rows], rows, -1)

    import faiss

    best = faiss.ResultHeap(len(queries), k, keep_max=True)
    for start, scores in blocks:
        best.heaps.addn(scores.shape[1], faiss.swig_ptr(scores), start)
    return np.asarray(best.I)


def rescore_rows(
    table: VectorTable, metric: Metric, queries: Vectors, candidates: Rows, k: int
) -> tuple[Scores, Rows]:
    """Return the `k` best of the (n, m) `candidates` of each query, ignoring row -1.

    The result for a query with fewer than `k` candidates is undefined.
    """
    scores, rows = np.empty((len(queries), k), np.float32), np.empty((len(queries), k), np.int64)
    for index in range(len(queries)):  # The vectors of one shortlist stay in the cache.
        shortlist = candidates[index]
        shortlist = shortlist[shortlist >= 0]
        vectors = table.get_vectors(shortlist)
        if metric == "cosine":
            exact_scores = vectors.dot(queries[index])
        else:
            vectors -= queries[index]
            exact_scores = -np.sqrt(np.vecdot(vectors, vectors))
        best = exact_scores.argsort()[: -k - 1 : -1]
        scores[index, : len(best)], rows[index, : len(best)] = exact_scores[best], shortlist[best]
    return scores, rows


def _score_block(
    table: VectorTable, metric: Metric, queries: Vectors, start: int, block: Vectors
) -> Scores:
    """Return (n, b) values in the order of the scores, and -inf for removed rows."""
    scores = queries @ block.T if metric == "cosine" else -_compute_distances(queries, block)
    if table.live_count < table.row_count:
        scores[:, ~table.live_mask[start : start + len(block)]] = -np.inf
    return scores


def _compute_distances(queries: Vectors, block: Vectors) -> Scores:
    """Return the (n, b) squared Euclidean distances."""
    import faiss

    if len(queries) < MIN_MATRIX_QUERIES:
        distances = np.empty((len(queries), len(block)), np.float32)
        for query, output in zip(queries, distances, strict=True):
            pointers = map(faiss.swig_ptr, (output, query, block))
            faiss.fvec_L2sqr_ny(*pointers, len(query), len(block))  # type: ignore[attr-defined]
        return distances
    # |q|^2 - 2 q.x + |x|^2 cancels catastrophically in float32 far from the origin.
    left, right = queries.astype(np.float64), block.astype(np.float64)
    products = (-2 * left) @ right.T
    products += np.vecdot(right, right)
    products += np.vecdot(left, left)[:, None]
    return products.astype(np.float32)
