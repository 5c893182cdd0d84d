"""Optimal assignment of detections to tracks.

`scipy.optimize.linear_sum_assignment` solves the same problem, but importing it takes longer than
tracking a short clip.
"""

import numpy as np
from numpy.typing import NDArray


def solve_assignment(weights: NDArray[np.float64]) -> dict[int, int]:
    """Return a maximum-weight matching, as the column of each matched row.

    This is the Hungarian method with shortest augmenting paths (Jonker and Volgenant, 1987).

    Parameters
    ----------
    weights : ndarray of shape (row_count, column_count)
        Finite. A pair whose weight is not positive is never matched.
    """
    row_count, column_count = weights.shape
    # One dummy column per row, of cost 0, lets that row remain unmatched.
    costs = np.hstack([-weights.clip(0), np.zeros((row_count, row_count))])
    potentials = np.zeros(costs.shape[1])
    row_by_column = np.full(costs.shape[1], -1)
    for row in np.flatnonzero((weights > 0).any(axis=1)).tolist():
        _augment_matching(costs, potentials, row_by_column, row)
    pairs = enumerate(row_by_column[:column_count].tolist())
    return {row: column for column, row in pairs if row >= 0 and weights[row, column] > 0}


def _augment_matching(
    costs: NDArray[np.float64],
    potentials: NDArray[np.float64],
    row_by_column: NDArray[np.int_],
    new_row: int,
) -> None:
    """Match `new_row` along the shortest path to a free column, by Dijkstra's algorithm."""
    distances = costs[new_row] - potentials
    predecessors = np.full(len(distances), -1)
    is_visited = np.zeros(len(distances), bool)
    while True:
        column = int(np.where(is_visited, np.inf, distances).argmin())
        if row_by_column[column] < 0:
            break
        is_visited[column] = True
        reduced_costs = costs[row_by_column[column]] - potentials
        candidates = distances[column] + reduced_costs - reduced_costs[column]
        is_shorter = (candidates < distances) & ~is_visited
        distances[is_shorter], predecessors[is_shorter] = candidates[is_shorter], column
    potentials[is_visited] += distances[is_visited] - distances[column]
    while predecessors[column] >= 0:
        row_by_column[column] = row_by_column[predecessors[column]]
        column = int(predecessors[column])
    row_by_column[column] = new_row
