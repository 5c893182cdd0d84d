"""Text for the terminal: tables, times and events."""

import unicodedata
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stream_pca.schemas.events import Event, Sighting


def format_table(rows: Sequence[Sequence[str]]) -> str:
    """Align the cells of `rows` in columns."""
    widths = [max(map(_measure_width, column)) for column in zip(*rows, strict=True)]
    padded_rows = (
        (
            cell + " " * (width - _measure_width(cell))
            for cell, width in zip(row, widths, strict=True)
        )
        for row in rows
    )
    return "\n".join("  ".join(row).rstrip() for row in padded_rows)


def format_local_time(time: float) -> str:
    """Format seconds since the epoch in the local time zone."""
    return datetime.fromtimestamp(time, UTC).astimezone().strftime("%Y-%m-%d %H:%M:%S")


def format_event(event: "Event") -> str:
    """Format `event` as one line."""
    time = format_local_time(event.time)
    if event.event == "sighting":
        return f"{time}  {format_identity(event)}  {format_location(event)}  #{event.id}"
    subject = f"{event.kind} {event.source}" if event.source else event.kind
    return f"{time}  {subject}: {event.message}"


def format_identity(sighting: "Sighting") -> str:
    """Return the name with any score, "stranger" or "stranger (unclear)"."""
    if sighting.name and sighting.labeled:
        return sighting.name
    if sighting.name:
        return f"{sighting.name} ({sighting.score:.2f})"
    return "stranger (unclear)" if sighting.unclear else "stranger"


def format_location(sighting: "Sighting") -> str:
    """Return the file or the source, with the offset if the file is a video."""
    location = sighting.file or sighting.source
    return location if sighting.offset_s is None else f"{location} at {sighting.offset_s:.1f} s"


def _measure_width(text: str) -> int:
    """Count terminal columns. East Asian wide and fullwidth characters occupy two."""
    if text.isascii():
        return len(text)
    return len(text) + sum(unicodedata.east_asian_width(character) in "WF" for character in text)
