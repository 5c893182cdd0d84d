"""The JSON of test alerts, of their results, and of the receivers."""

from typing import Literal, Self

from pydantic import Field

from stream_pca.records.receivers import AlertTestResult, ReceiverDetails, ReceiverOrigin
from stream_pca.schemas.base import InputSchema, OutputSchema
from stream_pca.schemas.events import Timestamp
from stream_pca.schemas.status import ReceiverOutput
from stream_pca.settings.alerts import AlertKind


class AlertTestEvent(OutputSchema):
    """The payload of a test alert. It is not stored."""

    event: Literal["test"] = "test"
    id: int = Field(description="Random and negative, so that no receiver drops it as a repeat")
    time: Timestamp
    message: str = "This is a test alert from Stream PCA."


class AlertTestOutput(OutputSchema):
    """The outcome of a test alert to one receiver."""

    key: str
    kind: str
    label: str
    delivered: bool
    error: str | None

    @classmethod
    def from_record(cls, result: AlertTestResult) -> Self:
        return cls(
            key=result.key,
            kind=result.kind,
            label=result.label,
            delivered=result.delivered,
            error=result.error,
        )


class ReceiverDetailsOutput(ReceiverOutput):
    """A receiver's delivery state and its options."""

    skipped_count: int = Field(description="Events that were older than max_age_s, in total")
    delivered_at: Timestamp | None = Field(description="The time of the last delivery")
    only: list[str] = Field(description="The kinds of events that it gets. Empty for all")
    sources: list[str] = Field(description="Empty for all")
    names: list[str] = Field(description="Empty for all")
    include_image: bool
    max_age_s: float | None
    origin: ReceiverOrigin | None = Field(description='Only one of the "store" can be removed')

    @classmethod
    def from_details(cls, details: ReceiverDetails) -> Self:
        return cls(
            **dict(ReceiverOutput.from_record(details.status)),
            skipped_count=details.status.skipped_count,
            delivered_at=details.status.delivered_at,
            only=list(details.only),
            sources=list(details.sources),
            names=list(details.names),
            include_image=details.include_image,
            max_age_s=details.max_age_s,
            origin=details.origin,
        )


class AddReceiverRequest(InputSchema):
    """The options are those of an entry of `alerts`."""

    kind: Literal["apprise", "webhook", "mqtt"]
    url: str = Field(repr=False, description="It is never returned")
    only: list[AlertKind] | None = None
    include_image: bool | None = None


class RemovedReceiverOutput(OutputSchema):
    removed: str
