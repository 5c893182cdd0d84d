import numpy as np

from stream_pca.records.images import Frame
from stream_pca.vision.orientation.estimator import OrientationEstimator


def test_the_search_of_a_faceless_moving_scene_decays():
    images = np.random.default_rng(0).integers(0, 2, (3, 3, 4), np.uint8) * 255
    images = images.repeat(16, axis=1).repeat(16, axis=2)
    probe_offsets_s = []

    def locate_no_faces(image, min_size_px):
        probe_offsets_s.append(offset_s)
        return []

    estimator, day_s = OrientationEstimator(locate_no_faces, 40, None, None, None), 86_400
    offsets_s = np.r_[0:100:0.25, 30 * day_s : 30 * day_s + 1000 : 0.25]
    for index, offset_s in enumerate(offsets_s):
        get_image = images[index % 3].copy
        estimator.observe_frame(Frame(offset_s, 64, 48, get_image, get_image), list)
    first_count, _, late_count = np.histogram(
        probe_offsets_s, [0, 100, 30 * day_s + 100, 31 * day_s]
    )[0]
    assert 150 < first_count < 200
    assert 5 < late_count < 10
