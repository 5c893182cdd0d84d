"""Request bodies, queries and parameter types."""

from datetime import datetime
from typing import Annotated

from pydantic import BeforeValidator, Field

from stream_pca.records.names import MAX_NAME_LENGTH
from stream_pca.records.sightings import ExpectedState, SightingFilter
from stream_pca.schemas.base import InputSchema

MAX_ID = 2**31 - 1
"""The largest value that the id columns of every supported database can store."""


def _parse_iso_time(text: str) -> datetime:
    """Pydantic's parser would read "2027" as seconds since the epoch."""
    try:
        return datetime.fromisoformat(text).astimezone()
    except (TypeError, ValueError, OverflowError, OSError):  # A JSON body can hold any type.
        raise ValueError(
            f"expected an ISO 8601 time such as 2027-01-31T18:30:00Z, with + as %2B, got {text!r}"
        ) from None


RowId = Annotated[int, Field(ge=1, le=MAX_ID)]
RowIds = Annotated[list[RowId], Field(min_length=1)]
EventCursor = Annotated[int, Field(ge=0, le=MAX_ID)]
PersonName = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH, examples=["Ana"])]
SourceName = Annotated[str, Field(pattern=r"^[^\x00]+$", examples=["door"])]
IsoDateTime = Annotated[datetime, BeforeValidator(_parse_iso_time)]


class SightingQuery(InputSchema):
    """A filter and a page size for the sighting log."""

    name: PersonName | None = None
    person_id: RowId | None = Field(None, description="An unknown id gives 404")
    stranger_id: RowId | None = Field(None, description="The id of a group of strangers")
    strangers: bool = False
    source: SourceName | None = None
    since: IsoDateTime | None = None
    until: IsoDateTime | None = None
    before_id: RowId | None = Field(None, description="The last id of the previous page")
    limit: int = Field(100, ge=1, le=1000)

    def to_filter(self) -> SightingFilter:
        return SightingFilter(
            name=self.name,
            person_id=self.person_id,
            stranger_id=self.stranger_id,
            strangers=self.strangers,
            source=self.source,
            since=self.since,
            until=self.until,
            before_id=self.before_id,
        )


class ExpectedStateSchema(InputSchema):
    """The state in which the user saw the sightings. If it has changed, the response is 409."""

    person_id: RowId | None = Field(None, description="Their person. Null for strangers")
    stranger_id: RowId | None = Field(None, description="The group that listed them")


class ConditionalRequest(InputSchema):
    expected: ExpectedStateSchema | None = None

    def to_expected_state(self) -> ExpectedState | None:
        expected = self.expected
        return ExpectedState(expected.person_id, expected.stranger_id) if expected else None


class AssignRequest(ConditionalRequest):
    name: PersonName
    person_id: RowId | None = Field(None, description="An enrolled person, who must have `name`")
    create_only: bool = Field(False, description="Refuse a `name` that is enrolled")
    sightings: RowIds


class UndoAssignRequest(InputSchema):
    person_id: RowId
    sightings: RowIds


class UndoDismissRequest(InputSchema):
    sightings: RowIds


class DismissRequest(ConditionalRequest):
    sightings: RowIds
    not_a_face: bool = Field(False, description="Hide the sightings, and store a non-face")


class AcceptDriftRequest(InputSchema):
    source: SourceName
    since: IsoDateTime | None = Field(
        None, description="The alarm's `since`. If that alarm has ended, the response is 409"
    )
