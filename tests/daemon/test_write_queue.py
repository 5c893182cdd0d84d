from dataclasses import replace

import pytest

from stream_pca.daemon.write_queue import WriteBehindQueue
from stream_pca.errors import StoreError
from stream_pca.recognition.sightings import SceneUpdate, VisitExtension
from stream_pca.schemas.events import CameraEvent
from tests.daemon.harness import list_logged_events
from tests.scenes import ANA, render_frames
from tests.streams import ManualCamera


def create_queue(recognizer, **options):
    return WriteBehindQueue(recognizer.services.store, recognizer.services.recording, **options)


def create_events(sources):
    return [CameraEvent(time=0.0, source=source, healthy=True, message="") for source in sources]


def list_stored_sources(recognizer):
    return [event.source for event in list_logged_events(recognizer, "camera")]


def test_unstorable_decision_does_not_block_the_queue(recognizer):
    queue, (first, second, third) = create_queue(recognizer), create_events("abc")
    queue.add_decisions([first, second.model_copy(update={"message": object()}), third])
    queue.flush()
    assert (list_stored_sources(recognizer), queue.lost_count) == (["a", "c"], 1)


def test_full_queue_drops_the_oldest_decisions(recognizer):
    queue = create_queue(recognizer, capacity=2)
    queue.add_decisions(create_events("abcde"))
    queue.flush()
    assert (list_stored_sources(recognizer), queue.lost_count) == (["d", "e"], 3)


def test_half_of_the_capacity_is_reserved_for_cameras(recognizer):
    queue, transactions = create_queue(recognizer, capacity=4), []
    queue.defer_file(create_events("ab"), transactions.append)
    with pytest.raises(StoreError):
        queue.defer_file(create_events("c"), transactions.append)
    queue.add_decisions(create_events("d"))
    queue.flush()
    assert (list_stored_sources(recognizer), len(transactions)) == (["a", "b", "d"], 1)


def test_updates_follow_their_sighting_and_displace_nothing(enrolled_recognizer):
    queue = create_queue(enrolled_recognizer, capacity=1)
    sighting, *_ = ManualCamera(enrolled_recognizer).process_images(render_frames((1, ANA)))
    ben = next(each for each in enrolled_recognizer.people() if each.name == "Ben")
    face = replace(sighting.scene.faces[0], key=b"ben", group_id=None, person_id=ben.id)
    extensions = [VisitExtension(sighting.group_id, duration_s) for duration_s in range(5, 65, 5)]
    queue.add_decisions([sighting, *extensions, SceneUpdate([sighting.scene.key], face)])
    queue.flush()
    (stored,) = enrolled_recognizer.sightings()
    assert (stored.end_time, queue.lost_count) == (stored.time + 60, 0)
    assert enrolled_recognizer.preview_forget("Ben").scenes == 1
