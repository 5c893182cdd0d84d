from tests.scenes import ANA, BEN, CY, render_frames, render_portraits
from tests.streams import ManualCamera


def test_accepted_match_is_neither_enrolled_nor_used_for_training(enrolled_recognizer):
    expected = enrolled_recognizer.people(), enrolled_recognizer.status().waiting
    assert ManualCamera(enrolled_recognizer).play_segments((2, ANA)) == ["Ana"]
    assert (enrolled_recognizer.people(), enrolled_recognizer.status().waiting) == expected


def test_pending_sightings_follow_a_merge_and_an_erasure(enrolled_recognizer):
    enrolled_recognizer.enroll("Cy", *render_portraits(CY))
    decisions = ManualCamera(enrolled_recognizer).process_images(render_frames((2, ANA, BEN)))
    enrolled_recognizer.merge("Ben", "Cy")
    enrolled_recognizer.forget("Ana")
    recording = enrolled_recognizer.services.recording
    assert [event.name for event in recording.record_decisions(decisions)] == ["Cy"]
    assert recording.record_decisions(decisions) == []
