"""A sliding-window `DriftDetector` for mixtures whose proportions change."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from stream_pca.records.images import Vectors
from stream_pca.vectors.drift.config import DriftConfig
from stream_pca.vectors.drift.protocol import DriftReport, validate_vectors
from stream_pca.vectors.drift.residuals import ResidualModel, WindowComparison


@dataclass(eq=False)
class KnnResidualDetector:
    """A `DriftDetector` that checks a sliding window against a `ResidualModel` of the reference.

    Start with `create_empty`. The fields are the complete state. The arrays are replaced and never
    modified in place, so a checkpoint need not copy them.
    """

    config: DriftConfig
    reference: Vectors
    """The first `config.min_reference_size` vectors, and those from `extend_reference`."""
    window: Vectors
    """The latest vectors that are not in the reference: at most `config.window_size`."""
    sample_count: int = 0
    """Number of vectors that have entered the window."""
    thresholds: list[float] | None = None
    """In the order of `config.min_thresholds`. The first check of a reference calibrates them."""
    _model: ResidualModel | None = field(default=None, init=False)

    @classmethod
    def create_empty(cls, dimension: int, config: DriftConfig | None = None) -> Self:
        """Return a detector for vectors of `dimension`. The default `config` has one view."""
        empty = np.empty((0, dimension), np.float32)
        return cls(config or DriftConfig(), empty, empty)

    @property
    def has_reference(self) -> bool:
        """Whether the reference is large enough for checks."""
        return len(self.reference) >= self.config.min_reference_size

    def update_statistics(self, vectors: Vectors) -> DriftReport:
        """See `DriftDetector.update_statistics`."""
        config = self.config
        validate_vectors(vectors, self.reference.shape[1])
        if missing_count := max(config.min_reference_size - len(self.reference), 0):
            self.reference = np.concatenate([self.reference, vectors[:missing_count]])
        ratios: dict[str, float] = {}
        for vector in vectors[missing_count:]:
            self.window = np.vstack([self.window, vector])[-config.window_size :]
            self.sample_count += 1
            is_due = self.sample_count % config.step_size == 0
            if is_due and len(self.window) >= config.min_window_size:
                latest = self.compare_latest(config.window_size).threshold_ratios
                ratios = {name: max(ratio, ratios.get(name, 0.0)) for name, ratio in latest.items()}
        drifting = max(ratios.values(), default=0) > 1
        return DriftReport(drifting, threshold_ratios=ratios, is_calibrated=self.has_reference)

    def extend_reference(self, vectors: Vectors) -> None:
        """Add `vectors` to the reference, up to its capacity.

        The thresholds are recalibrated at each multiple of `config.min_reference_size`.
        """
        size, interval = len(self.reference), self.config.min_reference_size
        added = vectors[: self.config.max_reference_size - size]
        if len(added):
            self.reference, self._model = np.concatenate([self.reference, added]), None
        if len(self.reference) // interval > size // interval:
            self.thresholds = None

    def compare_latest(self, count: int) -> WindowComparison:
        """Compare the latest `count` vectors of a non-empty window with the reference."""
        if self._model is None:
            self._model = ResidualModel(self.reference, self.config, self.thresholds)
        self.thresholds = self._model.thresholds
        return self._model.compare_window(self.window[-count:])
