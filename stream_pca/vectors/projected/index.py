"""`ProjectedIndex`: the `VectorIndex` behind `VectorStream` and the face gallery."""

import json
from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from stream_pca.records.images import Vectors
from stream_pca.subspace import Subspace
from stream_pca.vectors.index import Directions, Ids, Scores
from stream_pca.vectors.projected.config import IndexConfig
from stream_pca.vectors.projected.exact import rescore_rows, scan_rows, search_exactly
from stream_pca.vectors.projected.table import Mask, Rows, VectorTable
from stream_pca.vectors.projected.training import TrainedState

MAX_REMOVED_FRACTION = 1 / 3
"""Maintenance rebuilds an index in which a larger fraction of the rows has been removed."""

QUERY_BLOCK_SIZE = 512
"""The number of queries that are searched together, which bounds the temporary memory."""


@dataclass(frozen=True, eq=False)
class ProjectedIndex:
    """An immutable index that selects a shortlist among PCA projections and rescores it exactly.

    Changes are cheap and never train: new rows are scanned exactly until `run_maintenance` or
    `rebuild` encodes them. Any number of threads may search or derive new versions. All vectors
    and queries must be finite. For the cosine metric their lengths are irrelevant.
    """

    config: IndexConfig = field(default_factory=IndexConfig)
    table: VectorTable | None = field(default=None, repr=False)
    trained: TrainedState | None = field(default=None, repr=False)

    def __len__(self) -> int:
        return self.table.live_count if self.table else 0

    @property
    def ids(self) -> Ids:
        """The ids, in order of insertion."""
        return self.table.get_ids(self.table.live_rows) if self.table else np.empty(0, np.int64)

    def contains_ids(self, ids: Ids) -> Mask:
        """Return whether each of `ids` (n,) is in the index."""
        return self.table.find_rows(ids) >= 0 if self.table else np.zeros(len(ids), bool)

    def get_vectors(self, ids: Ids) -> Vectors:
        """Return the (n, dimension) stored vectors. Raises `KeyError` for an unknown id."""
        if self.table is None or (rows := self.table.find_rows(ids)).min(initial=0) < 0:
            raise KeyError(f"unknown ids: {ids[~self.contains_ids(ids)][:5].tolist()}")
        return self.table.get_vectors(rows)

    def apply_changes(
        self, upserts: Mapping[int, Directions], removed_ids: Collection[int]
    ) -> Self:
        """See `VectorIndex.apply_changes`."""
        index = self.remove_vectors(np.fromiter(removed_ids, np.int64))
        vectors: Any = np.array([*upserts.values()])  # float32 or int8, as in `upserts`
        return index.upsert_vectors(np.fromiter(upserts, np.int64), vectors)

    def upsert_vectors(self, ids: Ids, vectors: Directions) -> Self:
        """Return the index with `vectors` (n, dimension) stored under the distinct `ids` (n,)."""
        if not len(ids):
            return self
        empty = np.empty((0, vectors.shape[1]), self.config.storage)
        table = self.table or VectorTable.from_vectors(np.empty(0, np.int64), empty)
        prepared = self.config.prepare_vectors(vectors)
        return replace(self, table=table.remove_ids(ids).append_rows(ids, prepared))

    def remove_vectors(self, ids: Ids) -> Self:
        """Return the index without `ids` (n,). Unknown ids are ignored."""
        return replace(self, table=self.table.remove_ids(ids)) if self.table else self

    def search_neighbors(self, queries: Vectors, k: int) -> tuple[Scores, Ids]:
        """See `VectorIndex.search_neighbors`. The scores are exact for the stored vectors."""
        if k < 1:
            raise ValueError(f"k must be at least 1, got k={k}")
        table, k = self.table, min(k, len(self))
        if not (table and k and len(queries)):
            return np.empty((len(queries), k), np.float32), np.empty((len(queries), k), np.int64)
        if len(queries) > QUERY_BLOCK_SIZE:
            blocks = np.split(queries, range(QUERY_BLOCK_SIZE, len(queries), QUERY_BLOCK_SIZE))
            scores, ids = zip(*(self.search_neighbors(block, k) for block in blocks), strict=True)
            return np.concatenate(scores), np.concatenate(ids)
        best_scores, rows = self._search_rows(table, self.config.prepare_vectors(queries), k)
        return best_scores, table.get_ids(rows)

    def rebuild(self, subspace: Subspace | None = None, queries: Vectors | None = None) -> Self:
        """Return the index without its removed rows, reprojected, retrained and recalibrated.

        An index smaller than `config.min_trained_size` remains an exact scan.

        Parameters
        ----------
        subspace : Subspace, optional
            The basis to project on. By default, one is fitted to a sample of the rows.
        queries : ndarray of shape (n, dimension), optional
            Typical queries to calibrate on. By default, a sample of the rows, leave-one-out.
        """
        table = self.table and self.table.compact_rows()
        if table is None or len(self) < max(self.config.min_trained_size, 1):
            return replace(self, table=table, trained=None)
        queries = None if queries is None else self.config.prepare_vectors(queries)
        trained = TrainedState.train_state(table, self.config, subspace, queries)
        return replace(self, table=table, trained=trained)

    def run_maintenance(
        self, get_subspace: Callable[[], Subspace] | None = None, queries: Vectors | None = None
    ) -> Self:
        """Encode new rows, recalibrate or rebuild, as far as due. Returns `self` if nothing is.

        Only a rebuild calls `get_subspace`. See `rebuild` for it and for `queries`.
        """
        if (table := self.table) is None:
            return self
        trained = self.trained
        is_due = table.live_count < (1 - MAX_REMOVED_FRACTION) * table.row_count
        if trained is None:
            is_due |= table.live_count >= self.config.min_trained_size
        elif not (is_due := is_due or trained.is_stale(table)):
            prepared = None if queries is None else self.config.prepare_vectors(queries)
            trained = trained.encode_pending_rows(table, self.config, prepared)
            is_due = trained.is_stale(table)
        if is_due:
            return self.rebuild(get_subspace() if get_subspace else None, queries)
        return self if trained is self.trained else replace(self, trained=trained)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Serialize to plain arrays, without the removed rows. The keys are a stored format."""
        arrays = {"config": np.array(json.dumps(asdict(self.config)))}
        if self.table:
            arrays["ids"], arrays["vectors"] = self.table.export_rows()
            arrays |= self.trained.to_arrays(self.table) if self.trained else {}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """Deserialize `to_arrays` without training, and without copying or reading the vectors.

        Raises `ValueError` if `arrays` is incomplete or inconsistent.
        """
        try:
            values = json.loads(arrays["config"].item())
            config = IndexConfig(**values | {"neighbor_counts": tuple(values["neighbor_counts"])})
            if "ids" not in arrays:
                return cls(config)
            ids, vectors = np.array(arrays["ids"], np.int64), arrays["vectors"]
            if (ids.ndim, vectors.shape[:-1], str(vectors.dtype)) != (1, ids.shape, config.storage):
                raise ValueError(f"vectors is {vectors.dtype} {vectors.shape}, ids is {ids.shape}")
            table = VectorTable.from_vectors(ids, np.ascontiguousarray(vectors))
            if "codes" not in arrays:
                return cls(config, table)
            trained = TrainedState.from_arrays(arrays, table.dimension)
        except (KeyError, TypeError) as error:
            raise ValueError(f"arrays has a missing or malformed entry: {error}") from error
        if trained.codes.row_count > len(ids) or len(trained.plans) != len(config.neighbor_counts):
            raise ValueError(f"codes or plans does not match the {len(ids)} vectors and {config}")
        return cls(config, table, trained)

    def _search_rows(self, table: VectorTable, queries: Vectors, k: int) -> tuple[Scores, Rows]:
        metric, trained = self.config.metric, self.trained
        if trained is None or (plan := trained.select_plan(self.config, k)) is None:
            return search_exactly(table, metric, queries, k)
        candidates = trained.codes.search_rows(queries, plan, table.live_bitmap)
        is_short = candidates[:, k - 1] < 0  # The probed lists have fewer than k live rows.
        if (encoded_count := trained.codes.row_count) < table.row_count:
            pending = scan_rows(table, metric, queries, k, encoded_count)
            candidates = np.concatenate([candidates, pending], axis=1)
        scores, rows = rescore_rows(table, metric, queries, candidates, k)
        if np.count_nonzero(is_short):
            scores[is_short], rows[is_short] = search_exactly(table, metric, queries[is_short], k)
        return scores, rows
