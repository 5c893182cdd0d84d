"""The false name rate and the identification rate on real faces."""

from collections import Counter
from itertools import combinations

import cv2
import numpy as np
import pytest

from stream_pca.records.pipeline import PipelineConfig
from stream_pca.sources import Video
from stream_pca.vision.pipeline import FacePipeline
from tests.recognition.galleries import (
    cluster_strangers,
    compute_accept_rate,
    create_batch,
    create_comparator,
    create_matcher,
    enroll_people,
)


def embed_photos(pipeline, paths):
    """Embed the face nearest the center of each photo. Photos without a face are skipped."""
    faces = []
    for image in (cv2.imread(str(path)) for path in sorted(paths)):
        center = complex(*image.shape[1::-1]) / 2
        distances = {
            face: abs(complex(*face.box[:2]) + complex(*face.box[2:]) / 2 - center)
            for face in pipeline.detect_faces(image)
        }
        if distances:
            faces.append(min(distances, key=distances.get))
    return pipeline.embed_faces(faces)


def embed_people(pipeline, root, count=None):
    """Embed the photos of the first `count` subdirectories of `root`."""
    return [embed_photos(pipeline, path.iterdir()) for path in sorted(root.glob("*/"))[:count]]


def embed_lfw(pipeline, data, person_count, stranger_count):
    gallery = embed_people(pipeline, data / "lfw/gallery", person_count)
    probes = embed_people(pipeline, data / "lfw/probes", person_count)
    stranger_paths = sorted((data / "lfw/strangers").iterdir())[:stranger_count]
    return gallery, probes, embed_photos(pipeline, stranger_paths)


def embed_longest_track(pipeline, path):
    tracker = pipeline.create_tracker()
    with Video(path) as video:
        tracks = [track for frame in video for track in tracker.process_frame(frame)]
    track = max(tracks + tracker.close(), key=lambda track: len(track.observations))
    return pipeline.embed_faces([observation.face for observation in track.observations])


def count_correct_names(matcher, probes_by_person):
    return sum(
        matcher.match_face(probe).name == f"p{person_id}"
        for person_id, probes in enumerate(probes_by_person)
        for probe in probes
    )


def measure_rates(people, empty_matcher, size, shots, trial_count):
    """Return the identification rate and the false name rate, over random galleries of ORL."""
    rng, identification_rates, false_name_rates = np.random.default_rng(0), [], []
    for _ in range(trial_count):
        shuffled = [rng.permutation(people[index]) for index in rng.permutation(len(people))]
        matcher = enroll_people([rows[:shots] for rows in shuffled[:size]], empty_matcher)
        correct_count = count_correct_names(matcher, [rows[shots:] for rows in shuffled[:size]])
        identification_rates.append(correct_count / (size * (10 - shots)))
        strangers = [row for rows in shuffled[size:] for row in rows[:2]]
        false_name_rates.append(compute_accept_rate(matcher, strangers))
    return np.mean(identification_rates), np.mean(false_name_rates)


@pytest.fixture(scope="module")
def pipeline():
    return FacePipeline(PipelineConfig())


@pytest.fixture(scope="module")
def lfw(pipeline, data):
    return embed_lfw(pipeline, data, person_count=40, stranger_count=250)


@pytest.fixture(scope="module")
def orl(pipeline, data):
    return embed_people(pipeline, data / "orl")


@pytest.fixture(scope="module")
def clips(pipeline, data):
    paths_by_person = [sorted((data / "video" / person).iterdir()) for person in "abc"]
    return [[embed_longest_track(pipeline, path) for path in paths] for paths in paths_by_person]


def test_rates_on_lfw(lfw):
    gallery, probes, strangers = lfw
    matcher = enroll_people(gallery, create_matcher("gradients"))
    assert count_correct_names(matcher, probes) >= 0.4 * 200
    assert compute_accept_rate(matcher, strangers) <= 0.01
    outliers = [matcher.comparator.find_outlier_groups(create_batch(rows)) for rows in gallery]
    assert sum(map(len, outliers)) <= 0.05 * 200


@pytest.mark.parametrize("size", [1, 2, 5, 20])
def test_rates_on_orl(orl, size):
    matcher = create_matcher("gradients")
    identification_rate, false_name_rate = measure_rates(orl, matcher, size, 5, 30 // size + 3)
    assert identification_rate >= 0.85
    assert false_name_rate <= 0.01
    assert measure_rates(orl, matcher, size, shots=1, trial_count=5)[1] <= 0.01


@pytest.mark.parametrize("kind", ["gradients", "pixels"])
def test_rates_on_precropped_orl(data, kind):
    people = embed_people(FacePipeline(PipelineConfig(kind, cropped=True)), data / "orl")
    matcher = create_matcher(kind, cropped=True, dimension=people[0].shape[1])
    for size, shots in [(1, 1), (2, 5), (5, 3), (20, 5)]:
        identification_rate, false_name_rate = measure_rates(people, matcher, size, shots, 6)
        assert false_name_rate <= 0.01
    assert identification_rate > 0.1


def test_rates_with_one_enrolled_clip_of_a_fixed_camera(clips):
    is_correct, empty_matcher = [], create_matcher("gradients")
    for enrolled in [*combinations(range(3), 1), *combinations(range(3), 2)]:
        matcher = enroll_people([clips[person][:1] for person in enrolled], empty_matcher)
        for person_id, person in enumerate(enrolled):
            is_correct += [matcher.match_face(c).name == f"p{person_id}" for c in clips[person][1:]]
        strangers = [c for person in range(3) if person not in enrolled for c in clips[person]]
        assert compute_accept_rate(matcher, strangers) == 0
    assert np.mean(is_correct) >= 0.85


def test_stranger_clusters_are_pure(lfw, orl, clips):
    gallery, probes, strangers = lfw
    people = [[*first, *second] for first, second in zip(gallery, probes, strict=True)]
    people += [*orl, *clips, *([row] for row in strangers)]
    faces = create_batch([group for groups in people for group in groups])
    labels = [person for person, groups in enumerate(people) for _ in groups]
    person_by_group = dict(zip(dict.fromkeys(faces.group_ids), labels, strict=True))
    clusters = [c for c in cluster_strangers(create_comparator("gradients"), faces) if len(c) > 1]
    clustered_count = sum(map(len, clusters))
    majority_count = sum(max(Counter(map(person_by_group.get, c)).values()) for c in clusters)
    assert clustered_count > 350
    assert majority_count >= 0.95 * clustered_count


def test_neural_rates_on_lfw(data, models):
    [detector], [embedder] = models.glob("*yunet*.onnx"), models.glob("*mobilefacenet*.onnx")
    pipeline = FacePipeline(PipelineConfig("neural", detector=detector, embedder=embedder))
    gallery, probes, strangers = embed_lfw(pipeline, data, person_count=25, stranger_count=150)
    matcher = enroll_people(gallery, create_matcher(dimension=strangers.shape[1]))
    assert count_correct_names(matcher, probes) >= 0.93 * 125
    assert compute_accept_rate(matcher, strangers) <= 0.01
