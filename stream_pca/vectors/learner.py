"""`BufferedLearner`: an incremental PCA whose cost does not depend on the batch size."""

from dataclasses import dataclass, field

import numpy as np

from stream_pca.records.images import Vectors
from stream_pca.subspace import Subspace

BLOCK_SIZE = 8192
"""Rows per update. An update has a fixed cost of one eigendecomposition."""


@dataclass(eq=False)
class BufferedLearner:
    """Collects rows, and updates a `Subspace` per block or when it is read. Not thread-safe."""

    _subspace: Subspace
    rank: int
    half_life: float | None
    _batches: list[Vectors] = field(default_factory=list)
    _buffered_count: int = 0

    def add_rows(self, rows: Vectors) -> None:
        """Learn from the finite `rows` (n, d). They are copied."""
        for start in range(0, len(rows), BLOCK_SIZE):
            self._batches.append(rows[start : start + BLOCK_SIZE].copy())
            self._buffered_count += len(self._batches[-1])
            if self._buffered_count >= BLOCK_SIZE:
                self.get_subspace()

    def get_subspace(self) -> Subspace:
        """Return the subspace of all rows so far."""
        if self._batches:
            rows = np.concatenate(self._batches)
            self._subspace = self._subspace.update(rows, rank=self.rank, half_life=self.half_life)
            self._batches, self._buffered_count = [], 0
        return self._subspace
