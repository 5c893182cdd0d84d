"""Matching of a file's sightings with those of its earlier runs.

Group ids cannot serve as the key: tracks change with the gallery, the model and the settings.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from stream_pca.records.capture import CaptureTime, FileSighting, TimeSource
from stream_pca.schemas.events import Sighting

MAX_GAP_S = 1.0
"""Tracks of two runs that are this close in time count as overlapping."""

MAX_SHIFT, MAX_SPEED_PER_S = 0.5, 3.0
"""How far one face's box may differ between two runs, in face widths, and per second between the
frames that the boxes refer to."""

_LABEL_SOURCES = (TimeSource.START, TimeSource.FILE_NAME)


@dataclass(frozen=True, eq=False)
class FileRun:
    """One pass over one file, which all of its pending sightings share."""

    content_key: bytes
    has_grown: bool
    """Whether an earlier run processed only a prefix of the file."""
    capture: CaptureTime
    report_repeat: Callable[[Sighting, int], None]
    """Receives each sighting that is not stored again, and the log's last id at that moment."""
    claims: dict[bytes, bytes] = field(default_factory=dict)
    """Maps the group id of a stored position to the group id of this run that corresponds to it."""

    def claim_position(
        self, position: FileSighting, candidates: Iterable[FileSighting]
    ) -> FileSighting | None:
        """Return the nearest of `candidates` that no other sighting of this run has claimed."""
        group_id = position.group_id
        costs = {
            each: _compute_cost(position, each)
            for each in candidates
            if self.claims.get(each.group_id, group_id) == group_id
        }
        nearest = min(costs, key=costs.__getitem__, default=None)
        if nearest is None or costs[nearest] == math.inf:
            self.claims[group_id] = group_id
            return None
        self.claims[nearest.group_id] = group_id
        return nearest


def _compute_cost(new: FileSighting, stored: FileSighting) -> float:
    """Return the distance in face widths and seconds, or infinity for different sightings."""
    # Identical content that is labeled with two different times stands for two recordings.
    is_labeled = (
        new.capture.source == stored.capture.source and new.capture.source in _LABEL_SOURCES
    )
    if is_labeled and new.capture.time != stored.capture.time:
        return math.inf
    first, second = ((x + w / 2, y + h / 2) for x, y, w, h in (new.box, stored.box))
    shift = math.dist(first, second) / max(new.box[2], stored.box[2], 1)
    elapsed_s = abs(new.offset_s - stored.offset_s)
    if shift > MAX_SHIFT + MAX_SPEED_PER_S * elapsed_s:
        return math.inf
    return shift + elapsed_s + abs(new.start_s - stored.start_s)
