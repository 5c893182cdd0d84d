import weakref

import cv2
import numpy as np

from stream_pca.records.images import CROP_PX
from stream_pca.synthetic import render_portrait
from stream_pca.vision.temporal import MAX_AGE_S, MAX_FRAME_COUNT, FrameHistory, average_crops
from tests.vision.degradations import degrade_exposure
from tests.vision.scenes import create_frame

FACE = np.s_[50:140, 50:140]


def render_crop(person, shift_px=0):
    return np.roll(render_portrait(person, size_px=CROP_PX), shift_px, axis=1)


def test_average_of_a_moving_face_has_less_noise():
    noisy, *others = (degrade_exposure(render_crop(0, 3 * i), 1, 10, seed=i) for i in range(5))
    average, expected = average_crops(noisy, others), render_crop(0)[FACE]
    assert cv2.PSNR(average[FACE], expected) > cv2.PSNR(noisy[FACE], expected) + 5


def test_occluded_crops_do_not_enter_the_average():
    noisy, *others = (degrade_exposure(render_crop(0), 1, 5, seed) for seed in range(5))
    for other in others:
        other[FACE] //= 3
    assert abs(average_crops(noisy, others)[FACE].mean() - noisy[FACE].mean()) < 1


def list_earlier_levels(offsets_s, widths=None):
    """Frame i has the gray level i. The last frame is the current one."""
    history = FrameHistory()
    for index, offset_s in enumerate(offsets_s):
        image = np.full((4, widths[index] if widths else 4, 3), index, np.uint8)
        history.add_frame(frame := create_frame(image, offset_s))
    return [image[0, 0, 0] for image in history.iterate_earlier_images(frame)]


def test_history_releases_expired_frames():
    history, image = FrameHistory(), np.zeros((4, 4, 3), np.uint8)
    history.add_frame(frame := create_frame(image, 0))
    reference = weakref.ref(frame)
    history.add_frame(frame := create_frame(image, MAX_AGE_S))
    assert reference() is not None
    history.add_frame(create_frame(image, 1.5 * MAX_AGE_S))
    assert reference() is None


def test_history_yields_recent_spaced_frames_of_the_same_size():
    assert list_earlier_levels([0]) == []
    assert list_earlier_levels([0, 1, 1.3, 1.6]) == [2]
    assert list_earlier_levels(np.arange(7) / 30) == [0, 2, 4]
    assert list_earlier_levels([0, 0.1, 0.2], widths=[8, 4, 4]) == [1]
    assert len(list_earlier_levels(np.arange(30) / 16)) == MAX_FRAME_COUNT
