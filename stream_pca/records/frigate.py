"""Frigate's tracked objects, their snapshots, and the names that are written back."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:  # imports numpy, which commands such as `people` do not load
    from stream_pca.records.images import Box


@dataclass(frozen=True)
class ObjectUpdate:
    """One message about a person object. Times are Frigate's, in seconds since the epoch."""

    object_id: str
    camera: str
    start_time: float
    last_time: float
    """The object's end, or else the time of the message's frame."""
    has_ended: bool
    snapshot_time: float
    """The frame time of Frigate's current snapshot. It is a key of `box_by_time`."""
    box_by_time: Mapping[float, Box]
    """The person's box in each frame that the message describes."""


class Snapshot(NamedTuple):
    """The whole frame that Frigate selected as the best of one object."""

    jpeg: bytes
    frame_time: float | None
    """None before Frigate 0.18, which introduced the `X-Frame-Time` header."""


@dataclass(frozen=True)
class PendingLabel:
    """An object whose `sub_label` in Frigate may differ from the name of its sighting."""

    object_id: str
    name: str
    """Empty for a stranger, and after an erasure."""
    score: float | None
