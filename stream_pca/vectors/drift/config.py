"""What a k-NN residual detector measures."""

from collections.abc import Callable
from dataclasses import dataclass

from stream_pca.records.images import Vectors
from stream_pca.subspace import FloatArray

MIN_EIGENVALUE_THRESHOLD = 1.8
"""Lowest threshold of a top eigenvalue, as a multiple of the Marchenko-Pastur edge."""

MIN_EXPLAINED_VARIANCE_THRESHOLD = 0.6
"""Lowest threshold of the drop in the explained variance ratio."""


@dataclass(frozen=True)
class View:
    """A set of columns, selected or derived from the input vectors."""

    name: str
    extract_columns: Callable[[Vectors], Vectors]
    knn_weight: float = 1.0
    """Weight of the view in the distance by which neighbors are found."""
    n_components: int = 0
    """Number of whitened residual components in the top-eigenvalue statistic. 0 omits it."""


@dataclass(frozen=True)
class ShiftStatistic:
    """A function of the shift of one view: the interquartile mean of its residuals."""

    name: str
    view_name: str
    compute_value: Callable[[FloatArray], float]
    """A higher value is stronger evidence of drift. Negative values count as 0."""
    min_threshold: float


@dataclass(frozen=True)
class DriftConfig:
    """The views, statistics and sample sizes of a detector."""

    views: tuple[View, ...] = (View("vectors", lambda vectors: vectors, n_components=40),)
    """Explained variance is measured on the first view."""
    shift_statistics: tuple[ShiftStatistic, ...] = ()
    min_reference_size: int = 100
    """Checks start with a reference of this size, and with wider thresholds."""
    max_reference_size: int = 500
    min_window_size: int = 50
    window_size: int = 100
    step_size: int = 25
    """The sliding window is checked after this many new vectors."""

    @property
    def min_thresholds(self) -> dict[str, float]:
        """The lowest threshold of each statistic, by name, in the order of all results.

        A smaller change is not worth an alarm, however stable the reference is.
        """
        names = [f"top eigenvalue of {view.name}" for view in self.views if view.n_components]
        return {
            **dict.fromkeys(names, MIN_EIGENVALUE_THRESHOLD),
            "explained variance": MIN_EXPLAINED_VARIANCE_THRESHOLD,
            **{statistic.name: statistic.min_threshold for statistic in self.shift_statistics},
        }
