"""When a file was recorded, and where in it each stored sighting lies."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple


class TimeSource(StrEnum):
    """Where a capture time was read, in order of precedence. The values appear in JSON."""

    START = "start"
    EXIF = "exif"
    CONTAINER = "container"
    FILE_NAME = "file_name"
    MODIFIED = "modified"
    PROCESSED = "processed"

    def precedes(self, other: "TimeSource") -> bool:
        """Return whether this source overrides `other`."""
        members = list(TimeSource)
        return members.index(self) < members.index(other)


class CaptureTime(NamedTuple):
    """The time of a photo or of a video's first frame, in seconds since the epoch."""

    time: float
    source: TimeSource


@dataclass(frozen=True)
class FileSighting:
    """The position of a sighting in a file. The offsets of a photo are 0."""

    group_id: bytes
    capture: CaptureTime
    start_s: float
    end_s: float
    offset_s: float
    """The offset of the frame that `box` refers to."""
    box: tuple[int, int, int, int]
    was_named: bool
    """Whether a run of the file identified a person. The user may have corrected that since."""
    event_id: int | None = None
    """None before the sighting is stored, and after `forget` has erased it."""
