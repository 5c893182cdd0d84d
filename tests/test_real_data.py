"""End-to-end tests on real faces, none of which trained the pretrained model."""

import numpy as np
import pytest

from stream_pca import Recognizer


def test_clips_have_the_expected_sightings(recognizer, data):
    videos = data / "video"
    recognizer.enroll("Ana", videos / "a/1.mkv")
    assert recognizer.enroll("Ben", videos / "b/1.mkv").hints == ()
    clips = ("a/3.mkv", "a/4.mkv", "b/3.mkv", "c/2.mkv", "scenes/bottles.mp4")
    names = [[event.name for event in recognizer.watch(videos / clip)] for clip in clips]
    assert names == [["Ana"], ["Ana"], ["Ben"], [None], []]


@pytest.mark.parametrize("enrolled_person", "abc")
def test_gallery_of_one_rejects_the_other_people(recognizer, data, enrolled_person):
    recognizer.enroll(enrolled_person, data / "video" / enrolled_person / "1.mkv")
    for person in "abc":
        (event,) = recognizer.watch(data / "video" / person / "2.mkv")
        assert event.name == (person if person == enrolled_person else None)


def test_olivetti_has_about_30_components_above_the_noise_edge(data):
    images = np.round(np.load(data / "olivetti.npz")["images"] * 255).astype(np.uint8)
    with Recognizer(features="pixels", cropped=True) as recognizer:
        recognizer.learn(*images)
        recognizer.rebuild()
        spectrum = recognizer.drift().history[-1].spectrum
    assert spectrum.samples == 400
    assert spectrum.noise_edge == pytest.approx(0.341, abs=0.002)
    assert 28 <= spectrum.above_edge <= 31


def test_precropped_faces_are_aligned(data):
    photos_by_name = {d.name: sorted(d.iterdir()) for d in sorted((data / "orl").glob("*/"))[:20]}
    with Recognizer(cropped=True) as recognizer:
        for name, photos in photos_by_name.items():
            recognizer.enroll(name, photos[0])
        is_correct = [
            recognizer.identify(photo)[0].nearest == name
            for name, photos in photos_by_name.items()
            for photo in photos[1:4]
        ]
    assert np.mean(is_correct) >= 0.93


def test_bystander_is_not_enrolled_when_the_subject_is_undetected(recognizer, data):
    directory = data / "lfw/gallery/p20"
    result = recognizer.enroll("Ana", directory)
    # In 2.jpg the detector misses the subject, who is turned away, and detects a bystander.
    assert [face.box.x for face in recognizer.identify(directory / "2.jpg")] == [0]
    (diagnostic,) = result.refused
    assert diagnostic.file.endswith("2.jpg") and [box.x for box in diagnostic.choices] == [0]
    assert result.added == 4
