"""The short results that only the command prints, or that differ from those of the HTTP API."""

from typing import Self

from pydantic import ConfigDict, Field

from stream_pca.records.results import FaceSelection, FileDiagnostic, IngestResult
from stream_pca.schemas.base import OutputSchema
from stream_pca.schemas.events import BoxTuple
from stream_pca.schemas.gallery import ErasureSummarySchema, PersonSchema, StoredFaceSchema


class FileDiagnosticOutput(OutputSchema):
    """An error or a warning about one file."""

    file: str
    message: str
    choices: tuple[BoxTuple, ...]
    unreadable: bool

    @classmethod
    def from_record(cls, diagnostic: FileDiagnostic) -> Self:
        return cls(
            file=diagnostic.file,
            message=diagnostic.message,
            choices=diagnostic.choices,
            unreadable=diagnostic.unreadable,
        )


class FaceSelectionOutput(OutputSchema):
    """The faces of one file from left to right, and the number of the selected one, from 1."""

    file: str
    face: int | None
    choices: list[BoxTuple]

    @classmethod
    def from_record(cls, selection: FaceSelection) -> Self:
        return cls(
            file=selection.file,
            face=selection.face,
            choices=[each.box for each in selection.choices],
        )


class IngestOutput(OutputSchema):
    """The result of `enroll`, `name` and `learn`."""

    name: str | None
    added: int
    known: int
    refused: list[FileDiagnosticOutput]
    hints: list[FileDiagnosticOutput]
    selections: list[FaceSelectionOutput]
    earlier_sightings: tuple[int, ...]

    @classmethod
    def from_record(cls, result: IngestResult) -> Self:
        return cls(
            name=result.name,
            added=result.added,
            known=result.known,
            refused=[FileDiagnosticOutput.from_record(refusal) for refusal in result.refused],
            hints=[FileDiagnosticOutput.from_record(hint) for hint in result.hints],
            selections=[FaceSelectionOutput.from_record(each) for each in result.selections],
            earlier_sightings=result.earlier_sightings,
        )


class PersonOutput(PersonSchema):
    id: int = Field(exclude=True)


class FaceOutput(StoredFaceSchema):
    added_at: float = Field(description="Seconds since the epoch")


class ForgetOutput(ErasureSummarySchema):
    model_config = ConfigDict(serialize_by_alias=True)

    name: str = Field(serialization_alias="forgotten")


class ExportOutput(OutputSchema):
    exported: str
    file: str


class RemoveFaceOutput(OutputSchema):
    removed: int


class RenameOutput(OutputSchema):
    renamed: str
    name: str


class MergeOutput(OutputSchema):
    merged: str
    name: str


class DismissOutput(OutputSchema):
    dismissed: list[int]


class UndoNonFaceOutput(OutputSchema):
    undone: int
    restored_sightings: int


class ReportOutput(OutputSchema):
    report: str


class BackupOutput(OutputSchema):
    backup: str


class RestoreOutput(OutputSchema):
    restored: str
    forgotten_count: int
    erasures_known: bool
    dropped_token_count: int


class DemoStepOutput(OutputSchema):
    """One step of `demo`. The other keys depend on `step`, and can be those of an event."""

    model_config = ConfigDict(extra="allow")

    step: str
    message: str


class DemoServerOutput(OutputSchema):
    step: str = "serve"
    url: str
    sign_in_url: str
