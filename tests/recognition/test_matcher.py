import subprocess
import sys
from itertools import compress

import numpy as np
import pytest

from stream_pca.recognition.decision import Match
from stream_pca.vectors.whitening import l2_normalize
from tests.recognition.galleries import (
    DIMENSION,
    KINDS,
    compute_accept_rate,
    create_identity,
    create_matcher,
    enroll_people,
    generate_embeddings,
    generate_gradient_embeddings,
    load_pretrained_subspace,
)


@pytest.mark.parametrize("kind", KINDS)
def test_empty_gallery_matches_nobody(kind):
    matcher = create_matcher(kind).apply_changes(0, [])
    probe = np.ones((1, matcher.comparator.subspace.n_features), np.float32)
    assert matcher.match_face(probe) == Match()
    assert matcher.calibration.threshold is None


@pytest.mark.parametrize("cropped", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_one_photo_is_enough_to_enroll(kind, cropped):
    generate = generate_gradient_embeddings if kind == "gradients" else generate_embeddings
    photo, impostor = generate(0, 2, 1)
    matcher = enroll_people([photo], create_matcher(kind, cropped=cropped))
    assert matcher.match_face(photo).name == "p0"
    rejected = matcher.match_face(impostor)
    assert (rejected.name, rejected.nearest_name) == (None, "p0")


def test_zero_embedding_scores_zero():
    zeros = np.zeros((1, DIMENSION), np.float32)
    match = enroll_people([zeros]).match_face(zeros)
    assert (match.score, match.accepted) == (0, False)


@pytest.mark.parametrize("threshold_fraction", [0.7, 1.0])
@pytest.mark.parametrize("kind", KINDS)
def test_screening_keeps_each_match_and_drops_impostors(kind, threshold_fraction):
    generate = generate_gradient_embeddings if kind == "gradients" else generate_embeddings
    people = generate(0, 40, 5)
    matcher = enroll_people(people[:5, :2], create_matcher(kind))
    impostors = [each[2 : 3 + index % 3] for index, each in enumerate(people[5:])]
    weights = np.linspace(0, 1, len(impostors), dtype=np.float32)
    blends = [
        weight * people[0, 2 : 2 + len(each)] + (1 - weight) * each
        for weight, each in zip(weights, impostors, strict=True)
    ]
    is_candidate = matcher.screen_faces(blends, 0, threshold_fraction)
    assert is_candidate[-1]
    for face in compress(blends, np.logical_not(is_candidate)):
        for match in matcher.match_face(face), matcher.match_face(face.mean(axis=0)):
            assert match.person_id != 0 or match.score < threshold_fraction * match.threshold
    assert np.mean(matcher.screen_faces(impostors, 0, threshold_fraction)) < 0.5
    assert matcher.screen_faces(blends[-1:], 99) == [False]


def test_removed_person_is_never_matched():
    people = generate_embeddings(2, 300, 1)
    matcher = enroll_people(people).apply_changes(2, [], range(0, 300, 3))
    assert all(matcher.match_face(photo).person_id % 3 for photo in people)
    assert not matcher.apply_changes(3, [], range(300)).templates


def test_small_gallery_does_not_import_faiss(pytestconfig):
    code = (
        "import sys; from tests.recognition.galleries import *;"
        "people = generate_embeddings(0, 100, 1);"
        "assert enroll_people(people).match_face(people[7]).name == 'p7';"
        "assert 'faiss' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True, cwd=pytestconfig.rootpath)


def test_one_matching_frame_is_not_accepted():
    ana, stranger = generate_embeddings(0, 2, 8, genuine=0.8)
    matcher = enroll_people([ana[:5]])
    assert not matcher.match_face(np.stack([ana[5], stranger[0]])).accepted
    assert matcher.match_face(np.stack([ana[5], ana[6], stranger[0]])).accepted


def test_hard_negative_rejects_a_similar_impostor_and_not_the_person():
    ana, other = generate_embeddings(0, 2, 40, genuine=0.85)
    impostor = l2_normalize(0.7 * ana.mean(axis=0) + 0.7 * other)
    assert compute_accept_rate(enroll_people([ana[:5]]), impostor) > 0.5
    identity = create_identity(0, ana[:5], hard_negatives=impostor[:1])
    corrected = create_matcher().apply_changes(1, [identity])
    assert compute_accept_rate(corrected, impostor) == 0
    assert compute_accept_rate(corrected, ana[5:]) == 1


def test_hard_negative_from_the_same_camera_does_not_reject_the_person():
    ana, other = generate_gradient_embeddings(0, 2, 30, genuine=0.5)
    camera = 0.9 * (generate_gradient_embeddings(1, 1, 1)[0, 0] - load_pretrained_subspace().mean)
    empty_matcher, probes = create_matcher("gradients"), ana[10:] + camera
    identity = create_identity(0, ana[:10], hard_negatives=other[:1] + camera)
    corrected = empty_matcher.apply_changes(1, [identity])
    normalized = corrected.comparator.whitener.normalize_vectors(probes)
    assert (normalized @ corrected.templates[0].hard_negatives[0]).min() > 0.35
    assert compute_accept_rate(corrected, probes) == 1
    assert compute_accept_rate(enroll_people([ana[:10]], empty_matcher), probes) == 1
