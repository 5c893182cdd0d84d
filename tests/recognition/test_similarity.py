import numpy as np
import pytest

from stream_pca.vectors.whitening import l2_normalize
from tests.recognition.galleries import (
    cluster_strangers,
    create_batch,
    create_comparator,
    generate_embeddings,
)


@pytest.fixture
def comparator():
    return create_comparator()


def test_photo_of_another_person_is_an_outlier(comparator):
    ana, other = generate_embeddings(0, 2, 4)
    mixed = create_batch([*ana, other[0]])
    assert comparator.find_outlier_groups(mixed) == [mixed.group_ids[-1]]
    assert comparator.find_outlier_groups(create_batch(ana)) == []


@pytest.mark.parametrize("count", [0, 1, 2, 5])
def test_no_outlier_without_a_majority(comparator, count):
    people = generate_embeddings(0, 5, 1)
    assert comparator.find_outlier_groups(create_batch(people[:count])) == []


def test_strangers_are_clustered_by_person_largest_first(comparator):
    people = generate_embeddings(0, 300, 12, genuine=0.8)
    faces = create_batch([people[0, :4], *people[0, 4:], *people[1, :5], *people[2:, 0]])
    group_ids = list(dict.fromkeys(faces.group_ids))
    expected = [group_ids[:9], group_ids[9:14]] + [[group_id] for group_id in group_ids[14:]]
    assert cluster_strangers(comparator, faces) == expected
    assert cluster_strangers(comparator, create_batch([])) == []


def test_intermediate_face_does_not_chain_two_clusters(comparator):
    ana, bo = generate_embeddings(0, 2, 10, genuine=0.9)
    intermediate = l2_normalize(l2_normalize(ana.mean(axis=0)) + l2_normalize(bo.mean(axis=0)))
    clusters = cluster_strangers(comparator, create_batch([*ana, *bo, intermediate]))
    assert [len(cluster) for cluster in clusters] == [11, 10]


def test_same_identity_decisions(comparator):
    ana, bo = generate_embeddings(0, 2, 4, genuine=0.85)
    assert comparator.is_same_identity(ana[:3], ana[3:])
    assert not comparator.is_same_identity(ana, bo)
    scores = comparator.compute_pairwise_scores(np.stack([ana[0], ana[1], bo[0]]))
    assert (scores[0] >= comparator.track_split_threshold).tolist() == [True, True, False]


def test_repeats_are_counted_among_earlier_groups_only(comparator):
    ana, bo = generate_embeddings(0, 2, 3, genuine=0.85)
    means = comparator.compute_group_means(create_batch([ana[0], bo[0], ana[1], bo[1], ana[2]]))
    assert comparator.count_earlier_repeats(means, means[:0]).tolist() == [0, 0, 1, 1, 2]
    assert comparator.count_earlier_repeats(means[2:], means[:2]).tolist() == [1, 1, 2]
