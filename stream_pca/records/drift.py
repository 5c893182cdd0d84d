"""Results of the camera-fault monitor. `SourceDrift` and `DriftWindow` have released fields."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class DriftChange:
    """An alarm, or the recovery from an alarm."""

    drifting: bool
    cause: str
    """One of "blurrier", "darker", "lit differently", "partly covered" and "something new".

    A recovery has the cause of the alarm that it ends.
    """
    message_template: str
    """Text for the user, with the placeholder SOURCE for the source name."""

    def format_message(self, source: str) -> str:
        """Return the message for `source`, quoted so that its command can be run in a shell."""
        return self.message_template.replace("SOURCE", shlex.quote(source))


@dataclass(frozen=True)
class DriftWindow:
    """One check of a source's latest faces against its reference."""

    time: float
    """Time of the last face in the window, in seconds since the epoch."""
    shares: Mapping[str, float]
    """Each statistic divided by its threshold, by name. A value over 1 exceeds the threshold."""
    drifting: bool
    """Whether an alarm was active after the check."""


@dataclass(frozen=True)
class EmbeddingSpectrum:
    """A source's latest embeddings, on the principal components of its reference."""

    explained_variance: float
    """The fraction of their variance that the reference's components above the edge explain."""
    reference_explained_variance: float
    """The same fraction for reference faces that were held out from the components."""
    noise_edge: float
    """The Marchenko-Pastur edge, in units of variance."""
    above_edge: int
    """The number of reference components above the noise, plus `new_above_edge`."""
    new_above_edge: int
    """The number of directions above the noise that the reference lacks."""


@dataclass(frozen=True)
class SourceDrift:
    """The drift status of one source."""

    source: str
    drifting: bool | None
    """Whether an alarm is active. None until the first reference is complete."""
    faces: int
    """Number of faces in the first reference until it is complete, and afterwards in the window."""
    needed: int
    """The capacity of that reference or window."""
    message: str | None
    """The message of the active alarm."""
    cause: str | None = None
    since: float | None = None
    """When the active alarm was raised, in seconds since the epoch."""
    repeats: int = 0
    """Number of sightings that were skipped as duplicate images."""
    history: tuple[DriftWindow, ...] = ()
    """The latest checks, oldest first."""
    reference_faces: int = 0
    """Number of faces in the reference. The thresholds tighten while it grows."""
    embedding: EmbeddingSpectrum | None = None
    """The spectrum at the latest check. None until the first reference is complete."""
