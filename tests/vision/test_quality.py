import cv2
import numpy as np
import pytest

from stream_pca.records.images import CROP_PX
from stream_pca.synthetic import render_portrait
from stream_pca.vision.alignment import align_to_mean_face
from stream_pca.vision.geometry import (
    RotatedBox,
)
from stream_pca.vision.imaging import convert_to_gray, warp_crop
from stream_pca.vision.quality import assess_quality, measure_sharpness
from tests.vision.scenes import (
    PIPELINE,
)


def render_crop(person):
    return warp_crop(render_portrait(person), RotatedBox(100, 100, CROP_PX), CROP_PX)


def assess_crop(crop, width_px=112):
    aligned = align_to_mean_face(crop)
    return assess_quality(aligned.chip, aligned.frontal_face_score, width_px)


def blur_crop(crop, sigma):
    return cv2.GaussianBlur(crop, (0, 0), sigma)


def add_heavy_noise(crop):
    noise = np.random.default_rng(0).normal(0, 40, (*crop.shape[:2], 1))
    return np.clip(crop / 8 + 100 + noise, 0, 255).astype(np.uint8)


def occlude_eyes(crop):
    return cv2.rectangle(crop.copy(), (50, 60), (140, 115), (90, 90, 90), -1)


@pytest.mark.parametrize("person", range(3))
@pytest.mark.parametrize(
    ("degrade", "rejection_reason"),
    [
        (lambda crop: crop, None),
        (lambda crop: crop // 4, None),
        (lambda crop: blur_crop(crop, 1), None),
        (lambda crop: crop // 40, "too dark"),
        (lambda crop: crop // 40 + 245, "washed out"),
        (lambda crop: blur_crop(crop, 6), "too blurred"),
        (add_heavy_noise, "too noisy"),
        (occlude_eyes, "turned away or covered"),
    ],
)
def test_rejection_reason_names_the_degradation(person, degrade, rejection_reason):
    quality = assess_crop(degrade(render_crop(person)))
    assert quality.rejection_reason == rejection_reason
    assert 0 <= quality.score <= 1


def test_sharper_and_larger_faces_score_higher():
    crop = render_crop(0)
    assert (
        assess_crop(crop).score
        > assess_crop(blur_crop(crop, 1.5)).score
        > assess_crop(blur_crop(crop, 3)).score
    )
    assert assess_crop(crop, 160).score > assess_crop(crop, 100).score > assess_crop(crop, 40).score


def test_sharpness_is_invariant_to_exposure():
    gray = convert_to_gray(align_to_mean_face(render_crop(0)).chip)
    assert measure_sharpness(gray // 2 + 30) == pytest.approx(measure_sharpness(gray), rel=0.02)


@pytest.mark.parametrize(
    ("pattern", "scale"), [("lfw/probes/*/*", 1), ("lfw/probes/*/*", 0.4), ("orl/*/*", 1)]
)
def test_real_and_small_faces_are_seldom_rejected(data, pattern, scale):
    reasons = []
    for path in sorted(data.glob(pattern))[::5]:
        photo = cv2.imread(str(path))
        photo = cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        reasons += [face.rejection_reason for face in PIPELINE.detect_faces(photo)[:1]]
    assert len(reasons) > 70
    assert reasons.count(None) >= 0.97 * len(reasons)
