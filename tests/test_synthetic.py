import cv2
import numpy as np
import pytest

from stream_pca.records.images import Box
from stream_pca.synthetic import draw_person, render_portrait
from tests.pretrained.scoring import embed_and_whiten
from tests.vision.scenes import PIPELINE

PERSON_COUNT = 24


def render_compressed_frame(person, shot):
    image = np.full((160, 200, 3), 70, np.uint8)
    draw_person(image, person, Box(60 + 7 * shot, 45, 64, 64), shot)
    jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 60])[1]
    return cv2.imdecode(jpeg, cv2.IMREAD_COLOR)


def detect_single_face(photo):
    [face] = PIPELINE.detect_faces(photo)
    assert face.rejection_reason is None
    return face


@pytest.mark.parametrize(
    ("render", "min_genuine", "max_impostor"),
    [(render_portrait, 0.8, 0.5), (render_compressed_frame, 0.55, 0.35)],
)
def test_people_are_detected_and_match_only_themselves(render, min_genuine, max_impostor):
    people = range(PERSON_COUNT)
    gallery = embed_and_whiten([detect_single_face(render_portrait(p)).chip for p in people])
    probes = embed_and_whiten([detect_single_face(render(p, 1)).chip for p in people])
    scores = probes @ gallery.T
    assert scores.diagonal().min() > min_genuine
    assert scores[~np.eye(PERSON_COUNT, dtype=bool)].max() < max_impostor


def test_face_is_detected_at_its_box():
    image, box = np.full((240, 320, 3), 120, np.uint8), Box(150, 60, 100, 100)
    draw_person(image, 5, box)
    assert detect_single_face(image).box == pytest.approx(box, abs=12)


def test_rendering_is_deterministic_and_depends_on_both_seeds():
    first = render_portrait(7, 2)
    others = [render_portrait(7, 3), *(render_portrait(person, 2) for person in range(8, 28))]
    np.testing.assert_array_equal(render_portrait(7, 2), first)
    assert not any(np.array_equal(first, other) for other in others)


@pytest.mark.parametrize(("x", "y"), [(-30, -30), (70, 20), (20, 80), (-190, 0), (0, 190)])
def test_box_may_cross_the_image_border(x, y):
    small, large = np.zeros((100, 100, 3), np.uint8), np.zeros((500, 500, 3), np.uint8)
    draw_person(small, 0, Box(x, y, 60, 60))
    draw_person(large, 0, Box(x + 200, y + 200, 60, 60))
    np.testing.assert_array_equal(small, large[200:300, 200:300])
