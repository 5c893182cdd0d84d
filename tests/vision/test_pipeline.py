from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest

from stream_pca.records.images import CHIP_PX, CROP_PX, Box
from stream_pca.records.pipeline import PipelineConfig
from stream_pca.vision.analyzer import MAX_PRECROPPED_PX
from stream_pca.vision.pipeline import FacePipeline
from tests.vision.scenes import (
    PIPELINE,
    CountingDetector,
    add_noise,
    get_center,
    is_box_at,
    render_scene,
)


@pytest.mark.parametrize("side", [40, 47, 60, 85, 130, 200])
@pytest.mark.parametrize("person", range(3))
def test_faces_from_40_pixels_up_are_detected(person, side):
    [face] = PIPELINE.detect_faces(render_scene((person, 150, 117, side)))
    assert is_box_at(face.box, 150, 117, side)
    assert (face.crop.shape, face.chip.shape) == ((CROP_PX, CROP_PX, 3), (CHIP_PX, CHIP_PX, 3))


def test_min_size_px_limits_detection():
    tiny, small = render_scene((0, 150, 117, 22)), render_scene((0, 150, 117, 50))
    assert PIPELINE.detect_faces(tiny) == []
    assert len(FacePipeline(PipelineConfig(), min_size_px=20).detect_faces(tiny)) == 1
    assert FacePipeline(PipelineConfig(), min_size_px=100).detect_faces(small) == []


def test_group_is_complete_and_sorted_by_size():
    group = [
        (person, 70 + 120 * (person % 4), 70 + 110 * (person // 4), 46 + 4 * person)
        for person in range(12)
    ]
    faces = PIPELINE.detect_faces(render_scene(*group, size=(500, 360)))
    assert [sum(is_box_at(face.box, *position) for face in faces) for _, *position in group] == [
        1
    ] * 12
    areas = [face.box.w * face.box.h for face in faces]
    assert areas == sorted(areas, reverse=True)
    assert len(faces) == 12


def test_small_face_is_detected_beside_a_large_one():
    large, small = PIPELINE.detect_faces(
        render_scene((0, 300, 300, 400), (1, 800, 200, 44), size=(1920, 1080))
    )
    assert is_box_at(large.box, 300, 300, 400)
    assert is_box_at(small.box, 800, 200, 44)


@pytest.mark.parametrize("size", [(100, 100), (92, 112), (64, 64), (500, 500)])
@pytest.mark.parametrize("person", range(3))
def test_face_may_fill_the_photo(person, size):
    width, height = size
    [face] = PIPELINE.detect_faces(
        render_scene((person, width / 2, height / 2, round(1.1 * width)), size=size)
    )
    assert is_box_at(face.box, width / 2, height / 2, width)


@pytest.mark.parametrize(("x", "y"), [(32, 120), (288, 120), (160, 32), (160, 208), (36, 36)])
def test_box_is_clipped_to_the_image(x, y):
    [face] = PIPELINE.detect_faces(render_scene((0, x, y, 80)))
    assert is_box_at(face.box, x, y, 80)
    assert 0 <= face.box.x < face.box.x + face.box.w <= 320
    assert 0 <= face.box.y < face.box.y + face.box.h <= 240


def test_search_cost_of_a_12_megapixel_portrait_is_that_of_a_1080p_photo():
    photo = cv2.resize(render_scene((0, 160, 180, 140), size=(300, 400)), (3000, 4000))
    detector = CountingDetector()
    [detection] = detector.detect_faces(photo, 40)
    assert is_box_at(detection.box, 1600, 1800, 1400)
    assert detector.searched_area < 1.1 * 1920 * 1080 / 40**2


def test_search_continues_to_small_faces_in_a_large_photo():
    [face] = PIPELINE.detect_faces(render_scene((0, 1500, 300, 42), size=(1920, 1080)))
    assert is_box_at(face.box, 1500, 300, 42)


@pytest.mark.parametrize("degrees", [-30, -15, 15, 30])
def test_rolled_face_is_detected(degrees):
    rotation = cv2.getRotationMatrix2D((160, 120), degrees, 1)
    photo = cv2.warpAffine(
        render_scene((0, 160, 120, 100)), rotation, (320, 240), None, 1, cv2.BORDER_REFLECT
    )
    [face] = PIPELINE.detect_faces(photo)
    assert is_box_at(face.box, 160, 120, 100)


@pytest.mark.parametrize("window", [0, 255])
def test_dark_face_is_detected_beside_a_bright_window(window):
    photo = render_scene((0, 100, 120, 80)) // 7
    photo[:, 220:] = window
    [face] = PIPELINE.detect_faces(photo)
    assert is_box_at(face.box, 100, 120, 80)


@pytest.mark.parametrize("size", [(1, 1), (900, 1), (3, 700), (19, 19), (41, 39), (320, 240)])
def test_empty_photo_of_any_shape_has_no_face(size):
    assert PIPELINE.detect_faces(render_scene(size=size)) == []
    assert PIPELINE.detect_faces(add_noise(render_scene(size=size), 30)) == []


def test_read_only_view_is_accepted():
    photo = render_scene((0, 100, 120, 80))[:, ::-1]
    photo.flags.writeable = False
    [face] = PIPELINE.detect_faces(photo)
    assert is_box_at(face.box, 220, 120, 80)


def test_pipeline_is_thread_safe():
    photos = [
        render_scene((person, 100 + 9 * person, 120, 90), size=(240 + 8 * person, 240))
        for person in range(8)
    ]

    def detect_boxes(photo):
        return [face.box for face in PIPELINE.detect_faces(photo)]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(detect_boxes, photos * 2)) == list(map(detect_boxes, photos)) * 2


def test_realigned_crop_gives_the_same_chip():
    [face] = PIPELINE.detect_faces(render_scene((0, 150, 117, 90)))
    realigned = PIPELINE.realign_crop(face.crop)
    assert realigned.crop is face.crop
    assert np.array_equal(realigned.chip, face.chip)


def test_precropped_image_is_the_face(tiny_config):
    pipeline = FacePipeline(replace(tiny_config, cropped=True, detector=None))
    small, large = render_scene(size=(92, 112)), render_scene(size=(2000, 1000))
    [face] = pipeline.detect_faces(small)
    assert (face.box, face.rejection_reason) == (Box(0, 0, 92, 112), None)
    assert np.array_equal(pipeline.realign_crop(face.crop).chip, small)
    [face] = pipeline.detect_faces(large)
    assert face.box == Box(0, 0, 2000, 1000)
    assert face.crop.shape == (MAX_PRECROPPED_PX // 2, MAX_PRECROPPED_PX, 3)


@pytest.mark.parametrize(("pattern", "step"), [("lfw/probes/*/*", 4), ("orl/*/*", 5)])
def test_recall_on_real_faces(data, pattern, step):
    photos = [cv2.imread(str(path)) for path in sorted(data.glob(pattern))[::step]]

    def is_detected(photo):
        center = np.array(photo.shape[1::-1]) / 2
        return any(
            (abs(get_center(face.box) - center) < center / 2).all()
            for face in PIPELINE.detect_faces(photo)
        )

    assert len(photos) >= 80
    assert np.mean([is_detected(photo) for photo in photos]) >= 0.97


def test_samples_are_reembedded_only_for_another_fingerprint():
    [face] = PIPELINE.detect_faces(render_scene((0, 150, 117, 90)))
    faces = [face, replace(face, rejection_reason="too dark")]
    sample, rejected = PIPELINE.create_samples(faces, b"group")
    assert (sample.passes_quality_gate, rejected.passes_quality_gate) == (True, False)
    assert PIPELINE.reembed_sample(sample) is sample
    pixels = FacePipeline(PipelineConfig("pixels"))
    converted = pixels.reembed_sample(sample)
    assert (converted.group_id, converted.fingerprint) == (b"group", "pixels-2")
    assert np.abs(converted.embedding - pixels.embed_faces([face])[0]).mean() < 0.01
