import shutil
import time

import pytest

from stream_pca import Daemon
from stream_pca.errors import BusyError, InputError, UsageError
from stream_pca.services.retention.clock_rules import DAY_S
from stream_pca.sources import VideoWriter
from stream_pca.synthetic import render_portrait
from tests.daemon.harness import list_sighted_names, run_daemon, run_to_completion
from tests.scenes import ANA, BEN, CY, DEE, render_scene, save_image, write_clip
from tests.servers import wait_until


@pytest.fixture
def directory(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


@pytest.fixture
def scan_directory(enrolled_recognizer, directory):
    """A function that runs a daemon once on `directory`."""
    return lambda **options: run_to_completion(enrolled_recognizer, directory, once=True, **options)


def test_each_file_is_processed_once_across_restarts(
    enrolled_recognizer, directory, scan_directory, caplog, monkeypatch
):
    save_image(directory / "1.jpg", render_portrait(ANA, 5))
    (directory / "2.jpg").write_text("no photo")
    write_clip(directory / "sub" / "3.mp4", (2, BEN))
    assert scan_directory() == (["Ana", "Ben"], 1)
    assert f"{directory / '2.jpg'}: " in caplog.text
    monkeypatch.chdir(directory)
    assert run_to_completion(enrolled_recognizer, ".", once=True) == ([], 0)
    save_image(directory / "1.jpg", render_portrait(CY))
    assert scan_directory() == ([None], 0)


def test_file_sources_are_processed_in_every_run_despite_errors(enrolled_recognizer, directory):
    photo = save_image(directory / "1.jpg", render_portrait(ANA, 5))
    missing_path = directory / "missing.mp4"
    for _ in range(2):
        assert run_to_completion(enrolled_recognizer, missing_path, photo) == (["Ana"], 1)


def test_partial_upload_is_processed_once_when_complete(enrolled_recognizer, directory, tmp_path):
    jpeg = save_image(tmp_path / "complete.jpg", render_portrait(ANA, 5)).read_bytes()
    with run_daemon(directory) as daemon:
        (directory / "1.jpg").write_bytes(jpeg[:2000])
        save_image(directory / "2.jpg", render_portrait(BEN, 5))
        wait_until(lambda: list_sighted_names(enrolled_recognizer))
        (directory / "1.jpg").write_bytes(jpeg)
        wait_until(lambda: len(list_sighted_names(enrolled_recognizer)) == 2)
    assert (list_sighted_names(enrolled_recognizer), daemon.failures) == (["Ben", "Ana"], 0)


def test_configured_directory_may_be_mounted_later(enrolled_recognizer, directory, tmp_path):
    mount_point = tmp_path / "mount"
    save_image(directory / "1.jpg", render_portrait(ANA, 5))
    with run_daemon(sources={"nas": str(mount_point)}):
        directory.rename(mount_point)
        wait_until(lambda: list_sighted_names(enrolled_recognizer))
        mount_point.rename(directory)
        time.sleep(0.4)  # Spans at least one scan of the missing directory.
        save_image(directory / "2.jpg", render_portrait(BEN, 5))
        directory.rename(mount_point)
        wait_until(lambda: len(list_sighted_names(enrolled_recognizer)) > 1)
    assert list_sighted_names(enrolled_recognizer) == ["Ana", "Ben"]
    assert enrolled_recognizer.sources() == ["nas"]


def test_record_of_a_missing_file_expires_after_90_days(
    enrolled_recognizer, directory, scan_directory, tmp_path, clock
):
    photo = save_image(directory / "1.jpg", render_portrait(ANA, 5))
    save_image(directory / "2.jpg", render_portrait(BEN, 5))
    assert scan_directory() == (["Ana", "Ben"], 0)
    for missing_days, expected_names in ((80, []), (80, []), (100, ["Ana"])):
        moved_photo = photo.rename(tmp_path / "moved")
        for _ in range(2):
            assert scan_directory() == ([], 0)
            for step_days in (missing_days - 1, 1):  # The second step confirms the clock jump.
                clock.now += step_days * DAY_S
                enrolled_recognizer.catch_up()
        moved_photo.rename(photo)
        assert scan_directory() == (expected_names, 0)


@pytest.mark.parametrize("offset_days", [365, -365])
def test_wrong_clock_expires_no_file_record(
    directory, scan_directory, tmp_path, clock, offset_days
):
    photo = save_image(directory / "1.jpg", render_portrait(ANA, 5))
    assert scan_directory() == (["Ana"], 0)
    moved_photo = photo.rename(tmp_path / "moved")
    for step_days in (offset_days, -offset_days, offset_days, -offset_days):
        clock.now += step_days * DAY_S
        assert scan_directory() == ([], 0)
    moved_photo.rename(photo)
    assert scan_directory() == ([], 0)


def test_faces_outside_the_region_are_ignored(enrolled_recognizer, directory):
    save_image(directory / "1.jpg", render_scene(ANA, BEN))
    write_clip(directory / "2.mp4", (2, BEN, ANA))
    with run_daemon(sources={"door": {"url": directory, "region": (0.5, 0, 0.5, 1)}}):
        wait_until(lambda: len(list_sighted_names(enrolled_recognizer)) > 1)
    assert list_sighted_names(enrolled_recognizer) == ["Ben", "Ana"]


def test_enrollment_precedes_sources_and_reports_an_error_once(recognizer, directory, tmp_path):
    people_directory = tmp_path / "people"
    save_image(people_directory / "Cy/1.jpg", render_portrait(CY))
    save_image(people_directory / "Cy/wall.jpg", render_scene())
    photo = save_image(directory / "1.jpg", render_portrait(CY, 5))
    assert run_to_completion(recognizer, photo, enroll=people_directory) == (["Cy"], 1)
    assert run_to_completion(recognizer, photo, enroll=people_directory) == (["Cy"], 0)


def test_new_files_are_enrolled_but_do_not_restore_an_erased_person(recognizer, directory):
    save_image(directory / "Cy/1.jpg", render_portrait(CY))
    with run_daemon(enroll=directory):
        write_clip(directory / "Dee/1.mp4", (2, DEE))
        wait_until(lambda: len(recognizer.people()) == 2)
    save_image(directory / "Cy/2.jpg", render_portrait(CY, 2))  # Pending during the erasure.
    recognizer.forget("Cy")
    shutil.copytree(directory / "Cy", directory / "Cyril", ignore=shutil.ignore_patterns("2.jpg"))
    (directory / "Cy/1.jpg").touch()
    run_to_completion(recognizer, enroll=directory, once=True)
    assert [person.name for person in recognizer.people()] == ["Dee"]
    save_image(directory / "Cy/new.jpg", render_portrait(ANA))
    run_to_completion(recognizer, enroll=directory, once=True)
    assert {person.name: person.faces for person in recognizer.people()}["Cy"] == 1


def test_second_daemon_is_rejected_unless_it_has_no_sources(recognizer, directory):
    with run_daemon(directory), Daemon(recognizer, []):
        assert recognizer.status().daemon_running
        with pytest.raises(BusyError):
            run_to_completion(recognizer, directory, once=True)
    assert not recognizer.status().daemon_running


@pytest.mark.parametrize(
    ("sources", "options", "quoted_text"),
    [
        (["ftp://u:hunter2@host/a"], {}, "ftp://host/a"),
        (["rtsp://u:hunter2@host:99999/"], {}, "port"),
        (["door=x.mp4", "door=y.mp4"], {}, "door"),
        (["."], {"annotate": "out.mp4"}, "--once"),
        (["a.mp4"], {"annotate": "a.mp4"}, "annotate=a.mp4"),
        (["a.mp4"], {"annotate": "."}, "annotate=."),
        (["a.mp4"], {"enroll": "missing"}, "enroll=missing"),
    ],
)
def test_invalid_argument_raises_usage_error(recognizer, sources, options, quoted_text):
    with pytest.raises(UsageError) as raised:
        Daemon(recognizer, sources, **options)
    assert quoted_text in str(raised.value) and "hunter2" not in str(raised.value)


def test_annotation_write_error_leaves_the_file_pending(
    directory, scan_directory, tmp_path, monkeypatch, caplog
):
    def raise_write_error(*_):
        raise InputError("No space left on device")

    write_clip(directory / "1.mp4", (2, ANA))
    monkeypatch.setattr(VideoWriter, "write", raise_write_error)
    assert scan_directory(annotate=tmp_path / "out.mp4") == ([], 1)
    assert "out.mp4: No space left on device" in caplog.text
    assert scan_directory() == (["Ana"], 0)
