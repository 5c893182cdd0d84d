"""Changes to the sources, receivers and retention of a running daemon."""

import json
import signal

import pytest

from stream_pca import Daemon, Recognizer, Settings
from stream_pca.errors import BusyError, UsageError
from tests.daemon.harness import list_logged_events, list_sighted_names, run_daemon
from tests.daemon.receivers import add_sightings
from tests.scenes import ANA, BEN, render_scene, save_image, start_command
from tests.servers import find_free_port, wait_until
from tests.sources.media import create_noisy_frames
from tests.sources.snapshots import SnapshotCamera


@pytest.fixture
def camera():
    instance = SnapshotCamera(create_noisy_frames(5))
    with instance.run_server() as instance.url:
        yield instance


def list_healthy_sources(recognizer):
    return sorted(each.source for each in list_logged_events(recognizer, "camera") if each.healthy)


def test_reload_replaces_only_the_changed_cameras(recognizer, camera):
    sources = {name: f"{camera.url}/{name}" for name in ("door", "hall", "yard")}
    with run_daemon(sources=sources, features="gradients") as daemon:
        wait_until(lambda: list_healthy_sources(recognizer) == ["door", "hall", "yard"])
        before = daemon.cameras
        sources = {"door": sources["door"], "hall": f"{camera.url}/new", "gate": camera.url}
        assert daemon.reload_settings(Settings(sources=sources, features="gradients")) == []
        assert list(daemon.cameras) == ["door", "hall", "gate"]
        assert daemon.cameras["door"] is before["door"]
        expected = ["door", "gate", "hall", "hall", "yard"]
        wait_until(lambda: list_healthy_sources(recognizer) == expected)
        assert "/new" in camera.paths
        assert recognizer.status().cameras == dict.fromkeys(sources)
    assert "gate" in {event.source for event in daemon.events()}


@pytest.mark.parametrize(
    "invalid",
    [
        {"sources": {"yard": "ftp://127.0.0.1/a"}},
        {"sources": {"yard": "rtsp://ana:${UNSET_PASSWORD}@127.0.0.1/a"}},
        {"alerts": [{"webhook": "http://127.0.0.1/${UNSET_TOKEN}"}]},
    ],
)
def test_invalid_settings_change_nothing(camera, invalid):
    with run_daemon(sources={"door": camera.url}, features="gradients") as daemon:
        cameras, settings = daemon.cameras, daemon.recognizer.settings
        with pytest.raises(UsageError):
            daemon.reload_settings(Settings(retention={"faces_days": 1}, **invalid))
        assert (daemon.cameras, daemon.recognizer.settings) == (cameras, settings)


def test_receivers_and_retention_follow_and_other_keys_need_a_restart(recognizer, tmp_path):
    old, new = tmp_path / "old.jsonl", tmp_path / "new.jsonl"
    with run_daemon(alerts=[{"file": old}], features="gradients") as daemon:
        add_sightings(recognizer, 1)
        wait_until(lambda: old.exists() and old.read_text())
        settings = Settings(
            features="gradients",
            alerts=[{"file": new}],
            retention={"faces_days": 2},
            faces={"min_size_px": 80},
            sources={"clip": tmp_path / "clip.mp4"},
        )
        assert daemon.reload_settings(settings) == ["faces", "sources.clip"]
        assert daemon.recognizer.settings.faces.min_size_px == 40
        (event_id,) = add_sightings(recognizer, 1)
        assert json.loads(wait_until(lambda: new.exists() and new.read_text()))["id"] == event_id
    assert len(old.read_text().splitlines()) == 1
    with recognizer.services.store.read() as tx:
        assert tx.state.get_state().retention == {"faces_days": 2}


def test_directories_follow_a_reload(enrolled_recognizer, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    save_image(first / "ana.jpg", render_scene(ANA))
    save_image(second / "ben.jpg", render_scene(BEN))
    with run_daemon(sources={"inbox": first}) as daemon:
        wait_until(lambda: list_sighted_names(enrolled_recognizer) == ["Ana"])
        daemon.reload_settings(Settings(sources={"inbox": second}))
        wait_until(lambda: list_sighted_names(enrolled_recognizer) == ["Ana", "Ben"])


def test_stored_cameras_follow_the_store_and_the_arguments(recognizer, camera):
    with Recognizer() as other, Daemon(other) as daemon, Daemon(recognizer, []) as server_only:
        recognizer.add_source("door", camera.url)
        wait_until(lambda: list_healthy_sources(recognizer) == ["door"])
        server_only.refresh_sources()
        assert (list(daemon.cameras), server_only.cameras) == (["door"], {})
        with pytest.raises(BusyError), Daemon(recognizer):
            pass
    recognizer.add_source("yard", camera.url)
    argument = f"gate={camera.url}"
    assert list(Daemon(recognizer).cameras) == ["door", "yard"]
    assert list(Daemon(recognizer, ["yard"]).cameras) == ["yard"]
    assert list(Daemon(recognizer, [argument]).cameras) == ["gate"]
    assert len(Daemon(recognizer, [argument], include_stored=True).cameras) == 3
    assert Daemon(recognizer, ["clip.mp4"], include_stored=True).cameras == {}


def test_sighup_reloads_the_file_and_survives_a_bad_one(recognizer, camera, tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text(f"features: gradients\nsources:\n  door: {camera.url}\n")
    with start_command("run", "--config", config) as process:
        try:
            wait_until(lambda: list_healthy_sources(recognizer) == ["door"], 60)
            valid_text = config.read_text()
            config.write_text("sources: [")
            process.send_signal(signal.SIGHUP)
            assert any(str(config) in line for line in process.stderr)
            config.write_text(f"{valid_text}  yard: {camera.url}\n")
            process.send_signal(signal.SIGHUP)
            wait_until(lambda: list_healthy_sources(recognizer) == ["door", "yard"])
            process.terminate()
            assert process.wait(20) == 0
        finally:
            process.kill()


def test_frigate_follows_a_reload(camera):
    frigate = {"url": camera.url, "mqtt": f"mqtt://127.0.0.1:{find_free_port()}"}
    with run_daemon(features="gradients") as daemon:
        daemon.reload_settings(Settings(frigate=frigate))
        worker = daemon.cameras["frigate"]
        wait_until(lambda: worker.get_health().healthy is False)
        daemon.reload_settings(Settings(frigate=frigate))
        assert daemon.cameras == {"frigate": worker}
        daemon.reload_settings(Settings(frigate=frigate | {"topic_prefix": "other"}))
        assert daemon.cameras["frigate"] is not worker
        daemon.reload_settings(Settings())
        assert daemon.cameras == {}
