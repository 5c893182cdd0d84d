"""Visits that span the clips of one source, and the retention of old footage."""

from dataclasses import replace
from itertools import permutations

import pytest

from stream_pca import Recognizer, Settings
from stream_pca.recognition.sightings import (
    CaptureInfo,
    NewSighting,
    VisitExtension,
    create_group_id,
)
from stream_pca.services.retention.clock_rules import DAY_S
from tests.postgres import postgres  # noqa: F401
from tests.scenes import ANA, CY, DEE, render_frames, render_portraits
from tests.streams import ManualCamera

START_TIME = 1_600_000_000.0


def decide_clip(recognizer, *people):
    """Return the sightings of a clip of 1 s that starts at `START_TIME`."""
    camera, capture = ManualCamera(recognizer), CaptureInfo(START_TIME, "start", joins_files=True)
    ingestion = recognizer.services.ingestion
    camera.processor = ingestion.create_stream_processor("door", None, "clip.mp4", capture)
    decisions = camera.process_images(render_frames((1, *people))) + camera.processor.close()
    return [each for each in decisions if isinstance(each, NewSighting)]


def move_sighting(sighting, start_s, source="door"):
    """Return `sighting` as that of another clip, with a duration of 10 s."""
    group_id = create_group_id()
    return replace(
        sighting,
        samples=[replace(each, group_id=group_id) for each in sighting.samples],
        source=source,
        file=f"{start_s}.mp4",
        time=START_TIME + start_s,
        duration_s=10,
    )


def list_spans(recognizer, source="door"):
    sightings = [each for each in recognizer.sightings() if each.source == source]
    return sorted((each.time - START_TIME, each.end_time - START_TIME) for each in sightings)


@pytest.mark.parametrize("backend", ["sqlite", "postgres"])
def test_clips_give_the_same_visits_in_any_order(request, backend):
    url = (
        request.getfixturevalue("postgres").new_database("visits")
        if backend == "postgres"
        else None
    )
    with Recognizer(settings=Settings(features="gradients", database=url)) as recognizer:
        recognizer.enroll("Ana", *render_portraits(ANA))
        record_decisions = recognizer.services.recording.record_decisions
        sightings = decide_clip(recognizer, ANA, CY)
        assert {each.match.name for each in sightings} == {"Ana", None}
        for index, order in enumerate(permutations([0, 35, 70])):
            for start_s in (200, *order):
                record_decisions([move_sighting(each, start_s, f"{index}") for each in sightings])
            assert list_spans(recognizer, f"{index}") == [(0, 80)] * 2 + [(200, 210)] * 2
        assert recognizer.forget("Ana").scenes == 1


def test_extension_joins_a_later_clip_but_not_another_stranger(enrolled_recognizer):
    record_decisions = enrolled_recognizer.services.recording.record_decisions
    cy_sighting, dee_sighting = decide_clip(enrolled_recognizer, CY, DEE)
    record_decisions([move_sighting(cy_sighting, 100), move_sighting(dee_sighting, 90)])
    earlier = move_sighting(cy_sighting, 0)
    extension = VisitExtension(earlier.group_id, 95, START_TIME, join_window_s=30)
    for _ in range(2):
        assert record_decisions([earlier, extension]) == []
        assert list_spans(enrolled_recognizer) == [(0, 110), (90, 100)]


def test_old_video_is_retained_from_its_processing(enrolled_recognizer, clock):
    recognizer = enrolled_recognizer
    (event,) = recognizer.services.recording.record_decisions(decide_clip(recognizer, ANA))
    assert event.time == pytest.approx(START_TIME, abs=0.5)
    for day in range(1, 92):
        clock.now += DAY_S
        recognizer.services.retention.delete_expired()
        if day == 6:
            assert recognizer.get_scene_jpeg(event.id) and recognizer.sighting_jpeg(event.id)
            assert recognizer.status().retention.hold_reason is None
        assert list(recognizer.sightings()) == ([event] if day <= 90 else [])


def test_clock_repair_moves_clock_times_and_keeps_capture_times(enrolled_recognizer, clock):
    recognizer, true_time = enrolled_recognizer, clock.now
    (old,) = decide_clip(recognizer, ANA)
    clock.now = 5000.0
    live = replace(move_sighting(old, 0, "gate"), time=clock.now, time_source=None)
    recognizer.services.recording.record_decisions([old, live])
    clock.now = true_time + 60
    recognizer.services.retention.delete_expired()
    sightings = {each.source: each for each in recognizer.sightings()}
    assert (sightings["gate"].time, sightings["gate"].end_time) == (clock.now, clock.now + 10)
    assert sightings["door"].time == old.time
    assert recognizer.get_scene_jpeg(sightings["door"].id)


@pytest.mark.parametrize("review", ["correct", "dismiss", "assign"])
def test_bridging_clip_keeps_the_sighting_that_a_user_reviewed(enrolled_recognizer, review):
    recognizer = enrolled_recognizer
    record_decisions = recognizer.services.recording.record_decisions
    (sighting,) = decide_clip(recognizer, CY)
    first, second = record_decisions([move_sighting(sighting, start_s) for start_s in (0, 70)])
    if review == "dismiss":
        recognizer.dismiss([second.id])
    else:
        recognizer.enroll("Cy", *render_portraits(CY))
        recognizer.assign("Cy", [second.id] if review == "correct" else [first.id, second.id])
    if review == "correct":
        recognizer.correct(second.id)
    bridge = move_sighting(sighting, 35)
    if review == "assign":
        bridge = move_sighting(*decide_clip(recognizer, CY), 35)
    record_decisions([bridge])
    expected_ids = [second.id, first.id] if review == "assign" else [second.id]
    assert [each.id for each in recognizer.sightings()] == expected_ids
    assert recognizer.status().sightings == len(expected_ids)
    assert list_spans(recognizer)[0] == ((0, 45) if review == "assign" else (0, 80))


def test_bridging_clip_keeps_shared_scenes_and_consecutive_visit_numbers(enrolled_recognizer):
    recognizer = enrolled_recognizer
    record_decisions = recognizer.services.recording.record_decisions
    cy_sighting, dee_sighting = decide_clip(recognizer, CY, DEE)
    without_scene = replace(cy_sighting, scene=None)
    record_decisions([move_sighting(without_scene, 0)])
    dee_sighting = replace(dee_sighting, scene=cy_sighting.scene)
    _, dee = record_decisions([move_sighting(each, 70) for each in (cy_sighting, dee_sighting)])
    for start_s in 500, 35, 900:
        record_decisions([move_sighting(without_scene, start_s)])
    assert recognizer.get_scene_jpeg(dee.id) == cy_sighting.scene.jpeg
    assert [each.visit_number for each in recognizer.sightings() if each.id != dee.id] == [3, 2, 1]
