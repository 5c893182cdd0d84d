"""`SubspaceDriftDetector`: windows, the growing reference and the alarm of a vector stream."""

import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Self

import numpy as np

from stream_pca.records.images import Vectors
from stream_pca.vectors.drift.protocol import DriftReport, validate_vectors
from stream_pca.vectors.drift.reference import ReferenceModel

DEFAULT_FALSE_ALARM_RATE = 0.002
MIN_FALSE_ALARM_RATE, MAX_FALSE_ALARM_RATE = 1e-9, 0.25

MIN_WINDOW_SIZE = 100
"""Smaller batches are collected until they make a window of this size."""

MAX_SAMPLE_SIZE = 4096
"""A check reads at most this many vectors, which bounds the cost of a large batch."""

SAMPLE_SIZE_BITS = 5
"""Sample sizes are rounded down to this many significant bits, since each size needs its limits."""

MIN_DESCRIBED_SIZE, MIN_REFERENCE_SIZE, MAX_REFERENCE_SIZE = 8, 400, 4 * MAX_SAMPLE_SIZE
"""The reference sizes from which a spectrum is reported, and an alarm is possible; the capacity."""

REFIT_GROWTH = 1.5
"""The model is refitted when the reference has grown by this factor."""

RECOVERY_RATIO = 0.8
"""An alarm ends when all threshold ratios are below this value (hysteresis)."""

MAX_ALARM_WINDOWS = 16
"""After an alarm of this many windows, the vectors since its start become the reference."""


class SubspaceDriftDetector:
    """A `DriftDetector` on the principal components of the stream's own reference.

    A window is one batch of at least `MIN_WINDOW_SIZE` vectors, or as many smaller batches as
    reach that size. Each window is tested together with the previous one, by `ReferenceModel`.
    Windows that pass both of their checks extend the reference, up to `MAX_REFERENCE_SIZE`. The
    basis is frozen during an alarm, so that it cannot adapt to the change.

    Parameters
    ----------
    dimension : int
    n_components : int, optional
        The number of components in `DriftReport.explained_variance`. By default those above the
        noise edge. It does not affect alarms.
    false_alarm_rate : float
        The probability that a window of independent, unchanged vectors raises an alarm.

    Raises
    ------
    ValueError
        If `dimension` or `n_components` is below 1, or `false_alarm_rate` is outside [1e-9, 0.25].
    """

    def __init__(
        self,
        dimension: int,
        n_components: int | None = None,
        false_alarm_rate: float = DEFAULT_FALSE_ALARM_RATE,
    ) -> None:
        if dimension < 1 or (n_components is not None and n_components < 1):
            raise ValueError(f"dimension={dimension} and n_components={n_components} must be >= 1")
        if not MIN_FALSE_ALARM_RATE <= false_alarm_rate <= MAX_FALSE_ALARM_RATE:
            raise ValueError(
                f"false_alarm_rate must be in [{MIN_FALSE_ALARM_RATE}, {MAX_FALSE_ALARM_RATE}], "
                f"got {false_alarm_rate}"
            )
        self.dimension, self.false_alarm_rate = int(dimension), float(false_alarm_rate)
        self.n_components = None if n_components is None else int(n_components)
        # The arrays are replaced and never modified in place, so a checkpoint need not copy them.
        self._empty: Vectors = np.empty((0, dimension), np.float32)
        self._reference = self._previous = self._pending = self._alarm_vectors = self._empty
        self._fitted_size = self._alarm_window_count = 0
        self._model: ReferenceModel | None = None
        self._report = DriftReport()

    def update_statistics(self, vectors: Vectors) -> DriftReport:
        """See `DriftDetector.update_statistics`. Returns `get_report()`."""
        validate_vectors(vectors, self.dimension)
        if len(self._reference) < MIN_REFERENCE_SIZE:
            self._extend_reference(_subsample_rows(vectors, MAX_REFERENCE_SIZE))
            return self._report
        vectors = _subsample_rows(vectors, MAX_SAMPLE_SIZE)
        self._pending = np.concatenate([self._pending, vectors], dtype=np.float32)
        if len(self._pending) >= MIN_WINDOW_SIZE:
            window, self._pending = self._pending, self._empty
            self._check_window(window)
        return self._report

    def get_report(self) -> DriftReport:
        """Return the result of the latest check, or before it the spectrum of the reference."""
        return self._report

    def reset_reference(self) -> None:
        """End any alarm, and start a new reference from the vectors that followed its start."""
        vectors = np.concatenate([self._alarm_vectors, self._pending])
        self._reference = self._previous = self._pending = self._alarm_vectors = self._empty
        self._fitted_size, self._alarm_window_count, self._model = 0, 0, None
        self._report = DriftReport(alarm_count=self._report.alarm_count)
        self._extend_reference(vectors)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return the complete state as arrays that need no pickle. They include input vectors."""
        state = {
            "n_components": self.n_components,
            "false_alarm_rate": self.false_alarm_rate,
            "fitted_size": self._fitted_size,
            "alarm_window_count": self._alarm_window_count,
            "report": asdict(self._report),
        }
        return {
            "reference": self._reference,
            "previous": self._previous,
            "pending": self._pending,
            "alarm_vectors": self._alarm_vectors,
            "state": np.frombuffer(json.dumps(state).encode(), np.uint8),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """Return a detector that continues exactly where `to_arrays` was called.

        Raises `KeyError`, `TypeError` or `ValueError` if `arrays` is damaged.
        """
        state = json.loads(arrays["state"].tobytes())
        matrices = [arrays[name] for name in ("reference", "previous", "pending", "alarm_vectors")]
        detector = cls(matrices[0].shape[-1], state["n_components"], state["false_alarm_rate"])
        for matrix in matrices:
            validate_vectors(matrix, detector.dimension)
        detector._reference, detector._previous, detector._pending = matrices[:3]
        detector._alarm_vectors = matrices[3]
        detector._fitted_size = state["fitted_size"]
        detector._alarm_window_count = state["alarm_window_count"]
        detector._report = DriftReport(**state["report"])
        return detector

    def _check_window(self, window: Vectors) -> None:
        model, previous, was_drifting = self._get_model(), self._previous, self._report.drifting
        candidates = np.concatenate([previous[-len(window) :], window])
        size = _round_sample_size(min(len(candidates), model.max_sample_size))
        sample = candidates[-size:] if size > len(window) else _subsample_rows(window, size)
        report = model.compare_sample(sample)
        drifting = max(report.threshold_ratios.values()) > (RECOVERY_RATIO if was_drifting else 1)
        alarm_count = self._report.alarm_count + (drifting and not was_drifting)
        self._report = replace(report, drifting=drifting, alarm_count=alarm_count)
        self._previous = window
        if not drifting:
            self._alarm_vectors, self._alarm_window_count = self._empty, 0
            if not was_drifting:
                self._extend_reference(previous)
            return
        if was_drifting:  # the first window of an alarm may begin before the change
            alarm_vectors = np.concatenate([self._alarm_vectors, window])
            self._alarm_vectors = alarm_vectors[-MAX_REFERENCE_SIZE:]
        self._alarm_window_count += 1
        if self._alarm_window_count > MAX_ALARM_WINDOWS:
            self.reset_reference()

    def _extend_reference(self, vectors: Vectors) -> None:
        added = vectors[: MAX_REFERENCE_SIZE - len(self._reference)]
        if not len(added):
            return
        was_calibrated = len(self._reference) >= MIN_REFERENCE_SIZE
        self._reference = np.concatenate([self._reference, added], dtype=np.float32)
        size = len(self._reference)
        is_calibrated = size >= MIN_REFERENCE_SIZE
        has_grown = size >= max(REFIT_GROWTH * self._fitted_size, MIN_DESCRIBED_SIZE)
        if has_grown or size == MAX_REFERENCE_SIZE or is_calibrated != was_calibrated:
            self._fitted_size, self._model = size, None
            if not was_calibrated:
                self._report = replace(
                    self._get_model().describe_reference(),
                    is_calibrated=is_calibrated,
                    alarm_count=self._report.alarm_count,
                )

    def _get_model(self) -> ReferenceModel:
        if self._model is None:
            fitted = self._reference[: self._fitted_size]
            self._model = ReferenceModel(fitted, self.false_alarm_rate, self.n_components)
        return self._model


def _subsample_rows(vectors: Vectors, max_count: int) -> Vectors:
    """Return at most `max_count` rows in order. A fixed stride would alias with periodic data."""
    if len(vectors) <= max_count:
        return vectors
    rows = np.random.default_rng(0).choice(len(vectors), max_count, replace=False, shuffle=False)
    return vectors[np.sort(rows)]


def _round_sample_size(size: int) -> int:
    dropped_bits = max(size.bit_length() - SAMPLE_SIZE_BITS, 0)
    return size >> dropped_bits << dropped_bits
