"""The JSON of attendance."""

from typing import Annotated, Self

from pydantic import Field, WithJsonSchema

from stream_pca.records.attendance import Attendance
from stream_pca.schemas.base import OutputSchema

_IsoTime = Annotated[str, WithJsonSchema({"type": "string", "format": "date-time"})]


class AttendanceSchema(OutputSchema):
    """One person's visits on one local day. A visit that spans midnight counts on both days."""

    date: str = Field(json_schema_extra={"format": "date"})
    name: str
    first_seen: _IsoTime
    last_seen: _IsoTime
    visit_count: int

    @classmethod
    def from_record(cls, record: Attendance) -> Self:
        return cls(
            date=record.date.isoformat(),
            name=record.name,
            first_seen=record.first_seen.isoformat(timespec="milliseconds"),
            last_seen=record.last_seen.isoformat(timespec="milliseconds"),
            visit_count=record.visit_count,
        )
