import pytest

from stream_pca.recognition.person_box import select_head
from stream_pca.records.images import Box

STANDING, HEAD = Box(100, 100, 150, 500), Box(150, 115, 50, 60)


@pytest.mark.parametrize(
    ("face", "person"),
    [
        (HEAD, STANDING),
        (Box(130, 180, 50, 60), STANDING),  # a raised arm
        (Box(200, 120, 240, 300), Box(40, 10, 560, 470)),  # close to a doorbell
    ],
)
def test_face_at_the_top_of_the_box_is_selected(face, person):
    assert select_head([face], person, []) == 0


@pytest.mark.parametrize(
    "bystander",
    [
        Box(260, 110, 90, 110),  # beside, and larger
        Box(215, 115, 50, 60),  # over the shoulder
        Box(150, 330, 50, 60),  # a child in front
        Box(165, 105, 20, 24),  # in the background
        Box(150, 50, 50, 60),  # taller, and behind
    ],
)
def test_bystander_is_not_selected(bystander):
    assert select_head([bystander], STANDING, []) is None
    assert select_head([bystander, HEAD], STANDING, []) == 1


def test_ambiguous_faces_and_the_head_of_another_box_are_not_selected():
    left, right = HEAD._replace(x=120), HEAD._replace(x=180)
    assert select_head([left, right], STANDING, []) is None
    assert select_head([left, right], STANDING, [STANDING._replace(x=130)]) == 0
    assert select_head([right], STANDING, [STANDING._replace(x=130)]) is None
    assert select_head([HEAD], Box(175, 115, 0, 0), []) is None
