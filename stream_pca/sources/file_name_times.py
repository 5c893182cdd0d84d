"""Timestamps in the paths that recorders, cameras and phones write."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from pathlib import PurePath

_DATE = r"(?<!\d)(?P<year>(?:19|20)\d\d)[-_./]?(?P<month>\d\d)[-_./]?(?P<day>\d\d)"

_NAME_PATTERN = re.compile(
    _DATE + r"(?P<separator>[-_. T]{0,3}|[ _]at[ _])"
    r"(?P<hour>\d\d|(?<=[ _])\d(?=[.:]\d\d[.:]))(?P<colon>[-_.:h]?)(?P<minute>\d\d)"
    r"(?:(?:(?P=colon)|m)(?P<second>\d\d)(?:(?:\.|(?=\d{3}(?:\d{3})?(?!\d)))(?P<fraction>\d{1,6}))?)?"
    r"(?!\d)(?:\s?(?P<meridiem>[AP]M)(?![a-z]))?"
    r"(?P<zone>(?:Z|[-_ ]?UTC)(?![a-z]|[-+]\d\d?:)|[-+](?:0\d|1[0-4])[:_]?(?:00|30|45)(?!\d))?",
    re.IGNORECASE,
)
"""Year first, as Hikvision, Dahua, Reolink, motion, dashcams, Android and macOS write it."""

_EPOCH_PATTERN = re.compile(
    r"(?<![^\W_])(1[4-9]\d{8}|2[01]\d{8})(?:(\d{3})|\.(\d{1,6}))?(?![^\W_])"
)
"""Seconds or milliseconds since the epoch, from 2014 to 2039, as in Frigate's event ids."""

_FRIGATE_PATTERN = re.compile(
    _DATE + r"/(?P<hour>\d\d)/[^/]+/(?P<minute>\d\d)\.(?P<second>\d\d)\.mp4$"
)
"""A segment of Frigate's recordings, in UTC: 2027-01-31/18/door/30.00.mp4."""

_DATE_DIRECTORY_PATTERN = re.compile(
    _DATE + r"/(?:\d+/(?:dav|jpg)/(?:\d\d/(?=\d\d\.\d\d\.))?)?"
    r"(?P<hour>\d\d)(?P<colon>[-_.:/]?)(?P<minute>\d\d)(?:(?P=colon)|\.)(?P<second>\d\d)(?!\d)[^/]*$"
)
"""motionEye's 2027-01-31/18-30-00.mp4, and Dahua's 2027-01-31/001/jpg/18/30/00[M].jpg."""

_UTC_PREFIX = "PXL_"
"""The camera of Pixel phones names its files in UTC."""


def parse_path_times(path: PurePath) -> Iterator[datetime]:
    """Yield the times that `path` may denote, most likely first. A naive time is local.

    A date without a time of day is not a timestamp, nor is a date with the year last, in which the
    order of day and month is ambiguous.
    """
    name_zone = UTC if path.name.startswith(_UTC_PREFIX) else None
    for match in _NAME_PATTERN.finditer(path.name):
        # Without separators, twelve digits are as likely to be a counter.
        if match["second"] or match["colon"]:
            yield from _convert_match(match, name_zone)
    for match in _EPOCH_PATTERN.finditer(path.name):
        yield datetime.fromtimestamp(float(f"{match[1]}.{match[2] or match[3] or 0}"), UTC)
    for pattern, zone in (_FRIGATE_PATTERN, UTC), (_DATE_DIRECTORY_PATTERN, None):
        if found := pattern.search(path.as_posix()):
            yield from _convert_match(found, zone)


def _convert_match(match: re.Match[str], zone: tzinfo | None) -> Iterator[datetime]:
    """Yield the time of `match`, or nothing if its fields are out of range."""
    fields = match.groupdict("")
    year, month, day, hour, minute, second = (
        int(fields[name] or 0) for name in ("year", "month", "day", "hour", "minute", "second")
    )
    if meridiem := fields.get("meridiem", "").upper():
        hour = hour % 12 + 12 * (meridiem == "PM")
    suffix = fields.get("zone", "")
    if suffix[-1:].isalpha():
        zone = UTC
    elif suffix.startswith("+") or (suffix and fields["separator"] == "T"):  # else a counter
        offset = timedelta(hours=int(suffix[1:3]), minutes=int(suffix[-2:]))
        zone = timezone(offset if suffix[0] == "+" else -offset)
    microsecond = int(fields.get("fraction", "").ljust(6, "0"))
    with suppress(ValueError):
        yield datetime(year, month, day, hour, minute, second, microsecond, zone)
