"""`StreamingPCA`: `Subspace` behind the interface of scikit-learn's `IncrementalPCA`."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.decomposition import IncrementalPCA
from sklearn.utils import check_array, gen_batches
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import check_is_fitted, validate_data

from stream_pca.subspace.components import FloatArray, complete_basis
from stream_pca.subspace.eigensolvers import compute_leading_eigenpairs
from stream_pca.subspace.incremental import Subspace
from stream_pca.subspace.weights import validate_weights

DTYPES = (np.float64, np.float32)  # Any other dtype is converted to the first.
ROWS_PER_FEATURE = 5  # The default batch size of IncrementalPCA.
# The constructor parameters in `to_arrays`. These keys are a stored format.
PARAMETER_KEYS = ("batch_size", "copy", "half_life", "n_components", "whiten")


class StreamingPCA(IncrementalPCA):  # type: ignore[misc]
    """A faster `IncrementalPCA` with sample weights, exponential decay and merging.

    It computes the same update (Ross, Lim, Lin and Yang, 2008) from a Gram matrix instead of an
    SVD. A batch of b rows costs O((k + b)^2 d), and the first batch may have a single row. A call
    that raises leaves the model unchanged.

    Parameters
    ----------
    n_components : int or None
        The maximum number of components; there are fewer until that many samples have been seen.
        None means the row count of the first batch, or n_features if that batch has one row.
    whiten : bool
        Scale the output of `transform` to unit variance. A component with zero variance gives 0.
    copy : bool
        Has no effect: the input is never overwritten.
    batch_size : int or None
        The number of rows in each batch of `fit`; 5 * n_features by default.
    half_life : float or None
        The weight of a sample halves with every `half_life` subsequent samples.

    Attributes
    ----------
    Those of `IncrementalPCA`, in the dtype of the first batch, and:

    noise_variance_ : float
        The mean variance of the n_features - n_components_ discarded directions.
    total_variance_ : float
        The variance summed over all directions, including the discarded ones.
    effective_samples_ : float
        Kish's effective sample size: the equivalent number of independent, unweighted samples.
    subspace_ : Subspace
        The complete fitted state, from which the other attributes are derived.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **IncrementalPCA._parameter_constraints,
        "half_life": [Interval(Real, 0, None, closed="neither"), None],
    }

    def __init__(
        self,
        n_components: int | None = None,
        *,
        whiten: bool = False,
        copy: bool = True,
        batch_size: int | None = None,
        half_life: float | None = None,
    ) -> None:
        super().__init__(n_components, whiten=whiten, copy=copy, batch_size=batch_size)
        self.half_life = half_life

    def fit(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model from scratch, in batches of `batch_size` rows, and return `self`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional
            Non-negative, and not all zero. A weight of 3 equals three copies of a row.

        Raises
        ------
        ValueError
            If `X`, `sample_weight` or a constructor parameter is invalid.
        """
        self._validate_params()
        rows = check_array(X, accept_sparse="csr", dtype=DTYPES, estimator=self, input_name="X")
        n_samples, n_features = rows.shape
        weights = validate_weights(n_samples, sample_weight)
        batch_size = self.batch_size or ROWS_PER_FEATURE * n_features
        rank = self._choose_initial_rank(weights[:batch_size], n_features)
        subspace = Subspace.create_empty(n_features, rows.dtype)
        for batch in gen_batches(n_samples, batch_size, min_batch_size=self.n_components or 0):
            subspace = self._add_batch(subspace, _to_dense(rows[batch]), rank, weights[batch])
        self._set_initial_state(X, subspace, rank)
        self.batch_size_ = batch_size
        return self

    def partial_fit(
        self,
        X: Any,
        y: object = None,
        check_input: bool = True,
        *,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Update the model with one batch, and return `self`.

        Parameters
        ----------
        X : dense array-like of shape (n_samples, n_features)
        y : ignored
        check_input : bool
            Has no effect: validation is cheap, and one NaN would corrupt the model.
        sample_weight : array-like of shape (n_samples,), optional
            Non-negative. A weight of 3 equals three copies of a row.
        groups : array-like of shape (n_samples,), optional
            Rows with equal labels are correlated, and count as one sample.

        Raises
        ------
        ValueError
            If an argument is invalid, or `n_components` has changed since the first batch.
        TypeError
            If `X` is sparse. `fit` accepts sparse input.
        """
        if sparse.issparse(X):
            raise TypeError(
                "StreamingPCA's override of IncrementalPCA.partial_fit does not support sparse "
                "input. Either convert data to dense or use IncrementalPCA.fit to do so in batches."
            )
        if hasattr(self, "subspace_"):
            rows, rank = self._validate_input(X), self._get_fitted_rank()
            subspace = self._add_batch(self.subspace_, rows, rank, sample_weight, groups)
            return self._set_state(subspace, rank)
        self._validate_params()
        rows = check_array(X, dtype=DTYPES, estimator=self, input_name="X")
        empty = Subspace.create_empty(rows.shape[1], rows.dtype)
        rank = self._choose_initial_rank(validate_weights(len(rows), sample_weight), rows.shape[1])
        subspace = self._add_batch(empty, rows, rank, sample_weight, groups)
        return self._set_initial_state(X, subspace, rank)

    def merge(self, other: "StreamingPCA") -> Self:
        """Merge `other`, fitted on independent samples, into this model, and return `self`.

        `other` is not modified. Raises `NotFittedError` if `other` is not fitted, and `ValueError`
        if the number or the names of its features differ.
        """
        check_is_fitted(other)
        other_names = getattr(other, "feature_names_in_", None)
        if hasattr(self, "subspace_"):
            names = getattr(self, "feature_names_in_", None)
            if not (names is None or other_names is None or np.array_equal(names, other_names)):
                raise ValueError(f"other has feature_names_in_={other_names}, expected {names}")
            rank = self._get_fitted_rank()
            return self._set_state(self.subspace_.merge(other.subspace_, rank=rank), rank)

        self._validate_params()
        rank = self._resolve_rank(other._rank, other.n_features_in_)
        empty = Subspace.create_empty(other.n_features_in_, other.components_.dtype)
        self._set_state(empty.merge(other.subspace_, rank=rank), rank)
        if other_names is not None:
            self.feature_names_in_ = other_names
        return self

    def transform(self, X: Any) -> FloatArray:
        """Project `X` (n_samples, n_features), dense or sparse, to (n_samples, n_components_).

        Raises `NotFittedError` before the first fit, and `ValueError` if `X` is invalid.
        """
        check_is_fitted(self)
        rows = self._validate_input(X, accept_sparse="csr")
        # IncrementalPCA centers after projecting, which loses float32 precision at a large offset.
        batches = gen_batches(rows.shape[0], self.batch_size or ROWS_PER_FEATURE * rows.shape[1])
        projections = np.concatenate(
            [(_to_dense(rows[batch]) - self.mean_) @ self.components_.T for batch in batches]
        )
        if self.whiten:
            std = np.sqrt(self.explained_variance_)
            projections /= np.where(std > 0, std, np.inf)
        return projections

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Serialize the parameters and the fitted state for `np.savez`, without pickling.

        Parameters that are None are omitted. Raises `NotFittedError` before the first fit.
        """
        check_is_fitted(self)
        values = {key: getattr(self, key) for key in PARAMETER_KEYS}
        if hasattr(self, "feature_names_in_"):
            values["feature_names"] = self.feature_names_in_.astype(str)
        values["rank"] = self._rank
        arrays = {key: np.asarray(value) for key, value in values.items() if value is not None}
        return self.subspace_.to_arrays() | arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, ArrayLike]) -> Self:
        """Restore a model from `to_arrays`, such that training resumes with identical results.

        Raises `ValueError` if `arrays` is incomplete or inconsistent.
        """
        subspace = Subspace.from_arrays(arrays)
        model = cls(**{k: np.asarray(arrays[k]).item() for k in PARAMETER_KEYS if k in arrays})
        model._validate_params()
        (n_components, n_features), weight = subspace.components.shape, subspace.total_weight
        rank = np.asarray(arrays.get("rank", n_components), np.int64).item()
        if not max(n_components, 1) <= rank <= n_features or not weight:
            raise ValueError(f"invalid {rank=} or {weight=} for {n_components=}, {n_features=}")
        if "feature_names" in arrays:
            model.feature_names_in_ = np.asarray(arrays["feature_names"]).astype(object)
        return model._set_state(subspace, rank)

    def __getattr__(self, name: str) -> Any:
        """Compute `components_` lazily, because consecutive updates do not need it."""
        if name != "components_" or "subspace_" not in self.__dict__:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return complete_basis(self.subspace_.components, self.n_components_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _validate_input(self, X: Any, accept_sparse: str | bool = False) -> Any:
        # Fast path: `validate_data` costs more than a small update, and would return X unchanged.
        if (
            type(X) is np.ndarray
            and X.dtype in DTYPES
            and X.shape[1:] == (self.n_features_in_,)
            and len(X)
            and not hasattr(self, "feature_names_in_")
            and np.isfinite(X).all()
        ):
            return X
        return validate_data(self, X, reset=False, dtype=DTYPES, accept_sparse=accept_sparse)

    def _add_batch(
        self, subspace: Subspace, rows: Any, rank: int, weights: Any, groups: Any = None
    ) -> Subspace:
        half_life, solver = self.half_life, compute_leading_eigenpairs
        return subspace.update(
            rows, rank=rank, weights=weights, half_life=half_life, groups=groups, solver=solver
        )

    def _choose_initial_rank(self, weights: FloatArray, n_features: int) -> int:
        n_rows = _count_weighted_rows(int(np.count_nonzero(weights)), float(weights.sum()))
        return self._resolve_rank(min(n_rows, n_features) if n_rows > 1 else n_features, n_features)

    def _resolve_rank(self, default_rank: int, n_features: int) -> int:
        if self.n_components is not None and self.n_components > n_features:
            raise ValueError(f"n_components={self.n_components} invalid for {n_features=}")
        return int(self.n_components or default_rank)

    def _get_fitted_rank(self) -> int:
        if self.n_components not in (None, self._rank):
            raise ValueError(
                f"n_components has changed from {self._rank} to {self.n_components} since the "
                "first batch; call fit to refit from scratch"
            )
        return self._rank

    def _set_initial_state(self, X: Any, subspace: Subspace, rank: int) -> Self:
        if not subspace.total_weight:
            raise ValueError("sample_weight must contain a nonzero weight, got all zeros")
        validate_data(self, X, skip_check_array=True)  # Sets feature_names_in_.
        return self._set_state(subspace, rank)

    def _set_state(self, subspace: Subspace, rank: int) -> Self:
        self.subspace_: Subspace = subspace
        self._rank: int = rank
        dtype, data_rank = subspace.dtype, subspace.n_components
        # Like IncrementalPCA, pad rank-deficient data with zero-variance components.
        n_rows = _count_weighted_rows(subspace.n_samples, subspace.total_weight)
        self.n_components_ = max(data_rank, min(rank, n_rows))
        scatter, variances = np.zeros((2, self.n_components_))
        scatter[:data_rank], variances[:data_rank] = subspace.scatter, subspace.variances

        self.n_features_in_ = subspace.n_features
        self.n_samples_seen_ = subspace.n_samples
        self.effective_samples_ = subspace.effective_samples
        self.total_variance_ = subspace.total_variance
        self.__dict__.pop("components_", None)  # Discards a value that the caller assigned.
        self.mean_ = subspace.mean
        self.var_ = (subspace.column_scatter / subspace.total_weight).astype(dtype)
        self.singular_values_ = np.sqrt(scatter).astype(dtype)
        self.explained_variance_ = variances.astype(dtype)
        self.explained_variance_ratio_ = (variances / (self.total_variance_ or 1.0)).astype(dtype)
        self.noise_variance_ = subspace.noise_variance if data_rank == self.n_components_ else 0.0
        return self


def _count_weighted_rows(n_samples: int, total_weight: float) -> int:
    """Count a weight of 3 as three rows, so that weights and duplicates give the same rank."""
    return max(n_samples, int(total_weight))


def _to_dense(rows: Any) -> Any:
    return rows.toarray() if sparse.issparse(rows) else rows
