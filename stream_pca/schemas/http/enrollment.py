"""The response to an enrollment. Unlike the command's JSON, each choice has a number and a crop."""

from collections.abc import Sequence
from typing import Self

from pydantic import Field

from stream_pca.records.results import FaceChoice, FaceSelection, FileDiagnostic, IngestResult
from stream_pca.schemas.base import OutputSchema
from stream_pca.schemas.events import BoxTuple
from stream_pca.schemas.http.images import DataUrl, encode_data_url


class FileMessageSchema(OutputSchema):
    file: str
    message: str


class FaceChoiceSchema(OutputSchema):
    face: int = Field(description="Upload the file again with this value as `face`")
    box: BoxTuple
    picture: DataUrl | None = Field(description="Null if the face fails the quality gate")


class FaceSelectionSchema(OutputSchema):
    file: str
    face: int | None = Field(description="The selected one of `choices`. Null if none is")
    choices: list[FaceChoiceSchema] = Field(description="All faces, from left to right")

    @classmethod
    def from_record(cls, selection: FaceSelection) -> Self:
        choices = _convert_choices(selection.choices)
        return cls(file=selection.file, face=selection.face, choices=choices)


class RejectedFileSchema(FileMessageSchema):
    choices: list[FaceChoiceSchema] = Field(description="The candidate faces, from left to right")

    @classmethod
    def from_record(cls, diagnostic: FileDiagnostic, selections: Sequence[FaceSelection]) -> Self:
        choices_by_box = {
            choice.box: choice
            for selection in selections
            if selection.file == diagnostic.file and selection.face is None
            for choice in selection.choices
        }
        choices = _convert_choices([choices_by_box[box] for box in diagnostic.choices])
        return cls(file=diagnostic.file, message=diagnostic.message, choices=choices)


class EnrollmentPreviewResponse(OutputSchema):
    """What enrolling files would do."""

    person_id: int | None = Field(description="Null if the person is not enrolled")
    added: int = Field(description="Number of new faces")
    known: int = Field(description="Number of files that had been processed before")
    refused: list[RejectedFileSchema]
    hints: list[FileMessageSchema] = Field(description="Warnings about files that were accepted")
    selections: list[FaceSelectionSchema] = Field(description="One per decoded file with a face")

    @classmethod
    def from_record(cls, result: IngestResult) -> Self:
        selections = result.selections
        return cls(
            person_id=result.person_id,
            added=result.added,
            known=result.known,
            refused=[RejectedFileSchema.from_record(item, selections) for item in result.refused],
            hints=[
                FileMessageSchema(file=item.file, message=item.message) for item in result.hints
            ],
            selections=[FaceSelectionSchema.from_record(item) for item in selections],
        )


class EnrollmentResponse(EnrollmentPreviewResponse):
    """The outcome of enrolling files or sightings."""

    name: str
    earlier_sightings: tuple[int, ...] = Field(
        description="Strangers' sightings that show the person. Assign them to accept them"
    )

    @classmethod
    def from_record(cls, result: IngestResult) -> Self:
        assert result.name is not None  # only the results of `learn` and a preview have no name
        fields = dict(EnrollmentPreviewResponse.from_record(result))
        return cls(name=result.name, earlier_sightings=result.earlier_sightings, **fields)


def _convert_choices(choices: Sequence[FaceChoice]) -> list[FaceChoiceSchema]:
    return [
        FaceChoiceSchema(
            face=face_number,
            box=choice.box,
            picture=encode_data_url(choice.jpeg, "image/jpeg") if choice.jpeg else None,
        )
        for face_number, choice in enumerate(choices, 1)
    ]
