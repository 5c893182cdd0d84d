"""Validation of the arguments of `VectorStream`. Every function raises `UsageError`."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from stream_pca.errors import UsageError
from stream_pca.records.images import Vectors
from stream_pca.vectors.index import Ids
from stream_pca.vectors.projected.config import Metric

MAX_LENGTH, MIN_LENGTH = 1e15, 1e-12
"""Between these lengths, sums of squares neither overflow nor underflow in float32."""

MAX_QUOTED_COUNT = 5


def validate_count(name: str, value: object) -> int:
    """Return `value`, which must be a positive integer."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < 1:
        raise UsageError(f"{name} must be an integer of at least 1, got {value!r}")
    return int(value)


def validate_vectors(X: ArrayLike, metric: Metric, dimension: int | None) -> Vectors:
    """Return `X` as a float32 matrix. It may alias `X`."""
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise UsageError(f"X must be a matrix: {error}") from error
    if array.dtype.kind not in "biuf":
        raise UsageError(f"X must be a dense array of real numbers, got dtype={array.dtype}")
    if array.ndim == 1:
        array = array[None] if len(array) else array.reshape(0, dimension or 1)
    if array.ndim != 2 or not array.shape[1] or dimension not in (None, array.shape[1]):
        raise UsageError(f"X must have shape (n, {dimension or 'dimension'}), got {array.shape}")
    if array.dtype != np.float32:
        with np.errstate(over="ignore"):
            array = array.astype(np.float32)
    min_length = MIN_LENGTH if metric == "cosine" else 0
    # For the few rows of a query, a Python loop is faster than NumPy's reductions.
    for row, square in enumerate(np.einsum("nd,nd->n", array, array).tolist()):
        if not min_length**2 <= square <= MAX_LENGTH**2:
            raise UsageError(
                f"each row of X must be finite, with a length from {min_length:g} to "
                f"{MAX_LENGTH:g} for {metric=}; row {row} has length {square**0.5:g}"
            )
    return array


def validate_ids(ids: Iterable[int] | int) -> Ids:
    """Return `ids`, which must be distinct 64-bit integers, as a vector."""
    is_sequence = isinstance(ids, Iterable) and not isinstance(ids, np.ndarray | str | bytes)
    try:
        array = np.atleast_1d(np.asarray(list(ids) if is_sequence else ids))  # type: ignore[arg-type]
    except ValueError as error:
        raise UsageError(f"ids must be a sequence of integers: {error}") from error
    is_integral = array.dtype.kind in "iu" and array.max(initial=0) <= np.iinfo(np.int64).max
    if array.ndim != 1 or (len(array) and not is_integral):
        raise UsageError(f"ids must be a sequence of int64, got {array.dtype} {array.shape}")
    converted = array.astype(np.int64)
    distinct, counts = np.unique(converted, return_counts=True)
    if len(distinct) < len(converted):
        raise UsageError(f"ids must be distinct; repeated: {format_ids(distinct[counts > 1])}")
    return converted


def format_ids(ids: Ids) -> str:
    """Quote the first few `ids` in an error message."""
    suffix = f" and {len(ids) - MAX_QUOTED_COUNT} more" if len(ids) > MAX_QUOTED_COUNT else ""
    return f"{ids[:MAX_QUOTED_COUNT].tolist()}{suffix}"
