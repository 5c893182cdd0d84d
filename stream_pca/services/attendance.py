"""The first and last time at which each enrolled person was seen, per local day."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta, tzinfo

from stream_pca.errors import UsageError
from stream_pca.records.attendance import Attendance
from stream_pca.records.collation import compute_sort_key
from stream_pca.records.names import normalize_name
from stream_pca.records.times import convert_to_datetime, convert_to_timestamp, load_time_zone
from stream_pca.storage import Store, Transaction
from stream_pca.storage.repositories.sighting_log import VisitSummary

_RESOLUTION_S = 0.001
"""A visit that continues past the end of a day is last seen this long before it."""


@dataclass(frozen=True, eq=False)
class AttendanceService:
    """Aggregates the named sightings, with one query per day that has events."""

    store: Store

    def get_attendance(
        self,
        since: date | None,
        until: date | None,
        name: str | None,
        time_zone: str | tzinfo | None,
    ) -> list[Attendance]:
        """Return the rows that `Recognizer.get_attendance` describes, by date and then name."""
        zone = load_time_zone(time_zone)
        min_time, max_time = _convert_range(since, until, zone)
        rows = []
        with self.store.read() as tx:
            person_id = None if name is None else tx.people.get_id(normalize_name(name))
            days = list(_iterate_days(tx, min_time, max_time, zone))
            person_ids = {each.person_id for _, summaries in days for each in summaries}
            names = tx.people.get_names(list(person_ids))
        sort_keys = {key: compute_sort_key(value) for key, value in names.items()}
        for day, summaries in days:
            for each in sorted(summaries, key=lambda each: sort_keys[each.person_id]):
                if person_id in (None, each.person_id):
                    first_seen = convert_to_datetime(each.min_time, zone)
                    last_seen = convert_to_datetime(each.max_end_time, zone)
                    person = names[each.person_id]
                    rows.append(Attendance(day, person, first_seen, last_seen, each.visit_count))
        return rows


def _convert_range(
    since: date | None, until: date | None, zone: tzinfo | None
) -> tuple[float, float]:
    min_time = -math.inf if since is None else convert_to_timestamp(since, zone)
    max_time = math.inf if until is None else convert_to_timestamp(until, zone)
    if min_time > max_time:
        raise UsageError(f"since={since} is after until={until}")
    if since and min_time == max_time:
        day = date(since.year, since.month, since.day)
        if day < date.max and convert_to_timestamp(day, zone) == min_time:
            max_time = convert_to_timestamp(day + timedelta(days=1), zone)
    return min_time, max_time


def _iterate_days(
    tx: Transaction, min_time: float, max_time: float, zone: tzinfo | None
) -> Iterator[tuple[date, list[VisitSummary]]]:
    """Yield each day that has events, with its visits clipped to the day and to the range."""
    log, start = tx.sighting_log, min_time
    open_visits = log.list_open_visits(start) if start > -math.inf else []
    while True:
        next_time = start if open_visits else log.find_next_time(start)
        if next_time is None or next_time >= max_time:
            return
        start, day = next_time, convert_to_datetime(next_time, zone).date()
        end = min(max_time, _find_next_midnight(start, day, zone))
        summaries = {each.person_id: each for each in log.summarize_visits(start, end)}
        for person_id, end_time in open_visits:
            *_, max_end_time, count = summaries.get(person_id, (end_time, 0))
            summaries[person_id] = VisitSummary(
                person_id, start, max(end_time, max_end_time), count + 1
            )
        clipped = [
            each._replace(
                max_end_time=max(each.min_time, min(each.max_end_time, end - _RESOLUTION_S))
            )
            for each in summaries.values()
        ]
        yield day, clipped
        last_end_time = max((each.max_end_time for each in summaries.values()), default=end)
        open_visits = log.list_open_visits(end, last_end_time) if last_end_time > end else []
        start = end


def _find_next_midnight(time: float, day: date, zone: tzinfo | None) -> float:
    """A day has 23 or 25 hours when clocks change, and its midnight may be skipped or repeated."""
    midnight = convert_to_timestamp(day + timedelta(days=1), zone)
    # A time within a microsecond of midnight is rounded, and a clock may go back across midnight.
    return midnight if midnight > time else convert_to_timestamp(day + timedelta(days=2), zone)
