"""Enrolled people and their stored faces."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # imports numpy, which commands such as `people` do not load
    from stream_pca.records.images import Vectors


class FaceRole(StrEnum):
    """Why a face is stored. The values are part of the store format."""

    ENROLLED = "enrolled"
    LEARNED = "learned"
    """An unlabeled face from `Recognizer.learn`."""
    SIGHTED = "seen"
    """A face of a sighting. Retention deletes these faces."""
    HARD_NEGATIVE = "veto"
    """A face that the user labeled as not showing the person it was matched to."""
    NON_FACE = "junk"
    """A detection that the user labeled as a false positive."""


@dataclass(frozen=True)
class Person:
    """An enrolled person."""

    id: int
    name: str
    faces: int
    """Number of enrolled faces."""


@dataclass(frozen=True, eq=False)
class FaceSample:
    """A face in the form in which it is stored."""

    group_id: bytes
    """Shared by correlated faces: the observations of one track, or one face of a photo."""
    embedding: Vectors
    fingerprint: str
    """Identifies the embedder that computed `embedding`."""
    crop_jpeg: bytes
    quality: float
    passes_quality_gate: bool
    """Whether the face may be enrolled and used for training."""


@dataclass(frozen=True)
class StoredFace:
    """The metadata of an enrolled face."""

    id: int
    quality: float
    added_at: float
    """Seconds since the epoch."""


@dataclass(frozen=True, eq=False)
class EmbeddingBatch:
    """The embeddings of several faces. The three fields are parallel."""

    face_ids: tuple[int, ...]
    group_ids: tuple[bytes, ...]
    embeddings: Vectors


@dataclass(frozen=True, eq=False)
class EnrolledIdentity:
    """The data from which the matcher builds one person's template."""

    id: int
    name: str
    faces: EmbeddingBatch
    hard_negatives: EmbeddingBatch
