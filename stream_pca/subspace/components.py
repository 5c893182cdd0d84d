"""Orthonormal components, stored in factored form between updates."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.floating[Any]]

# Rounding error slowly destroys orthogonality. Reorthonormalizing at this multiple of machine
# epsilon bounds the error indefinitely, and is rare enough to have negligible cost.
MAX_ORTHOGONALITY_ERROR_EPS = 256
# Pending rows are folded into `base` above this fraction of k, which keeps products cheap.
MAX_PENDING_FRACTION = 0.25
# The components are materialized and reorthonormalized after this many folds, or if a fold would
# amplify rounding error by more than this factor.
MAX_FOLD_COUNT, MAX_ERROR_AMPLIFICATION = 32, 4


@dataclass(frozen=True, eq=False)
class FactoredComponents:
    """The k orthonormal rows of `coefficients @ [base; pending_rows]`, evaluated lazily.

    The product is half the cost of a small update, and the next update does not need it. It is
    deferred until `matrix` is read, or a batch has more than k rows.
    """

    base: FloatArray  # (j, d)
    pending_rows: FloatArray  # (p, d) rows added since `base` was computed
    coefficients: FloatArray | None = None  # (k, j + p) float64; None if `base` is the result
    fold_count: int = 0  # folds since `base` was orthonormal

    @classmethod
    def from_matrix(cls, matrix: FloatArray) -> Self:
        """Wrap the orthonormal rows of `matrix` (k, d) without copying."""
        return cls(matrix, np.empty((0, *matrix.shape[1:]), matrix.dtype))

    def __len__(self) -> int:
        return len(self.base if self.coefficients is None else self.coefficients)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.base.dtype

    @cached_property
    def matrix(self) -> FloatArray:
        """The (k, d) product. The entry of largest magnitude in each row is positive."""
        if self.coefficients is None:
            return self.base
        stacked = np.concatenate([self.base, self.pending_rows])
        return normalize_components(self.coefficients.astype(self.dtype) @ stacked)

    def compact_factors(self) -> Self:
        """Return the same components in the form that minimizes the cost of the next update."""
        if "matrix" in self.__dict__:  # Already materialized.
            return self.from_matrix(self.matrix)
        if len(self.pending_rows) <= MAX_PENDING_FRACTION * len(self):
            return self
        return self._fold_pending_rows() or self.from_matrix(self.matrix)

    def _fold_pending_rows(self) -> Self | None:
        """Apply A base + B pending = A (base + inv(A) B pending) (Brand, 2006).

        This avoids the product with A, which is most of the cost. Returns None if A is
        ill-conditioned, which happens only after a large rotation of the components.
        """
        is_square = len(self.base) == len(self)
        if self.coefficients is None or not is_square or self.fold_count >= MAX_FOLD_COUNT:
            return None
        base_part, pending_part = np.hsplit(self.coefficients, [len(self)])
        with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
            base = np.linalg.solve(base_part, pending_part).astype(self.dtype) @ self.pending_rows
            base += self.base
            if (base_part**2 @ np.vecdot(base, base)).max() <= MAX_ERROR_AMPLIFICATION**2:
                return type(self)(base, self.pending_rows[:0], base_part, self.fold_count + 1)
        return None

    def project_rows(self, rows: FloatArray) -> FloatArray:
        """Return the (b, k) dot products of `rows` (b, d) with the components."""
        products = self.base @ rows.T
        if self.coefficients is None:
            return products.T
        return (self.coefficients @ np.vstack([products, self.pending_rows @ rows.T])).T

    def combine_rows(self, coefficients: FloatArray, rows: FloatArray) -> Self:
        """Return the components `coefficients @ [self.matrix; rows]`."""
        if self.coefficients is not None:
            component_part, row_part = np.hsplit(coefficients, [len(self)])
            coefficients = np.hstack([component_part @ self.coefficients, row_part])
        pending_rows = np.concatenate([self.pending_rows, rows]) if len(self.pending_rows) else rows
        combined = type(self)(self.base, pending_rows, coefficients, self.fold_count)
        return self.from_matrix(combined.matrix) if len(rows) > len(combined) else combined


def normalize_components(matrix: FloatArray) -> FloatArray:
    """Reorthonormalize `matrix` if necessary and normalize its signs. May overwrite `matrix`."""
    tolerance = MAX_ORTHOGONALITY_ERROR_EPS * np.finfo(matrix.dtype).eps
    if estimate_orthogonality_error(matrix) > tolerance:
        matrix = orthonormalize_rows(matrix)
    return _normalize_signs(matrix)


def estimate_orthogonality_error(matrix: FloatArray) -> float:
    """Return max |V V' 1 - 1|, which tests all pairs of rows with two matrix-vector products."""
    return float(np.abs(matrix @ (np.ones(len(matrix), matrix.dtype) @ matrix) - 1).max(initial=0))


def orthonormalize_rows(matrix: FloatArray) -> FloatArray:
    """Orthonormalize the nearly orthonormal rows of `matrix` by Cholesky QR."""
    factor = np.linalg.cholesky((matrix @ matrix.T).astype(np.float64))
    return np.linalg.inv(factor).astype(matrix.dtype) @ matrix


def complete_basis(matrix: FloatArray, row_count: int) -> FloatArray:
    """Extend `matrix` (k, d) with arbitrary orthonormal rows, up to `row_count` rows."""
    if len(matrix) >= row_count:
        return matrix
    # The first `row_count` columns contain a large enough complement, which keeps the QR small.
    complement = np.linalg.qr(matrix[:, :row_count].T, mode="complete").Q.T[len(matrix) :]
    basis = np.zeros((row_count, matrix.shape[1]), matrix.dtype)
    basis[: len(matrix)] = matrix
    basis[len(matrix) :, :row_count] = complement
    return _normalize_signs(basis)


def _normalize_signs(rows: FloatArray) -> FloatArray:
    """Negate, in place, each row whose entry of largest magnitude is negative."""
    rows *= np.where(rows.max(axis=1) < -rows.min(axis=1), -1, 1).astype(rows.dtype)[:, None]
    return rows
