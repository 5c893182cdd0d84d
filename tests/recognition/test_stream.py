import gc
import weakref
from itertools import groupby

import cv2
import pytest

from stream_pca import Recognizer, Settings
from stream_pca.vision.analyzer import FaceAnalyzer
from tests.scenes import ANA, CY, DEE, FPS, render_frames, render_portraits, render_scene
from tests.streams import ManualCamera, record_portraits


@pytest.fixture
def camera(enrolled_recognizer):
    return ManualCamera(enrolled_recognizer)


def test_name_is_reported_within_a_second_and_stranger_after_the_timeout(camera):
    assert camera.play_segments((1, ANA, CY)) == ["Ana"]
    assert camera.play_segments((3.5, ANA, CY)) == []
    assert camera.play_segments((20, ANA, CY), (5,)) == [None]


@pytest.mark.parametrize("person", [ANA, CY])
def test_face_is_undecided_only_until_it_has_enough_observations(camera, person):
    states = []
    for image in render_frames((1,), (2, person)):
        camera.process_images([image])
        states.append(camera.processor.has_undecided_face)
    assert [state for state, _ in groupby(states)] == [False, True, False]


def test_only_the_same_face_within_the_repeat_window_is_suppressed(camera):
    assert camera.play_segments((2, ANA, CY), (5,)) == ["Ana", None]
    assert camera.play_segments((2, CY, ANA), (5,)) == []
    assert camera.play_segments((2, DEE), (35,)) == [None]
    assert camera.play_segments((2, ANA, CY), (5,)) == ["Ana", None]


def test_ended_track_releases_its_images(camera, monkeypatch):
    crops, analyze_detection = [], FaceAnalyzer.analyze_detection

    def record_crop(*args):
        face = analyze_detection(*args)
        crops.append(weakref.ref(face.crop))
        return face

    monkeypatch.setattr(FaceAnalyzer, "analyze_detection", record_crop)
    camera.play_segments((2, ANA, CY))
    assert any(crop() is not None for crop in crops)
    camera.play_segments((5,))
    assert all(crop() is None for crop in crops)


def test_ended_track_does_not_reference_an_old_generation(enrolled_recognizer, camera):
    assert camera.play_segments((2, ANA), (5,)) == ["Ana"]
    old_subspace = weakref.ref(enrolled_recognizer.services.model_cache.snapshot.subspace)
    enrolled_recognizer.rebuild()
    camera.play_segments((0.2,))
    gc.collect()
    assert old_subspace() is None


def test_simultaneous_tracks_do_not_share_a_name(enrolled_recognizer, camera):
    camera.play_segments((7, ANA, ANA))
    for results in (camera.processor.labels, enrolled_recognizer.sightings()):
        assert sorted((each.name for each in results), key=str) == ["Ana", None]


def test_stranger_enrolled_during_a_track_keeps_one_sighting(enrolled_recognizer, camera):
    assert camera.play_segments((6, CY)) == [None]
    enrolled_recognizer.enroll("Cy", *render_portraits(CY))
    assert camera.play_segments((3, CY), (5,)) == ["Cy"]
    assert [each.name for each in enrolled_recognizer.sightings()] == ["Cy"]


def test_static_face_is_reported_once_and_excluded_from_training(enrolled_recognizer, camera):
    pending_count = enrolled_recognizer.status().waiting
    images = [render_scene(CY)] * 20 * FPS + [render_scene()] * 60 * FPS
    for _ in range(2):
        enrolled_recognizer.services.recording.record_decisions(camera.process_images(images))
    assert len(list(enrolled_recognizer.sightings())) == 1
    assert enrolled_recognizer.status().waiting == pending_count


def test_dismissed_non_face_is_suppressed_in_photos_and_streams(enrolled_recognizer, camera):
    sighting_ids = [event.id for event in record_portraits(enrolled_recognizer, CY, 1, 2)]
    enrolled_recognizer.dismiss(sighting_ids, not_a_face=True)
    assert record_portraits(enrolled_recognizer, CY, 3) == []
    assert list(enrolled_recognizer.sightings()) == []
    assert camera.play_segments((2, CY, DEE), (5,)) == [None]


@pytest.mark.parametrize("gap_s", [0, 1])
@pytest.mark.parametrize("second_person", range(20, 26))
def test_identity_switch_does_not_transfer_the_name(camera, second_person, gap_s):
    assert camera.play_segments((2, ANA), (gap_s,), (3, second_person)) == ["Ana"]
    assert [label.name for label in camera.processor.labels] == [None]
    assert camera.play_segments((5,)) == [None]


def test_stranger_who_never_passes_the_quality_gate_is_unclear(enrolled_recognizer, camera):
    blurred = [cv2.GaussianBlur(image, (0, 0), 4) for image in render_frames((2, CY))]
    images = [*blurred, *render_frames((4,), (2, None, DEE), (4,))]
    events = enrolled_recognizer.services.recording.record_decisions(camera.process_images(images))
    assert [(event.name, event.unclear) for event in events] == [(None, True), (None, False)]


def test_fragments_are_one_sighting_without_the_repeat_window(clock):
    settings = Settings(sightings={"repeat_after_s": 0})
    with Recognizer(settings=settings, clock=clock) as recognizer:
        camera = ManualCamera(recognizer)
        assert camera.play_segments((1.5, CY), (0.2,), (1.5, None, None, CY), (5,)) == [None]
