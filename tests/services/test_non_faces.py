"""Dismissing detections as not a face, and undoing it."""

import numpy as np
import pytest

from stream_pca.errors import NotFoundError
from stream_pca.recognition.non_faces import UNCONDITIONAL_PERIOD_S
from stream_pca.sources import VideoWriter
from stream_pca.synthetic import render_portrait
from tests.scenes import CY, FPS, render_portraits, render_scene, write_clip
from tests.services.queries import execute_sql

pytestmark = pytest.mark.usefixtures("enrolled_recognizer")


def record_sightings(recognizer, media):
    return [e.id for e in recognizer.watch(media, source="door") if e.kind == "sighting"]


def add_sensor_noise(image, seed):
    noise = np.random.default_rng(seed).normal(0, 2, image.shape)
    return (image + noise).clip(0, 255).astype(np.uint8)


def test_undo_restores_the_sightings_and_the_reporting(recognizer):
    ids = [i for shot in (1, 2) for i in record_sightings(recognizer, render_portrait(CY, shot))]
    images, groups = [recognizer.sighting_jpeg(i) for i in ids], recognizer.strangers()
    recognizer.dismiss(ids, not_a_face=True)
    (non_face,) = recognizer.list_non_faces()
    assert (non_face.sightings, non_face.sources) == (tuple(ids[::-1]), ("door",))
    assert recognizer.get_non_face_jpeg(non_face.id) in images
    assert recognizer.status().sightings == 0
    assert record_sightings(recognizer, render_portrait(CY, 3)) == recognizer.strangers() == []
    assert recognizer.undo_non_face(non_face.id) == 2
    assert (recognizer.list_non_faces(), recognizer.strangers()) == ([], groups)
    assert len(record_sightings(recognizer, render_portrait(CY, 3))) == 1
    with pytest.raises(NotFoundError):
        recognizer.undo_non_face(non_face.id)


def test_only_a_static_face_stays_suppressed_after_the_unconditional_period(
    recognizer, clock, tmp_path
):
    photo = render_scene(CY, shot=1)
    recognizer.dismiss(record_sightings(recognizer, photo), not_a_face=True)
    clock.now += UNCONDITIONAL_PERIOD_S + 1
    with VideoWriter(static_clip := tmp_path / "static.mp4") as writer:
        for index in range(3 * FPS):
            writer.write(render_scene(CY, shot=2), index / FPS)
    assert record_sightings(recognizer, static_clip) == []
    assert record_sightings(recognizer, add_sensor_noise(photo, seed=0)) == []
    assert len(record_sightings(recognizer, render_scene(CY, shot=3))) == 1
    assert len(record_sightings(recognizer, render_scene(None, CY, shot=1))) == 1
    assert len(record_sightings(recognizer, write_clip(tmp_path / "moving.mp4", (3, CY)))) == 1


def test_a_non_face_of_format_1_is_listed_and_undone(recognizer):
    recognizer.dismiss(record_sightings(recognizer, render_portrait(CY)), not_a_face=True)
    execute_sql(recognizer, "DELETE FROM non_faces")
    execute_sql(recognizer, "UPDATE events SET non_face_id = NULL")
    assert recognizer.identify(render_portrait(CY)) == []
    (non_face,) = recognizer.list_non_faces()
    assert recognizer.undo_non_face(non_face.id) == 0
    assert len(recognizer.identify(render_portrait(CY))) == 1


def test_forget_deletes_a_matching_non_face_and_its_hidden_sighting(recognizer):
    recognizer.dismiss(record_sightings(recognizer, render_portrait(CY, 5)), not_a_face=True)
    recognizer.enroll("Cy", *render_portraits(CY))
    summary = recognizer.forget("Cy")
    assert (summary.stranger_sightings, summary.other_faces) == (1, 1)
    assert recognizer.list_non_faces() == []
