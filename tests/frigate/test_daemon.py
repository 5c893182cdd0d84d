"""A daemon whose only source is Frigate, with a real broker and the stand-in."""

from contextlib import contextmanager
from itertools import count

import pytest

from stream_pca import Daemon, Recognizer, Settings
from stream_pca.daemon.frigate import MAX_CONCURRENT_FETCHES
from stream_pca.errors import NotFoundError
from tests.daemon.harness import list_logged_events
from tests.frigate.stand_in import (
    LEFT_BOX,
    RIGHT_BOX,
    START_TIME,
    create_message,
    render_snapshot,
)
from tests.scenes import ANA, BEN, CY, render_portraits
from tests.servers import wait_until


class Home:
    """Frigate, its broker, and a store in which Ana and Ben are enrolled."""

    def __init__(self, frigate, broker, recognizer):
        self.frigate, self.broker, self.recognizer = frigate, broker, recognizer
        self._marker_ids = (f"marker-{index}" for index in count())
        self.connect_publisher()

    def connect_publisher(self):
        self.client = self.broker.subscribe("unused").client

    @contextmanager
    def run_daemon(self, stranger_after_s=5, **frigate_settings):
        section = {"url": self.frigate.url, "mqtt": self.broker.url, **frigate_settings}
        settings = Settings(frigate=section, sightings={"stranger_after_s": stranger_after_s})
        with Recognizer(settings=settings) as recognizer, Daemon(recognizer) as self.daemon:
            self.wait_for_health(True)
            yield

    def get_health(self):
        worker = self.daemon.cameras.get("frigate")
        return worker and worker.get_health()

    def wait_for_health(self, expected):
        def is_reported():
            events = list_logged_events(self.recognizer, "camera")
            health = self.get_health()
            return health and events and health.healthy is events[-1].healthy is expected

        wait_until(is_reported)

    def publish(self, *args, **fields):
        self.client.publish("frigate/events", create_message(*args, **fields))

    def publish_visit(self, object_id, jpeg, box=LEFT_BOX, **fields):
        self.frigate.set_snapshot(object_id, jpeg)
        self.publish(object_id, box=box, **fields)
        self.publish(object_id, "end", 4, box, snapshot_s=0, **fields)

    def wait_for_earlier_messages(self):
        """Publish a faceless visit on another camera, and wait for its sighting."""
        marker_id = next(self._marker_ids)
        self.publish_visit(marker_id, render_snapshot(), camera=marker_id)
        wait_until(lambda: self.list_sightings(marker_id))

    def list_sightings(self, source="porch"):
        events = list_logged_events(self.recognizer, "sighting")
        return [event for event in events if event.source == source]

    def wait_for_label(self, object_id, name):
        wait_until(lambda: self.frigate.labels.get(object_id, [""])[0] == name)


@pytest.fixture
def home(frigate, broker, enrolled_recognizer):
    return Home(frigate, broker, enrolled_recognizer)


def test_object_is_one_sighting_of_its_own_face_also_after_a_restart(home):
    jpeg = render_snapshot(ANA, BEN)
    with home.run_daemon():
        home.frigate.set_snapshot("a", jpeg)
        home.publish("a", box=RIGHT_BOX)
        home.publish("a", box=RIGHT_BOX)
        home.wait_for_label("a", "Ben")  # before the object has ended
        assert next(each for each in home.daemon.events() if each.kind == "sighting").name == "Ben"
    with home.run_daemon():
        home.publish("a", "end", 9, RIGHT_BOX, snapshot_s=0)
        home.publish("a", box=RIGHT_BOX)
        home.wait_for_earlier_messages()
    (sighting,) = home.list_sightings()
    assert (sighting.name, sighting.time, sighting.end_time) == ("Ben", START_TIME, START_TIME + 9)
    assert RIGHT_BOX[0] < sighting.box[0] < RIGHT_BOX[2]
    assert home.frigate.labels == {"a": ("Ben", sighting.score)}
    assert (home.frigate.snapshot_counts["a"], len(home.frigate.label_history)) == (1, 1)
    assert home.recognizer.get_scene_jpeg(sighting.id).startswith(b"\xff\xd8")
    home.recognizer.forget("Ana")  # the bystander
    with pytest.raises(NotFoundError):
        home.recognizer.get_scene_jpeg(sighting.id)


def test_person_without_a_face_is_unclear(home, caplog):
    caplog.set_level("INFO", "stream_pca")
    with home.run_daemon(max_attempts=2, cameras=["porch"]):
        home.publish_visit("other-camera", render_snapshot(ANA), camera="garden")
        home.publish_visit("car", render_snapshot(ANA), label="car")
        home.publish_visit("beside-ben", render_snapshot(None, BEN))
        home.publish_visit("truncated", render_snapshot(ANA)[:2000])
        home.publish("without-snapshot", "end", 4)
        wait_until(lambda: len(home.list_sightings()) == 3)
    sightings, recognizer = home.list_sightings(), home.recognizer
    assert {(each.name, each.unclear, each.end_time) for each in sightings} == {
        (None, True, START_TIME + 4)
    }
    assert home.frigate.snapshot_counts.keys() == {"beside-ben", "truncated", "without-snapshot"}
    assert [each.args for each in caplog.records].count(("garden",)) == 1
    assert not home.frigate.label_history
    recognizer.catch_up()
    assert not recognizer.strangers()
    assert not recognizer.drift().sources
    with pytest.raises(NotFoundError):
        recognizer.sighting_jpeg(sightings[0].id)
    recognizer.assign("Ana", [sightings[0].id])
    assert home.list_sightings()[0].name == "Ana"


def test_face_of_a_stationary_person_does_not_name_one_who_passes(home):
    with home.run_daemon():
        home.frigate.set_snapshot("seated", render_snapshot(ANA))
        home.publish("seated")
        home.wait_for_label("seated", "Ana")
        home.frigate.set_snapshot("passing", render_snapshot(ANA, shot=51), 40)
        home.publish("passing", "end", 41, (60, 20, 220, 470), snapshot_s=40)
        wait_until(lambda: len(home.list_sightings()) == 2)
    assert [each.name for each in home.list_sightings()] == ["Ana", None]


def test_later_snapshot_names_a_reported_stranger(home):
    with home.run_daemon(stranger_after_s=0):
        home.frigate.set_snapshot("a", render_snapshot(CY))
        home.publish("a")
        (stranger,) = wait_until(home.list_sightings)
        assert (stranger.name, stranger.unclear) == (None, False)
        home.recognizer.enroll("Cy", *render_portraits(CY))
        home.daemon.recognizer.services.model_loader.ensure_snapshot_loaded()
        home.frigate.set_snapshot("a", render_snapshot(CY, shot=51), 2)
        home.publish("a", "end", 3, snapshot_s=2)
        home.wait_for_label("a", "Cy")
    assert [(each.id, each.name) for each in home.list_sightings()] == [(stranger.id, "Cy")]
    assert home.frigate.labels["a"][1] > stranger.score


def test_labels_follow_corrections_also_across_a_restart(home):
    recognizer = home.recognizer
    with home.run_daemon():
        home.publish_visit("a", render_snapshot(ANA))
        home.wait_for_label("a", "Ana")
        home.publish_visit("b", render_snapshot(BEN))
        home.wait_for_label("b", "Ben")
        sighting = home.list_sightings()[0]
        recognizer.correct(sighting.id)
        home.wait_for_label("a", None)
        recognizer.assign("Ana", [sighting.id])
        home.wait_for_label("a", "Ana")
        assert home.frigate.labels["a"] == ("Ana", 1.0)
        recognizer.rename("Ana", "Anna")
        home.wait_for_label("a", "Anna")
    recognizer.merge("Ben", "Anna")
    with home.run_daemon():
        home.wait_for_label("b", "Anna")
    recognizer.rename("Anna", "Annabelle")
    recognizer.forget("Annabelle")
    assert b"Anna" not in recognizer.services.store.file.read_bytes()
    with home.run_daemon():
        home.wait_for_label("a", None)
        home.wait_for_label("b", None)
        home.publish_visit("a", render_snapshot(ANA))
        home.wait_for_earlier_messages()
    assert not home.list_sightings()


def test_failures_are_reported_as_health_and_lose_no_label(home):
    with home.run_daemon():
        for payload in b"", b"{", b"null", b"\xff", b'{"type": "new"}':
            home.client.publish("frigate/events", payload)
        home.wait_for_health(False)
        assert home.get_health().dropped_count == 5
        home.publish("car", label="car")
        home.wait_for_health(True)
        home.client.publish("frigate/available", "offline")
        home.wait_for_health(False)
        home.client.publish("frigate/available", "online")
        home.wait_for_health(True)

        home.broker.kill()
        home.wait_for_health(False)
        home.broker.start()
        home.connect_publisher()
        home.wait_for_health(True)

        home.frigate.failure_status, home.frigate.role = 502, "viewer"
        home.publish_visit("a", render_snapshot(ANA))
        home.wait_for_health(False)
        home.frigate.failure_status = None
        wait_until(lambda: "403" in (home.get_health().error or ""))
        home.frigate.role = "admin"
        home.wait_for_label("a", "Ana")
        home.wait_for_health(True)
    assert [each.name for each in home.list_sightings()] == ["Ana"]


def test_hanging_server_gets_few_requests_and_does_not_block_the_stop(home):
    home.frigate.is_responding.clear()
    with home.run_daemon(timeout_s=60):
        for index in range(300):
            home.publish(f"object-{index}", "end", 1)
        wait_until(lambda: len(home.list_sightings()) == 300 - 256)
        wait_until(lambda: home.frigate.snapshot_counts.total() >= MAX_CONCURRENT_FETCHES)
    assert home.frigate.snapshot_counts.total() == MAX_CONCURRENT_FETCHES
    assert len(home.list_sightings()) == 300
