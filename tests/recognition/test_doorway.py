"""Sightings of a real crowd and of a dissolve, with neural features."""

import csv
import math

import cv2
import pytest

from stream_pca import Recognizer
from stream_pca.errors import NotFoundError
from stream_pca.sources import Video, VideoWriter
from stream_pca.sources.writer import _ENCODER_OPTIONS

FPS = 30
BASELINE_PEOPLE = [1, 2, 3, 4, 5, 6, 7, 9, 10, 12, 17]
"""Everyone whose face is at least 40 px wide in 15 frames. Each must have exactly one sighting."""


@pytest.fixture
def neural_recognizer(models):
    detector, embedder = models / "face_detection_yunet_2023mar.onnx", models / "mobilefacenet.onnx"
    with Recognizer(features="neural", detector=detector, embedder=embedder) as recognizer:
        yield recognizer


def read_labels(path):
    """Return (frame index, person, x, y, w, h) for each labeled face."""
    with path.open() as file:
        return [tuple(map(int, row)) for row in list(csv.reader(file))[1:]]


def find_person(labels, sighting):
    """Return the labeled person at the box and offset of `sighting`, or 0 if there is none."""
    left, top, width, height = sighting.box
    for frame_index, person, x, y, w, h in labels:
        distance = math.hypot(x + w / 2 - left - width / 2, y + h / 2 - top - height / 2)
        if frame_index == round(sighting.offset_s * FPS) and distance < w / 2:
            return person
    return 0


def enroll_from_video(recognizer, path, labels, people):
    enrollment_labels = []
    for person in people:
        rows = [row for row in labels if row[1] == person and row[4] >= 40]
        enrollment_labels.append(rows[len(rows) // 2])
    with Video(path) as video:
        for index, frame in enumerate(video):
            for _, person, x, y, w, h in (row for row in enrollment_labels if row[0] == index):
                face = frame.get_color()[y - w // 3 : y + h + w // 3, x - w // 3 : x + w + w // 3]
                assert recognizer.enroll(f"p{person}", face).added == 1


def test_forget_reaches_a_crowd_that_was_seen_before_enrollment(neural_recognizer, data):
    path, labels = data / "doorway/doorway.mp4", read_labels(data / "doorway/labels.csv")
    sightings = list(neural_recognizer.watch(path))
    enroll_from_video(neural_recognizer, path, labels, [1, 5])
    assert neural_recognizer.preview_forget("p1").stranger_sightings == 1
    neural_recognizer.forget("p5")
    frame_indices = {row[0] for row in labels if row[1] == 5}
    in_view = [each for each in sightings if round(each.offset_s * FPS) in frame_indices]
    assert len(in_view) > 1
    for sighting in in_view:
        with pytest.raises(NotFoundError):
            neural_recognizer.get_scene_jpeg(sighting.id)
    assert neural_recognizer.get_scene_jpeg(max(sightings, key=lambda each: each.offset_s).id)


def test_each_person_is_reported_once_and_only_the_enrolled_are_named(neural_recognizer, data):
    path, labels = data / "doorway/doorway.mp4", read_labels(data / "doorway/labels.csv")
    enrolled = BASELINE_PEOPLE[1::2]
    enroll_from_video(neural_recognizer, path, labels, enrolled)
    sightings = [(find_person(labels, each), each.name) for each in neural_recognizer.watch(path)]
    expected = [(each, f"p{each}" if each in enrolled else None) for each in BASELINE_PEOPLE]
    assert sorted(sightings, key=lambda pair: pair[0]) == expected


@pytest.mark.parametrize(
    ("clips", "start", "blend_count", "second_name"),
    [(("a/2", "c/2"), 16, 8, None), (("a/2", "c/2"), 16, 16, None), (("a/3", "b/3"), 11, 8, "Ben")],
)
def test_dissolve_gives_the_resident_and_then_the_next_person(
    neural_recognizer, data, tmp_path, monkeypatch, clips, start, blend_count, second_name
):
    def read_images(name):
        with Video(data / "video" / name) as video:
            return [frame.get_color() for frame in video][::2]

    neural_recognizer.enroll("Ana", data / "video/a/1.mkv")
    if second_name:
        neural_recognizer.enroll(second_name, data / "video/b/1.mkv")
    first, second = (read_images(f"{clip}.mkv") for clip in clips)
    weights = [index / blend_count for index in range(blend_count)]
    blends = [
        cv2.addWeighted(first[start + index], 1 - weight, second[index], weight, 0)
        for index, weight in enumerate(weights)
    ]
    # x264's output depends on its thread count, which defaults to the number of cores. Recognition
    # is sensitive to that noise: with one thread, Ben is not reported.
    monkeypatch.setitem(_ENCODER_OPTIONS, "threads", "2")
    with VideoWriter(tmp_path / "dissolve.mp4") as writer:
        for index, image in enumerate(first[:start] + blends + second[blend_count:]):
            writer.write(image, index / 15)
    sightings = neural_recognizer.watch(tmp_path / "dissolve.mp4")
    assert [each.name for each in sightings] == ["Ana", second_name]
