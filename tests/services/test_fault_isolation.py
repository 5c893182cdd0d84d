"""An error or a delay in one task does not affect the others."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from stream_pca import Recognizer
from stream_pca.records.gallery import FaceRole
from stream_pca.services.drift.service import DriftService
from stream_pca.services.retention.clock_rules import DAY_S
from stream_pca.synthetic import render_portrait
from stream_pca.vision.pipeline import FacePipeline
from tests.scenes import ANA, CY, render_portraits, save_image
from tests.services.ingestion.queues import queue_directory


def test_unexpected_error_affects_only_its_own_file(enrolled_recognizer, tmp_path, monkeypatch):
    recognizer, directory = enrolled_recognizer, tmp_path / "in"
    detect_faces = FacePipeline.detect_faces

    def fail_on_black_image(pipeline, image):
        return detect_faces(pipeline, image) if image.any() else 1 / 0

    monkeypatch.setattr(FacePipeline, "detect_faces", fail_on_black_image)
    save_image(directory / "1.png", render_portrait(ANA) * 0)
    save_image(directory / "2.png", render_portrait(ANA, 5))
    message, second_error = (result.error for result in recognizer.identify_all(directory))
    assert "ZeroDivisionError" in message and second_error is None
    error, sighting = queue_directory(recognizer, directory)()
    assert (error.message, sighting.name) == (message, "Ana")
    for result in (recognizer.enroll("Ana", directory), recognizer.learn(directory)):
        assert (result.added, [each.message for each in result.refused]) == (1, [message])


def test_enrollment_does_not_wait_for_a_busy_executor():
    release_event = Event()
    with ThreadPoolExecutor(1) as executor, Recognizer(executor=executor) as recognizer:
        blocking_task = executor.submit(release_event.wait, 20)
        assert recognizer.enroll("Ana", *render_portraits(ANA)).added == 3
        assert not blocking_task.done()
        release_event.set()


def test_maintenance_error_does_not_delay_expiry(enrolled_recognizer, clock, monkeypatch):
    list(enrolled_recognizer.watch(render_portrait(CY)))
    monkeypatch.setattr(DriftService, "update_monitors", lambda _: 1 / 0)
    for _ in range(8):
        clock.now += DAY_S
        with pytest.raises(ZeroDivisionError):
            enrolled_recognizer.catch_up()
    with enrolled_recognizer.services.store.read() as tx:
        assert tx.faces.count_faces(FaceRole.SIGHTED) == 0
