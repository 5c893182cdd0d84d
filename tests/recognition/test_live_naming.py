"""How soon a live source names real faces, also if most of its frames are dropped."""

import cv2
import numpy as np
import pytest

from stream_pca import Recognizer, Settings
from stream_pca.recognition.decision import Match
from stream_pca.recognition.sightings import NewSighting
from stream_pca.sources import Video
from tests.vision.scenes import create_frame

FPS = 30


@pytest.fixture(scope="module")
def recognizer(models, data, tmp_path_factory):
    detector, embedder = models / "face_detection_yunet_2023mar.onnx", models / "mobilefacenet.onnx"
    settings = Settings(detector=detector, embedder=embedder, sightings={"repeat_after_s": 0})
    with Recognizer(tmp_path_factory.mktemp("store"), settings=settings) as recognizer:
        recognizer.enroll("Ana", data / "video/a/1.mkv")
        recognizer.enroll("Ben", data / "video/b/1.mkv")
        yield recognizer


def read_frames(data, *clips):
    frames = []
    for clip in clips:
        with Video(data / f"video/{clip}.mkv") as video:
            frames += video
    return frames


def list_sightings(recognizer, frames, stride):
    """Return the name and the report offset of each sighting, from one frame in `stride`."""
    processor, decisions = recognizer.services.ingestion.create_stream_processor("door"), []
    for index in range(0, len(frames), stride):
        frame = create_frame(frames[index].get_color(), index / FPS)
        new = processor.process_frame(frame, is_lagging=stride > 2)
        decisions += [(each, frame.offset_s) for each in new]
    decisions += [(each, None) for each in processor.close()]
    return [(each.match.name, at_s) for each, at_s in decisions if isinstance(each, NewSighting)]


def test_a_clear_match_is_named_at_its_second_observation(recognizer, data):
    [(name, offset_s)] = list_sightings(recognizer, read_frames(data, "a/2"), stride=2)
    assert name == "Ana"
    assert offset_s == pytest.approx(4 / FPS)


def test_a_slow_camera_names_a_clear_match_from_its_first_frame(recognizer, data):
    frames = read_frames(data, "a/2")
    empty = create_frame(np.full_like(frames[0].get_color(), 150), 0)
    assert list_sightings(recognizer, [empty] * FPS + frames, stride=FPS) == [("Ana", 1.0)]


@pytest.mark.parametrize("stride", [14, 16, 18, 20])
def test_a_face_that_replaces_another_between_two_frames_gets_its_own_name(
    recognizer, data, stride
):
    sightings = list_sightings(recognizer, read_frames(data, "a/3", "b/3", "c/3"), stride)
    assert [name for name, _ in sightings] == ["Ana", "Ben", None]


def test_a_dissolve_between_two_similar_residents_names_both(recognizer, data):
    first, second = (
        [each.get_color() for each in read_frames(data, clip)] for clip in ("a/3", "b/3")
    )
    start, blend_count = 20, 16
    blends = [
        cv2.addWeighted(first[start + index], 1 - weight, second[index], weight, 0)
        for index, weight in enumerate(np.arange(blend_count) / blend_count)
    ]
    frames = [create_frame(image, 0) for image in first[:start] + blends + second[blend_count:]]
    assert [name for name, _ in list_sightings(recognizer, frames, stride=2)] == ["Ana", "Ben"]


@pytest.mark.parametrize(
    ("score", "threshold", "expected"), [(0.63, 0.5, False), (0.64, 0.5, True), (1.0, 1.0, True)]
)
def test_the_margin_is_added_to_the_fisher_transform(score, threshold, expected):
    match = Match(1, "Ana", score, threshold, accepted=True)
    assert match.is_accepted_with_margin(0.2) == expected
    assert not match.as_rejected().is_accepted_with_margin(0.2)
