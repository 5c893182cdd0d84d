"""Retention through `Recognizer`, `Daemon` and the command."""

import math
import os
import subprocess
import threading
from hashlib import sha256

import pytest

from stream_pca import Recognizer, Settings, load_settings
from stream_pca.daemon.scheduler import MaintenanceScheduler
from stream_pca.errors import NotFoundError, UsageError
from stream_pca.records.capture import CaptureTime, FileSighting, TimeSource
from stream_pca.records.gallery import FaceRole
from stream_pca.services.retention.clock_rules import DAY_S
from stream_pca.storage.locks import LEARNER_LOCK
from stream_pca.synthetic import render_portrait
from tests.daemon.harness import run_daemon
from tests.scenes import ANA, COMMAND, CY, parse_json_lines, render_portraits, save_image
from tests.servers import wait_until
from tests.storage.stores import create_sighting


def count_pictures(recognizer):
    with recognizer.services.store.read() as tx:
        return tx.faces.count_faces(FaceRole.SIGHTED)


def advance_clock(recognizer, clock, days):
    """Advance by at most a day at a time, with maintenance after each step."""
    step_count = math.ceil(days)
    for _ in range(step_count):
        clock.now += days / step_count * DAY_S
        recognizer.catch_up()


def run_with_offset(offset, *args):
    """Run the command with the wall clock shifted by `offset`, in the syntax of faketime."""
    command = ["faketime", "-m", "-f", offset, *COMMAND, *map(str, args), "--json"]
    environment = os.environ | {"DONT_FAKE_MONOTONIC": "1"}
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True)


def test_pictures_expire_after_7_days_and_sightings_after_90(enrolled_recognizer, clock):
    (event,) = enrolled_recognizer.watch(render_portrait(CY))
    for days, has_crop, expected_count in ((6.9, True, 1), (0.2, False, 1), (83, False, 0)):
        advance_clock(enrolled_recognizer, clock, days)
        assert len(list(enrolled_recognizer.sightings())) == expected_count
        if has_crop:
            assert enrolled_recognizer.sighting_jpeg(event.id)
        else:
            with pytest.raises(NotFoundError):
                enrolled_recognizer.sighting_jpeg(event.id)
    assert [person.faces for person in enrolled_recognizer.people()] == [3, 3]


def test_recognizer_without_settings_applies_the_stored_ones(enrolled_recognizer, clock):
    settings = Settings(retention={"sightings_days": 400})
    with Recognizer(settings=settings, clock=clock) as configured:
        list(configured.watch(render_portrait(CY)))
    advance_clock(enrolled_recognizer, clock, 100)
    assert len(list(enrolled_recognizer.sightings())) == 1


def test_size_limit_deletes_the_oldest_pictures_and_no_enrolled_face(enrolled_recognizer):
    with Recognizer(settings=Settings(retention={"max_megabytes": 1})) as limited:
        photos = map(render_portrait, range(100, 160))
        event_ids = [event.id for photo in photos for event in limited.watch(photo, source="a")]
    groups = enrolled_recognizer.strangers()
    retained_ids = sorted(sighting_id for group in groups for sighting_id in group.sightings)
    assert 10 < len(retained_ids) < 50 and retained_ids == event_ids[-len(retained_ids) :]
    assert (enrolled_recognizer.status().faces, enrolled_recognizer.status().sightings) == (6, 60)


def test_reads_hide_overdue_pictures_and_delete_nothing(enrolled_recognizer, clock):
    (stranger,) = enrolled_recognizer.watch(render_portrait(CY))
    (named,) = enrolled_recognizer.watch(render_portrait(ANA, 5))
    chip_count = len(enrolled_recognizer.inspect().chips)
    clock.now += 200 * DAY_S
    assert enrolled_recognizer.strangers() == []
    assert len(enrolled_recognizer.inspect().chips) == chip_count - 1
    with pytest.raises(NotFoundError):
        enrolled_recognizer.sighting_jpeg(stranger.id)
    with pytest.raises(UsageError):
        enrolled_recognizer.assign("Cy", [stranger.id])
    assert enrolled_recognizer.correct(named.id) is False
    assert len(list(enrolled_recognizer.sightings())) == 2
    assert enrolled_recognizer.status().retention.hold_reason
    clock.now -= 200 * DAY_S
    assert enrolled_recognizer.sighting_jpeg(stranger.id)


def test_refit_omits_overdue_pictures(enrolled_recognizer, clock):
    enrolled_recognizer.rebuild(refit=True)
    expected_count = enrolled_recognizer.status().generation.spectrum.samples
    list(enrolled_recognizer.watch(render_portrait(CY)))
    clock.now += 200 * DAY_S
    enrolled_recognizer.rebuild(refit=True)
    assert enrolled_recognizer.status().generation.spectrum.samples == expected_count


def test_backups_alone_expire_pictures_but_not_under_an_untrusted_clock(
    enrolled_recognizer, clock, tmp_path
):
    (stranger,) = enrolled_recognizer.watch(render_portrait(CY))
    jpeg = enrolled_recognizer.sighting_jpeg(stranger.id)
    fragments = [jpeg[offset : offset + 32] for offset in range(1000, 3000, 400)]
    for days, expected in ((200, True), (1, False)):
        clock.now += days * DAY_S
        enrolled_recognizer.backup(tmp_path / "faces.backup")
        content = (tmp_path / "faces.backup").read_bytes()
        assert any(fragment in content for fragment in fragments) == expected


def test_forget_reaches_hidden_pictures(enrolled_recognizer, clock):
    list(enrolled_recognizer.watch(render_portrait(CY, 5)))
    enrolled_recognizer.enroll("Cy", *render_portraits(CY))
    clock.now += 200 * DAY_S
    enrolled_recognizer.forget("Cy")
    assert (count_pictures(enrolled_recognizer), list(enrolled_recognizer.sightings())) == (0, [])


WRITES = {
    "rename": lambda recognizer: recognizer.rename("Ana", "Anna"),
    "merge": lambda recognizer: recognizer.merge("Ana", "Ben"),
    "remove_face": lambda recognizer: recognizer.remove_face(recognizer.faces("Ana")[0].id),
    "dismiss": lambda recognizer: recognizer.dismiss([]),
    "rebuild": lambda recognizer: recognizer.rebuild(),
    "forget": lambda recognizer: recognizer.forget("Ben"),
}


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_writing_commands_run_expiry(enrolled_recognizer, clock, write):
    list(enrolled_recognizer.watch(render_portrait(CY)))
    clock.now += 8 * DAY_S
    enrolled_recognizer.catch_up()
    assert count_pictures(enrolled_recognizer) == 1
    clock.now += DAY_S
    write(enrolled_recognizer)
    assert count_pictures(enrolled_recognizer) == 0


def test_expiry_runs_while_the_learner_lock_is_held(enrolled_recognizer, clock):
    list(enrolled_recognizer.watch(render_portrait(CY)))
    with enrolled_recognizer.services.store.acquire_lock(LEARNER_LOCK, wait=True):
        advance_clock(enrolled_recognizer, clock, 8)
    assert count_pictures(enrolled_recognizer) == 0


def test_daemon_expires_while_its_maintenance_thread_is_blocked(
    enrolled_recognizer, clock, monkeypatch
):
    list(enrolled_recognizer.watch(render_portrait(CY)))
    clock.now += DAY_S
    released = threading.Event()
    monkeypatch.setattr(MaintenanceScheduler, "run_due_tasks", lambda _: released.wait())
    with run_daemon(clock=clock, retention={"faces_days": 0.5}):
        wait_until(lambda: count_pictures(enrolled_recognizer) == 0)
        released.set()


@pytest.mark.parametrize(
    "text", ["matching:\n  false_name_rate: 1%", "retention:", "retention:\n  faces_days:"]
)
def test_config_without_retention_keys_changes_nothing(recognizer, tmp_path, text):
    Recognizer(settings=Settings(retention={"faces_days": 30, "sightings_days": 400})).close()
    (tmp_path / "config.yaml").write_text(text)
    with Recognizer(settings=load_settings(tmp_path / "config.yaml")) as configured:
        configured.catch_up()
    retention = recognizer.status().retention
    assert (retention.faces_days, retention.sightings_days) == (30, 400)


def test_future_generation_time_is_reset(enrolled_recognizer, clock):
    clock.now += 365 * DAY_S
    enrolled_recognizer.rebuild()
    clock.now -= 365 * DAY_S
    enrolled_recognizer.catch_up()
    assert enrolled_recognizer.status().generation.created_at == clock.now
    assert {event.time for event in enrolled_recognizer.events(0)} == {clock.now}


def test_command_under_a_wrong_clock_deletes_nothing(enrolled_recognizer, tmp_path):
    (stranger,) = enrolled_recognizer.watch(render_portrait(CY))
    photo = save_image(tmp_path / "ana.png", render_portrait(ANA, 5))
    assert run_with_offset("+365d", "run", photo).stderr
    (status,) = parse_json_lines(run_with_offset("+365d", "status").stdout)
    assert status["sightings"] == 2 and status["retention"]["hold_reason"]
    enrolled_recognizer.catch_up()
    assert enrolled_recognizer.sighting_jpeg(stranger.id)
    assert max(event.time for event in enrolled_recognizer.sightings()) < stranger.time + DAY_S


def test_commands_delete_after_real_downtime(enrolled_recognizer):
    list(enrolled_recognizer.watch(render_portrait(CY)))
    run_with_offset("+200d", "rename", "Ana", "Anna")
    assert (enrolled_recognizer.status().sightings, count_pictures(enrolled_recognizer)) == (1, 1)
    run_with_offset("+201d", "rename", "Anna", "Ana")
    assert (enrolled_recognizer.status().sightings, count_pictures(enrolled_recognizer)) == (0, 0)


def test_size_limit_counts_the_positions_of_sightings_in_files(clock):
    settings = Settings(retention={"max_megabytes": 1})
    with Recognizer(settings=settings, clock=clock) as recognizer:
        store, capture = recognizer.services.store, CaptureTime(clock.now, TimeSource.CONTAINER)
        empty_bytes = store.get_used_bytes()
        with store.write() as tx:
            for index in range(1200):
                key, file = sha256(bytes(index)).digest(), f"/srv/recordings/door/{index:019}.mp4"
                sighting = create_sighting(time=clock.now, file=file, offset_s=1.5)
                event_id = tx.events.add_event(sighting, key[:16]).id
                position = FileSighting(key[:16], capture, 1.1, 2.2, 1.5, (9,) * 4, False, event_id)
                tx.file_sightings.save_position(key, position)
        recognizer.services.retention.delete_expired()
        store.vacuum()
        assert 300_000 < store.get_used_bytes() - empty_bytes <= 500_000
