"""`names`, `max_age_s` with its summary, and the defaults of a phone."""

import pytest

from stream_pca import Daemon, Recognizer, Settings
from stream_pca.daemon.alerts.summary import DEBOUNCE_S, MIN_SUMMARY_INTERVAL_S
from tests.daemon.receivers import (
    add_events,
    add_people,
    add_sightings,
    deliver_backlog,
    get_receiver_statuses,
    register_alerts,
    run_dispatcher,
)
from tests.servers import wait_until
from tests.sinks.events import CAMERA, DRIFT, REBUILD, STRANGER

DAY_S = 86_400


def add_visits(recognizer, person_ids, time):
    sightings = [
        STRANGER.model_copy(update={"person_id": each, "time": time}) for each in person_ids
    ]
    return add_events(recognizer, sightings)


@pytest.mark.parametrize(
    ("only", "expected"),
    [(None, ["Zoë Groß"]), (["known", "strangers", "camera"], ["Zoë Groß", None, "camera"])],
)
def test_names_ignores_case_and_passes_other_kinds_only_on_request(
    recognizer, webhook, clock, only, expected
):
    alert = {"webhook": webhook.url, "names": "ZOE\u0308 GROSS", "only": only}
    person_ids = add_people(recognizer, "Zoë Groß", "Ben")
    register_alerts(recognizer, alert)
    add_visits(recognizer, [*person_ids, None], clock.now)
    add_events(recognizer, [CAMERA])
    assert get_receiver_statuses(recognizer)[0].backlog == len(expected)
    deliver_backlog(recognizer, **alert)
    assert [payload.get("name", payload["event"]) for payload in webhook.accepted] == expected


def test_names_follows_a_rename_until_another_person_has_the_name(recognizer, webhook, clock):
    alert = {"webhook": webhook.url, "names": ["Ana"]}
    register_alerts(recognizer, alert)
    person_ids = add_people(recognizer, "Ana", "Ben")
    for person_id, name in zip(person_ids, ["Anna", "ana"], strict=True):
        with recognizer.services.store.write() as tx:
            tx.people.rename_person(person_id, name)
        add_visits(recognizer, person_ids, clock.now)
        deliver_backlog(recognizer, **alert)
    assert [payload["name"] for payload in webhook.accepted] == ["Anna", "ana"]


def test_an_unknown_name_is_reported_and_no_name_is_stored(recognizer, webhook, caplog, tmp_path):
    add_people(recognizer, "Benjamin")
    register_alerts(recognizer, {"webhook": webhook.url, "names": ["benjamin", "Xanthippe"]})
    (record,) = caplog.records
    assert "Xanthippe" in record.args
    stored = b"".join(path.read_bytes() for path in (tmp_path / "store").glob("store.sqlite*"))
    assert b"Benjamin" in stored and b"xanthippe" not in stored.lower()


def test_a_phone_gets_no_rebuild_and_no_camera_start(recognizer, ntfy, clock):
    register_alerts(recognizer, {"apprise": ntfy.url})
    healthy = CAMERA.model_copy(update={"healthy": True})
    events = [healthy, REBUILD, CAMERA, healthy, healthy, DRIFT]
    add_events(recognizer, [each.model_copy(update={"time": clock.now}) for each in events])
    deliver_backlog(recognizer, apprise=ntfy.url)
    assert ntfy.get_titles() == [
        "Camera door is down",
        "Camera door has recovered",
        "The image of yard has changed",
    ]


def test_old_events_reach_a_phone_as_one_summary_and_a_file_in_full(
    recognizer, ntfy, tmp_path, clock
):
    alerts = [{"apprise": ntfy.url}, {"file": tmp_path / "events"}]
    register_alerts(recognizer, *alerts)
    (ana,) = add_people(recognizer, "Ana")
    add_visits(recognizer, [ana] * 130, clock.now - 3 * DAY_S)
    add_visits(recognizer, [ana], clock.now)
    add_visits(recognizer, [None] * 10, clock.now - DAY_S)
    for alert in alerts * 2:
        deliver_backlog(recognizer, **alert)
    assert ntfy.get_titles() == ["Ana at door", "Summary of 140 earlier alerts"]
    assert ntfy.accepted[1].body.splitlines()[1:] == [
        "Ana: 130 sightings",
        "Strangers: 10 sightings",
    ]
    assert len((tmp_path / "events").read_text().splitlines()) == 141


def test_a_webhook_with_max_age_s_skips_old_events_without_a_summary(recognizer, webhook):
    alert = {"webhook": webhook.url, "max_age_s": 600}
    register_alerts(recognizer, alert)
    add_sightings(recognizer, 2, age_s=700)
    expected_ids = add_sightings(recognizer, 1, age_s=500)
    deliver_backlog(recognizer, **alert)
    (status,) = get_receiver_statuses(recognizer)
    assert (webhook.get_accepted_ids(), status.skipped_count) == (expected_ids, 2)


def test_events_that_age_during_an_outage_become_one_summary(ntfy, clock):
    ntfy.respond = lambda _: 503
    settings = Settings(features="gradients", alerts=[{"apprise": ntfy.url}])
    with Recognizer(settings=settings, clock=clock) as recognizer, Daemon(recognizer):
        for expected_count in (20, 40):
            add_visits(recognizer, [None] * 20, clock.now)
            wait_until(lambda: get_receiver_statuses(recognizer)[0].error)
            clock.now += 1000
            wait_until(
                lambda count=expected_count: (
                    get_receiver_statuses(recognizer)[0].skipped_count == count
                )
            )
        assert get_receiver_statuses(recognizer)[0].backlog == 40
        ntfy.respond = lambda _: 200
        wait_until(lambda: not get_receiver_statuses(recognizer)[0].backlog)
    assert ntfy.get_titles() == ["Summary of 40 earlier alerts"]


def test_a_pending_summary_survives_a_restart_and_omits_an_erased_person(recognizer, ntfy, clock):
    register_alerts(recognizer, {"apprise": ntfy.url})
    ana, ben = add_people(recognizer, "Ana", "Ben")
    add_visits(recognizer, [ana, ben, ben], clock.now - DAY_S)
    ntfy.respond = lambda _: 503
    with run_dispatcher(recognizer, apprise=ntfy.url):
        wait_until(lambda: get_receiver_statuses(recognizer)[0].error)
    with recognizer.services.store.write() as tx:
        tx.people.remove_person(ana)
    ntfy.respond = lambda _: 200
    deliver_backlog(recognizer, apprise=ntfy.url)
    (summary,) = ntfy.accepted
    assert summary.body.splitlines()[1:] == ["Ben: 2 sightings"]


def test_an_archive_delays_no_live_alert_and_its_summaries_are_rate_limited(ntfy, clock):
    settings = Settings(features="gradients", alerts=[{"apprise": ntfy.url}])
    with Recognizer(settings=settings, clock=clock) as recognizer, Daemon(recognizer):

        def process_recording():
            expected_count = len(ntfy.accepted) + 1
            add_visits(recognizer, [None] * 2, clock.now - DAY_S)
            add_visits(recognizer, [None], clock.now)
            wait_until(lambda: len(ntfy.accepted) == expected_count)

        process_recording()
        process_recording()
        clock.now += DEBOUNCE_S + 1
        wait_until(lambda: len(ntfy.accepted) == 3)
        for _ in range(3):
            process_recording()
            clock.now += DEBOUNCE_S + 1
        clock.now += MIN_SUMMARY_INTERVAL_S
        wait_until(lambda: len(ntfy.accepted) == 7)
    summaries = [title for title in ntfy.get_titles() if title != "Stranger at door"]
    assert summaries == ["Summary of 4 earlier alerts", "Summary of 6 earlier alerts"]
