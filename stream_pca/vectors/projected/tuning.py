"""Calibration of the probe count and the shortlist size against an exact search."""

from collections.abc import Sequence
from math import ceil

import numpy as np
from numpy.typing import NDArray

from stream_pca.records.images import Vectors
from stream_pca.vectors.projected.codes import CodeIndex, SearchPlan
from stream_pca.vectors.projected.config import IndexConfig
from stream_pca.vectors.projected.exact import search_exactly
from stream_pca.vectors.projected.table import Rows, VectorTable

PROBE_MISS_FRACTION = 0.6
"""The fraction of the allowed misses that may lie in unprobed lists."""

MIN_PROBE_COUNT = 2
"""A query on the boundary of a list has half of its neighbors in the adjacent one."""

SHORTLIST_MARGIN = 1.25
"""A few hard queries determine the size, so its estimate is noisy. Extra rows cost little."""

MAX_SHORTLIST_FRACTION = 1 / 8
"""Selecting and gathering a larger fraction of the rows is slower than scanning all of them."""

DUPLICATE_TOLERANCE = 1e-6
"""The relative difference from the best score below which a neighbor duplicates its query."""


def find_exact_neighbors(
    table: VectorTable, config: IndexConfig, queries: Vectors, *, leave_one_out: bool
) -> Rows:
    """Return the nearest rows of each query, best first, for the largest calibrated k.

    `leave_one_out` states that the queries are rows of `table`. They and their duplicates are
    trivial to find, and are ranked last.
    """
    count = min(config.neighbor_counts[-1] + leave_one_out, table.live_count)
    scores, neighbors = search_exactly(table, config.metric, queries, count)
    if not leave_one_out:
        return neighbors
    is_duplicate = np.isclose(scores, scores[:, :1], rtol=DUPLICATE_TOLERANCE, atol=0)
    return np.take_along_axis(neighbors, is_duplicate.argsort(axis=1, kind="stable"), axis=1)


def calibrate_plans(
    table: VectorTable,
    codes: CodeIndex,
    config: IndexConfig,
    query_groups: Sequence[Vectors],
    neighbors: Rows,
) -> tuple[SearchPlan | None, ...]:
    """Find the cheapest plans that reach `config.target_recall` on every group of queries.

    Parameters
    ----------
    table, codes : VectorTable, CodeIndex
        Both must have the same rows.
    config : IndexConfig
    query_groups : sequence of ndarray of shape (n, d)
    neighbors : ndarray
        `find_exact_neighbors` of the concatenated groups.

    Returns
    -------
    tuple of SearchPlan or None
        One for each of `config.neighbor_counts`. None if only an exact scan reaches the target.
    """
    queries = np.concatenate(query_groups)
    boundaries = np.cumsum([len(group) for group in query_groups])[:-1]
    distances = codes.quantizer.compute_centroid_distances(codes.quantizer.project_vectors(queries))
    list_ranks = distances.argsort(axis=1, kind="stable").argsort(axis=1)
    probe_ranks = np.take_along_axis(list_ranks, codes.get_list_numbers()[neighbors], axis=1)
    probe_recall = 1 - PROBE_MISS_FRACTION * (1 - config.target_recall)
    max_size, plans = int(MAX_SHORTLIST_FRACTION * table.live_count), []
    for k in config.neighbor_counts:
        probe_count = _find_cutoff(probe_ranks[:, :k], boundaries, probe_recall)
        plan, size = None, min(16 * max(k, 10), max_size)
        while plan is None and size:
            trial = SearchPlan(max(probe_count, MIN_PROBE_COUNT), size)
            ranks = _find_ranks(
                neighbors[:, :k], codes.search_rows(queries, trial, table.live_bitmap)
            )
            if (cutoff := _find_cutoff(ranks, boundaries, config.target_recall)) <= size:
                plan = trial._replace(shortlist_size=ceil(SHORTLIST_MARGIN * cutoff))
            size = min(4 * size, max_size) if size < max_size else 0
        plans.append(plan)
    return tuple(plans)


def _find_cutoff(ranks: NDArray[np.int64], boundaries: NDArray[np.int64], recall: float) -> int:
    """Return the lowest cutoff that exceeds the fraction `recall` of each group's `ranks`."""
    groups = np.split(ranks, boundaries)
    return 1 + int(max(np.quantile(group, recall, method="higher") for group in groups))


def _find_ranks(neighbors: Rows, shortlists: Rows) -> NDArray[np.int64]:
    """Return the position of each neighbor in its query's shortlist, or the shortlist's size."""
    ranks = np.empty_like(neighbors)
    for output, rows, shortlist in zip(ranks, neighbors, shortlists, strict=True):
        is_match = rows[:, None] == shortlist
        output[:] = np.where(is_match.any(axis=1), is_match.argmax(axis=1), len(shortlist))
    return ranks
