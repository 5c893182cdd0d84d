"""Queries over the sighting log, and their results."""

from dataclasses import dataclass
from datetime import date
from enum import StrEnum


@dataclass(frozen=True)
class SightingFilter:
    """Selects sightings. A field that keeps its default matches every sighting."""

    name: str | None = None
    strangers: bool = False
    source: str | None = None
    since: date | None = None
    """Inclusive. A `datetime`, or a `date` for the start of that local day."""
    until: date | None = None
    """Exclusive."""
    before_id: int | None = None
    """For pagination: the id of the last sighting of the previous page."""
    before_time: float | None = None
    """That sighting's `time`, so that pagination stays exact if the sighting is deleted."""
    person_id: int | None = None
    """Selects a person whatever their current name."""
    stranger_id: int | None = None
    """Selects the unnamed sightings of one group of strangers, dismissed ones included."""


class SightingLabel(StrEnum):
    """How a user changed the identity of a sighting. The values are part of the store format."""

    NAMED = "named"
    """A stranger's sighting was named, and nothing else. This can be undone exactly."""
    CORRECTED = "corrected"
    """A name was removed or replaced."""


@dataclass(frozen=True)
class ExpectedState:
    """The state in which the user saw some sightings. A write is refused if it has changed."""

    person_id: int | None = None
    """The person of each sighting. None for a stranger's."""
    stranger_id: int | None = None
    """If set, each sighting must be in this group of strangers, and not be dismissed."""


@dataclass(frozen=True)
class SightingState:
    """The attributes of a sighting that grouping and corrections read and change."""

    person_id: int | None
    stranger_id: int | None
    is_dismissed: bool
    non_face_id: int | None
    label: str | None
    """A value of `SightingLabel`."""
    group_id: bytes
    """That of its faces."""

    @property
    def is_named_by_user(self) -> bool:
        """Whether a user named this stranger's sighting, so that the naming can be undone."""
        return self.label == SightingLabel.NAMED


class CorrectionEffect(StrEnum):
    """What the removal of a wrong name changes for later sightings. The values appear in JSON."""

    BLOCKED = "blocked"
    """A face that resembles the sighting more than the person's enrolled faces is not named."""
    LIMITED = "limited"
    """The face is so similar to the enrolled ones that other images of it may still be named."""
    NONE = "none"
    """The faces of the sighting have expired, so only its label changed."""


@dataclass(frozen=True)
class StrangerGroup:
    """The sightings of one person who is not enrolled."""

    id: int
    """The `stranger_id` of its sightings: the id of the first one. It never changes."""
    sightings: tuple[int, ...]
    """The ids of all its undismissed sightings, newest first, also those whose faces expired."""
    first_time: float
    last_time: float
    sources: tuple[str, ...]


@dataclass(frozen=True)
class NonFace:
    """The detections that one call of `dismiss` labeled as not a face."""

    id: int
    dismissed_at: float
    """Seconds since the epoch."""
    sightings: tuple[int, ...]
    """The ids of the hidden sightings that have not expired, newest first."""
    sources: tuple[str, ...]
    """The sources of `sightings`."""
