"""Low-rank compression of a large batch, which bounds the size of the update's Gram matrix."""

import numpy as np
from numpy.typing import NDArray

from stream_pca.subspace.components import FloatArray

# Rows of the batch that extend the sketch, so that it finds directions that the components lack.
PROBE_COUNT = 32
# The relative increase of the diagonal of the sketch's Gram matrix, in machine epsilons. It bounds
# the amplification of rounding error if the batch has a lower rank than the sketch.
RIDGE_EPS = 4


def compress_rows(rows: FloatArray, components: FloatArray) -> FloatArray:
    """Return at most k + `PROBE_COUNT` rows whose scatter matrix approximates that of `rows`.

    For X = `rows` (b, d), the result is Q' X, where Q is an orthonormal basis of X [V; P]', V is
    `components` (k, d), and P holds the probes. Its scatter matrix is the Nystrom approximation of
    X' X: it never exceeds X' X, and has the same product with every vector in the span of V and P.
    Costs O(b k d). Returns `rows` itself if compression would not pay for its cost.
    """
    sketch_size = len(components) + PROBE_COUNT
    if len(rows) <= 2 * sketch_size or rows.shape[1] <= 2 * sketch_size:
        return rows
    projections = rows @ components.T
    indices = _select_probes(np.vecdot(rows, rows) - np.vecdot(projections, projections))
    probes = rows[indices] - projections[indices] @ components
    sketch = np.hstack([projections, rows @ probes.T])
    return _compute_orthonormalizer(sketch) @ (rows.T @ sketch).T


def _compute_orthonormalizer(sketch: FloatArray) -> FloatArray:
    """Return T such that `T @ sketch.T` has orthonormal rows, up to the ridge (Cholesky QR)."""
    columns = sketch.astype(np.float64)
    gram = columns.T @ columns
    limits = np.finfo(sketch.dtype)  # `tiny` keeps T finite if a column is zero or underflows.
    gram += np.diag(RIDGE_EPS * limits.eps * gram.diagonal() + limits.tiny)
    return np.linalg.inv(np.linalg.cholesky(gram)).astype(sketch.dtype)


def _select_probes(squared_residuals: FloatArray) -> NDArray[np.intp]:
    """Return row indices by systematic sampling, in proportion to `squared_residuals` (b,)."""
    cumulative = np.cumsum(np.maximum(squared_residuals, 0), dtype=np.float64)
    quantiles = (np.arange(PROBE_COUNT) + 0.5) / PROBE_COUNT
    return np.unique(np.searchsorted(cumulative, quantiles * cumulative[-1]))
