import weakref
from dataclasses import replace

import numpy as np
import pytest

from stream_pca import Recognizer, Settings
from stream_pca.errors import NotFoundError
from stream_pca.recognition.scene_recorder import MAX_HELD_FRAMES
from stream_pca.recognition.scenes import MAX_SCENE_PX, encode_scene
from stream_pca.recognition.sightings import NewSighting, create_group_id
from stream_pca.records.gallery import FaceRole
from stream_pca.records.scenes import Scene
from stream_pca.services.orientation.source import SourceGeometry
from stream_pca.services.retention.clock_rules import DAY_S
from stream_pca.settings.sources import SourceSettings
from stream_pca.vision.jpeg import decode_jpeg
from tests.scenes import ANA, BEN, CY, DEE, FPS, render_frames, render_portraits, render_scene
from tests.services.queries import execute_sql
from tests.streams import ManualCamera


@pytest.fixture
def camera(enrolled_recognizer):
    return ManualCamera(enrolled_recognizer)


def has_scene(recognizer, sighting):
    try:
        return bool(recognizer.get_scene_jpeg(sighting.id))
    except NotFoundError:
        return False


def get_scene_states(recognizer):
    """Return by name whether the sighting has a scene."""
    return {each.name: has_scene(recognizer, each) for each in recognizer.sightings()}


def count_scenes(recognizer):
    with recognizer.services.store.read() as tx:
        return len(tx.scenes.list_keys())


def identify_scene(recognizer, sighting):
    return [face.name for face in recognizer.identify(recognizer.get_scene_jpeg(sighting.id))]


@pytest.mark.parametrize(
    ("shape", "expected_shape"),
    [((1080, 1920), (540, 960)), ((4001, 3001), (1000, 750)), ((1, 3000), (1, 1000))],
)
def test_scene_is_bounded_and_in_color(shape, expected_shape):
    image = decode_jpeg(encode_scene(np.full((*shape, 3), (200, 40, 10), np.uint8)))
    assert image.shape[:2] == expected_shape and max(image.shape) <= MAX_SCENE_PX
    assert np.allclose(image[0, 0], (200, 40, 10), atol=4)


def test_scene_shows_the_person_who_left_or_was_replaced(enrolled_recognizer):
    frames = render_frames((1, ANA), (1.5, BEN), (4,))
    sightings = list(enrolled_recognizer.watch_frames(frames, fps=FPS))
    assert [identify_scene(enrolled_recognizer, each) for each in sightings] == [["Ana"], ["Ben"]]
    assert decode_jpeg(enrolled_recognizer.get_scene_jpeg(sightings[0].id)).shape == (240, 320, 3)


def test_frames_are_bounded_in_a_crowd_and_released_after_the_report(enrolled_recognizer):
    camera, references = ManualCamera(enrolled_recognizer), []
    geometry = SourceGeometry.from_settings(
        "door", SourceSettings(url="door.mp4", rotation_degrees=0, aspect_ratio=4.0)
    )
    camera.processor = enrolled_recognizer.services.ingestion.create_stream_processor(
        "door", geometry
    )

    def process_and_count_images(*segments):
        decisions = []
        for image in render_frames(*segments):
            references.append(weakref.ref(image))
            decisions += camera.process_images([image])
        return decisions, sum(each() is not None for each in references)

    empty = [None] * 6
    _, idle_count = process_and_count_images((2, *empty))
    arrivals = [(0.6, *range(20, 20 + count), *empty[count:]) for count in range(1, 7)]
    decisions, crowd_count = process_and_count_images(*arrivals)
    assert decisions == [] and crowd_count <= idle_count + MAX_HELD_FRAMES + 2
    decisions, final_count = process_and_count_images((6, *empty))
    scenes = [each.scene for each in decisions if isinstance(each, NewSighting)]
    assert [decode_jpeg(each.jpeg).shape for each in scenes] == [(240, 960, 3)] * 6
    assert final_count <= idle_count


def test_faces_of_a_photo_share_one_scene_which_a_backup_carries(enrolled_recognizer, tmp_path):
    first, second = enrolled_recognizer.watch(render_scene(ANA, BEN))
    assert count_scenes(enrolled_recognizer) == 1
    enrolled_recognizer.backup(tmp_path / "backup")
    Recognizer.restore(tmp_path / "backup", tmp_path / "restored")
    with Recognizer(tmp_path / "restored") as restored:
        assert restored.get_scene_jpeg(second.id) == enrolled_recognizer.get_scene_jpeg(first.id)
        assert restored.forget("Ben").scenes == 1
        assert get_scene_states(restored) == {"Ana": False}


def test_forget_erases_scenes_of_others_during_a_repeat(enrolled_recognizer, camera):
    camera.play_segments((1, ANA), (4,), (1, ANA, BEN), (4,), (1, None, CY), (4,))
    sightings = {each.name: each for each in enrolled_recognizer.sightings()}
    jpeg = enrolled_recognizer.get_scene_jpeg(sightings["Ben"].id)
    with enrolled_recognizer.services.store.write() as tx:
        tx.events.remove_events([sightings["Ana"].id])  # as retention does
    assert enrolled_recognizer.preview_forget("Ana").scenes == 1
    assert enrolled_recognizer.forget("Ana").scenes == 1
    assert get_scene_states(enrolled_recognizer) == {"Ben": False, None: True}
    for file in enrolled_recognizer.services.store.directory.glob("store.sqlite*"):
        assert jpeg[1000:1040] not in file.read_bytes()


def assign_and_merge(recognizer, stranger):
    recognizer.assign("Cy", [stranger.id])
    with recognizer.services.store.write() as tx:
        tx.events.remove_events([stranger.id])
    recognizer.merge("Cy", "Ana")
    return "Ana"


def enroll_after_expiry(recognizer, stranger):
    with recognizer.services.store.write() as tx:
        tx.events.remove_events([stranger.id])
    recognizer.enroll("Cy", *render_portraits(CY))
    return "Cy"


def enroll_after_conversion(recognizer, stranger):
    execute_sql(recognizer, "UPDATE scene_faces SET fingerprint = 'other'")
    return enroll_after_expiry(recognizer, stranger)


@pytest.mark.parametrize(
    "name_stranger", [assign_and_merge, enroll_after_expiry, enroll_after_conversion]
)
def test_forget_erases_scenes_from_before_the_person_had_a_name(
    enrolled_recognizer, camera, name_stranger
):
    assert camera.play_segments((1, BEN, CY), (4,)) == ["Ben", None]
    (stranger,) = (each for each in enrolled_recognizer.sightings() if each.name is None)
    name = name_stranger(enrolled_recognizer, stranger)
    assert get_scene_states(enrolled_recognizer) == {"Ben": True}
    enrolled_recognizer.forget(name)
    assert get_scene_states(enrolled_recognizer) == {"Ben": False}


def test_name_that_comes_later_in_the_track_reaches_earlier_scenes(enrolled_recognizer, camera):
    assert camera.play_segments((1, BEN, CY)) == ["Ben"]
    enrolled_recognizer.enroll("Cy", *render_portraits(CY))
    assert camera.play_segments((1, None, CY)) == ["Cy"]
    with enrolled_recognizer.services.store.read() as tx:
        ben_keys, cy_keys = (
            tx.scenes.find_keys_by_person([tx.people.get_id(name)], ()) for name in ("Ben", "Cy")
        )
    assert ben_keys and ben_keys <= cy_keys


def test_scene_that_is_pending_during_forget_is_not_stored(enrolled_recognizer, camera):
    decisions = camera.process_images(render_frames((1, ANA, BEN)))
    enrolled_recognizer.forget("Ana")
    enrolled_recognizer.services.recording.record_decisions(decisions)
    assert get_scene_states(enrolled_recognizer) == {"Ben": False}


def test_forget_erases_a_scene_with_the_person_outside_the_region(enrolled_recognizer, camera):
    settings = SourceSettings(url="door.mp4", region=(0.5, 0, 0.5, 1))
    geometry = SourceGeometry.from_settings("door", settings)
    ingestion = enrolled_recognizer.services.ingestion
    camera.processor = ingestion.create_stream_processor("door", geometry)
    assert camera.play_segments((1.5, ANA, BEN)) == ["Ben"]
    assert enrolled_recognizer.forget("Ana").scenes == 1


def test_scene_is_hidden_and_then_deleted_with_the_faces(enrolled_recognizer, clock):
    list(enrolled_recognizer.watch(render_scene(ANA)))
    for _ in range(7):
        assert get_scene_states(enrolled_recognizer) == {"Ana": True}
        enrolled_recognizer.services.retention.delete_expired()
        clock.now += DAY_S + 1
    assert get_scene_states(enrolled_recognizer) == {"Ana": False}
    assert count_scenes(enrolled_recognizer) == 1
    enrolled_recognizer.services.retention.delete_expired()
    assert count_scenes(enrolled_recognizer) == 0


def test_no_scene_is_stored_if_no_faces_are_kept(clock):
    settings = Settings(features="gradients", retention={"faces_days": 0})
    with Recognizer(settings=settings, clock=clock) as recognizer:
        assert ManualCamera(recognizer).play_segments((1, DEE), (4,)) == [None]
        assert count_scenes(recognizer) == 0


def test_size_limit_deletes_the_oldest_scenes_before_faces(clock):
    settings = Settings(features="gradients", retention={"max_megabytes": 1})
    with Recognizer(settings=settings, clock=clock) as recognizer:
        sighting, *_ = ManualCamera(recognizer).process_images(render_frames((1, DEE), (4,)))
        events = []
        for _ in range(10):
            samples = [replace(sighting.samples[0], group_id=create_group_id())]
            scene = Scene(create_group_id(), bytes(100_000))
            decision = replace(sighting, samples=samples, scene=scene)
            events += recognizer.services.recording.record_decisions([decision])
        recognizer.services.retention.delete_expired()
        with recognizer.services.store.read() as tx:
            kept_count = (500_000 - tx.faces.get_total_bytes(FaceRole.SIGHTED)) // 100_000
            assert kept_count > 0 and tx.faces.count_faces(FaceRole.SIGHTED) == 10
        expected = [False] * (10 - kept_count) + [True] * kept_count
        assert [has_scene(recognizer, each) for each in events] == expected
