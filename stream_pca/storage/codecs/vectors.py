"""Converts embeddings to and from little-endian float16, and excludes damaged vectors."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from statistics import mode
from threading import Lock
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from sqlalchemy import Row

if TYPE_CHECKING:  # numpy is imported where it is used, to keep commands such as `people` quick
    from stream_pca.records.images import Vectors

VectorRow: TypeAlias = "Row[*tuple[Any, ...]]"

MAX_MAGNITUDE = 32.0
"""No embedder gives a larger component. Gradient features reach about 7; the others, 1."""

_FLOAT16_MAX = 65504.0
_COMPONENT_BYTES = 2
_SIGN_BIT = 0x8000


class VectorFormat(NamedTuple):
    dimension: int
    allows_zero: bool
    """Whether an all-zero vector is valid. A detected face never has one; a blank image does."""
    max_magnitude: float = MAX_MAGNITUDE


class VectorDecoder:
    """Decodes the vectors of one store, and collects the ids of faces that need verification.

    Threads may share an instance. `formats` maps an embedder fingerprint to its `VectorFormat`. For
    any other fingerprint, the most common length in a batch is treated as valid.
    """

    def __init__(self) -> None:
        self.formats: dict[str, VectorFormat] = {}
        self._lock = Lock()
        self._suspect_ids: set[int] = set()

    def decode_rows(self, rows: Sequence[VectorRow]) -> tuple[Sequence[VectorRow], Vectors]:
        """Return the rows with a valid vector and their (n, d) vectors. Report the other rows.

        The first three columns are the face id, the fingerprint and the little-endian float16
        vector. The last two are NULL if the face has no vector.
        """
        valid_rows, vectors = self.select_valid_rows(rows)
        if len(valid_rows) < len(rows):
            self.report_suspects({row[0] for row in rows} - {row[0] for row in valid_rows})
        return valid_rows, vectors

    def select_valid_rows(self, rows: Sequence[VectorRow]) -> tuple[Sequence[VectorRow], Vectors]:
        """`decode_rows`, without reporting the invalid rows."""
        import numpy as np

        rows = [row for row in rows if isinstance(row[2], bytes) and len(row[2]) > 1]
        if rows:
            vector_format = self.formats.get(rows[0][1]) or _infer_format(rows)
            dimension, allows_zero, max_magnitude = vector_format
            rows = [row for row in rows if len(row[2]) == dimension * _COMPONENT_BYTES]
        if not rows:
            return rows, np.empty((0, 0), np.float32)
        import cv2  # it converts in hardware, some 15 times faster than NumPy

        bits = np.frombuffer(b"".join(row[2] for row in rows), np.int16).reshape(len(rows), -1)
        # IEEE 754 magnitudes are ordered like their bit patterns, with infinity and NaN last. The
        # signed maximum is the largest positive component; the unsigned one, the most negative.
        limit = int(np.float16(max_magnitude).view(np.int16))
        unsigned_max = bits.view(np.uint16).max(axis=1)
        is_valid = (bits.max(axis=1) <= limit) & (unsigned_max <= _SIGN_BIT + limit)
        if not allows_zero:
            is_valid &= unsigned_max > 0
        if not is_valid.all():
            rows, bits = [rows[index] for index in np.flatnonzero(is_valid)], bits[is_valid]
        if not rows:
            return rows, np.empty((0, 0), np.float32)
        return rows, np.asarray(cv2.convertFp16(bits), np.float32)

    def report_suspects(self, face_ids: Iterable[int]) -> None:
        """Record that the vector or the crop of these faces was unusable."""
        with self._lock:
            self._suspect_ids.update(face_ids)

    def pop_suspects(self) -> list[int]:
        """Return the reported face ids in ascending order, and clear them."""
        with self._lock:
            face_ids, self._suspect_ids = self._suspect_ids, set()
        return sorted(face_ids)


def encode_vector(vector: Vectors) -> bytes:
    return vector.astype("<f2").tobytes()


def _infer_format(rows: Sequence[VectorRow]) -> VectorFormat:
    dimension = mode(len(row[2]) for row in rows) // _COMPONENT_BYTES
    return VectorFormat(dimension, allows_zero=True, max_magnitude=_FLOAT16_MAX)
