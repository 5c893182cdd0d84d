"""L2 normalization of the output of a network."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_pca.records.images import Vectors


def normalize_rows(rows: NDArray[Any]) -> Vectors:
    """Scale each row to unit L2 norm, which makes it safe to store as float16. Zeros stay."""
    norms = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.asarray(rows / np.maximum(norms, 1e-12), np.float32)
