"""`VectorTable`: the full vectors of an index, by row number and by id."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from threading import Lock
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stream_pca.records.images import Vectors
from stream_pca.vectors.index import Ids
from stream_pca.vectors.whitening import l2_normalize

Rows: TypeAlias = NDArray[np.int64]
"""Row numbers of a `VectorTable`. -1 means no row."""

Mask: TypeAlias = NDArray[np.bool_]

BLOCK_VALUE_COUNT = 1 << 21
"""The number of values that a pass over the table processes at a time: 8 MB in float32."""


@dataclass(eq=False)
class _AppendBuffer:
    """Preallocated rows that the versions of a table share. A written row never changes."""

    vectors: NDArray[Any]
    ids: Ids
    used_count: int = 0
    lock: Lock = field(default_factory=Lock)

    def append_rows(self, offset: int, ids: Ids, vectors: NDArray[Any]) -> "_AppendBuffer":
        """Return a buffer of the first `offset` rows and the new rows: `self` if possible."""
        end = offset + len(ids)
        with self.lock:
            if offset == self.used_count and end <= len(self.ids):
                self.vectors[offset:end], self.ids[offset:end] = vectors, ids
                self.used_count = end
                return self
        empty_vectors = np.empty((2 * end, vectors.shape[1]), self.vectors.dtype)
        grown = _AppendBuffer(empty_vectors, np.empty(2 * end, np.int64))
        grown.append_rows(0, self.ids[:offset], self.vectors[:offset])
        return grown.append_rows(offset, ids, vectors)


@dataclass(frozen=True, eq=False)
class VectorTable:
    """An immutable, append-only table. Removing a row clears its flag in `live_mask`.

    The first rows are in `base_vectors`, which may be a read-only memory map. An int8 table stores
    directions only.
    """

    base_ids: Ids
    base_vectors: NDArray[Any]
    tail: _AppendBuffer
    live_mask: Mask
    live_count: int
    sorted_runs: tuple[tuple[Ids, Rows], ...]
    """Maps ids to rows: sorted runs of geometrically decreasing length, as in an LSM tree."""

    @classmethod
    def from_vectors(cls, ids: Ids, vectors: NDArray[Any]) -> Self:
        """Wrap distinct `ids` (n,) and float32 or int8 `vectors` (n, d) without copying."""
        tail = _AppendBuffer(np.empty_like(vectors[:0]), np.empty(0, np.int64))
        run = _sort_run(ids, np.arange(len(ids)))
        return cls(ids, vectors, tail, np.ones(len(ids), bool), len(ids), (run,))

    @property
    def row_count(self) -> int:
        """The number of rows, including the removed ones."""
        return len(self.live_mask)

    @property
    def dimension(self) -> int:
        return int(self.base_vectors.shape[1])

    @property
    def live_rows(self) -> Rows:
        return np.flatnonzero(self.live_mask)

    @cached_property
    def live_bitmap(self) -> NDArray[np.uint8] | None:
        """`live_mask` in the format of FAISS's `IDSelectorBitmap`; None if every row is live."""
        is_full = self.live_count == self.row_count
        return None if is_full else np.packbits(self.live_mask, bitorder="little")

    def find_rows(self, ids: Ids) -> Rows:
        """Return the live row of each of `ids`, or -1."""
        found = np.full(len(ids), -1)
        for sorted_ids, rows in self.sorted_runs:
            if len(rows):
                # The last of equal ids is the newest, and only the newest can be live.
                positions = np.searchsorted(sorted_ids, ids, side="right") - 1
                is_match = (sorted_ids[positions] == ids) & self.live_mask[rows[positions]]
                found[is_match] = rows[positions[is_match]]
        return found

    def remove_ids(self, ids: Ids) -> Self:
        """Return the table without `ids`. Unknown ids are ignored."""
        rows = self.find_rows(ids)
        if not len(rows := np.unique(rows[rows >= 0])):
            return self
        live_mask = self.live_mask.copy()
        live_mask[rows] = False
        return replace(self, live_mask=live_mask, live_count=self.live_count - len(rows))

    def append_rows(self, ids: Ids, vectors: Vectors) -> Self:
        """Return the table with new rows. `ids` must be distinct, and none may be live."""
        stored = _quantize_directions(vectors) if self.base_vectors.dtype == np.int8 else vectors
        runs = [*self.sorted_runs, _sort_run(ids, self.row_count + np.arange(len(ids)))]
        while len(runs) > 1 and len(runs[-2][0]) <= 2 * len(runs[-1][0]):
            runs[-2:] = [_sort_run(*map(np.concatenate, zip(*runs[-2:], strict=True)))]
        return replace(
            self,
            tail=self.tail.append_rows(self.row_count - len(self.base_ids), ids, stored),
            live_mask=np.concatenate([self.live_mask, np.ones(len(ids), bool)]),
            live_count=self.live_count + len(ids),
            sorted_runs=tuple(runs),
        )

    def compact_rows(self) -> Self:
        """Return a table of the live rows, renumbered in the same order."""
        if self.live_count == self.row_count:
            return self
        return self.from_vectors(*self.export_rows())

    def export_rows(self) -> tuple[Ids, NDArray[Any]]:
        """Return the ids and the stored vectors of the live rows, as views if possible."""
        if self.live_count == self.row_count == len(self.base_ids):
            return self.base_ids, self.base_vectors
        if self.live_count == self.row_count and not len(self.base_ids):
            return self.tail.ids[: self.row_count], self.tail.vectors[: self.row_count]
        rows = self.live_rows
        return self.get_ids(rows), _take_rows(self.base_vectors, self.tail.vectors, rows)

    def get_ids(self, rows: Rows) -> Ids:
        """Return the ids of `rows`, in the same shape."""
        return _take_rows(self.base_ids, self.tail.ids, rows)

    def get_vectors(self, rows: Rows) -> Vectors:
        """Return a float32 copy of `rows`, of shape (*rows.shape, dimension)."""
        return _convert_to_float(_take_rows(self.base_vectors, self.tail.vectors, rows))

    def iterate_blocks(self, first_row: int = 0) -> Iterator[tuple[int, Vectors]]:
        """Yield the first row number and the vectors of each block, including removed rows."""
        base_count, block_size = len(self.base_ids), max(1, BLOCK_VALUE_COUNT // self.dimension)
        tail_vectors = self.tail.vectors[: self.row_count - base_count]
        for offset, vectors in ((0, self.base_vectors), (base_count, tail_vectors)):
            for start in range(max(first_row - offset, 0), len(vectors), block_size):
                yield offset + start, _convert_to_float(vectors[start : start + block_size])


def _sort_run(ids: Ids, rows: Rows) -> tuple[Ids, Rows]:
    order = np.argsort(ids, kind="stable")
    return ids[order], rows[order]


def _take_rows(base: NDArray[Any], tail: NDArray[Any], rows: Rows) -> NDArray[Any]:
    """Index the concatenation of `base` and `tail`."""
    if not (len(base) and len(tail)):
        return (base if len(base) else tail).take(rows, axis=0)
    taken, is_in_tail = base.take(rows, axis=0, mode="clip"), rows >= len(base)
    taken[is_in_tail] = tail[rows[is_in_tail] - len(base)]
    return taken


def _quantize_directions(vectors: Vectors) -> NDArray[np.int8]:
    peaks = np.abs(vectors).max(axis=1, keepdims=True)
    return np.asarray(np.rint(vectors * (127 / np.where(peaks > 0, peaks, 1))), np.int8)


def _convert_to_float(stored: NDArray[Any]) -> Vectors:
    return l2_normalize(stored.astype(np.float32)) if stored.dtype == np.int8 else stored
