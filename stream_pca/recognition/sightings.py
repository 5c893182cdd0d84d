"""The results of recognition in a source: pending changes to the log, and labels to draw."""

import hashlib
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from stream_pca.recognition.decision import Match
from stream_pca.recognition.file_runs import FileRun
from stream_pca.records.gallery import FaceSample
from stream_pca.records.images import Box
from stream_pca.records.scenes import Scene, SceneFace
from stream_pca.schemas.events import CameraEvent, Sighting


@dataclass(frozen=True)
class CaptureInfo:
    """When a video was recorded, and what identifies it."""

    start_time: float
    """The capture time of offset 0, in seconds since the epoch."""
    time_source: str
    joins_files: bool = False
    """Whether `start_time` is exact enough to continue a visit from another file of the source."""


@dataclass(frozen=True, eq=False)
class NewSighting:
    """A pending insert: the decision on one track, or on one face of a photo."""

    source: str
    time: float
    """The capture time of the start of the visit."""
    match: Match
    box: Box
    generation_id: int
    samples: Sequence[FaceSample]
    """They share one group id. Empty only for a person whose face was never seen."""
    file: str | None = None
    offset_s: float | None = None
    is_static: bool = False
    provisional_id: int | None = None
    duration_s: float = 0.0
    time_source: str | None = None
    """Where `time` was read. None if it is a reading of this process's clock."""
    scene: Scene | None = None
    join_window_s: float | None = None
    """If set, this continues a visit of another file that is at most this far away in time."""
    faceless_group_id: bytes = b""
    """Required if `samples` is empty."""
    file_run: FileRun | None = None
    """Set for the sightings of a file, which are stored once however often it is run."""
    replaced_group_id: bytes | None = None
    """The same visit as a stranger's. This replaces it, unless a user has labeled it."""

    @property
    def group_id(self) -> bytes:
        """The idempotency key of the sighting."""
        return self.samples[0].group_id if self.samples else self.faceless_group_id

    @property
    def person_id(self) -> int | None:
        """The identified person, or None for a stranger."""
        return self.match.person_id if self.match.accepted else None

    @property
    def is_unclear(self) -> bool:
        """Whether this is a stranger none of whose `samples` passes the quality gate."""
        return not (self.match.accepted or any(each.passes_quality_gate for each in self.samples))

    def to_event(self) -> Sighting:
        """Return the event to store, which has no id yet."""
        return Sighting(
            time=self.time,
            end_time=self.time + self.duration_s,
            time_source=self.time_source,
            source=self.source,
            name=self.match.name,
            person_id=self.person_id,
            score=round(self.match.score, 4),
            box=self.box,
            generation=self.generation_id,
            unclear=self.is_unclear,
            file=self.file,
            offset_s=self.offset_s,
            provisional_id=self.provisional_id,
        )


@dataclass(frozen=True)
class SightingUpdate:
    """A pending relabel of a recorded sighting, after later observations. It causes no alert."""

    group_id: bytes
    person_id: int | None
    previous_person_id: int | None = None
    """The update applies only while the sighting has this label, so it overrules no user."""
    score: float | None = None
    """Replaces the stored score."""


@dataclass(frozen=True)
class VisitExtension:
    """A pending advance of a recorded sighting's `end_time`. It causes no alert."""

    group_id: bytes
    duration_s: float
    start_time: float | None = None
    """The capture time from which `duration_s` counts. Defaults to the sighting's `time`."""
    join_window_s: float | None = None
    """As in `NewSighting`."""


@dataclass(frozen=True, eq=False)
class SceneUpdate:
    """A pending record that `face` is in view in recorded scenes."""

    scene_keys: Sequence[bytes]
    face: SceneFace


Decision: TypeAlias = NewSighting | SightingUpdate | VisitExtension | SceneUpdate | CameraEvent
"""A pending change to the log. A `CameraEvent` is stored unchanged."""


@dataclass(frozen=True)
class FaceLabel:
    """The annotation of one visible face."""

    box: Box
    name: str | None
    is_decided: bool
    """False while the track has too few good observations for a decision."""


def create_group_id(seed: bytes | None = None) -> bytes:
    """Return a `group_id` for the samples of a new sighting: random, or a digest of `seed`."""
    if seed is None:
        return secrets.token_bytes(16)
    return hashlib.blake2b(seed, digest_size=16).digest()
