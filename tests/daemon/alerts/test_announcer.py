"""The entities and states that Home Assistant gets from the store."""

import json

from stream_pca.records.times import format_iso_time
from tests.daemon.receivers import (
    add_events,
    add_people,
    add_sightings,
    deliver_backlog,
    register_alerts,
    run_dispatcher,
)
from tests.servers import wait_until
from tests.sinks.events import CAMERA, DRIFT, KNOWN, TIME


def read_states(broker):
    """Return the retained state of each discovered entity, by its name."""
    retained = broker.read_retained()
    configs = [json.loads(retained[topic]) for topic in retained if topic.endswith("/config")]
    return {config["name"]: retained.get(config["state_topic"]) for config in configs}


def acquire_leases(recognizer, sources, cameras):
    with recognizer.services.store.write() as tx:
        tx.source_leases.acquire_leases(sources, cameras)


def test_each_sensor_has_an_initial_state_and_only_a_camera_has_a_camera_sensor(recognizer, broker):
    add_events(recognizer, [CAMERA, DRIFT])  # An erasure has since reset the drift monitor.
    acquire_leases(recognizer, ["door", "yard"], ["door", "yard"])
    deliver_backlog(recognizer, mqtt=broker.url)
    acquire_leases(recognizer, ["door", "yard"], ["door"])
    deliver_backlog(recognizer, mqtt=broker.url)
    assert read_states(broker) == {
        "door camera": "ON",
        "door drift": "OFF",
        "door sighting": None,
        "yard drift": "OFF",
        "yard sighting": None,
    }


def test_last_seen_follows_the_latest_visit_that_passes_the_filter(recognizer, broker):
    alert = {"mqtt": broker.url, "only": "known", "sources": "door"}
    register_alerts(recognizer, alert)
    add_people(recognizer, "Ana")
    subscriber = broker.subscribe("stream-pca/+/+/seen")
    changes = [
        {"end_time": TIME + 60},
        {"time": TIME - 999, "end_time": TIME - 999},
        {"end_time": TIME + 999, "source": "yard"},
    ]
    ids = add_events(recognizer, [KNOWN.model_copy(update=each) for each in changes])
    deliver_backlog(recognizer, **alert)
    expected = {"time": format_iso_time(TIME + 60), "source": "door"}
    assert json.loads(read_states(broker)["Ana last seen"]) == expected
    assert all(json.loads(message.payload) == expected for message in subscriber.messages)
    with run_dispatcher(recognizer, is_finishing=False, **alert):
        with recognizer.services.store.write() as tx:
            tx.events.remove_events(ids)
        wait_until(lambda: read_states(broker)["Ana last seen"] is None)


def test_a_narrower_filter_removes_entities_unless_another_receiver_shares_the_topics(
    recognizer, broker
):
    add_people(recognizer, "Ana", "Ben")
    ana, ben = ({"mqtt": broker.url, "names": name} for name in ("ana", "ben"))
    register_alerts(recognizer, ana, ben)
    for alert in (ana, ben):
        deliver_backlog(recognizer, **alert)
    assert {"Ana last seen", "Ben last seen"} <= read_states(broker).keys()
    register_alerts(recognizer, ana)
    deliver_backlog(recognizer, **ana)
    assert read_states(broker).keys() == {"Ana last seen", "door sighting"}


def test_frigate_has_a_camera_sensor_and_its_cameras_have_the_sightings(recognizer, broker):
    acquire_leases(recognizer, ["frigate"], ["frigate"])
    (sighting_id,) = add_sightings(recognizer, 1, "drive")
    with recognizer.services.store.write() as tx:
        tx.frigate_objects.add_object("frigate", "1-a", sighting_id, TIME)
    deliver_backlog(recognizer, mqtt=broker.url, sources=["frigate", "drive"])
    assert read_states(broker).keys() == {"frigate camera", "drive sighting", "drive drift"}
