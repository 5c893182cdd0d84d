import random
from collections import defaultdict
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from stream_pca.errors import NotFoundError, UsageError
from stream_pca.services.attendance import AttendanceService
from tests.storage.stores import add_person, create_sighting
from tests.time_zones import berlin_time_zone  # noqa: F401


def parse_time(text):
    return datetime.fromisoformat(text).timestamp()


def add_visits(store, visits):
    """Each visit is a name or None, a start time and an end time."""
    with store.write() as tx:
        ids = {name: name and add_person(tx, name) for name in {each[0] for each in visits}}
        for name, time, end_time in visits:
            tx.events.add_event(create_sighting(person_id=ids[name], time=time, end_time=end_time))


def list_rows(store, since=None, until=None, name=None, time_zone=None):
    return [
        (
            f"{row.date:%m-%d} {row.name}",
            row.first_seen.strftime("%H:%M%z"),
            row.last_seen.strftime("%H:%M%z"),
            row.visit_count,
        )
        for row in AttendanceService(store).get_attendance(since, until, name, time_zone)
    ]


@pytest.mark.usefixtures("berlin_time_zone")
def test_visits_are_split_at_local_midnight_across_a_clock_change(store):
    visits = [
        ("Ben", "10-26T22:30", "10-26T23:00"),  # ends exactly at midnight, after a 25-hour day
        ("ana", "10-25T21:30", "10-25T22:30"),
        ("ana", "10-26T01:10", "10-26T01:20"),
        (None, "10-26T12:00", "10-26T12:00"),
        ("Ben", "10-26T00:50", "10-26T00:55"),
    ]
    add_visits(store, [(n, *(parse_time(f"2025-{t}Z") for t in times)) for n, *times in visits])
    first_day = [("10-25 ana", "23:30+0200", "23:59+0200", 1)]
    second_day = [
        ("10-26 ana", "00:00+0200", "02:20+0100", 2),
        ("10-26 Ben", "02:50+0200", "23:59+0100", 2),
    ]
    day = date(2025, 10, 26)
    assert list_rows(store) == first_day + second_day
    assert list_rows(store, day) == list_rows(store, day, day) == second_day
    assert list_rows(store, until=day) == first_day
    assert list_rows(store, name="BEN") == second_day[1:]
    assert list_rows(store, day, name="ana", time_zone="Asia/Kolkata") == [
        ("10-26 ana", "03:00+0530", "06:50+0530", 2)
    ]
    for arguments in {"time_zone": "../etc"}, {"since": day, "until": date.min}, {"since": "7d"}:
        with pytest.raises(UsageError):
            list_rows(store, **arguments)
    with pytest.raises(NotFoundError):
        list_rows(store, name="Cy")


def test_random_visits_match_a_minute_by_minute_count(store):
    """In Santiago, clocks skipped the midnight of 2025-09-07."""
    rng, zone = random.Random(0), ZoneInfo("America/Santiago")
    origin, visits = parse_time("2025-09-03T00:00:30Z"), []
    for _ in range(40):
        time = origin + 60 * rng.randrange(9 * 1440)
        visits.append((rng.choice("ABC"), time, time + 60 * rng.choice([0, 5, 600, 3000])))
    add_visits(store, visits)
    since, until = date(2025, 9, 5), date(2025, 9, 10)
    times, visit_indexes = defaultdict(list), defaultdict(set)
    for index, (name, time, end_time) in enumerate(visits):
        for minute_time in range(int(time), int(end_time) + 1, 60):
            if since <= (day := datetime.fromtimestamp(minute_time, zone).date()) < until:
                times[day, name].append(minute_time)
                visit_indexes[day, name].add(index)
    rows = AttendanceService(store).get_attendance(since, until, None, zone)
    assert [(row.date, row.name) for row in rows] == sorted(times)
    assert rows[-1].date == until - timedelta(days=1)
    for row in rows:
        key = row.date, row.name
        assert row.visit_count == len(visit_indexes[key])
        assert row.first_seen.date() == row.last_seen.date() == row.date
        assert 0 <= min(times[key]) - row.first_seen.timestamp() <= 30
        assert 0 <= row.last_seen.timestamp() - max(times[key]) <= 30
