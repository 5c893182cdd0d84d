"""Scene images, and the record of who is in view in each."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # imports numpy, which commands such as `people` do not load
    from stream_pca.records.images import Vectors


@dataclass(frozen=True, eq=False)
class SceneFace:
    """A face that is in view in a scene, whether or not it has a sighting."""

    key: bytes
    """Identifies the track, or the face of a photo. A later record replaces one with this key."""
    group_id: bytes | None
    """The sighting that the face belongs to. For a repeat, that is the earlier sighting."""
    person_id: int | None
    embedding: Vectors
    """(dimension,). `forget` matches it, so a person who is enrolled later is also found."""
    fingerprint: str


@dataclass(frozen=True, eq=False)
class Scene:
    """The whole image in which a face was sighted. The sightings of one image share it."""

    key: bytes
    jpeg: bytes
    faces: Sequence[SceneFace] = ()
