"""`VectorStream`: a vector index that retrains itself and reports when its data has moved."""

import json
import os
from collections.abc import Iterable, Mapping
from numbers import Real
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stream_pca.errors import NotFoundError, StoreError, UsageError
from stream_pca.records.images import Vectors
from stream_pca.subspace import Subspace
from stream_pca.vectors.blas_threads import limit_blas_threads
from stream_pca.vectors.checkpoint import read_arrays, write_arrays
from stream_pca.vectors.drift.detector import DEFAULT_FALSE_ALARM_RATE, SubspaceDriftDetector
from stream_pca.vectors.drift.protocol import DriftReport
from stream_pca.vectors.index import Ids, Scores
from stream_pca.vectors.learner import BufferedLearner
from stream_pca.vectors.projected.config import IndexConfig, Metric
from stream_pca.vectors.projected.index import ProjectedIndex
from stream_pca.vectors.validation import format_ids, validate_count, validate_ids, validate_vectors

CHECKPOINT_FORMAT = 1


class _Models(NamedTuple):
    """The parts of a stream that exist from its first vector on."""

    dimension: int
    learner: BufferedLearner
    detector: SubspaceDriftDetector


class VectorStream:
    """Nearest-neighbor search and drift detection on an incremental PCA of a stream of vectors.

    The PCA projections are indexed in FAISS, and each shortlist is rescored exactly. The search
    effort is calibrated on the stream's own vectors for a recall of at least 0.95.

    All methods are thread-safe. Searches take no lock, and changes run one at a time. A change is
    visible when its call returns. A call that raises `UsageError` changes nothing.

    Parameters
    ----------
    n_components : int, optional
        The dimension of the projections. By default, the components above the noise edge, or as
        many as explain 95% of the variance if that is more. It affects speed, not recall.
    metric : {"cosine", "l2"}
        A score is the cosine similarity, or the negated Euclidean distance. Higher is nearer.
    half_life : float, optional
        The weight of a vector in the PCA halves with every `half_life` subsequent vectors.
        Indexed vectors never expire.
    false_alarm_rate : float
        The probability of a drift alarm in a window of unchanged data, from 1e-9 to 0.25.

    Raises
    ------
    UsageError
        If a parameter is out of range.

    Examples
    --------
    >>> stream = VectorStream().add_vectors([7, 8], [[1, 0], [0, 1]])
    >>> stream.search_neighbors([[0.9, 0.1]], k=1)[1].tolist()
    [[7]]
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        metric: Metric = "cosine",
        half_life: float | None = None,
        false_alarm_rate: float = DEFAULT_FALSE_ALARM_RATE,
    ) -> None:
        if n_components is not None:
            n_components = validate_count("n_components", n_components)
        if half_life is not None and not (isinstance(half_life, Real) and half_life > 0):
            raise UsageError(f"half_life must be positive, got {half_life!r}")
        try:
            SubspaceDriftDetector(1, false_alarm_rate=false_alarm_rate)  # Validates the rate.
            self._index = ProjectedIndex(IndexConfig(metric, n_components=n_components))
        except (TypeError, ValueError) as error:
            raise UsageError(str(error)) from error
        self._half_life = None if half_life is None else float(half_life)
        self._false_alarm_rate = float(false_alarm_rate)
        self._models: _Models | None = None
        self._report = DriftReport()
        self._write_lock, self._save_lock = Lock(), Lock()

    def __len__(self) -> int:
        """Return the number of indexed vectors."""
        return len(self._index)

    def __contains__(self, vector_id: int) -> bool:
        """Return whether `vector_id` is indexed."""
        return bool(self._index.contains_ids(validate_ids([vector_id]))[0])

    def partial_fit(self, X: ArrayLike) -> Self:
        """Learn from `X` and monitor it for drift, without indexing it, and return `self`.

        Parameters
        ----------
        X : array-like of shape (n, dimension) or (dimension,)
            The first vector of the stream fixes the dimension. Converted to float32.

        Raises
        ------
        UsageError
            If `X` has another shape, NaN or infinity, or a zero row under the cosine metric.
        """
        with self._write_lock, limit_blas_threads():
            self._learn_vectors(self._validate_vectors(X))
        return self

    def add_vectors(self, ids: Iterable[int], X: ArrayLike) -> Self:
        """Do `partial_fit(X)`, index the rows of `X` under `ids`, and return `self`.

        The call also rebuilds the index if its data has grown or moved enough.

        Parameters
        ----------
        ids : iterable of int, of length n
            Any 64-bit integers. To replace a vector, remove its id first.
        X : array-like of shape (n, dimension) or (dimension,)

        Raises
        ------
        UsageError
            If an id is repeated or already indexed, the lengths differ, or `X` is invalid.
        """
        new_ids = validate_ids(ids)
        with self._write_lock, limit_blas_threads():
            vectors = self._validate_vectors(X)
            if len(new_ids) != len(vectors):
                raise UsageError(f"got {len(new_ids)} ids for the {len(vectors)} rows of X")
            if len(known_ids := new_ids[self._index.contains_ids(new_ids)]):
                raise UsageError(f"ids are already indexed: {format_ids(known_ids)}")
            self._learn_vectors(vectors)
            self._publish_index(self._index.upsert_vectors(new_ids, vectors))
        return self

    def remove_vectors(self, ids: Iterable[int]) -> Self:
        """Remove `ids` from the index, and return `self`. The PCA keeps what it has learned.

        Raises
        ------
        NotFoundError
            If an id is not indexed.
        UsageError
            If an id is repeated or is not a 64-bit integer.
        """
        old_ids = validate_ids(ids)
        with self._write_lock, limit_blas_threads():
            if len(unknown_ids := old_ids[~self._index.contains_ids(old_ids)]):
                raise NotFoundError(f"ids are not indexed: {format_ids(unknown_ids)}")
            self._publish_index(self._index.remove_vectors(old_ids))
        return self

    def search_neighbors(self, X: ArrayLike, k: int) -> tuple[Scores, Ids]:
        """Find the `k` nearest indexed vectors of each row of `X`.

        Parameters
        ----------
        X : array-like of shape (n, dimension) or (dimension,)
        k : int
            At least 1. If fewer vectors are indexed, all are returned, without padding.

        Returns
        -------
        scores : ndarray of float32, of shape (n, min(k, len(self)))
            Exact cosine similarities or negated Euclidean distances, in descending order.
        ids : ndarray of int64, of the same shape

        Raises
        ------
        UsageError
            If `k` or `X` is invalid.
        """
        index = self._index  # Read first: the dimension is fixed before a vector is indexed.
        return index.search_neighbors(self._validate_vectors(X), validate_count("k", k))

    def rebuild_index(self) -> Self:
        """Reproject all vectors on the current basis, swap the index, and return `self`."""
        with self._write_lock, limit_blas_threads():
            if self._models:
                self._index = self._index.rebuild(self._models.learner.get_subspace())
        return self

    def get_drift_report(self) -> DriftReport:
        """Return the state of the drift detector after the latest batch.

        Returns
        -------
        DriftReport
            With `drifting`, `explained_variance`, `noise_edge` and `above_edge`.
        """
        return self._report

    def accept_drift(self) -> Self:
        """Clear the alarm, take the data since its start as the reference, and return `self`."""
        with self._write_lock, limit_blas_threads():
            if self._models:
                self._models.detector.reset_reference()
                self._report = self._models.detector.get_report()
        return self

    def save_checkpoint(self, path: str | os.PathLike[str]) -> None:
        """Write the complete state to the file `path`, an `.npz` archive without pickles.

        The file is replaced atomically: a crash leaves the previous checkpoint intact.

        Raises
        ------
        StoreError
            If the file cannot be written.
        """
        try:
            with self._save_lock:  # An older state must not replace a newer one.
                write_arrays(Path(path), self._to_arrays())
        except OSError as error:
            raise StoreError(f"cannot write checkpoint {path}: {error.strerror}") from error

    @classmethod
    def load_checkpoint(cls, path: str | os.PathLike[str]) -> Self:
        """Return a new stream with the state that `save_checkpoint` wrote to `path`.

        The vectors are memory-mapped and nothing is retrained. The stream never modifies the file.

        Raises
        ------
        StoreError
            If the file is unreadable, damaged or not a checkpoint.
        """
        try:
            return cls._from_arrays(read_arrays(Path(path), mapped_keys={"index/vectors"}))
        except (OSError, KeyError, TypeError, ValueError, UsageError) as error:
            raise StoreError(f"cannot load checkpoint {path}: {error}") from error

    def _to_arrays(self) -> dict[str, NDArray[Any]]:
        parameters = {"half_life": self._half_life, "false_alarm_rate": self._false_alarm_rate}
        arrays = {"format": np.array(CHECKPOINT_FORMAT), "stream": np.array(json.dumps(parameters))}
        with self._write_lock:
            index = self._index
            if self._models:
                arrays |= _add_prefix("subspace/", self._models.learner.get_subspace().to_arrays())
                arrays |= _add_prefix("drift/", self._models.detector.to_arrays())
        return arrays | _add_prefix("index/", index.to_arrays())

    @classmethod
    def _from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        if (version := arrays["format"].item()) != CHECKPOINT_FORMAT:
            raise ValueError(f"format must be {CHECKPOINT_FORMAT}, got {version}")
        stream = cls(**json.loads(arrays["stream"].item()))
        stream._index = ProjectedIndex.from_arrays(_select_prefix("index/", arrays))
        if stream._index.table or "subspace/centre" in arrays:
            subspace = Subspace.from_arrays(_select_prefix("subspace/", arrays))
            detector = SubspaceDriftDetector.from_arrays(_select_prefix("drift/", arrays))
            stream._models = stream._create_models(subspace, detector)
            stream._report = detector.get_report()
        return stream

    def _create_models(self, subspace: Subspace, detector: SubspaceDriftDetector) -> _Models:
        learner = BufferedLearner(subspace, self._index.config.rank, self._half_life)
        return _Models(subspace.n_features, learner, detector)

    def _validate_vectors(self, X: ArrayLike) -> Vectors:
        dimension = self._models.dimension if self._models else None
        return validate_vectors(X, self._index.config.metric, dimension)

    def _learn_vectors(self, vectors: Vectors) -> None:
        if not len(vectors):
            return
        if self._models is None:
            dimension, n_components = vectors.shape[1], self._index.config.n_components
            if n_components and n_components > dimension:
                raise UsageError(f"{n_components=} exceeds the {dimension=} of X")
            detector = SubspaceDriftDetector(dimension, n_components, self._false_alarm_rate)
            self._models = self._create_models(Subspace.create_empty(dimension), detector)
        vectors = self._index.config.prepare_vectors(vectors)
        self._report = self._models.detector.update_statistics(vectors)
        self._models.learner.add_rows(vectors)

    def _publish_index(self, index: ProjectedIndex) -> None:
        """Make a change visible at once, and then swap in the maintained index."""
        self._index = index
        if self._models:
            self._index = index.run_maintenance(self._models.learner.get_subspace)


def _add_prefix(prefix: str, arrays: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    return {prefix + key: array for key, array in arrays.items()}


def _select_prefix(prefix: str, arrays: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    return {key.removeprefix(prefix): a for key, a in arrays.items() if key.startswith(prefix)}
