"""Truncated SVD of scaled components stacked on new rows, computed from a small Gram matrix.

Forming a Gram matrix squares the condition number, so small singular values lose accuracy. Each
pass therefore accepts only the eigenvalues well above the rounding error, deflates their
directions, and decomposes the residual at its own scale. Well-conditioned data needs one pass.
"""

from collections.abc import Callable

import numpy as np

from stream_pca.subspace.components import FactoredComponents, FloatArray, normalize_components
from stream_pca.subspace.compression import compress_rows

Eigenpairs = tuple[FloatArray, FloatArray]
"""Eigenvalues in descending order, and the eigenvectors as rows."""

Eigensolver = Callable[[FloatArray, int], Eigenpairs]
"""Like `compute_eigenpairs`, but may return only the leading `min_count` pairs."""

EPS64 = float(np.finfo(np.float64).eps)
# An eigenvalue is accepted if its relative error is below eps ** TOLERANCE_EXPONENT, which is 1e-5
# in float32 and 1e-11 in float64.
TOLERANCE_EXPONENT = 0.7
# Singular values below this multiple of eps times the matrix norm are numerically zero.
ZERO_THRESHOLD_EPS = 4
# For magnitudes within 2 ** +-MAX_SAFE_EXPONENT, even squared rounding errors fit in float32.
MAX_SAFE_EXPONENT = 16


def compute_eigenpairs(lower_triangle: FloatArray, _min_count: int = 0) -> Eigenpairs:
    """Return all eigenpairs of the symmetric matrix defined by `lower_triangle`."""
    values, vectors = np.linalg.eigh(lower_triangle)
    return values[::-1], vectors.T[::-1]


def update_eigenpairs(
    scatter: FloatArray,
    components: FactoredComponents,
    rows: FloatArray,
    rank: int,
    solver: Eigensolver = compute_eigenpairs,
    compress: bool = False,
) -> tuple[FloatArray, FactoredComponents]:
    """Compute the top `rank` eigenpairs of `V.T @ diag(scatter) @ V + rows.T @ rows`.

    `scatter` is (k,), `components` is V (k, d), and `rows` is (b, d). Returns the float64
    eigenvalues in descending order and their eigenvectors, without those that are numerically
    zero. Costs O((k + b)^2 d + min(k + b, d)^3). With `compress`, `rows` is first replaced by
    the result of `compress_rows`.
    """
    max_entry = float(max(rows.max(initial=0), -rows.min(initial=0)))
    max_magnitude = max(max_entry, float(scatter.max(initial=0)) ** 0.5)
    # Scaling by a power of two is exact, and keeps the squares within the range of float32.
    exponent = max(int(np.frexp(max_magnitude)[1]), np.finfo(components.dtype).minexp)
    if abs(exponent) > MAX_SAFE_EXPONENT:
        scatter, rows = np.ldexp(scatter, -2 * exponent), rows * 2.0**-exponent
    else:
        exponent = 0
    eps = float(np.finfo(components.dtype).eps)
    cutoff = (ZERO_THRESHOLD_EPS * eps) ** 2 * (scatter.sum() + float(np.vdot(rows, rows)))
    if compress:
        rows = compress_rows(rows, components.matrix)
    components = components.compact_factors()
    scatter, components = _decompose_stack(scatter, components, rows, rank, cutoff, solver)
    return np.ldexp(scatter, 2 * exponent), components


def _decompose_stack(
    scatter: FloatArray,
    components: FactoredComponents,
    rows: FloatArray,
    rank: int,
    cutoff: float,
    solver: Eigensolver,
) -> tuple[FloatArray, FactoredComponents]:
    """Decompose M = [sqrt(scatter) V; rows]. Eigenvalues up to `cutoff` are numerically zero."""
    if scatter.sum() + np.vdot(rows, rows) <= cutoff:
        return scatter[:0], components.from_matrix(rows[:0].copy())
    eps = np.finfo(rows.dtype).eps
    tolerance, k = float(eps**TOLERANCE_EXPONENT), len(components)
    if k + len(rows) > rows.shape[1]:
        stacked = np.concatenate([np.sqrt(scatter)[:, None] * components.matrix, rows])
        values, vectors = _decompose_tall_matrix(stacked, rank, cutoff, tolerance)
        vectors = np.ascontiguousarray(vectors, rows.dtype)
        return values, components.from_matrix(normalize_components(vectors))

    # M is wide, so use M M', whose top left block is diag(scatter).
    scales = np.concatenate([np.sqrt(scatter), np.ones(len(rows))])
    gram = np.diag(np.concatenate([scatter, np.zeros(len(rows))]))
    gram[k:, :k] = components.project_rows(rows) * scales[:k]
    gram[k:, k:] = rows @ rows.T
    values, vectors = solver(gram, rank)

    rounding_error = float(eps) * gram.diagonal()[k:].max() + EPS64 * values[0]
    n_accepted = min(rank, int(np.count_nonzero(values > max(cutoff, rounding_error / tolerance))))
    coefficients = vectors[:n_accepted] * scales / np.sqrt(values[:n_accepted, None])
    if n_accepted in (0, rank, len(gram)):
        return values[:n_accepted], components.combine_rows(coefficients, rows)

    # Deflation needs all remaining eigenvectors, and materialized components.
    if len(values) < len(gram) or components.coefficients is not None:
        components = components.from_matrix(components.matrix)
        return _decompose_stack(scatter, components, rows, rank, cutoff, compute_eigenpairs)
    stacked = np.concatenate([components.matrix, rows])
    accepted = coefficients.astype(rows.dtype) @ stacked
    residual = (vectors[n_accepted:] * scales).astype(rows.dtype) @ stacked
    residual -= (residual @ accepted.T) @ accepted
    residual_values, residual_components = _decompose_stack(
        scatter[:0], components.from_matrix(rows[:0]), residual, rank - n_accepted, cutoff, solver
    )
    values, vectors = _merge_eigenpairs(
        (values[:n_accepted], accepted), (residual_values, residual_components.matrix)
    )
    return values, components.from_matrix(normalize_components(vectors))


def _decompose_tall_matrix(
    matrix: FloatArray, rank: int, cutoff: float, tolerance: float
) -> Eigenpairs:
    """Use M' M, in float64, whose eigenvectors are the components."""
    values, vectors = compute_eigenpairs(matrix.T @ matrix)
    threshold = max(cutoff, EPS64 * values[0] / tolerance)
    n_accepted = min(rank, int(np.count_nonzero(values > threshold)))
    accepted, complement = (values[:n_accepted], vectors[:n_accepted]), vectors[n_accepted:]
    if n_accepted in (0, rank, len(values)):
        return accepted
    residual = matrix @ complement.T
    values, vectors = _decompose_tall_matrix(residual, rank - n_accepted, cutoff, tolerance)
    return _merge_eigenpairs(accepted, (values, vectors @ complement))


def _merge_eigenpairs(first: Eigenpairs, second: Eigenpairs) -> Eigenpairs:
    # Nearly equal eigenvalues from two passes can be out of order.
    values, vectors = map(np.concatenate, zip(first, second, strict=True))
    order = np.argsort(-values, kind="stable")
    return values[order], vectors[order]
