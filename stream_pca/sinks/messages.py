"""The title and the body of a notification, as plain text in local time."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from stream_pca.records.collation import compute_sort_key
from stream_pca.records.counts import format_count
from stream_pca.records.receivers import AlertSummary
from stream_pca.schemas.events import CameraEvent, DriftEvent, RebuildEvent, Sighting
from stream_pca.sinks.base import OutgoingEvent

MIN_REPORTED_DELAY_S = 120.0
"""A notification that is at least this late states its age."""

MAX_SUMMARY_NAMES = 10
"""With more, a summary would exceed the length that some services accept."""

_ORDINAL_WORDS = (
    "first",
    "second",
    "third",
    "fourth",
    "fifth",
    "sixth",
    "seventh",
    "eighth",
    "ninth",
    "tenth",
)

# Line breaks would end an email header, and surrogates cannot be encoded.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


class Message(NamedTuple):
    """One notification. `severity` is a value of `apprise.NotifyType`."""

    title: str
    body: str
    severity: Literal["info", "success", "warning"] = "info"


def format_event(event: OutgoingEvent, now: float) -> Message:
    """Return the notification for `event`. `now` is in seconds since the epoch."""
    title, body, severity = _describe_event(event)
    time = _format_time(event.time, now)
    if (age_s := now - event.time) >= MIN_REPORTED_DELAY_S:
        time += f" ({_format_duration(age_s)} ago)"
    return Message(_sanitize_line(title), f"{_sanitize_line(body)}\n{time}", severity)


def format_summary(summary: AlertSummary, now: float) -> Message:
    """Return the one notification that replaces the events of `summary`."""
    first, last = _format_time(summary.first_time, now), _format_time(summary.last_time, now)
    lines = [f"Not live. From {first}" + ("" if first == last else f" to {last}") + ":"]
    lines += _format_sighting_counts(summary.counts_by_name)
    if summary.stranger_count:
        lines.append(f"Strangers: {format_count(summary.stranger_count, 'sighting')}")
    for (kind, source), has_problem in sorted(summary.problems.items()):
        state = "a problem was last reported" if has_problem else "had a problem, and recovered"
        lines.append(f"{kind.capitalize()} at {source}: {state}")
    title = f"Summary of {format_count(summary.event_count, 'earlier alert')}"
    return Message(title, "\n".join(map(_sanitize_line, lines)))


def format_ordinal(number: int) -> str:
    """Return "third" for 3, and digits above ten, such as "22nd"."""
    if 1 <= number <= len(_ORDINAL_WORDS):
        return _ORDINAL_WORDS[number - 1]
    last_digit = 0 if number % 100 in (11, 12, 13) else number % 10
    return str(number) + {1: "st", 2: "nd", 3: "rd"}.get(last_digit, "th")


def _describe_event(event: OutgoingEvent) -> Message:
    if isinstance(event, Sighting):
        return _describe_sighting(event)
    if isinstance(event, CameraEvent):
        if event.healthy:
            body = f"The camera {event.source} is sending frames again."
            return Message(f"Camera {event.source} has recovered", body, "success")
        body = f"The camera {event.source} is not working: {event.message}"
        return Message(f"Camera {event.source} is down", body, "warning")
    if isinstance(event, DriftEvent):
        if event.drifting:
            return Message(f"The image of {event.source} has changed", event.message, "warning")
        return Message(f"The image of {event.source} is normal", event.message, "success")
    if isinstance(event, RebuildEvent):
        return Message(f"Rebuild {'completed' if event.accepted else 'discarded'}", event.message)
    return Message("Test alert", event.message)


def _describe_sighting(sighting: Sighting) -> Message:
    name, source = sighting.name, sighting.source
    if name is not None:
        return Message(f"{name} at {source}", f"{name} was seen at {source}.")
    if sighting.unclear:
        body = f"Someone was seen at {source}. The face was too unclear to identify."
        return Message(f"Someone at {source}", body)
    title, body = f"Stranger at {source}", f"A stranger was seen at {source}."
    if sighting.visit_number and sighting.visit_number > 1:
        visit = f"{format_ordinal(sighting.visit_number)} visit"
        title, body = f"{title} ({visit})", f"{body} This is their {visit}."
    return Message(title, body, "warning")


def _format_sighting_counts(counts_by_name: Mapping[str, int]) -> list[str]:
    ranked = sorted(counts_by_name.items(), key=lambda item: (-item[1], compute_sort_key(item[0])))
    if len(omitted := ranked[MAX_SUMMARY_NAMES:]) > 1:
        total_count = sum(count for _, count in omitted)
        ranked[MAX_SUMMARY_NAMES:] = [(f"{len(omitted):,} other people", total_count)]
    return [f"{name}: {format_count(count, 'sighting')}" for name, count in ranked]


def _format_time(time: float, now: float) -> str:
    local, today = (datetime.fromtimestamp(each, UTC).astimezone() for each in (time, now))
    year = "" if local.year == today.year else f" {local.year}"
    return f"{local:%a} {local.day} {local:%b}{year}, {local:%H:%M}"


def _format_duration(duration_s: float) -> str:
    """Return whole days, hours or minutes: the largest unit of which there are at least two."""
    for unit, unit_s in (("day", 86_400), ("hour", 3600)):
        if duration_s >= 2 * unit_s:
            return format_count(int(duration_s // unit_s), unit)
    return format_count(int(duration_s // 60), "minute")


def _sanitize_line(text: str) -> str:
    return _UNPRINTABLE.sub("?", text)
