"""Several daemons, each with its own data directory, on one PostgreSQL database."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from stream_pca import Daemon, Recognizer, Settings
from stream_pca.daemon.leases import exchange_heartbeats
from stream_pca.errors import StoreError
from stream_pca.records.gallery import FaceRole
from stream_pca.sinks.topics import format_source_key
from stream_pca.synthetic import render_portrait
from tests.daemon.harness import list_logged_events, list_sighted_names
from tests.postgres import PASSWORD, postgres  # noqa: F401
from tests.scenes import ANA, BEN, CY, DEE, FPS, render_frames, render_portraits, save_image
from tests.servers import run_http_server, wait_until

BLOCKED_LEADER_SCRIPT = """
import sys
from stream_pca import Recognizer, Settings

def block_training(description, *_):
    if description == "Learning":
        print("rebuilding", flush=True)
        sys.stdin.read()

settings = Settings(database=sys.argv[1], learning={"rebuild_after_faces": 1})
Recognizer(settings=settings, progress=block_training).catch_up()
"""


class Deployment:
    """Hosts that share a database. `admin` is the `Recognizer` of a host without a daemon."""

    def __init__(self, server, directory, resources):
        self.server, self.url = server, server.new_database()
        self._directory, self._resources = directory, resources
        self.admin = self.open_recognizer("admin")

    def open_recognizer(self, host, progress=lambda *_: None, clock=time.time, **settings):
        settings = Settings(database=self.url, **settings)
        recognizer = Recognizer(self._directory / host, settings, progress=progress, clock=clock)
        return self._resources.enter_context(recognizer)

    def start_daemon(self, host, **options):
        return self._resources.enter_context(Daemon(self.open_recognizer(host, **options)))

    def start_directory_daemon(self, host, **options):
        directory = self._directory / f"{host}-in"
        directory.mkdir()
        return self.start_daemon(host, sources={directory.name: directory}, **options)

    def upload_portrait(self, host, person, shot):
        path = self._directory / f"{host}-in" / f"{person}-{shot}.jpg"
        image = render_portrait(person, shot).copy()
        image[:8, :8] = 255 * (host == "a")  # Files with equal content are stored once.
        save_image(path, image)


@pytest.fixture
def deployment(postgres, tmp_path):  # noqa: F811
    with ExitStack() as resources:
        instance = Deployment(postgres, tmp_path, resources)
        instance.admin.enroll("Ana", *render_portraits(ANA))
        yield instance
        postgres.start()  # The daemons need the server to finish after a failed test.


def test_every_change_reaches_every_host(deployment):
    admin = deployment.admin
    daemons = [deployment.start_directory_daemon(host) for host in "ab"]

    def collect_loaded_versions():
        snapshots = [daemon.recognizer.services.model_cache.snapshot for daemon in daemons]
        return {(snapshot.matcher.revision, snapshot.generation.id) for snapshot in snapshots}

    def record_ben(host, shot):
        """Wait until the hosts have loaded the store's changes, then send `host` a photo."""
        with admin.services.store.read() as tx:
            version = tx.state.get_state().revision, tx.generations.get_serving_generation().id
        wait_until(lambda: collect_loaded_versions() == {version}, 60)
        sighting_count = len(list_sighted_names(admin))
        deployment.upload_portrait(host, BEN, shot)
        wait_until(lambda: len(list_sighted_names(admin)) > sighting_count)
        return next(admin.sightings())

    admin.enroll("Ben", *render_portraits(BEN))
    sighting = record_ben("a", 10)
    assert sighting.name == "Ben"
    admin.correct(sighting.id)
    assert record_ben("b", 10).name is None
    generation_id = admin.rebuild().generation
    assert record_ben("a", 11).generation == generation_id
    admin.forget("Ben")
    assert record_ben("b", 0).name is None


def test_another_host_trains_on_all_faces_after_the_leader_is_killed(deployment, clock):
    admin = deployment.admin
    for host, stranger in ("a", CY), ("b", DEE):
        list(deployment.open_recognizer(host).watch(render_portrait(stranger, 0)))
    old_generation = admin.status().generation
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [sys.executable, "-c", BLOCKED_LEADER_SCRIPT, deployment.url]
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], **pipes) as leader:
        try:
            assert leader.stdout.readline() == "rebuilding\n"
            learning = {"rebuild_after_faces": 1}
            follower = deployment.start_directory_daemon("b", clock=clock, learning=learning)
            deployment.upload_portrait("b", ANA, 5)
            wait_until(lambda: "Ana" in list_sighted_names(admin))
            follower.recognizer.catch_up()
            assert admin.status().generation == old_generation
        finally:
            leader.kill()

    def advance_clock_and_list_rebuilds():
        clock.now += 1
        return list_logged_events(admin, "rebuild")

    (rebuild,) = wait_until(advance_clock_and_list_rebuilds, 60)
    new_generation = admin.status().generation
    assert rebuild.accepted and new_generation.id == old_generation.id + 1
    with admin.services.store.read() as tx:
        added_count = tx.faces.count_faces(FaceRole.ENROLLED) + 2
    assert new_generation.spectrum.samples == old_generation.spectrum.samples + added_count


def test_rebuild_that_lost_its_lock_publishes_nothing(deployment):
    def restart_server(description, *_):
        if description == "Learning":
            deployment.server.crash()
            deployment.server.start()

    with pytest.raises(StoreError, match="lost"):
        deployment.open_recognizer("a", progress=restart_server).rebuild()
    assert list_logged_events(deployment.admin, "rebuild") == []
    assert deployment.admin.rebuild().generation == 2


def test_a_stored_camera_belongs_to_the_host_that_added_it(deployment):
    first, second = map(deployment.open_recognizer, "ab")
    entry = first.add_source("door", "rtsp://127.0.0.1/live")
    second.update_source("door", revision=entry.revision, rotation_degrees=90)
    assert (list(Daemon(first).cameras), list(Daemon(second).cameras)) == (["door"], [])
    assert second.list_source_settings()[0].options["rotation_degrees"] == 90


@pytest.fixture
def webhook_log():
    """The URL of a webhook, and the `Sender` header and event id of each of its requests."""
    requests = []

    def handle_request(request):
        requests.append((request.headers["Sender"], json.loads(request.body)["id"]))
        request.reply(200)

    with run_http_server(handle_request) as url:
        yield url, requests


def test_one_host_sends_each_alert_across_a_database_restart_and_a_stop(deployment, webhook_log):
    url, requests = webhook_log
    daemons = {}
    for host in "ab":
        alerts = [{"webhook": url, "headers": {"Sender": host}, "only": "known"}]
        daemons[host] = deployment.start_directory_daemon(host, alerts=alerts)
    cursor_name = Settings(alerts=alerts).alerts[0].key

    def is_cursor_saved():
        with deployment.admin.services.store.read() as tx:
            return tx.cursors.get_position(cursor_name) >= requests[-1][1]

    def collect_senders(shots):
        start_index = len(requests)
        for host in daemons:
            for shot in shots:
                deployment.upload_portrait(host, ANA, shot)
        wait_until(lambda: len(requests) >= start_index + len(daemons) * len(shots), 60)
        wait_until(is_cursor_saved)
        return {sender for sender, _ in requests[start_index:]}

    assert len(collect_senders([5, 6])) == 1
    deployment.server.crash()
    deployment.server.start()
    (sender,) = collect_senders([7, 8])
    daemons.pop(sender).stop()
    assert collect_senders([9]) == set(daemons)
    sighting_ids = [event.id for event in list_logged_events(deployment.admin, "sighting")]
    assert [event_id for _, event_id in requests] == sighting_ids


def test_recognition_continues_during_a_database_outage(deployment, rtsp_server, caplog):
    admin, cameras = deployment.admin, {}
    for host, name in ("a", "door"), ("b", "yard"):
        cameras |= deployment.start_daemon(host, sources={name: rtsp_server.get_url(name)}).cameras
    deployment.server.crash()
    for name in cameras:
        rtsp_server.publish(name, list(render_frames((3, ANA))), FPS)
    wait_until(lambda: all(c.get_health().frame_count > 3 * FPS for c in cameras.values()), 60)
    with pytest.raises(StoreError):
        admin.people()
    outage_end_time = time.time()
    deployment.server.start()
    wait_until(lambda: len(list_sighted_names(admin)) == 2, 60)
    events = list_logged_events(admin, "sighting")
    assert sorted((each.source, each.name) for each in events) == [("door", "Ana"), ("yard", "Ana")]
    assert all(event.time < outage_end_time for event in events)
    assert "postgresql://" in caplog.text
    assert PASSWORD[:6] not in caplog.text + repr(admin.status())


def test_status_has_local_cameras_and_mqtt_has_those_of_all_hosts(
    deployment, rtsp_server, broker, monkeypatch
):
    def read_problem_states():
        return {
            name: payload
            for topic, payload in broker.read_retained().items()
            for name in ("door", "yard")
            if topic.endswith(f"/{format_source_key(name)}/camera")
        }

    def start_camera_daemon(host, name):
        rtsp_server.publish(name, list(render_frames((1, None))), FPS)
        sources = {name: rtsp_server.get_url(name)}
        daemon = deployment.start_daemon(host, sources=sources, alerts=[{"mqtt": broker.url}])
        wait_until(lambda: read_problem_states().get(name) == "OFF", 60)
        return daemon

    def wait_for_failure_detection(daemon, expected_states):
        """Add heartbeat rounds to those of `daemon`, which are seconds apart."""

        def run_round():
            store = daemon.recognizer.services.store
            exchange_heartbeats(store, daemon.cameras, time.time, has_sources=True)
            return read_problem_states() == expected_states

        wait_until(run_round, 60)

    def raise_store_error():
        raise StoreError("the database is unreachable")

    door_daemon, yard_daemon = start_camera_daemon("a", "door"), start_camera_daemon("b", "yard")
    wait_until(lambda: door_daemon.recognizer.status().cameras == {"door": None})
    wait_until(lambda: yard_daemon.recognizer.status().cameras == {"yard": None})

    with monkeypatch.context() as partition:
        partition.setattr(yard_daemon.recognizer.services.store, "write", raise_store_error)
        wait_for_failure_detection(door_daemon, {"door": "OFF", "yard": "ON"})
    # The recovery depends on the daemon's own heartbeat.
    wait_until(lambda: read_problem_states() == {"door": "OFF", "yard": "OFF"}, 60)

    door_daemon.stop()  # This host holds the receiver's lock.
    wait_for_failure_detection(yard_daemon, {"door": "ON", "yard": "OFF"})
    assert "door sighting" in json.dumps(broker.read_retained())
