"""The events of the log, as the library returns them and as they are printed, served and sent."""

import operator
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, WithJsonSchema

from stream_pca.records.times import format_iso_time

EventKind: TypeAlias = Literal["sighting", "drift", "camera", "rebuild"]

Timestamp = Annotated[
    float,
    PlainSerializer(format_iso_time),
    WithJsonSchema({"type": "string", "format": "date-time"}),
]
"""Seconds since the epoch in Python, and ISO 8601 in JSON."""

BoxTuple = Annotated[
    tuple[int, int, int, int], Field(description="x, y, width and height, in pixels")
]

_HEADER_KEYS = {"event", "id", "time", "source", "name", "person_id"}


def _require_header(schema: dict[str, Any]) -> None:
    """`event` and `id` have defaults for the constructor, but are always in the JSON."""
    schema["required"] = ["event", "id", *schema["required"]]


def _is_none(value: object) -> bool:
    return value is None


class _BaseEvent(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="allow", defer_build=True, json_schema_extra=_require_header
    )

    event: EventKind
    id: int = Field(default=0, description="Ascending, and never reused in one store")
    time: Timestamp
    provisional_id: int | None = Field(
        default=None,
        exclude_if=_is_none,
        description="The negative id under which the event was sent before it could be stored",
    )

    @property
    def kind(self) -> EventKind:
        return self.event

    @property
    def detail(self) -> dict[str, Any]:
        """The JSON keys that are specific to the kind of event, such as `score` and `box`."""
        return self.model_dump(mode="json", exclude=_HEADER_KEYS)

    def as_json(self) -> dict[str, Any]:
        """Return the JSON object that is printed, served and sent to receivers."""
        return self.model_dump(mode="json")


class Sighting(_BaseEvent):
    """The identity decision on one track, or on one face of a photo."""

    event: Literal["sighting"] = "sighting"
    source: str
    name: str | None = Field(description="The current name. Null for a stranger")
    person_id: int | None
    score: float
    box: BoxTuple
    generation: int
    unclear: bool = Field(
        default=False, description="A stranger none of whose observations passes the quality gate"
    )
    file: str | None = Field(default=None, exclude_if=_is_none)
    offset_s: float | None = Field(default=None, exclude_if=_is_none)
    end_time: Timestamp = Field(
        default_factory=lambda fields: fields.get("time"),
        description="When the face was last in view. It advances while the visit continues",
    )
    time_source: str | None = Field(
        default=None, exclude_if=_is_none, description="Where the capture time of a file was read"
    )
    stranger_id: int | None = Field(
        default=None,
        exclude_if=_is_none,
        description="The lasting id of a stranger's group. Absent if named or unclear",
    )
    visit_number: int | None = Field(
        default=None,
        exclude_if=_is_none,
        description="The position in that group: 3 for the third visit that the log holds",
    )
    labeled: bool = Field(
        default=False,
        exclude_if=operator.not_,
        description="A user set or removed the name, so no score applies and `score` is 0",
    )


class _StatusEvent(_BaseEvent):
    message: str

    @property
    def name(self) -> None:
        """Only a sighting has a name."""


class CameraEvent(_StatusEvent):
    """A change of a camera's health."""

    event: Literal["camera"] = "camera"
    source: str
    healthy: bool


class DriftEvent(_StatusEvent):
    """The start or the end of a drift alarm."""

    event: Literal["drift"] = "drift"
    source: str
    drifting: bool
    cause: str


class RebuildEvent(_StatusEvent):
    """The outcome of a rebuild."""

    event: Literal["rebuild"] = "rebuild"
    generation: int
    accepted: bool = Field(description="False if the new generation was worse, and was discarded")

    @property
    def source(self) -> None:
        """A rebuild belongs to no source."""


Event: TypeAlias = Sighting | CameraEvent | DriftEvent | RebuildEvent

TaggedEvent = Annotated[Event, Field(discriminator="event")]
"""For parsing, and for the OpenAPI document."""
