import pytest

from stream_pca.errors import NotFoundError
from stream_pca.recognition.sightings import VisitExtension
from stream_pca.recognition.visits import Visit
from tests.scenes import ANA, CY, FPS, render_frames, render_portraits
from tests.streams import ManualCamera


@pytest.fixture
def camera(enrolled_recognizer):
    return ManualCamera(enrolled_recognizer)


def list_visits(recognizer):
    """Return the name and the duration in whole seconds of each sighting."""
    return [(each.name, round(each.end_time - each.time)) for each in recognizer.sightings()]


def test_end_follows_a_stay_and_a_return_without_a_second_event(enrolled_recognizer, camera):
    assert camera.play_segments((1, ANA)) == ["Ana"]
    decisions = camera.process_images(render_frames((6, ANA)))
    assert [type(each) for each in decisions] == [VisitExtension]
    assert enrolled_recognizer.services.recording.record_decisions(decisions) == []
    assert list_visits(enrolled_recognizer)[0][1] >= 5
    assert camera.play_segments((5,), (1, ANA), (4,)) == []
    assert list_visits(enrolled_recognizer) == [("Ana", 13)]


def test_end_of_a_stranger_in_supplied_frames_follows_a_return(enrolled_recognizer):
    frames = render_frames((1, CY), (5,), (1, CY))
    assert len(list(enrolled_recognizer.watch_frames(frames, fps=FPS))) == 1
    assert list_visits(enrolled_recognizer) == [(None, 7)]


def test_write_interval_grows_with_the_visit_up_to_a_minute():
    visit = Visit(b"", 0, 0, None)
    offsets_s = [each for each in range(3600) if visit.advance_end(each, is_final=False)]
    assert (offsets_s[:2], offsets_s[-1] - offsets_s[-2]) == ([5, 10], 60)
    assert visit.advance_end(3599.5, is_final=True)
    assert not visit.advance_end(3000, is_final=True)


def assign_stranger(recognizer, sighting):
    recognizer.assign("Cy", [sighting.id])


def enroll_stranger(recognizer, _):
    recognizer.enroll("Cy", *render_portraits(CY))


def merge_person(recognizer, _):
    recognizer.merge("Ana", "Ben")


def rename_person(recognizer, _):
    recognizer.rename("Ana", "Anna")


@pytest.mark.parametrize(
    ("person", "apply_change", "expected_name", "is_in_view"),
    [
        (CY, assign_stranger, "Cy", True),
        (CY, assign_stranger, "Cy", False),
        (CY, enroll_stranger, "Cy", True),
        (CY, enroll_stranger, "Cy", False),
        (ANA, merge_person, "Ben", True),
        (ANA, rename_person, "Anna", True),
    ],
)
def test_relabeled_visit_stays_one_sighting(
    enrolled_recognizer, camera, person, apply_change, expected_name, is_in_view
):
    duration_s = 5.5 if person == CY and is_in_view else 1
    camera.play_segments((duration_s, person), (0 if is_in_view else 4,))
    (sighting,) = enrolled_recognizer.sightings()
    apply_change(enrolled_recognizer, sighting)
    expected_events = [expected_name] if apply_change is enroll_stranger else []
    assert camera.play_segments((1, person), (4,), (1, person), (4,)) == expected_events
    expected_duration_s = pytest.approx(duration_s + (6 if is_in_view else 10), abs=1)
    assert list_visits(enrolled_recognizer) == [(expected_name, expected_duration_s)]


def test_correction_in_view_is_not_overruled_or_logged_again(enrolled_recognizer, camera):
    camera.play_segments((1, ANA))
    (sighting,) = enrolled_recognizer.sightings()
    enrolled_recognizer.correct(sighting.id)
    assert camera.play_segments((1, ANA), (4,), (1, ANA), (4,)) == []
    assert list_visits(enrolled_recognizer) == [(None, 7)]


def test_forgotten_person_who_returns_is_a_new_stranger(enrolled_recognizer, camera):
    camera.play_segments((1, ANA), (4,))
    enrolled_recognizer.forget("Ana")
    assert camera.play_segments((1, ANA), (4,)) == [None]


def test_sighting_that_replaces_a_strangers_has_a_scene_which_forget_erases(
    enrolled_recognizer, camera
):
    camera.play_segments((6, CY, ANA))
    enroll_stranger(enrolled_recognizer, None)
    assert camera.play_segments((2, CY, ANA), (5,)) == ["Cy"]
    sighting_ids = {each.name: each.id for each in enrolled_recognizer.sightings()}
    assert sighting_ids.keys() == {"Ana", "Cy"}
    assert all(enrolled_recognizer.get_scene_jpeg(each) for each in sighting_ids.values())
    enrolled_recognizer.forget("Cy")
    with pytest.raises(NotFoundError):
        enrolled_recognizer.get_scene_jpeg(sighting_ids["Ana"])
