"""Binary codes of sighted faces, which select the candidates of a search."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from stream_pca.records.embedders import CalibrationProfile
from stream_pca.records.images import Vectors
from stream_pca.subspace import Subspace
from stream_pca.vectors.simhash import (
    CODE_BYTES,
    Codes,
    compute_codes,
    estimate_cosines,
    find_nearest_codes,
)
from stream_pca.vectors.whitening import Whitener

ESTIMATE_MARGIN = 0.15
"""Over three standard deviations of the cosine that two codes estimate."""

NEIGHBOR_MARGIN = 0.1
"""Two such deviations. Any member can lead to its group, and a wider margin admits many unrelated
faces of a large table."""

ROW_TYPE = np.dtype([("face_id", np.int64), ("sighting_id", np.int64), ("is_stranger", np.bool_)])


@dataclass(frozen=True, eq=False)
class FaceEncoder:
    """Hashes embeddings. It uses nothing that a store has learned, so codes outlast a rebuild."""

    whitener: Whitener

    @classmethod
    def from_initial_subspace(cls, subspace: Subspace, profile: CalibrationProfile) -> Self:
        """Whiten with the pretrained `subspace`, which is empty for most embedders."""
        whitener = Whitener.from_subspace(
            subspace, profile.whitening_regularization, centers_rows=profile.ignores_brightness
        )
        return cls(replace(whitener, block_size=profile.block_size))

    def encode_faces(self, embeddings: Vectors) -> Codes:
        """Return the codes of (n, dimension) or (dimension,) `embeddings`, one row each."""
        return compute_codes(self.whitener.whiten_vectors(embeddings))


@dataclass(frozen=True, eq=False)
class FaceCodes:
    """An immutable table of sighted faces in ascending order of id, of 145 bytes per face."""

    rows: NDArray[np.void] = field(default_factory=lambda: np.empty(0, ROW_TYPE))
    codes: Codes = field(default_factory=lambda: np.empty((0, CODE_BYTES), np.uint8))

    @classmethod
    def from_rows(cls, rows: Sequence[tuple[int, int, bool]], codes: Sequence[bytes]) -> Self:
        """Create a table from parallel `rows`, with the fields of `ROW_TYPE`, and `codes`."""
        code_array = np.frombuffer(b"".join(codes), np.uint8).reshape(-1, CODE_BYTES)
        return cls(np.array(rows, ROW_TYPE), code_array)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def last_id(self) -> int:
        """The highest face id, or 0."""
        return int(self.rows["face_id"][-1]) if len(self) else 0

    def append_tables(self, tables: Sequence[Self]) -> Self:
        """Return the concatenation with `tables`, whose face ids are higher."""
        if not tables:
            return self
        rows, codes = zip(*((each.rows, each.codes) for each in (self, *tables)), strict=True)
        return type(self)(np.concatenate(rows), np.concatenate(codes))

    def select_rows(self, selection: slice | NDArray[np.bool_]) -> Self:
        return type(self)(self.rows[selection], self.codes[selection])

    def count_up_to(self, face_id: int) -> int:
        """Return the number of rows whose face id is at most `face_id`."""
        return int(np.searchsorted(self.rows["face_id"], face_id, side="right"))

    def get_codes(self, face_ids: Sequence[int]) -> dict[int, bytes]:
        """Return the code of each of `face_ids` that is in the table."""
        indices = np.flatnonzero(np.isin(self.rows["face_id"], face_ids))
        return {int(self.rows["face_id"][index]): self.codes[index].tobytes() for index in indices}

    def count_sightings(self) -> int:
        return len(self._find_first_rows())

    def sample_faces(self, max_count: int) -> dict[int, int]:
        """Return one face id of each of up to `max_count` evenly spaced sightings, by their id."""
        indices = self._find_first_rows()
        rows = self.rows[indices[:: len(indices) // max_count + 1]]
        return dict(zip(rows["sighting_id"].tolist(), rows["face_id"].tolist(), strict=True))

    def rank_sightings(self, query: Codes, min_cosine: float) -> NDArray[np.int64]:
        """Return the sighting of each face that may reach `min_cosine`, nearest `query` first."""
        estimates = estimate_cosines(query, self.codes)
        indices = np.flatnonzero(estimates >= min_cosine - ESTIMATE_MARGIN)
        return np.asarray(self.rows["sighting_id"][indices[np.argsort(-estimates[indices])]])

    def find_neighbors(self, queries: Codes, k: int, min_cosine: float) -> set[int]:
        """Return the sightings of the `k` nearest faces per query that may reach `min_cosine`."""
        cosines, indices = find_nearest_codes(queries, self.codes, k)
        is_near = cosines >= min_cosine - NEIGHBOR_MARGIN
        return set(self.rows["sighting_id"][indices[is_near]].tolist())

    def _find_first_rows(self) -> NDArray[np.intp]:
        """The faces of a sighting are stored together, so their rows are adjacent."""
        return np.flatnonzero(np.diff(self.rows["sighting_id"], prepend=0))
