import pytest

from stream_pca.recognition.subjects import (
    FaceCandidate,
    exclude_static,
    is_ambiguous,
    select_dominant_face,
    verify_embeddings,
)
from stream_pca.records.images import Box
from tests.recognition.galleries import create_matcher, generate_embeddings


def create_candidate(side_px=100, center_distance=0.2, **fields):
    return FaceCandidate(Box(0, 0, side_px, side_px), (), None, center_distance, **fields)


@pytest.mark.parametrize(
    ("fields", "other_distance", "is_dominant"),
    [
        ({"side_px": 150}, 0.0, True),
        ({"side_px": 149}, 0.3, False),
        ({"side_px": 115, "center_distance": 0.1}, 0.25, True),
        ({"side_px": 115, "center_distance": 0.1}, 0.24, False),
        ({"side_px": 105, "center_distance": 0.0}, 0.3, False),
        ({"side_px": 80, "end_s": 3.0}, 0.0, True),
    ],
)
def test_size_position_and_duration_decide_dominance(fields, other_distance, is_dominant):
    candidate, other = create_candidate(**fields), create_candidate(100, other_distance)
    assert select_dominant_face([other, candidate]) is (candidate if is_dominant else None)


def test_a_single_face_is_ambiguous_only_if_peripheral_and_on_the_border():
    assert is_ambiguous([create_candidate(center_distance=0.4, touches_border=True)])
    assert not is_ambiguous([create_candidate(center_distance=0.4)])
    assert not is_ambiguous([create_candidate(center_distance=0.1, touches_border=True)])


def test_static_tracks_are_excluded_unless_all_are_static():
    static, moving = create_candidate(is_static=True), create_candidate()
    assert exclude_static([static, moving]) == [moving]
    assert exclude_static([static]) == [static]


def test_verification_is_symmetric_and_needs_no_gallery():
    (ana, ben), matcher = generate_embeddings(0, 2, 4, genuine=0.8), create_matcher()
    same = verify_embeddings(matcher, ana[0], ana[1:])
    assert same.accepted
    assert same == verify_embeddings(matcher, ana[1:], ana[0])
    assert not verify_embeddings(matcher, ana[0], ben[0]).accepted
