"""The JSON of enrolled people, their faces and their erasure."""

from typing import Self

from pydantic import Field

from stream_pca.records.erasure import ErasureSummary
from stream_pca.records.gallery import Person, StoredFace
from stream_pca.schemas.base import OutputSchema
from stream_pca.schemas.events import Timestamp


class PersonSchema(OutputSchema):
    """An enrolled person."""

    id: int
    name: str
    faces: int = Field(description="Number of enrolled faces")

    @classmethod
    def from_record(cls, person: Person) -> Self:
        return cls(id=person.id, name=person.name, faces=person.faces)


class StoredFaceSchema(OutputSchema):
    """An enrolled face."""

    id: int
    quality: float = Field(description="From 0 to 1. Higher is sharper, larger and more frontal")
    added_at: Timestamp

    @classmethod
    def from_record(cls, face: StoredFace) -> Self:
        return cls(id=face.id, quality=face.quality, added_at=face.added_at)


class ErasureSummarySchema(OutputSchema):
    """Counts of all that the erasure of one person deletes or changes."""

    name: str
    faces: int = Field(description="Enrolled faces")
    sightings: int
    stranger_sightings: int = Field(description="Sightings of strangers with a matching face")
    other_faces: int = Field(description="Faces of corrections, and matching unlabeled faces")
    former_names: int
    redacted_events: int = Field(description="Kept, without the name in `file` and `source`")
    drift_references: int = Field(description="Sources whose drift reference is reset")
    generations: int = Field(description="Generations of the model that a refit replaces")
    resumed: bool = Field(description="An earlier call deleted the rows, so the counts are 0")
    scenes: int = Field(description="Scene images that show the person, also in others' sightings")

    @classmethod
    def from_record(cls, summary: ErasureSummary) -> Self:
        return cls(
            name=summary.name,
            faces=summary.faces,
            sightings=summary.sightings,
            stranger_sightings=summary.stranger_sightings,
            other_faces=summary.other_faces,
            former_names=summary.former_names,
            redacted_events=summary.redacted_events,
            drift_references=summary.drift_references,
            generations=summary.generations,
            resumed=summary.resumed,
            scenes=summary.scenes,
        )
