"""The state of the server process: health, sessions, limits and errors."""

from typing import Literal, Self, TypeAlias

from pydantic import Field

from stream_pca.records.access import Role
from stream_pca.records.receivers import ReceiverStatus
from stream_pca.schemas.base import OutputSchema
from stream_pca.schemas.events import Timestamp

HealthStatus: TypeAlias = Literal["ok", "drifting", "starting", "failing", "stopping"]


class CameraCounts(OutputSchema):
    healthy: int = Field(description="Sending new frames")
    unhealthy: int = Field(description="Unreachable, silent or frozen")
    connecting: int


class ReceiverCounts(OutputSchema):
    kind: str = Field(description="file, webhook, mqtt or apprise")
    configured: bool = Field(description="False for a removed receiver that left a backlog")
    failing: bool
    backlog: int = Field(description="Stored events that await delivery")
    failure_count: int = Field(description="Failed attempts, in total")
    rejected_count: int = Field(description="Events that were refused permanently, in total")
    lost_count: int = Field(description="Events that expired before delivery, in total")

    @classmethod
    def from_record(cls, status: ReceiverStatus) -> Self:
        return cls(
            kind=status.kind,
            configured=status.configured,
            failing=status.error is not None,
            backlog=status.backlog,
            failure_count=status.failure_count,
            rejected_count=status.rejected_count,
            lost_count=status.lost_count,
        )


class HealthResponse(OutputSchema):
    status: HealthStatus
    store: bool = Field(description="Whether the store can be read and written")
    cameras: CameraCounts
    drifting: int = Field(description="Number of sources with an active drift alarm")
    lost_sightings: int = Field(description="Dropped since the start, during store outages")
    unsaved_sightings: int = Field(description="Buffered in memory until the store is writable")
    receivers: list[ReceiverCounts] = Field(description="Empty while the store cannot be read")

    @property
    def is_operational(self) -> bool:
        """Drift counts as operational, because a restart would not correct it."""
        return self.status in ("ok", "drifting")


class SessionResponse(OutputSchema):
    key: str = Field(description="A bearer credential that is accepted in place of the token")
    expires: Timestamp
    role: Role


class CallerResponse(OutputSchema):
    role: Role
    token_name: str | None = Field(description="Null for the primary token")
    expires: Timestamp | None = Field(description="Null unless the credential is a session key")


class ConversionResponse(OutputSchema):
    """The last conversion that this process has started."""

    state: Literal["idle", "running", "completed", "failed"]
    step: str | None = Field(default=None, description="The description of the running step")
    step_fraction: float | None = Field(default=None, description="From 0 to 1; null if unknown")
    error: str | None = Field(default=None, description="Why the conversion failed")


class LimitsResponse(OutputSchema):
    max_upload_bytes: int


class ErrorResponse(OutputSchema):
    error: str = Field(description="A message that can be shown to the user")
