"""The parameters of a `ProjectedIndex`."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from stream_pca.records.images import Vectors
from stream_pca.vectors.index import Directions
from stream_pca.vectors.whitening import l2_normalize

Metric: TypeAlias = Literal["cosine", "l2"]


@dataclass(frozen=True)
class IndexConfig:
    """The parameters of a `ProjectedIndex`. The field names are a stored format."""

    metric: Metric = "cosine"
    """A score is the cosine similarity, or the negated Euclidean distance."""
    storage: Literal["float32", "int8"] = "float32"
    """The dtype of the stored vectors. "int8" requires the cosine metric."""
    n_components: int | None = None
    """The dimension of the projection. None derives it from the spectrum."""
    max_components: int = 512
    """The rank of the PCA if `n_components` is None."""
    min_trained_size: int = 4096
    """A smaller index is scanned exactly, which is about as fast."""
    target_recall: float = 0.975
    """The recall on the calibration queries. The margin over 0.95 covers their sampling error."""
    neighbor_counts: tuple[int, ...] = (10, 100)
    """The values of k to calibrate, in ascending order."""

    def __post_init__(self) -> None:
        if self.metric not in ("cosine", "l2"):
            raise ValueError(f"metric must be 'cosine' or 'l2', got {self.metric!r}")
        if self.storage != "float32" and (self.storage, self.metric) != ("int8", "cosine"):
            raise ValueError(f"storage={self.storage!r} is invalid for metric={self.metric!r}")

    def prepare_vectors(self, vectors: Directions) -> Vectors:
        """Return `vectors` as contiguous float32, with unit rows for the cosine metric."""
        converted = np.ascontiguousarray(vectors, np.float32)
        return l2_normalize(converted) if self.metric == "cosine" else converted

    @property
    def rank(self) -> int:
        """The maximum number of components that the PCA needs."""
        return self.n_components or self.max_components
