import time

import pytest

from stream_pca.records.receivers import AlertSummary
from stream_pca.sinks.messages import format_event, format_ordinal, format_summary
from tests.sinks.events import CAMERA, EVENTS, KNOWN, STRANGER, TIME


@pytest.fixture(autouse=True)
def _set_time_zone():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("age_s", "expected"),
    [
        (5, "Sun 1 Mar, 16:00"),
        (600, "Sun 1 Mar, 16:00 (10 minutes ago)"),
        (400 * 86_400, "Sun 1 Mar 2026, 16:00 (400 days ago)"),
    ],
)
def test_a_message_has_the_local_time_and_the_age_of_a_late_event(age_s, expected):
    assert format_event(KNOWN, TIME + age_s).body.splitlines()[-1] == expected


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"visit_number": 1}, "Stranger at door"),
        ({"visit_number": 3}, "Stranger at door (third visit)"),
        ({"unclear": True}, "Someone at door"),
    ],
)
def test_the_title_of_a_stranger(fields, expected):
    assert format_event(STRANGER.model_copy(update=fields), TIME).title == expected


def test_ordinals():
    expected = ["second", "tenth", "11th", "13th", "21st", "22nd", "103rd", "112th"]
    assert list(map(format_ordinal, [2, 10, 11, 13, 21, 22, 103, 112])) == expected


def test_each_kind_of_event_has_its_own_title():
    events = [*EVENTS, CAMERA.model_copy(update={"healthy": True})]
    assert len({format_event(event, TIME).title for event in events}) == len(events)


def test_a_summary_of_many_people_lists_the_most_frequent():
    counts_by_name = {f"Person {count}": count for count in range(1, 15)}
    summary = AlertSummary(108, TIME, TIME + 86_400, counts_by_name, 2, {("camera", "door"): True})
    title, body, _ = format_summary(summary, TIME + 3 * 86_400)
    period, *lines = body.splitlines()
    assert "108" in title and "1 Mar" in period and "2 Mar" in period
    assert lines[0] == "Person 14: 14 sightings"
    assert lines[10:12] == ["4 other people: 10 sightings", "Strangers: 2 sightings"]
    assert "door" in lines[12]
