"""The requests that change a person. Each can carry the state that the client has displayed."""

from typing import Annotated

from pydantic import Field

from stream_pca.schemas.base import InputSchema
from stream_pca.schemas.http.requests import PersonName, RowId

ExpectedPersonId = Annotated[
    RowId | None, Field(description="Refuse with 409 unless this person still has the name")
]
ExpectedFaceCount = Annotated[
    int | None, Field(ge=0, description="Refuse with 409 unless the person has this many faces")
]


class ErasureRequest(InputSchema):
    name: PersonName
    person_id: ExpectedPersonId = None
    face_count: ExpectedFaceCount = None


class RenameRequest(InputSchema):
    name: PersonName
    to: PersonName
    person_id: ExpectedPersonId = None


class MergeRequest(InputSchema):
    name: PersonName
    into: PersonName
    person_id: ExpectedPersonId = None
    face_count: ExpectedFaceCount = None
    into_person_id: ExpectedPersonId = None
