"""A write is visible in its own process as soon as it returns."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from stream_pca import Recognizer
from stream_pca.records.images import Frame
from stream_pca.synthetic import render_portrait
from tests.scenes import ANA, CY, FPS, render_frames, render_portraits, write_clip


class ManualCamera:
    """A stream processor that the test advances, with no refresh of the cache in between."""

    def __init__(self, recognizer):
        self.services, self.frame_count = recognizer.services, 0
        self.services.model_loader.ensure_model_loaded()
        self.processor = self.services.ingestion.create_stream_processor("door")

    def record_frames(self, *segments):
        """Process the frames of `segments`, and return the names of the recorded sightings."""
        decisions = []
        for image in render_frames(*segments):
            gray = image[..., 1].copy()
            frame = Frame(self.frame_count / FPS, *gray.shape[::-1], gray.view, image.view)
            decisions += self.processor.process_frame(frame)
            self.frame_count += 1
        return [event.name for event in self.services.recording.record_decisions(decisions)]


WRITES = {
    "assign": lambda writer, named_id, stranger_id: writer.assign("Cy", [stranger_id]),
    "correct": lambda writer, named_id, stranger_id: writer.correct(named_id),
    "dismiss": lambda writer, named_id, stranger_id: writer.dismiss([stranger_id], not_a_face=True),
    "rename": lambda writer, *_: writer.rename("Ana", "Anna"),
    "merge": lambda writer, *_: writer.merge("Ana", "Ben"),
    "remove_face": lambda writer, *_: writer.remove_face(writer.faces("Ana")[0].id),
    "forget": lambda writer, *_: writer.forget("Ana"),
}


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_write_through_another_recognizer_is_in_the_next_snapshot(enrolled_recognizer, write):
    (named,), (stranger,) = (
        list(enrolled_recognizer.watch(render_portrait(person, 9))) for person in (ANA, CY)
    )
    previous_revision = enrolled_recognizer.services.model_cache.get_snapshot().matcher.revision
    with Recognizer() as writer:
        write(writer, named.id, stranger.id)
    with enrolled_recognizer.services.store.read() as tx:
        revision, generation = (
            tx.state.get_state().revision,
            tx.generations.get_serving_generation(),
        )
    snapshot = enrolled_recognizer.services.model_cache.get_snapshot()
    assert snapshot.matcher.revision == revision > previous_revision
    assert snapshot.generation == generation


def test_camera_uses_a_write_from_the_next_frame(enrolled_recognizer):
    camera = ManualCamera(enrolled_recognizer)
    assert camera.record_frames((0.1, ANA)) == []
    enrolled_recognizer.rename("Ana", "Anna")
    assert camera.record_frames((1, ANA)) == ["Anna"]


def test_closing_a_track_uses_a_write_after_its_last_frame(enrolled_recognizer):
    camera = ManualCamera(enrolled_recognizer)
    assert camera.record_frames((1, CY)) == []
    enrolled_recognizer.enroll("Cy", *render_portraits(CY))
    enrolled_recognizer.rename("Cy", "Cyrus")
    assert [decision.match.name for decision in camera.processor.close()] == ["Cyrus"]


def test_write_applies_within_a_watch_generator(enrolled_recognizer, tmp_path):
    clip = write_clip(tmp_path / "door.mp4", (5.6, ANA), (1.5, None, CY))
    events = enrolled_recognizer.watch(clip)
    assert next(events).name == "Ana"
    enrolled_recognizer.enroll("Cy", *render_portraits(CY))
    assert [event.name for event in events] == ["Cy"]


def test_write_applies_to_photos_that_workers_have_already_identified(enrolled_recognizer):
    with ThreadPoolExecutor(2) as executor, Recognizer(executor=executor) as recognizer:
        results = recognizer.identify_all(*render_portraits(ANA, range(5, 9)))
        assert next(results).faces[0].name == "Ana"
        recognizer.forget("Ana")
        assert [result.faces[0].nearest for result in results] == ["Ben"] * 3


def test_recording_a_sighting_does_not_reload_the_snapshot(enrolled_recognizer):
    camera = ManualCamera(enrolled_recognizer)
    snapshot = enrolled_recognizer.services.model_cache.get_snapshot()
    assert camera.record_frames((1, ANA)) == ["Ana"]
    assert enrolled_recognizer.services.model_cache.get_snapshot() is snapshot
