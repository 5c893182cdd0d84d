"""The queries of attendance and of the CSV exports."""

from datetime import datetime
from typing import Annotated

from pydantic import BeforeValidator, Field

from stream_pca.records.sightings import SightingFilter
from stream_pca.records.times import load_time_zone
from stream_pca.schemas.base import InputSchema
from stream_pca.schemas.http.requests import PersonName, RowId, SourceName

_LocalTime = Annotated[datetime, BeforeValidator(datetime.fromisoformat)]
"""Pydantic's parser would read "2027" as seconds since the epoch."""


class AttendanceQuery(InputSchema):
    """A person and a time range. A date, or a time without an offset, is in `time_zone`."""

    name: PersonName | None = None
    since: _LocalTime | None = Field(None, description="Inclusive. An ISO 8601 date or time")
    until: _LocalTime | None = Field(None, description="Exclusive. An ISO 8601 date or time")
    time_zone: str | None = Field(
        None, description="An IANA name. Defaults to the server's", examples=["Europe/Berlin"]
    )


class SightingExportQuery(AttendanceQuery):
    """A filter for the sighting log."""

    strangers: bool = False
    source: SourceName | None = None
    limit: RowId | None = Field(None, description="The maximum number of rows. Defaults to all")

    def to_filter(self) -> SightingFilter:
        zone = load_time_zone(self.time_zone)
        since, until = (
            each and each.replace(tzinfo=each.tzinfo or zone) for each in (self.since, self.until)
        )
        return SightingFilter(self.name, self.strangers, self.source, since, until)
