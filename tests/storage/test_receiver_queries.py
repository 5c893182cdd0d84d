"""The queries behind alert filters and summaries, on both databases."""

from dataclasses import replace

from stream_pca.records.receivers import IdRange, Receiver
from tests.sinks.events import CAMERA, STRANGER, TIME

RECEIVER = Receiver("apprise-0", "apprise", "ntfy://***", "destination", ("known",), (), ("ANA",))


def test_the_backlog_includes_the_selected_events_that_await_a_summary(store):
    with store.write() as tx:
        person_ids = [tx.people.find_or_add_person(name) for name in ("Ana", "Ben")]
        sightings = [STRANGER.model_copy(update={"person_id": each}) for each in person_ids * 3]
        ids = [tx.events.add_event(sighting).id for sighting in sightings]
        tx.receivers.register_receiver(RECEIVER, ids[3])
        tx.receivers.record_skipped_events(RECEIVER.key, 1, [IdRange(0, ids[1])])
        for delivered_at in (TIME, None):
            tx.receivers.record_attempts(
                RECEIVER.key, failures=0, rejections=0, delivered_at=delivered_at, error=None
            )
    with store.read() as tx:
        (status,) = tx.receivers.list_statuses()
        assert tx.receivers.get_summary_ranges(RECEIVER.key) == [(0, ids[1])]
        assert not tx.receivers.is_destination_shared(RECEIVER)
        assert tx.receivers.is_destination_shared(replace(RECEIVER, key="apprise-1"))
    assert (status.backlog, status.skipped_count, status.delivered_at) == (2, 1, TIME)


def test_a_recovery_follows_a_failure_of_the_same_camera(store):
    changes = [("door", True), ("door", False), ("yard", True), ("door", True), ("door", True)]
    with store.write() as tx:
        events = [
            tx.events.add_event(CAMERA.model_copy(update={"source": source, "healthy": healthy}))
            for source, healthy in changes
        ]
        recoveries = [
            each for each in events if tx.receivers.is_camera_recovery(each.source, each.id)
        ]
        assert list(tx.receivers.list_frigate_cameras()) == []
    assert recoveries == [events[3]]
