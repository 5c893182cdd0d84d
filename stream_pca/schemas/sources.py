"""The settings of sources, as the command prints them and as the HTTP API exchanges them."""

from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import Field

from stream_pca.records.names import MAX_NAME_LENGTH
from stream_pca.records.sources import SourceEntry, SourceOrigin
from stream_pca.schemas.base import InputSchema, OutputSchema
from stream_pca.settings.sources import DEFAULT_PREVIEW_TIMEOUT_S, RtspTransport

SourceState: TypeAlias = Literal[
    "live", "stalled", "connecting", "failing", "watching", "not_watched"
]

_Region = Annotated[
    list[float] | list[list[float]],
    Field(description="Fractions of the frame: [left, top, width, height], or [[x, y], ...]"),
]
_Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH, examples=["door"])]
_Url = Annotated[str, Field(description="An rtsp, rtsps, http or https URL, or a webcam index")]


class SourceSchema(OutputSchema):
    name: str
    origin: SourceOrigin = Field(description='Only a source of the "store" can be changed')
    revision: str | None = Field(description="Changes with every edit. Null if read-only")
    url: str = Field(description="Without user name and password; any other secret is ***")
    has_credentials: bool
    region: _Region | None
    rotation_degrees: float | None
    aspect_ratio: float | None
    verify_tls: bool
    rtsp_transport: RtspTransport
    read_timeout_s: float | None
    poll_interval_s: float

    @classmethod
    def from_record(cls, entry: SourceEntry, **extra_fields: Any) -> Self:
        return cls(
            name=entry.name,
            origin=entry.origin,
            revision=entry.revision,
            url=entry.url,
            has_credentials=entry.has_credentials,
            **entry.options,
            **extra_fields,
        )


class SourceStatusSchema(SourceSchema):
    state: SourceState = Field(
        description='"watching" for a directory or a file; "not_watched" if not by this process'
    )
    problem: str | None = Field(description='The cause of "failing"')


class RemovedSourceOutput(OutputSchema):
    removed: str


class SourcePreviewOutput(OutputSchema):
    url: str
    file: str | None


class _SourceOptionsRequest(InputSchema):
    """An absent key keeps its value, and null selects the default."""

    region: _Region | None = None
    rotation_degrees: float | None = None
    aspect_ratio: float | str | None = None
    verify_tls: bool | None = None
    rtsp_transport: RtspTransport | None = None
    read_timeout_s: float | None = None
    poll_interval_s: float | None = None

    def get_changes(self) -> dict[str, Any]:
        """Return the keys that the client sent."""
        return self.model_dump(exclude_unset=True)


class AddSourceRequest(_SourceOptionsRequest):
    name: _Name
    url: _Url


class UpdateSourceRequest(_SourceOptionsRequest):
    revision: str = Field(description="The value that the client read")
    name: _Name | None = Field(default=None, description="A new name")
    url: _Url | None = None


class PreviewSourceRequest(_SourceOptionsRequest):
    name: _Name | None = Field(default=None, description="An existing source to start from")
    url: _Url | None = None
    timeout_s: float = DEFAULT_PREVIEW_TIMEOUT_S
