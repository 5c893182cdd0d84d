"""The trained state of an index, and the rules that keep it current as rows change."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import ceil, isqrt
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from stream_pca.records.images import Vectors
from stream_pca.subspace import FloatArray, Subspace
from stream_pca.vectors.projected import quantizer, tuning
from stream_pca.vectors.projected.codes import CodeIndex, SearchPlan
from stream_pca.vectors.projected.config import IndexConfig
from stream_pca.vectors.projected.table import Rows, VectorTable

RETRAIN_GROWTH, RECALIBRATE_GROWTH = 4, 2
"""Growth factors of the row count. Geometric schedules keep the cost per row constant."""

MAX_MOVED_FRACTION = 0.2
"""Retrain when this fraction of the rows has a higher quantization error than the training data."""

RECENT_FRACTION = 0.03
"""The newest rows, which are calibrated separately because they may have another distribution."""

FIT_TOLERANCE = 0.2
"""A larger change in a value of `CodeIndex.measure_fit` indicates another distribution."""

QUERY_COUNT = 128
"""The size of each sample of rows that calibrates the search or measures the fit."""

PENDING_FACTOR = 4
"""Rows are encoded in batches of this multiple of sqrt(n), which balances the exact scan in each
search against the copy of all codes in each batch."""

MIN_TRAINING_COUNT = 4096
GOLDEN_RATIO, HELD_OUT_FRACTION = (1 + 5**0.5) / 2, 0.25


@dataclass(frozen=True, eq=False)
class TrainedState:
    """The codes of the first rows of a table, and how to search them. Later rows are pending."""

    codes: CodeIndex
    plans: tuple[SearchPlan | None, ...]
    """One for each of `IndexConfig.neighbor_counts`."""
    trained_fit: FloatArray
    """`CodeIndex.measure_fit` of held-out rows at training."""
    calibrated_fit: FloatArray
    """The same of the recent rows at calibration."""
    trained_count: int
    population_count: int
    """The estimated number of rows at calibration with the distribution of the recent rows."""
    added_count: int = 0
    """The number of rows encoded since calibration."""
    moved_count: int = 0
    """The number of rows encoded since training that fit the quantizer poorly."""

    @classmethod
    def train_state(
        cls,
        table: VectorTable,
        config: IndexConfig,
        subspace: Subspace | None,
        queries: Vectors | None,
    ) -> Self:
        """Project, encode and calibrate `table`, which must have no removed rows."""
        rows, list_count = table.live_rows, quantizer.choose_list_count(table.row_count)
        sample_count = max(MIN_TRAINING_COUNT, quantizer.SAMPLES_PER_LIST * list_count)
        sample = _sample_vectors(table, rows, sample_count, held_out=False)
        basis = quantizer.select_basis(subspace, sample[:MIN_TRAINING_COUNT], config)
        trained = quantizer.train_quantizer(basis, sample, list_count)
        blocks = (block for _, block in table.iterate_blocks())
        codes = CodeIndex.create_empty(trained).append_blocks(blocks)
        fit = codes.measure_fit(_sample_vectors(table, rows))
        return cls(codes, (), fit, fit, len(rows), len(rows))._calibrate(table, config, queries)

    def is_stale(self, table: VectorTable) -> bool:
        """Whether `table` has outgrown the quantizer, or its data has moved away from it."""
        has_grown = table.row_count >= RETRAIN_GROWTH * self.trained_count
        return has_grown or self.moved_count >= MAX_MOVED_FRACTION * table.live_count

    def encode_pending_rows(
        self, table: VectorTable, config: IndexConfig, queries: Vectors | None
    ) -> Self:
        """Encode the pending rows if enough have accumulated, and recalibrate if necessary."""
        rows = np.arange(self.codes.row_count, table.row_count)
        if len(rows) < PENDING_FACTOR * isqrt(table.row_count):
            return self
        fit = self.codes.measure_fit(_sample_vectors(table, rows))
        has_changed = np.abs(fit - self.calibrated_fit).max() > FIT_TOLERANCE
        if has_changed and len(rows) < RECENT_FRACTION * table.row_count:
            # The exact scan preserves their recall until calibration is worth its cost.
            return self
        has_moved = (fit - self.trained_fit)[:2].max() > FIT_TOLERANCE
        codes = self.codes.append_blocks(b for _, b in table.iterate_blocks(self.codes.row_count))
        state = replace(
            self,
            codes=codes,
            added_count=self.added_count + len(rows),
            moved_count=self.moved_count + int(has_moved) * len(rows),
        )
        has_grown = state._population_growth >= RECALIBRATE_GROWTH
        if (has_changed or has_grown) and not state.is_stale(table):
            return state._calibrate(table, config, queries)
        return state

    def select_plan(self, config: IndexConfig, k: int) -> SearchPlan | None:
        """Return the plan for `k` neighbors, or None if an exact scan is required or faster."""
        counts, row_count = config.neighbor_counts, self.codes.row_count
        index = next((i for i, count in enumerate(counts) if count >= k), -1)
        if (plan := self.plans[index]) is None:
            return None
        # The number of rows within the quantization error of a neighbor grows with its population.
        size = plan.shortlist_size * self._population_growth
        scale = max(k / counts[index], 1) if counts[index] > 1 else 1
        size = max(ceil(size * scale), 2 * k)
        if size > RECALIBRATE_GROWTH * tuning.MAX_SHORTLIST_FRACTION * row_count:
            return None
        return SearchPlan(ceil(plan.probe_count * scale), size)

    def to_arrays(self, table: VectorTable) -> dict[str, NDArray[Any]]:
        """Serialize without the removed rows of `table`. The keys are a stored format."""
        counts = self.trained_count, self.population_count, self.added_count, self.moved_count
        return self.codes.to_arrays(table.live_mask) | {
            "plans": np.array([plan or (0, 0) for plan in self.plans], np.int64),
            "fits": np.array([self.trained_fit, self.calibrated_fit]),
            "counts": np.array(counts, np.int64),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], dimension: int) -> Self:
        """Deserialize `to_arrays`. Raises `ValueError` or `KeyError` if `arrays` is invalid."""
        plans = tuple(SearchPlan(*p) if min(p) > 0 else None for p in arrays["plans"].tolist())
        trained_fit, calibrated_fit = np.array(arrays["fits"], np.float64)
        codes = CodeIndex.from_arrays(arrays, dimension)
        return cls(codes, plans, trained_fit, calibrated_fit, *arrays["counts"].tolist())

    @property
    def _population_growth(self) -> float:
        return 1 + self.added_count / self.population_count

    def _calibrate(self, table: VectorTable, config: IndexConfig, queries: Vectors | None) -> Self:
        rows = table.live_rows
        recent_count = max(int(RECENT_FRACTION * len(rows)), int(QUERY_COUNT / HELD_OUT_FRACTION))
        recent = _sample_vectors(table, rows[-recent_count:])
        groups = [_sample_vectors(table, rows), recent] if queries is None else [queries]
        neighbors = tuning.find_exact_neighbors(
            table, config, np.concatenate(groups), leave_one_out=queries is None
        )
        # The neighbors of a recent row are spread evenly over the rows of its distribution.
        ages = table.row_count - neighbors[-len(groups[-1]) :, : config.neighbor_counts[0]]
        return replace(
            self,
            plans=tuning.calibrate_plans(table, self.codes, config, groups, neighbors),
            calibrated_fit=self.codes.measure_fit(recent),
            population_count=ceil(max(2 * np.median(ages), RECENT_FRACTION * len(rows))),
            added_count=0,
        )


def _sample_vectors(
    table: VectorTable, rows: Rows, count: int = QUERY_COUNT, *, held_out: bool = True
) -> Vectors:
    """Draw up to `count` of `rows`, from either the held-out or the training partition.

    A row that trained the centroids is nearer to them than a query is, and would overstate recall.
    """
    candidates = rows[(rows * GOLDEN_RATIO % 1 < HELD_OUT_FRACTION) == held_out]
    candidates = candidates if len(candidates) else rows
    rng = np.random.default_rng(table.row_count)
    return table.get_vectors(rng.choice(candidates, min(count, len(candidates)), replace=False))
