"""Alert receivers and their delivery state."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

FAILING_REJECTION_STREAK = 3
"""This many rejections in a row indicate a receiver that accepts no event at all."""

ReceiverOrigin: TypeAlias = Literal["config", "store"]
"""Where a receiver is defined. Only those of the store can be removed at run time."""


@dataclass(frozen=True)
class StoredReceiver:
    """One row of the table `stored_receivers`."""

    key: str
    kind: str
    url: str = field(repr=False)
    """As it was entered, with its secrets."""
    options: Mapping[str, Any]
    """The other keys of its `AlertSettings`."""


@dataclass(frozen=True)
class Receiver:
    """One entry of `alerts`, without its secrets."""

    key: str
    """Digest of the destination and the filter. Also the name of its cursor and of its lock."""
    kind: str
    label: str
    """The file path or the redacted URL."""
    destination: str
    """Digest of the destination alone."""
    only: tuple[str, ...] = ()
    """Event kinds of the filter. Empty for all."""
    sources: tuple[str, ...] = ()
    """Source names of the filter. Empty for all."""
    names: tuple[str, ...] = ()
    """Person names of the filter. Empty for all. Only the ids that they select are stored."""


@dataclass(frozen=True)
class ReceiverStatus:
    """The delivery state of one receiver."""

    key: str
    kind: str
    label: str
    configured: bool = True
    """False if the last daemon that started did not have this receiver in its settings."""
    backlog: int = 0
    """Stored events that pass the filter and await delivery."""
    failure_count: int = 0
    """Failed attempts that were retried, in total."""
    rejected_count: int = 0
    """Events that the receiver refused permanently, in total."""
    lost_count: int = 0
    """Events that expired before delivery, in total."""
    error: str | None = None
    """Why delivery is failing. None if it works."""
    skipped_count: int = 0
    """Events that were older than `max_age_s`, in total."""
    delivered_at: float | None = None
    """The time of the last delivery, in seconds since the epoch."""


@dataclass(frozen=True)
class ReceiverDetails:
    """A receiver's delivery state, and its options unless `origin` is None."""

    status: ReceiverStatus
    only: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    include_image: bool = False
    max_age_s: float | None = None
    origin: ReceiverOrigin | None = None
    """None if it is in neither the settings of this process nor the store."""


@dataclass(frozen=True)
class AlertTestResult:
    """The outcome of a test alert to one receiver."""

    key: str
    kind: str
    label: str
    error: str | None
    """Why the receiver did not accept the alert, or None. It contains no secret."""

    @property
    def delivered(self) -> bool:
        return self.error is None


class IdRange(NamedTuple):
    """The event ids above `after_id`, up to and including `end_id`."""

    after_id: int
    end_id: int


@dataclass(frozen=True)
class AlertImage:
    """The scene of a sighting, or else its face."""

    sighting_id: int
    jpeg: bytes
    expires_in_s: float | None = None
    """The time until retention deletes the image, if that is known."""


@dataclass(frozen=True)
class AlertSummary:
    """Counts of the events that were older than a receiver's `max_age_s`."""

    event_count: int
    first_time: float
    last_time: float
    counts_by_name: Mapping[str, int]
    stranger_count: int
    problems: Mapping[tuple[str, str], bool]
    """By kind ("camera" or "drift") and source: whether the last event reported a problem."""


@dataclass(frozen=True)
class SourceState:
    """A source as it is announced to a broker. None means that the state is unknown."""

    name: str
    is_camera: bool = True
    is_healthy: bool | None = None
    is_drifting: bool | None = None
    has_sightings: bool = True
    """False for the connection to Frigate, whose sightings belong to Frigate's cameras."""
