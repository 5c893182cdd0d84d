"""Parallel map and PCA fitting: in the calling thread, on an executor, or on a cluster."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, TypeVar

from stream_pca.cores import count_usable_cores

if TYPE_CHECKING:  # the quick commands avoid importing NumPy
    from stream_pca.records.images import Vectors
    from stream_pca.subspace import Subspace

T = TypeVar("T")
R = TypeVar("R")

PREFETCH_PER_CORE = 4
"""Items submitted ahead of the consumer, which bounds the memory of unconsumed results."""

BLOCK_ROW_COUNT = 6000
"""Bounds the memory of a block, which is a run of batches that form one update."""

BLOCK_WEIGHT_FRACTION = 0.25
"""The weight of a block relative to the earlier faces. Compression needs settled components."""

EXTRA_COMPONENT_COUNT = 32
"""Components kept beyond the rank during a fit. They gain more accuracy than compression loses."""


@dataclass(frozen=True, eq=False)
class TrainingBatch:
    """The input of one incremental PCA update. The three fields are parallel."""

    embeddings: Vectors
    weights: list[float]
    group_indices: list[int]
    """Rows with the same index count as one sample."""


class ComputeBackend(Protocol):
    """Runs the expensive loops. `stream_pca.cluster` implements it on Dask."""

    def map_items(self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """Yield `function(item)` for each of `items` in order, with bounded read-ahead."""

    def fit_subspace(
        self, subspace: Subspace, batches: Iterable[TrainingBatch], *, rank: int, half_life: float
    ) -> Subspace:
        """Return `subspace` updated with `batches`, oldest first. See `Subspace.update`."""


class LocalBackend:
    """The `ComputeBackend` of this process. Without `executor`, it uses the calling thread."""

    def __init__(self, executor: Executor | None = None) -> None:
        self._executor = executor

    def map_items(self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """Yield `function(item)` for each of `items` in order, with bounded read-ahead.

        The consumer computes an item itself if no worker has started it. An enrollment therefore
        never queues behind long videos, and a nested call from a worker cannot deadlock.
        """
        if self._executor is None:
            yield from map(function, items)
            return
        max_pending_count = PREFETCH_PER_CORE * count_usable_cores()
        pending: deque[tuple[T, Future[R]]] = deque()

        def pop_result() -> R:
            item, future = pending.popleft()
            return function(item) if future.cancel() else future.result()

        try:
            for item in items:
                pending.append((item, self._executor.submit(function, item)))
                if len(pending) > max_pending_count:
                    yield pop_result()
            while pending:
                yield pop_result()
        finally:
            for _, future in pending:
                future.cancel()

    def fit_subspace(
        self, subspace: Subspace, batches: Iterable[TrainingBatch], *, rank: int, half_life: float
    ) -> Subspace:
        """Return `subspace` updated with `batches`, oldest first.

        Once `subspace` has all its components, consecutive batches form one compressed update.
        """
        fitted, remaining = subspace, iter(batches)
        while block := _take_block(remaining, _get_block_weight(fitted, rank)):
            compress, batch = len(block) > 1, _concatenate_batches(block)
            block.clear()
            fitted = fitted.update(
                batch.embeddings,
                rank=rank + EXTRA_COMPONENT_COUNT,
                weights=batch.weights,
                half_life=half_life,
                groups=batch.group_indices,
                compress=compress,
            )
            del batch  # With `clear`, this keeps at most two copies of a block in memory.
        return subspace if fitted is subspace else fitted.truncate_rank(rank)


def _get_block_weight(subspace: Subspace, rank: int) -> float:
    """Return the weight at which the next block is complete. At 0, a block is a single batch."""
    has_all_components = subspace.n_components >= min(rank, subspace.n_features)
    return BLOCK_WEIGHT_FRACTION * subspace.total_weight if has_all_components else 0.0


def _take_block(batches: Iterator[TrainingBatch], target_weight: float) -> list[TrainingBatch]:
    """Return the next batches, until they reach `target_weight` or `BLOCK_ROW_COUNT`."""
    block, row_count, weight = [], 0, 0.0
    for batch in batches:
        block.append(batch)
        row_count, weight = row_count + len(batch.weights), weight + sum(batch.weights)
        if row_count >= BLOCK_ROW_COUNT or weight >= target_weight:
            break
    return block


def _concatenate_batches(batches: list[TrainingBatch]) -> TrainingBatch:
    """Return one batch, in which the groups of different `batches` remain distinct."""
    import numpy as np

    indices: dict[tuple[int, int], int] = {}
    return TrainingBatch(
        np.concatenate([batch.embeddings for batch in batches]),
        [weight for batch in batches for weight in batch.weights],
        [
            indices.setdefault((batch_index, group_index), len(indices))
            for batch_index, batch in enumerate(batches)
            for group_index in batch.group_indices
        ],
    )
