"""The per-file results of identification, verification, enrollment and unlabeled ingestion."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # imports numpy, which commands such as `people` do not load
    from stream_pca.records.images import Box, Vectors


@dataclass(frozen=True)
class IdentifiedFace:
    """One face of an image, with its identity."""

    box: Box
    name: str | None
    """None for a stranger."""
    nearest: str | None
    """The best candidate, regardless of the threshold. None if the gallery is empty."""
    score: float
    """Cosine similarity to `nearest`."""


@dataclass(frozen=True)
class IdentificationResult:
    """The faces of one file, or the reason why the file is unreadable."""

    file: str
    error: str | None = None
    faces: tuple[IdentifiedFace, ...] = ()


@dataclass(frozen=True, eq=False)
class EmbeddedFace:
    """One face of an image, with its embedding."""

    box: Box
    landmarks: Vectors | None
    """(5, 2) x, y in the pixels of `box`: both eyes, the nose tip and both mouth corners, each pair
    from left to right. None for a precropped image."""
    embedding: Vectors
    """(dimension,) and L2-normalized, before PCA. It is comparable within one `fingerprint`."""
    fingerprint: str
    quality: float
    """From 0 to 1. Higher is sharper, larger and more frontal."""
    rejection_reason: str | None
    """Why enrollment would refuse the face, or None."""
    detection_score: float


@dataclass(frozen=True)
class VerificationResult:
    """The 1:1 comparison of two faces. Its truth value is `is_match`."""

    is_match: bool
    score: float
    """A cosine similarity."""
    threshold: float
    first_box: Box
    second_box: Box

    def __bool__(self) -> bool:
        return self.is_match


@dataclass(frozen=True)
class FileDiagnostic:
    """An error or a warning about one file."""

    file: str
    message: str
    choices: tuple[Box, ...] = ()
    """The candidate faces from left to right, if the file was refused as ambiguous."""
    unreadable: bool = False
    """The file cannot be decoded, as opposed to showing no usable face."""


@dataclass(frozen=True)
class FaceChoice:
    """One face of a file that is being enrolled."""

    box: Box
    jpeg: bytes | None = field(repr=False)
    """The crop. None if the face fails the quality gate, and in the results of `enroll_folder`."""


@dataclass(frozen=True)
class FaceSelection:
    """The faces of one file, and the one that enrollment selected."""

    file: str
    face: int | None
    """The position in `choices`, counting from 1. None if no face was selected."""
    choices: tuple[FaceChoice, ...]
    """From left to right."""


@dataclass(frozen=True)
class IngestResult:
    """The outcome of one call of `enroll`, `assign` or `learn`."""

    name: str | None
    added: int = 0
    """Number of new faces."""
    known: int = 0
    """Number of files that had been processed before, and so added nothing."""
    refused: tuple[FileDiagnostic, ...] = ()
    hints: tuple[FileDiagnostic, ...] = ()
    """Warnings about files that the user should review."""
    person_id: int | None = field(default=None, compare=False)
    """Set by `enroll`, if the person exists."""
    selections: tuple[FaceSelection, ...] = field(default=(), compare=False)
    """Set by `enroll`: one for each decoded file that shows a face."""
    earlier_sightings: tuple[int, ...] = field(default=(), compare=False)
    """Set by `enroll`: the ids of strangers' sightings that show the person, for `assign`."""
