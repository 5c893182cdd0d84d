"""The `DriftDetector` protocol and its result."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from stream_pca.records.images import Vectors


@dataclass(frozen=True)
class DriftReport:
    """The state of a stream at its latest check. The defaults describe an empty stream."""

    drifting: bool = False
    """Whether an alarm is active."""
    explained_variance: float = 0.0
    """The fraction of the latest vectors' variance that the basis of the reference explains."""
    reference_explained_variance: float = 0.0
    """The same fraction for reference vectors that were held out from the basis."""
    noise_edge: float = 0.0
    """The Marchenko-Pastur edge for the latest vectors, in units of variance."""
    above_edge: int = 0
    """The number of reference components above the noise, plus `new_above_edge`."""
    new_above_edge: int = 0
    """The number of residual eigenvalues over their limit: factors that the reference lacks."""
    threshold_ratios: Mapping[str, float] = field(default_factory=dict)
    """Each statistic relative to its limit, by name. A value over 1 exceeds the limit."""
    is_calibrated: bool = False
    """False during warm-up, when no alarm can be raised."""
    alarm_count: int = 0
    """The number of alarms since the start of the stream, including those that have ended."""


class DriftDetector(Protocol):
    """Compares a stream with a reference that it collects from that stream. Not thread-safe."""

    def update_statistics(self, vectors: Vectors) -> DriftReport:
        """Consume `vectors` and run the checks that become due.

        Parameters
        ----------
        vectors : ndarray of shape (n, dimension)
            The next rows of the stream, oldest first.

        Returns
        -------
        DriftReport

        Raises
        ------
        ValueError
            If `vectors` has the wrong shape or is not finite. The detector is then unchanged.
        """


def validate_vectors(vectors: Vectors, dimension: int) -> None:
    """Raise `ValueError` unless `vectors` is a finite matrix with `dimension` columns."""
    if vectors.shape[1:] != (dimension,):
        raise ValueError(f"vectors must have shape (n, {dimension}), got {vectors.shape}")
    if count := vectors.size - np.count_nonzero(np.isfinite(vectors)):
        raise ValueError(f"vectors must be finite, got {count} NaN or infinite values")
