"""Conversions between timestamps, local dates and ISO 8601 text."""

from collections.abc import Iterable
from datetime import UTC, date, datetime, tzinfo
from functools import cache
from math import floor
from zoneinfo import ZoneInfo

from stream_pca.errors import UsageError

_OFFSET_STEP_MS = 900_000
"""UTC offsets, and the instants at which they change, are multiples of a quarter of an hour."""

_ROUNDING_MS = 0.0005
"""A time is rounded to the microsecond, and then truncated to the millisecond."""


def format_iso_time(time: float, time_zone: tzinfo | None = None) -> str:
    """Format seconds since the epoch as ISO 8601 with the UTC offset, by default in local time."""
    truncated = floor(time * 1000 + _ROUNDING_MS) / 1000
    return convert_to_datetime(truncated, time_zone).isoformat(timespec="milliseconds")


def format_iso_times(times: Iterable[float], time_zone: tzinfo | None = None) -> list[str]:
    """Return `format_iso_time` of each of `times`. For nearby times it is several times as fast."""
    seconds, milliseconds = _create_digit_tables()

    @cache
    def split_step(step_ms: int) -> tuple[str, int, str]:
        text = format_iso_time(step_ms / 1000, time_zone)
        return text[:14], 60 * int(text[14:16]), text[23:]

    texts, step_ms = [], 0
    hour, first_second, offset = split_step(step_ms)
    for time in times:
        elapsed_ms = floor(time * 1000 + _ROUNDING_MS) - step_ms
        if not 0 <= elapsed_ms < _OFFSET_STEP_MS:
            step_count, elapsed_ms = divmod(elapsed_ms, _OFFSET_STEP_MS)
            step_ms += step_count * _OFFSET_STEP_MS
            hour, first_second, offset = split_step(step_ms)
        second = seconds[first_second + elapsed_ms // 1000]
        texts.append(f"{hour}{second}{milliseconds[elapsed_ms % 1000]}{offset}")
    return texts


def convert_to_datetime(time: float, time_zone: tzinfo | None = None) -> datetime:
    """Convert seconds since the epoch to an aware time in `time_zone`, by default local time."""
    return datetime.fromtimestamp(time, UTC).astimezone(time_zone)


def convert_to_timestamp(moment: date, time_zone: tzinfo | None = None) -> float:
    """Convert a time, or the start of a date, to seconds since the epoch.

    A date or a naive `datetime` is in `time_zone`, by default in local time. Raises `UsageError`
    for another type, or for a year that the platform cannot represent.
    """
    if not isinstance(moment, date):
        raise UsageError(f"expected a date or a datetime, got {moment!r}")
    if not isinstance(moment, datetime):
        moment = datetime(moment.year, moment.month, moment.day)  # noqa: DTZ001
    try:
        return moment.replace(tzinfo=moment.tzinfo or time_zone).timestamp()
    except (ValueError, OverflowError, OSError):
        raise UsageError(f"the time {moment.isoformat()} is out of range") from None


def load_time_zone(time_zone: str | tzinfo | None) -> tzinfo | None:
    """Resolve an IANA name such as "Europe/Berlin". Raises `UsageError` if it is unknown."""
    if not isinstance(time_zone, str):
        return time_zone
    try:
        return ZoneInfo(time_zone)
    except (KeyError, ValueError, OSError):
        message = f"time_zone must be an IANA name such as Europe/Berlin, got {time_zone!r:.60}"
        raise UsageError(message) from None


@cache
def _create_digit_tables() -> tuple[list[str], list[str]]:
    minutes_and_seconds = [f"{second // 60:02}:{second % 60:02}" for second in range(3600)]
    return minutes_and_seconds, [f".{millisecond:03}" for millisecond in range(1000)]
