"""The capture time of a photo or a video: the first plausible time, in order of precedence."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime
from io import BytesIO
from pathlib import Path

from stream_pca.errors import InputError, UsageError
from stream_pca.records.capture import CaptureTime, TimeSource
from stream_pca.records.times import convert_to_timestamp, format_iso_time
from stream_pca.services.inputs import MediaInput
from stream_pca.sources import Video, open_regular_file
from stream_pca.sources.file_name_times import parse_path_times
from stream_pca.sources.metadata_times import read_container_times, read_exif_times

MIN_CAPTURE_TIME = datetime(1981, 1, 1, tzinfo=UTC).timestamp()
"""Excludes the epochs of QuickTime (1904), Unix (1970) and FAT (1980), at which a clock starts."""

MAX_CLOCK_SKEW_S = 300.0
"""How far a camera's clock may be ahead, before its time counts as being in the future."""

_RESET_DATE = date(2000, 1, 1)
"""Where the clock of many cameras restarts after a power loss."""


def convert_start_time(start: datetime | None, input_count: int, now: float) -> float | None:
    """Return the user's `start` in seconds since the epoch. A naive `start` is in local time.

    Raises `UsageError` if `start` is implausible, or if `input_count` is not 1.
    """
    if start is None:
        return None
    if input_count != 1:
        raise UsageError("start applies to exactly one source, which must be a photo or video file")
    if not MIN_CAPTURE_TIME <= (time := convert_to_timestamp(start)) <= now + MAX_CLOCK_SKEW_S:
        raise UsageError(f"start={start} must be between 1981 and now, {format_iso_time(now)}")
    return time


def read_capture_time(media: MediaInput, video: Video | None, now: float) -> CaptureTime:
    """Return the capture time of `media`, which is open as `video` unless it is a photo."""
    modified_time = None
    if isinstance(media.content, Path):
        with suppress(OSError):
            modified_time = media.content.stat().st_mtime
    for moment, source in _iterate_recorded_times(media, video):
        with suppress(UsageError):
            time = _resolve_repeated_hour(moment, modified_time, video)
            if _is_plausible(time, now) and moment.date() != _RESET_DATE:
                return CaptureTime(time, source)
    # A recorder last writes to a video at its end, and no frame is later than now.
    duration_s = video.measure_duration_s() if video else 0
    if modified_time is not None and _is_plausible(modified_time, now):
        return CaptureTime(modified_time - duration_s, TimeSource.MODIFIED)
    return CaptureTime(now - duration_s, TimeSource.PROCESSED)


def _iterate_recorded_times(
    media: MediaInput, video: Video | None
) -> Iterator[tuple[datetime, TimeSource]]:
    content = media.content
    if video:
        for moment in read_container_times(video.tags, video.duration_s or 0):
            yield moment, TimeSource.CONTAINER
    elif isinstance(content, Path | bytes):
        opened = open_regular_file(content) if isinstance(content, Path) else BytesIO(content)
        with suppress(InputError), opened as file:
            yield from ((moment, TimeSource.EXIF) for moment in read_exif_times(file))
    if isinstance(content, Path):
        yield from ((each, TimeSource.FILE_NAME) for each in parse_path_times(content.absolute()))


def _resolve_repeated_hour(
    moment: datetime, modified_time: float | None, video: Video | None
) -> float:
    """When clocks go back, a naive time denotes two instants. The modification time selects one."""
    first, second = (convert_to_timestamp(moment.replace(fold=fold)) for fold in (0, 1))
    if second <= first or modified_time is None:
        return first
    estimate = modified_time - (video.measure_duration_s() if video else 0)
    return second if abs(estimate - second) < (second - first) / 2 else first


def _is_plausible(time: float, now: float) -> bool:
    # A host whose own clock is unset cannot tell what is in the future.
    return time >= MIN_CAPTURE_TIME and (time <= now + MAX_CLOCK_SKEW_S or now < MIN_CAPTURE_TIME)
