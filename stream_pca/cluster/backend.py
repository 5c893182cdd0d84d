"""`ComputeBackend` on Dask: an adaptively chunked map, and PCA by tree reduction."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice, repeat

from stream_pca.cluster.connection import ClusterTimeouts, DaskConnection, open_connection
from stream_pca.cluster.tasks import ItemT, ResultT, serialize_task
from stream_pca.services.compute import ComputeBackend, LocalBackend, TrainingBatch
from stream_pca.subspace import Subspace
from stream_pca.subspace.weights import compute_batch_weights

TARGET_TASK_DURATION_S = 0.2
"""Amortizes Dask's overhead of a few milliseconds per task, which is similar to one photo."""

MAX_ITEMS_PER_TASK = 32
"""Bounds a task when fast items (photos) are followed by slow ones (videos)."""

BATCHES_PER_SHARD = 4
"""A merge costs about as much as fitting one batch, so a shard contains several."""

MERGE_FAN_IN = 4
"""The number of partial fits that one task merges."""

RANK_OVERSAMPLING = 1.5
"""A shard's leading components differ from the global ones, so a shard keeps more than `rank`.
Without this, the explained variance ratio on real faces is 0.02 below that of one process."""


@dataclass(frozen=True, eq=False)
class _PartialFit:
    """The subspace of consecutive batches."""

    subspace: Subspace
    decay_factor: float
    """The factor that these batches apply to the weights of all earlier batches."""


class DaskBackend(ComputeBackend):
    """Runs the methods of `ComputeBackend` on Dask workers. Create it with `connect`.

    Both methods raise `ClusterError` if the cluster fails, and propagate a task's `StreamPCAError`.
    """

    def __init__(self, connection: DaskConnection) -> None:
        self._connection = connection

    def map_items(
        self, function: Callable[[ItemT], ResultT], items: Iterable[ItemT]
    ) -> Iterator[ResultT]:
        """Yield `function(item)` in order. The last task's duration sets the next chunk size."""
        chunk_size = 1
        chunks = _split_into_chunks(items, lambda: chunk_size)
        for result in self._connection.run_tasks(serialize_task(function, c) for c in chunks):
            target_size = len(result.values) * TARGET_TASK_DURATION_S / max(result.duration_s, 1e-6)
            chunk_size = min(math.ceil(target_size), 2 * chunk_size, MAX_ITEMS_PER_TASK)
            yield from result.values

    def fit_subspace(
        self, subspace: Subspace, batches: Iterable[TrainingBatch], *, rank: int, half_life: float
    ) -> Subspace:
        """Return `subspace` updated with `batches`, by fitting shards and merging them as a tree.

        Each level of the tree is a stream, so only a few partial fits per level are in memory.
        They return to the client between levels. If they stayed on the workers, the scheduler
        would have to keep every batch in order to recompute them after a worker failure.
        """
        empty = Subspace.create_empty(subspace.n_features, subspace.dtype)
        chunks = _split_into_chunks(batches, lambda: BATCHES_PER_SHARD)
        if not (first_chunks := list(islice(chunks, 2))):
            return subspace
        shard_rank = rank if len(first_chunks) == 1 else math.ceil(rank * RANK_OVERSAMPLING)
        shards = zip(chain([subspace], repeat(empty)), chain(first_chunks, chunks), strict=False)
        fits = self._map_unchunked(
            partial(_fit_shard, rank=shard_rank, half_life=half_life), shards
        )
        while len(first_fits := list(islice(fits, 2))) > 1:
            siblings = _split_into_chunks(chain(first_fits, fits), lambda: MERGE_FAN_IN)
            fits = self._map_unchunked(partial(_merge_fits, rank=shard_rank), siblings)
        return first_fits[0].subspace.truncate_rank(rank)

    def _map_unchunked(
        self, function: Callable[[ItemT], ResultT], items: Iterable[ItemT]
    ) -> Iterator[ResultT]:
        tasks = (serialize_task(function, [item]) for item in items)
        return (result.values[0] for result in self._connection.run_tasks(tasks))


@contextmanager
def connect(address: str, *, timeouts: ClusterTimeouts | None = None) -> Iterator[DaskBackend]:
    """Connect to a Dask scheduler.

    Workers read files by their absolute paths, so the files must be on a shared file system.

    Parameters
    ----------
    address : str
        The scheduler's address, such as "tcp://10.0.0.5:8786".
    timeouts : ClusterTimeouts, optional

    Yields
    ------
    DaskBackend
        The `cluster` argument of `Recognizer.learn` and `Recognizer.rebuild`.

    Raises
    ------
    UsageError
        If Dask is not installed or `address` is malformed.
    ClusterError
        If no scheduler responds at `address`, or the scheduler has no workers.
    """
    with open_connection(address, timeouts or ClusterTimeouts()) as connection:
        yield DaskBackend(connection)


def _fit_shard(
    shard: tuple[Subspace, Sequence[TrainingBatch]], *, rank: int, half_life: float
) -> _PartialFit:
    initial_subspace, batches = shard
    weights = (
        compute_batch_weights(len(batch.embeddings), batch.weights, batch.group_indices, half_life)
        for batch in batches
    )
    subspace = LocalBackend().fit_subspace(
        initial_subspace, batches, rank=rank, half_life=half_life
    )
    return _PartialFit(subspace, math.prod(each.decay_factor for each in weights))


def _merge_fits(fits: Sequence[_PartialFit], *, rank: int) -> _PartialFit:
    """Merge consecutive `fits`, which are ordered oldest first."""
    subspace = fits[0].subspace
    for later in fits[1:]:
        subspace = subspace.apply_decay(later.decay_factor).merge(later.subspace, rank=rank)
    return _PartialFit(subspace, math.prod(fit.decay_factor for fit in fits))


def _split_into_chunks(
    items: Iterable[ItemT], get_size: Callable[[], int]
) -> Iterator[list[ItemT]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, get_size())):
        yield chunk
