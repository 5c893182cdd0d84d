"""`Subspace`: the complete state of an incremental PCA, as one immutable value."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from stream_pca.subspace.components import (
    FactoredComponents,
    FloatArray,
    estimate_orthogonality_error,
    orthonormalize_rows,
)
from stream_pca.subspace.gram import Eigensolver, compute_eigenpairs, update_eigenpairs
from stream_pca.subspace.weights import compute_batch_weights


@dataclass(frozen=True, eq=False)
class Subspace:
    """The mean and the leading k principal components of a stream of rows with d features.

    k never exceeds the rank of the centered rows, so one row gives no component. The components
    keep their dtype, float32 or float64. Running sums are always float64, so that a row still
    contributes after billions of earlier rows. Methods return new instances.
    """

    mean_float64: FloatArray  # (d,)
    factored_components: FactoredComponents
    scatter: FloatArray  # (k,) weighted sum of squares along each component, descending
    column_scatter: FloatArray  # (d,) the same for each feature, unaffected by truncation
    n_samples: int  # rows seen with a nonzero weight
    total_weight: float  # sum of the decayed row weights
    squared_weight_sum: float  # sum of the squared decayed weights of the independent groups
    max_group_weight: float  # largest decayed weight of a group

    @classmethod
    def create_empty(cls, n_features: int, dtype: DTypeLike = np.float32) -> Self:
        """Create a subspace without samples. Raises `ValueError` for an unsupported `dtype`."""
        if np.dtype(dtype) not in (np.float32, np.float64):
            raise ValueError(f"dtype must be float32 or float64, got {np.dtype(dtype)}")
        components = FactoredComponents.from_matrix(np.empty((0, n_features), dtype))
        mean, column_scatter = np.zeros(n_features), np.zeros(n_features)
        return cls(mean, components, np.empty(0), column_scatter, 0, 0.0, 0.0, 0.0)

    @classmethod
    def from_moments(
        cls,
        mean: ArrayLike,
        components: ArrayLike,
        variances: ArrayLike,
        total_variance: float,
        n_samples: int,
    ) -> Self:
        """Create a subspace from the results of a PCA, in order to continue training.

        Parameters
        ----------
        mean : array-like of shape (d,)
        components : array-like of shape (k, d)
            May be quantized. float64 is preserved; any other dtype becomes float32.
        variances : array-like of shape (k,)
            In descending order.
        total_variance : float
            The excess over `sum(variances)` is distributed evenly over the features.
        n_samples : int
            The number of independent rows that the PCA was fitted on.

        Raises
        ------
        ValueError
            If the arguments do not describe a valid subspace.
        """
        dtype = np.float64 if np.asarray(components).dtype == np.float64 else np.float32
        basis = orthonormalize_rows(np.asarray(components, dtype))
        degrees_of_freedom = _compute_degrees_of_freedom(n_samples, n_samples)
        scatter = np.asarray(variances, np.float64) * degrees_of_freedom
        residual = max(float(total_variance) * degrees_of_freedom - scatter.sum(), 0.0)
        column_scatter = np.einsum("k,kd,kd->d", scatter, basis, basis) + residual / basis.shape[1]
        statistics = int(n_samples), float(n_samples), float(n_samples), 1.0
        factored = FactoredComponents.from_matrix(basis)
        subspace = cls(np.array(mean, np.float64), factored, scatter, column_scatter, *statistics)
        return subspace._validate_state()

    @property
    def n_features(self) -> int:
        return len(self.mean_float64)

    @property
    def n_components(self) -> int:
        return len(self.factored_components)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.factored_components.dtype

    @property
    def components(self) -> FloatArray:
        """The (k, d) orthonormal principal axes, materialized on first access."""
        return self.factored_components.matrix

    @cached_property
    def mean(self) -> FloatArray:
        """The (d,) mean, in the dtype of the components."""
        return self.mean_float64.astype(self.dtype)

    @property
    def variances(self) -> FloatArray:
        """The (k,) float64 variances along the components, in descending order."""
        return self.scatter / self._degrees_of_freedom

    @property
    def total_variance(self) -> float:
        """The variance summed over all d directions, including the discarded ones."""
        return float(self.column_scatter.sum()) / self._degrees_of_freedom

    @property
    def noise_variance(self) -> float:
        """The mean variance of the d - k discarded directions."""
        discarded_count = self.n_features - self.n_components
        residual = self.total_variance - float(self.variances.sum())
        return max(residual, 0.0) / discarded_count if discarded_count else 0.0

    @property
    def effective_samples(self) -> float:
        """Kish's effective sample size."""
        return self.total_weight**2 / self.squared_weight_sum if self.squared_weight_sum else 0.0

    @property
    def _degrees_of_freedom(self) -> float:
        return _compute_degrees_of_freedom(self.total_weight, self.squared_weight_sum)

    def update(
        self,
        rows: ArrayLike,
        *,
        rank: int,
        weights: ArrayLike | None = None,
        half_life: float | None = None,
        groups: ArrayLike | None = None,
        solver: Eigensolver = compute_eigenpairs,
        compress: bool = False,
    ) -> Self:
        """Return the subspace that also includes `rows` (Ross, Lim, Lin and Yang, 2008).

        Parameters
        ----------
        rows : array-like of shape (n, d)
        rank : int
            The maximum number of components in the result.
        weights : array-like of shape (n,), optional
            Non-negative row weights; 1 by default.
        half_life : float, optional
            The weight of a sample halves with every `half_life` subsequent samples.
        groups : array-like of shape (n,), optional
            Rows of this call with equal labels, such as the frames of a track, are correlated.
            A group counts as one sample, both in `effective_samples` and for `half_life`.
        solver : Eigensolver
            Decomposes the Gram matrix.
        compress : bool
            Approximate a batch of more than about 2 k rows by about k rows, so that the cost is
            linear in n. The error is small if the earlier rows outweigh the batch. The mean and
            the total variance stay exact.

        Raises
        ------
        ValueError
            If an argument has the wrong shape, is not finite, or is out of range.
        """
        rows = self._validate_rows(rows)
        if not np.isfinite(rows).all():
            raise ValueError(f"rows contains NaN, infinity or a value too large for {rows.dtype}")
        batch = compute_batch_weights(len(rows), weights, groups, half_life)
        weight = float(batch.row_weights.sum())
        if not weight:
            return self
        decayed = self.apply_decay(batch.decay_factor)

        # Shifting by one of the rows is exact even if all rows share a large offset.
        origin = rows[batch.row_weights.argmax()]
        centered = rows - origin
        batch_mean = (batch.row_weights / weight).astype(rows.dtype) @ centered
        mean_shift = (origin - decayed.mean_float64) + batch_mean
        # Centering on a point between the two means adds the between-batch scatter at no cost.
        shift_scale = np.sqrt(decayed.total_weight / (decayed.total_weight + weight))
        centered += (shift_scale * mean_shift - batch_mean).astype(rows.dtype)
        if (batch.row_weights != 1).any():
            centered *= np.sqrt(batch.row_weights).astype(rows.dtype)[:, None]
        column_scatter = np.einsum("nd,nd->d", centered, centered, dtype=np.float64)
        sums = batch.group_weights
        added = batch.nonzero_count, weight, float(sums @ sums), float(sums.max())
        return decayed._add_scatter(
            centered, column_scatter, mean_shift, added, rank, solver, compress
        )

    def merge(self, other: "Subspace", *, rank: int) -> Self:
        """Return the subspace of the rows of `self` and `other`, with at most `rank` components.

        The two sets of rows must be independent. Raises `ValueError` if `n_features` differs.
        """
        if other.n_features != self.n_features:
            raise ValueError(f"other has n_features={other.n_features}, expected {self.n_features}")
        weight, other_weight = self.total_weight, other.total_weight
        if not other_weight:
            return self
        mean_shift = other.mean_float64 - self.mean_float64
        correction = np.sqrt(weight * other_weight / (weight + other_weight)) * mean_shift
        rows = np.vstack([np.sqrt(other.scatter)[:, None] * other.components, correction])
        rows = rows.astype(self.components.dtype)  # Also materializes the components.
        column_scatter = other.column_scatter + correction**2
        added = other.n_samples, other_weight, other.squared_weight_sum, other.max_group_weight
        return self._add_scatter(rows, column_scatter, mean_shift, added, rank, compute_eigenpairs)

    def apply_decay(self, factor: float) -> Self:
        """Return the subspace with the weight of every row multiplied by `factor`."""
        return replace(
            self,
            scatter=self.scatter * factor,
            column_scatter=self.column_scatter * factor,
            total_weight=self.total_weight * factor,
            squared_weight_sum=self.squared_weight_sum * factor**2,
            max_group_weight=self.max_group_weight * factor,
        )

    def truncate_rank(self, rank: int) -> Self:
        """Return the subspace with only the leading `rank` components."""
        components = FactoredComponents.from_matrix(self.components[:rank])
        return replace(self, factored_components=components, scatter=self.scatter[:rank])

    def transform(self, rows: ArrayLike) -> FloatArray:
        """Project `rows` (n, d) to (n, k) coordinates. Raises `ValueError` for another shape."""
        return (self._validate_rows(rows) - self.mean) @ self.components.T

    def inverse_transform(self, projections: ArrayLike) -> FloatArray:
        """Reconstruct (n, d) rows from their `projections` (n, j) on the leading j components."""
        coordinates: FloatArray = np.asarray(projections, self.dtype)
        return coordinates @ self.components[: coordinates.shape[-1]] + self.mean

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Serialize to numeric arrays for `np.savez`. The keys are a stored format."""
        return {
            "centre": self.mean_float64,
            "axes": self.components,
            "scatter": self.scatter,
            "column_scatter": self.column_scatter,
            "samples": np.asarray(self.n_samples),
            "weight": np.asarray(self.total_weight),
            "squared_weight": np.asarray(self.squared_weight_sum),
            "heaviest": np.asarray(self.max_group_weight),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, ArrayLike]) -> Self:
        """Deserialize the result of `to_arrays`. Raises `ValueError` if `arrays` is invalid."""
        if missing_keys := [key for key in cls.create_empty(0).to_arrays() if key not in arrays]:
            raise ValueError(f"arrays is missing the keys {missing_keys}")
        return cls(
            mean_float64=np.array(arrays["centre"], np.float64),
            factored_components=FactoredComponents.from_matrix(np.array(arrays["axes"])),
            scatter=np.array(arrays["scatter"], np.float64),
            column_scatter=np.array(arrays["column_scatter"], np.float64),
            n_samples=np.asarray(arrays["samples"], np.int64).item(),
            total_weight=np.asarray(arrays["weight"], np.float64).item(),
            squared_weight_sum=np.asarray(arrays["squared_weight"], np.float64).item(),
            max_group_weight=np.asarray(arrays["heaviest"], np.float64).item(),
        )._validate_state()

    def _validate_state(self) -> Self:
        """Check the invariants. Errors name an array by its key in `to_arrays`."""
        shape, dtype = self.components.shape, self.dtype
        if len(shape) != 2 or dtype not in (np.float32, np.float64):
            raise ValueError(f"axes must be a float32 or float64 matrix, got {dtype} {shape}")
        k, d = shape
        shapes = {"centre": (d,), "scatter": (k,), "column_scatter": (d,), "axes": shape}
        for key, array in self.to_arrays().items():
            if array.shape != shapes.get(key, ()):
                raise ValueError(f"{key} has shape {array.shape}, but axes has shape {shape}")
            if not np.isfinite(array).all():
                raise ValueError(f"{key} contains NaN or infinity")
            if key not in ("centre", "axes") and (array < 0).any():
                raise ValueError(f"{key} must be non-negative, got {array.min()}")
        if (np.diff(self.scatter) > 0).any():
            raise ValueError("scatter must be in descending order")
        error = estimate_orthogonality_error(self.components)
        if error > np.finfo(dtype).eps ** 0.5 * 10:
            raise ValueError(f"axes must be orthonormal, got an orthogonality error of {error:.3g}")
        return self

    def _validate_rows(self, rows: ArrayLike) -> FloatArray:
        with np.errstate(over="ignore"):
            matrix = np.asarray(rows, self.dtype)
        if matrix.ndim != 2 or matrix.shape[1] != self.n_features:
            raise ValueError(f"rows must have shape (n, {self.n_features}), got {matrix.shape}")
        return matrix

    def _add_scatter(
        self,
        rows: FloatArray,
        column_scatter: FloatArray,
        mean_shift: FloatArray,
        added: tuple[int, float, float, float],
        rank: int,
        solver: Eigensolver,
        compress: bool = False,
    ) -> Self:
        """Add data with scatter matrix `rows.T @ rows` and mean `mean_float64 + mean_shift`."""
        if rank < 1:
            raise ValueError(f"rank must be at least 1, got {rank}")
        column_scatter = self.column_scatter + column_scatter
        if not np.isfinite(column_scatter.sum()):
            raise ValueError(f"the variance of rows is too large for {rows.dtype}")
        factored = self.factored_components
        scatter, factored = update_eigenpairs(self.scatter, factored, rows, rank, solver, compress)
        n_samples, weight, squared_weight_sum, max_group_weight = added
        return type(self)(
            mean_float64=self.mean_float64 + mean_shift * (weight / (self.total_weight + weight)),
            factored_components=factored,
            scatter=scatter,
            column_scatter=column_scatter,
            n_samples=self.n_samples + n_samples,
            total_weight=self.total_weight + weight,
            squared_weight_sum=self.squared_weight_sum + squared_weight_sum,
            max_group_weight=max(self.max_group_weight, max_group_weight),
        )


def _compute_degrees_of_freedom(total_weight: float, squared_weight_sum: float) -> float:
    """Return the divisor from scatter to variance (Bessel's correction): n - 1 for unit weights.

    The correction is the weighted mean of the group weights. It is at most 1, so that a weight of 3
    equals three copies of a row, and at most half the total, so that one group has a variance.
    """
    if not total_weight:
        return 1.0
    return total_weight - min(1.0, squared_weight_sum / total_weight, total_weight / 2)
