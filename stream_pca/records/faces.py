"""Detected faces, and their tracks through a video."""

from dataclasses import dataclass

from stream_pca.records.images import Box, Image


@dataclass(frozen=True, eq=False)
class Face:
    """One detected face in one image."""

    box: Box
    crop: Image
    """Color, with enough margin to detect and align the face again with another detector."""
    chip: Image
    """Color, aligned, `CHIP_PX` square. For a precropped image, the image in its own shape."""
    quality: float
    """From 0 to 1. Higher is sharper, larger and more frontal."""
    rejection_reason: str | None = None
    """Why the face fails the quality gate, such as "too blurred". None if the face passes.

    A face that fails is neither enrolled nor used for training.
    """
    landmarks: tuple[tuple[float, float], ...] = ()
    """x, y of both eyes, the nose tip and both mouth corners, in the pixels of `box`. Empty for a
    precropped image."""
    detection_score: float = 1.0
    """The detector's confidence, from 0 to 1."""


@dataclass(frozen=True, eq=False)
class FaceObservation:
    """A track's face at one timestamp."""

    offset_s: float
    face: Face


@dataclass(frozen=True, eq=False)
class Track:
    """The current state of one face that is tracked through one source."""

    id: int
    box: Box
    """The last known position."""
    start_s: float
    end_s: float
    """Offset of the latest frame in which the face was detected."""
    observations: tuple[FaceObservation, ...]
    """A bounded selection of the best observations, spread over time, oldest first. Never empty."""
    is_static: bool = False
    """The image patch rarely changes, as for a poster or a print. This is not a liveness check."""
    is_visible: bool = True
    """False while the face is occluded or lost. `box` may then cover another person."""
    is_walking: bool = False
    """Whether the face was crossing the scene when it was last seen."""
