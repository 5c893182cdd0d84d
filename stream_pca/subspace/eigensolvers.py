"""Eigensolvers that exploit the structure of an update's Gram matrix.

They need SciPy, which `Subspace` avoids because of its import time.
"""

import numpy as np
from scipy import linalg

from stream_pca.subspace.components import (
    MAX_ORTHOGONALITY_ERROR_EPS,
    FloatArray,
    estimate_orthogonality_error,
)
from stream_pca.subspace.gram import EPS64, Eigenpairs, compute_eigenpairs

# A partial eigendecomposition is faster than a full one up to this fraction of the eigenpairs.
MAX_PARTIAL_FRACTION = 1 / 6
# Below this size, one LAPACK call for each root costs more than a dense eigendecomposition.
MIN_ARROWHEAD_SIZE = 32


def compute_leading_eigenpairs(lower_triangle: FloatArray, min_count: int) -> Eigenpairs:
    """An `Eigensolver` that selects the fastest method for `lower_triangle`."""
    size = len(lower_triangle)
    if size >= MIN_ARROWHEAD_SIZE and (eigenpairs := solve_arrowhead(lower_triangle)):
        return eigenpairs
    if min_count <= MAX_PARTIAL_FRACTION * size:
        subset = (size - min_count, size - 1)
        values, vectors = linalg.eigh(lower_triangle, subset_by_index=subset, check_finite=False)
        if len(values) >= min_count:  # LAPACK can return too few if eigenvalues are equal.
            return values[::-1], vectors.T[::-1]
    return compute_eigenpairs(lower_triangle)


def solve_arrowhead(lower_triangle: FloatArray) -> Eigenpairs | None:
    """Decompose the Gram matrix of a one-row update in O(k^2) (Gu and Eisenstat, 1995).

    That matrix is [[diag(d^2), d z], [d z, |z|^2]], where d holds the singular values and z the
    row's coordinates, followed by the norm of its residual, for which d is 0. Its eigenvalues s^2
    are the roots of the secular equation 1 + sum(z^2 / (d^2 - s^2)) = 0, and the eigenvector of
    each is proportional to [d z / (s^2 - d^2), 1].

    Returns None if the matrix has another structure, or would need deflation because two values
    of d coincide or an entry of z vanishes.
    """
    scatter, last_row = lower_triangle.diagonal()[:-1], lower_triangle[-1]
    if np.count_nonzero(lower_triangle[:-1]) != len(scatter) or not scatter.min() > 0:
        return None
    poles = np.sqrt(np.append(scatter, 0))[::-1].copy()  # LAPACK expects ascending order.
    coordinates = last_row[-2::-1] / poles[1:]
    squared_norm = last_row[-1]
    z = np.append(np.sqrt(max(squared_norm - coordinates @ coordinates, 0)), coordinates)
    if min(np.diff(poles).min(), np.abs(z).min()) <= EPS64**0.5 * max(poles[-1], z @ z / poles[-1]):
        return None

    unit_z = z / np.sqrt(squared_norm)
    roots = [linalg.lapack.dlasd4(i, poles, unit_z, squared_norm) for i in range(len(poles))[::-1]]
    differences, singular_values, sums, error_codes = map(np.array, zip(*roots, strict=True))
    if error_codes.any():
        return None
    vectors = (-poles * z / (differences * sums))[:, ::-1].copy()
    vectors[:, -1] = 1
    vectors /= np.sqrt(np.vecdot(vectors, vectors))[:, None]
    is_orthonormal = estimate_orthogonality_error(vectors) <= MAX_ORTHOGONALITY_ERROR_EPS * EPS64
    return (singular_values**2, vectors) if is_orthonormal else None
