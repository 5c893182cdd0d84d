"""Clustering of unit vectors: agglomerative, sequential, and divisive for small sets."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from stream_pca.records.images import Vectors

BATCH_SIZE = 512
"""Rows per matrix product. Bounds memory, since the full similarity matrix is never stored."""

EDGES_PER_ROW = 3
"""Edges from each row to earlier rows. More than 1, so that a late row can merge two clusters."""

MIN_BACKGROUND_ROWS, BACKGROUND_SAMPLE_SIZE, BACKGROUND_RANK = 100, 400, 8
"""A row's background similarity is its 8th highest against a sample of up to 400 rows."""

MIN_THRESHOLD_RATIO, BACKGROUND_MARGIN_RATIO = 0.65, 0.45
"""Lowest edge threshold, and its margin over the background, as fractions of `threshold`."""

MIN_LINKAGE_TO_THRESHOLD, MIN_LINKAGE_TO_COHESION = 0.8, 0.62
"""Two clusters merge only if their average linkage reaches these fractions of the edge threshold
and of the mean similarity within either cluster. This prevents chaining through one row that is
similar to both."""

CANDIDATES_PER_ROW, MAX_LINKAGE_MEMBERS = 6, 10
"""`assign_clusters` tests the clusters of a row's 6 nearest rows, each by its 10 newest members."""

MIN_SEQUENTIAL_COHESION_RATIO = 0.72
"""Replaces `MIN_LINKAGE_TO_COHESION` in `assign_clusters`, where a row cannot wait for a better
cluster to form."""

MIN_BACKGROUND_RANK = 3
"""In `assign_clusters`, a smaller sample has a proportionally lower rank, down to this one."""

MIN_SPLIT_COHESION, MIN_SPLIT_GAP = 0.6, 0.33
"""A cluster is split if the mean similarity within the parts reaches the former, and exceeds that
between the parts by the latter. Loose parts are better represented by their common mean."""

SINGLETON_COHESION = 0.93
"""The similarity within a part that is assumed if both parts are single rows."""


def cluster_vectors(vectors: Vectors, threshold: float) -> list[list[int]]:
    """Cluster `vectors`, merging along the most similar edges first.

    Parameters
    ----------
    vectors : ndarray of shape (n, dimension)
        L2-normalized rows.
    threshold : float
        Cosine similarity above which two rows may be connected. It is lowered for rows with a
        low background similarity.

    Returns
    -------
    list of list of int
        A partition of the row indices. Each cluster is ascending, and so is the list.
    """
    labels = list(range(len(vectors)))
    clusters = {row: [row] for row in labels}
    sums = dict(enumerate(vectors))
    background = vectors[:: len(vectors) // BACKGROUND_SAMPLE_SIZE + 1]
    row_thresholds = _compute_row_thresholds(vectors, background, BACKGROUND_RANK, threshold)
    edges = _find_edges(vectors, row_thresholds)
    for _, edge_threshold, first, second in sorted(edges, reverse=True):
        small, large = sorted((labels[first], labels[second]), key=lambda c: len(clusters[c]))
        if small == large:
            continue
        linkage = sums[small] @ sums[large] / (len(clusters[small]) * len(clusters[large]))
        cohesion = max(_compute_cohesion(sums[c], len(clusters[c])) for c in (small, large))
        if linkage >= max(
            MIN_LINKAGE_TO_THRESHOLD * edge_threshold, MIN_LINKAGE_TO_COHESION * cohesion
        ):
            for row in clusters[small]:
                labels[row] = large
            clusters[large] += clusters.pop(small)
            sums[large] = sums[large] + sums.pop(small)
    return sorted(sorted(cluster) for cluster in clusters.values())


def assign_clusters(
    vectors: Vectors,
    new_labels: Sequence[int],
    members: Vectors,
    member_labels: Sequence[int],
    threshold: float,
    get_background: Callable[[], Vectors],
) -> list[int]:
    """Add each row of `vectors` in turn to a cluster. No label changes, as no clusters merge.

    Of several clusters that pass the tests of `cluster_vectors`, a row joins the largest, so that
    a fragment of a cluster stops growing.

    Parameters
    ----------
    vectors : ndarray of shape (n, dimension)
        L2-normalized rows.
    new_labels : sequence of int
        For each row, the label of the cluster that it starts if it joins none.
    members : ndarray of shape (m, dimension)
        L2-normalized members of the existing clusters, oldest first.
    member_labels : sequence of int
    threshold : float
        As for `cluster_vectors`.
    get_background : callable
        Returns a sample of all rows. It is called at most once, and only if two rows are similar.

    Returns
    -------
    list of int
        The label of each row of `vectors`.
    """
    rows, labels, start = np.vstack([members, vectors]), list(member_labels), len(members)
    scores = np.tril(vectors @ rows.T, start - 1)
    if scores.max(initial=0) <= MIN_THRESHOLD_RATIO * threshold:
        return list(new_labels)
    background = get_background()
    rank = max(MIN_BACKGROUND_RANK, BACKGROUND_RANK * len(background) // BACKGROUND_SAMPLE_SIZE)
    thresholds = _compute_row_thresholds(rows, background, rank, threshold)
    clusters = defaultdict(list)
    for row, label in enumerate(labels):
        clusters[label].append(row)
    for row, (row_scores, new_label) in enumerate(zip(scores, new_labels, strict=True), start):
        edge_thresholds = np.maximum(thresholds, thresholds[row])
        neighbors = np.flatnonzero(row_scores > edge_thresholds)
        best = 0, 0.0, new_label
        for neighbor in neighbors[np.argsort(row_scores[neighbors])[-CANDIDATES_PER_ROW:]]:
            cluster = clusters[labels[neighbor]][-MAX_LINKAGE_MEMBERS:]
            linkage = float(row_scores[cluster].mean())
            cohesion = _compute_cohesion(rows[cluster].sum(axis=0), len(cluster))
            if linkage >= max(
                MIN_LINKAGE_TO_THRESHOLD * edge_thresholds[neighbor],
                MIN_SEQUENTIAL_COHESION_RATIO * cohesion,
            ):
                best = max(best, (len(cluster), linkage, labels[neighbor]))
        labels.append(best[2])
        clusters[best[2]].append(row)
    return labels[start:]


def split_vectors(similarities: Vectors, max_cluster_count: int) -> list[NDArray[np.intp]]:
    """Partition a few unit vectors, by splitting off clusters that are far from the rest.

    Each step takes the row with the lowest mean similarity, and the rows that are closer to it
    than to the others. This is the splinter group of divisive analysis (DIANA).

    Parameters
    ----------
    similarities : ndarray of shape (n, n)
        The Gram matrix of the vectors.
    max_cluster_count : int

    Returns
    -------
    list of ndarray
        The row indices of each cluster, largest cluster first.
    """
    rest = np.arange(len(similarities))
    clusters: list[NDArray[np.intp]] = []
    while len(clusters) + 1 < max_cluster_count and (count := len(rest)) > 1:
        # No split passes `_is_separated` if the most similar pair cannot.
        max_cohesion = similarities[~np.eye(count, dtype=bool)].max() if count > 2 else 1.0
        if max_cohesion < max(MIN_SPLIT_COHESION, similarities.min() + MIN_SPLIT_GAP):
            break
        sums = similarities.sum(axis=1) - similarities.diagonal()
        seed = int(sums.argmin())
        is_member = similarities[seed] * (count - 1) > sums + 1e-4
        is_member[seed] = True
        if is_member.all() or not _is_separated(similarities, is_member):
            break
        clusters.append(rest[is_member])
        rest, similarities = rest[~is_member], similarities[~is_member][:, ~is_member]
    return sorted([rest, *clusters], key=len, reverse=True)


def _is_separated(similarities: Vectors, is_member: NDArray[np.bool_]) -> bool:
    """Return whether the rows with `is_member` and the other rows are two clusters."""
    is_within = is_member[:, None] == is_member
    between = similarities[~is_within].mean()
    np.fill_diagonal(is_within, False)
    within = similarities[is_within].mean() if is_within.any() else SINGLETON_COHESION
    return bool(within >= max(MIN_SPLIT_COHESION, between + MIN_SPLIT_GAP))


def _compute_cohesion(vector_sum: Vectors, size: int) -> float:
    """Return the mean pairwise similarity of `size` unit vectors, or 0 for a single one."""
    return float(vector_sum @ vector_sum - size) / (size * (size - 1)) if size > 1 else 0.0


def _compute_row_thresholds(
    vectors: Vectors, sample: Vectors, rank: int, threshold: float
) -> Vectors:
    """Return the similarity that an edge to each row must exceed."""
    if len(sample) < MIN_BACKGROUND_ROWS:
        return np.full(len(vectors), threshold, np.float32)
    background = np.partition(vectors @ sample.T, -rank, axis=1)[:, -rank]
    thresholds = background + BACKGROUND_MARGIN_RATIO * threshold
    return np.asarray(np.clip(thresholds, MIN_THRESHOLD_RATIO * threshold, threshold))


def _find_edges(vectors: Vectors, row_thresholds: Vectors) -> list[tuple[float, float, int, int]]:
    """Return (similarity, threshold, row, earlier row) for each edge."""
    edges = []
    for start in range(0, len(vectors), BATCH_SIZE):
        end = start + BATCH_SIZE
        for row, scores in enumerate(vectors[start:end] @ vectors[:end].T, start):
            thresholds = np.maximum(row_thresholds[:row], row_thresholds[row])
            candidates = np.flatnonzero(scores[:row] > thresholds)
            nearest = candidates[np.argsort(scores[candidates])[-EDGES_PER_ROW:]].tolist()
            edges += [(float(scores[i]), float(thresholds[i]), row, i) for i in nearest]
    return edges
