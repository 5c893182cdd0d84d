import cv2
import numpy as np
import pytest

from stream_pca.pretrained import load_pretrained_model
from stream_pca.records.images import CHIP_PX, CROP_PX
from stream_pca.synthetic import render_portrait
from stream_pca.vision.alignment import align_precropped, align_to_mean_face, warp_to_mean_shape
from stream_pca.vision.geometry import (
    RotatedBox,
)
from stream_pca.vision.imaging import warp_crop
from stream_pca.vision.landmarks import INITIAL_POSE, MEAN_SHAPE, Pose, locate_landmarks
from stream_pca.vision.quality import MIN_FRONTAL_FACE_SCORE

CROP_BOX = RotatedBox(100, 100, CROP_PX)
"""The face of a portrait, with the margin of a crop."""


def predict_landmarks(crop):
    return locate_landmarks(crop, load_pretrained_model().landmark_regressors)[0]


def test_pose_is_recovered_from_its_landmarks():
    pose = Pose.fit_landmarks(1.3 * np.exp(0.4j) * MEAN_SHAPE + (80 + 110j))
    assert pose.transform == pytest.approx(1.3 * np.exp(0.4j))
    assert pose.center == pytest.approx(80 + 110j)


@pytest.mark.parametrize("seed", range(12))
def test_landmarks_are_equivariant_to_shift_scale_and_roll(seed):
    x, y, zoom, roll = np.random.default_rng(seed).uniform(-1, 1, 4) * (10, 10, 0.15, 0.3)
    photo, perturbed = (
        render_portrait(seed),
        CROP_BOX.translate_by(x, y).scale_side(1 + zoom).rotate_by(roll),
    )

    def locate_in_photo(box):
        offsets = predict_landmarks(warp_crop(photo, box, CROP_PX)) - INITIAL_POSE.center
        return offsets * box.rotation * box.side / CROP_PX + complex(box.x, box.y)

    assert np.abs(locate_in_photo(perturbed) - locate_in_photo(CROP_BOX)).mean() < 1.5


def test_warp_maps_each_landmark_to_the_mean_shape():
    points = 1.1 * np.exp(0.2j) * (MEAN_SHAPE + np.array([0, 0, 6, 2j, 0])) + (90 + 100j)
    for point, expected in zip(points, MEAN_SHAPE + (1 + 1j) * (CHIP_PX - 1) / 2, strict=True):
        crop = np.zeros((CROP_PX, CROP_PX, 3), np.uint8)
        cv2.circle(crop, (round(point.real), round(point.imag)), 2, (255, 255, 255), -1)
        moments = cv2.moments(warp_to_mean_shape(crop, points)[..., 0])
        assert abs(complex(moments["m10"], moments["m01"]) / moments["m00"] - expected) < 1.5


def test_landmarks_are_invariant_to_exposure():
    crop = warp_crop(render_portrait(3), CROP_BOX, CROP_PX)
    assert np.abs(predict_landmarks(crop // 5) - predict_landmarks(crop)).max() < 1


@pytest.mark.parametrize(
    "crop",
    [
        np.zeros((CROP_PX, CROP_PX, 3), np.uint8),
        np.full((CROP_PX, CROP_PX, 3), 255, np.uint8),
        np.random.default_rng(0).integers(0, 256, (CROP_PX, CROP_PX, 3), np.uint8),
        cv2.flip(warp_crop(render_portrait(1), CROP_BOX, CROP_PX), 0),
    ],
    ids=["black", "white", "noise", "upside down"],
)
def test_non_face_gives_a_chip_with_a_low_score(crop):
    aligned = align_to_mean_face(crop)
    assert aligned.chip.shape == (CHIP_PX, CHIP_PX, 3)
    assert 0 <= aligned.frontal_face_score < MIN_FRONTAL_FACE_SCORE


@pytest.mark.parametrize("margin", [0, 20, 35, 50])
def test_precropped_alignment_is_independent_of_the_margin(margin):
    photo = render_portrait(2)
    chip = align_precropped(photo[margin : 200 - margin, margin : 200 - margin])
    expected = align_to_mean_face(warp_crop(photo, CROP_BOX, CROP_PX)).chip
    assert cv2.absdiff(chip, expected)[20:-20, 20:-20].mean() < 4


@pytest.mark.parametrize("shape", [(1, 1), (2, 256), (64, 48)])
def test_precropped_non_face_is_unchanged(shape):
    image = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    assert align_precropped(image) is image


def test_cat_faces_are_seldom_aligned(data):
    cats = np.load(data / "cats.npy").reshape(-1, 64, 64).astype(np.float32)
    grays = [cv2.normalize(cat, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U) for cat in cats]
    images = [cv2.cvtColor(gray, cv2.COLOR_GRAY2BGR) for gray in grays]
    assert np.mean([align_precropped(image) is image for image in images]) >= 0.95
