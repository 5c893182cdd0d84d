"""The JSON of identification and verification."""

from typing import Self

from pydantic import Field

from stream_pca.records.results import IdentificationResult, IdentifiedFace, VerificationResult
from stream_pca.schemas.base import OutputSchema
from stream_pca.schemas.events import BoxTuple


class IdentifiedFaceSchema(OutputSchema):
    """One face of an image, with its identity."""

    box: BoxTuple
    name: str | None = Field(description="Null for a stranger")
    nearest: str | None = Field(description="The best candidate, regardless of the threshold")
    score: float

    @classmethod
    def from_record(cls, face: IdentifiedFace) -> Self:
        return cls(box=face.box, name=face.name, nearest=face.nearest, score=face.score)


class IdentificationSchema(OutputSchema):
    """The faces of one file, or the reason why the file is unreadable."""

    file: str
    error: str | None
    faces: list[IdentifiedFaceSchema] = Field(description="Largest first")

    @classmethod
    def from_record(cls, result: IdentificationResult) -> Self:
        faces = [IdentifiedFaceSchema.from_record(face) for face in result.faces]
        return cls(file=result.file, error=result.error, faces=faces)


class IdentificationResponse(IdentificationSchema):
    """The faces of one uploaded photo. An unreadable upload gets an error response instead."""

    error: None


class VerificationSchema(OutputSchema):
    """The comparison of the largest faces of two photos."""

    is_match: bool = Field(description="Whether they show one person")
    score: float
    threshold: float
    first_box: BoxTuple
    second_box: BoxTuple

    @classmethod
    def from_record(cls, result: VerificationResult) -> Self:
        return cls(
            is_match=result.is_match,
            score=result.score,
            threshold=result.threshold,
            first_box=result.first_box,
            second_box=result.second_box,
        )
