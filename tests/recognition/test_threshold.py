"""The adaptive threshold, observed through `GalleryMatcher`."""

import numpy as np
import pytest

from stream_pca.recognition.threshold import ThresholdSource
from stream_pca.records.embedders import SFACE_THRESHOLD
from stream_pca.vectors.whitening import l2_normalize
from tests.recognition.galleries import (
    DIMENSION,
    compute_accept_rate,
    create_matcher,
    enroll_people,
    generate_embeddings,
    generate_gradient_embeddings,
    load_pretrained_subspace,
)


@pytest.mark.parametrize("impostor", [0.0, 0.25])
@pytest.mark.parametrize(("size", "shots"), [(1, 1), (1, 5), (2, 2), (5, 5), (20, 3), (1000, 3)])
def test_false_name_rate_holds_for_any_gallery_size(size, shots, impostor):
    people = generate_embeddings(size, size, shots + 10, 0.75, impostor)
    matcher = enroll_people(people[:, :shots])
    assert compute_accept_rate(matcher, generate_embeddings(77, 400, 1, 0.75, impostor)) <= 0.01
    assert compute_accept_rate(matcher, people[:20, shots:].reshape(-1, DIMENSION)) >= 0.85


def test_high_cohort_scores_raise_the_threshold():
    matcher = enroll_people(generate_embeddings(0, 30, 3, genuine=0.9, impostor=0.55))
    assert compute_accept_rate(matcher, generate_embeddings(1, 400, 1, 0.9, 0.55)) <= 0.01
    assert matcher.calibration.rests_on.startswith(ThresholdSource.COHORT.value)


def test_high_stranger_scores_raise_the_threshold():
    people = generate_embeddings(0, 1, 8, genuine=0.6, impostor=0.3)
    strangers, probes = np.split(generate_embeddings(1, 1100, 1, 0.6, 0.3), [100])
    calibrated = enroll_people(people, create_matcher(strangers=strangers))
    uncalibrated_rate = compute_accept_rate(enroll_people(people), probes)
    assert compute_accept_rate(calibrated, probes) < uncalibrated_rate / 2
    assert calibrated.calibration.rests_on.startswith(ThresholdSource.STRANGERS.value)


def test_frequent_stranger_counts_once():
    [frequent], others = generate_embeddings(0, 1, 200, genuine=0.8), generate_embeddings(1, 30, 1)
    assert len(create_matcher(strangers=[*others, *frequent]).strangers) == 31


@pytest.mark.parametrize(("genuine", "visit_count"), [(0.6, 30), (0.6, 300), (0.8, 300)])
def test_frequent_stranger_in_the_subspace_can_be_enrolled(genuine, visit_count):
    [ana] = generate_gradient_embeddings(0, 1, visit_count + 25, genuine)
    subspace = load_pretrained_subspace().update(ana[25:], rank=256)
    matcher = enroll_people([ana[:5]], create_matcher("gradients", subspace, strangers=ana[25:]))
    assert compute_accept_rate(matcher, ana[5:25]) >= 0.85
    assert compute_accept_rate(matcher, generate_gradient_embeddings(1, 200, 1)) <= 0.01


def test_outliers_with_a_common_offset_are_not_one_identity():
    mean = load_pretrained_subspace().mean
    # Held-out faces lie farther from the mean than the pretrained model's training faces.
    people = 1.25 * generate_gradient_embeddings(0, 101, 1) - 0.25 * mean
    people += 2 * (generate_gradient_embeddings(1, 1, 1)[0, 0] - mean)
    matcher = enroll_people(people[:1], create_matcher("gradients"))
    assert matcher.match_face(people[1]).score > matcher.comparator.profile.same_identity_threshold
    assert compute_accept_rate(matcher, people[1:]) == 0


def test_threshold_falls_as_false_name_rate_rises():
    people = generate_embeddings(0, 50, 10, genuine=0.3, impostor=0.1)
    strangers, rates = generate_embeddings(1, 600, 1, 0.3, 0.1), [1e-6, 0.01, 0.1, 0.5]
    matchers = [enroll_people(people, create_matcher(rate=rate)) for rate in rates]
    assert (np.diff([matcher.calibration.threshold for matcher in matchers]) < 0).all()
    accept_rates = np.array([compute_accept_rate(matcher, strangers) for matcher in matchers])
    assert (accept_rates <= rates).all()
    assert 0 < accept_rates[2] < accept_rates[3]


def test_threshold_rises_with_gallery_size():
    people = generate_embeddings(0, 2000, 8, genuine=0.2)
    thresholds = [enroll_people(people[:size]).calibration.threshold for size in (20, 200, 2000)]
    assert SFACE_THRESHOLD < thresholds[0] < thresholds[1] < thresholds[2]


def test_person_enrolled_under_two_names_is_still_accepted():
    people = generate_embeddings(0, 6, 8, genuine=0.8)
    matcher = enroll_people([*people[:, :3], people[0, 3:6]])
    assert matcher.match_face(people[0, 7]).name in ("p0", "p6")


WEAK_EMBEDDERS = {
    "16 dimensions": lambda rows: rows[..., :16],
    "zero-padded": lambda rows: rows * (np.arange(DIMENSION) < 16),
    "common offset": lambda rows: rows + np.float32(1.5 / DIMENSION**0.5),
}


@pytest.mark.parametrize("size", [1, 6])
@pytest.mark.parametrize("weaken", WEAK_EMBEDDERS.values(), ids=list(WEAK_EMBEDDERS))
def test_false_name_rate_holds_for_a_weak_embedder(weaken, size):
    people, strangers, reference = (
        l2_normalize(weaken(generate_embeddings(seed, count, shots, genuine=0.9)))
        for seed, count, shots in [(0, size, 8), (1, 500, 1), (2, 48, 1)]
    )
    matcher = create_matcher(dimension=people.shape[-1], reference=reference[:, 0])
    matcher = enroll_people(people[:, :3], matcher)
    assert compute_accept_rate(matcher, strangers) <= 0.01
    assert compute_accept_rate(matcher, np.concatenate(people[:, 3:])) >= 0.7


def test_gallery_overrides_synthetic_faces_that_a_strong_embedder_finds_alike():
    people = generate_embeddings(0, 6, 3, genuine=0.8)
    reference = l2_normalize(generate_embeddings(1, 48, 1, impostor=0.5)[:, 0])
    matcher = enroll_people(people, create_matcher(reference=reference))
    assert matcher.calibration.threshold == enroll_people(people).calibration.threshold


@pytest.mark.parametrize("clip_count", [1, 2, 5])
def test_wrong_clip_does_not_lower_the_threshold(clip_count):
    ana, other = generate_embeddings(0, 2, 6, genuine=0.9, impostor=0.4)
    clean = enroll_people([ana[:clip_count]]).match_face(ana[5])
    mixed = enroll_people([[*ana[:clip_count], other[0]]]).match_face(ana[5])
    assert mixed.threshold >= clean.threshold
    assert mixed.score == pytest.approx(clean.score)


def test_side_view_has_a_lower_threshold_only_with_a_cohort():
    people = generate_embeddings(0, 6, 2, genuine=0.9)
    for size, is_lower in [(1, False), (6, True)]:
        matcher, probe = enroll_people(people[:size, :1]), people[0, 1]
        side_view = matcher.match_face(probe, is_side_view=True)
        assert (side_view.threshold < matcher.match_face(probe).threshold) == is_lower
