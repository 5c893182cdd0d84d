"""Conformance of every implementation of `FaceDetector` and `Embedder`."""

import numpy as np
import pytest

from stream_pca.records.embedders import EmbedderSpec
from stream_pca.records.images import Box
from stream_pca.synthetic import render_portrait
from stream_pca.vision.detectors.cascade import CascadeDetector
from stream_pca.vision.detectors.external import ExternalDetector
from stream_pca.vision.detectors.yunet import YuNetDetector
from stream_pca.vision.embedders.external import ExternalEmbedder
from stream_pca.vision.embedders.gradients import GradientEmbedder
from stream_pca.vision.embedders.neural import OnnxEmbedder
from stream_pca.vision.embedders.pixels import PixelEmbedder
from tests.vision.extensions import HaarDetector, ThumbnailEmbedder, create_pipeline
from tests.vision.scenes import PIPELINE, is_box_at, render_scene, track_video

DETECTORS = {
    "cascade": lambda load_config: CascadeDetector(),
    "yunet": lambda load_config: YuNetDetector(load_config("real_config").detector),
    "user": lambda load_config: HaarDetector(),
    "adapter": lambda load_config: ExternalDetector(HaarDetector()),
}
EMBEDDERS = {
    "gradients": lambda load_config: GradientEmbedder(),
    "pixels": lambda load_config: PixelEmbedder(),
    "tiny": lambda load_config: OnnxEmbedder(load_config("tiny_config").embedder),
    "mobilefacenet": lambda load_config: OnnxEmbedder(load_config("real_config").embedder),
    "user": lambda load_config: ThumbnailEmbedder(),
    "adapter": lambda load_config: ExternalEmbedder(ThumbnailEmbedder()),
}


@pytest.mark.parametrize("name", DETECTORS)
def test_detector_conformance(name, request):
    detector = DETECTORS[name](request.getfixturevalue)
    image = render_scene((0, 80, 120, 70), (1, 230, 110, 100))
    image.flags.writeable = False
    left, right = sorted(detector.detect_faces(image, 40), key=lambda each: each.box[0])
    assert is_box_at(Box(*left.box), 80, 120, 70)
    assert is_box_at(Box(*right.box), 230, 110, 100)
    for detection in (left, right):
        assert 0.5 <= detection.score <= 1
        if detection.landmarks is not None:
            x, y, w, h = detection.box
            points = np.asarray(detection.landmarks)
            assert points.shape == (5, 2)
            assert ((points > (x, y)) & (points < (x + w, y + h))).all()
            assert (points[[0, 3], 0] < points[[1, 4], 0]).all()
    assert list(detector.detect_faces(render_scene((0, 80, 120, 50)), 150)) == []
    for size in [(1, 1), (3, 700), (320, 240)]:
        assert list(detector.detect_faces(render_scene(size=size), 40)) == []

    # Through the protocol alone, it serves photos, stored crops and video.
    pipeline = create_pipeline(detector=detector, embedder=ThumbnailEmbedder())
    faces = pipeline.detect_faces(image)
    assert [face.box for face in faces] == [tuple(right.box), tuple(left.box)]
    realigned = [pipeline.realign_crop(face.crop) for face in PIPELINE.detect_faces(image)]
    scores = pipeline.embed_faces(faces) @ pipeline.embed_faces(realigned).T
    assert scores.diagonal().min() > np.fliplr(scores).diagonal().max() + 0.25
    [track] = track_video(
        lambda offset_s: render_scene((0, 80 + 40 * offset_s, 120, 70)),
        duration_s=2,
        tracker=pipeline.create_tracker(),
    )
    assert is_box_at(track.box, 157, 120, 70)
    assert len(track.observations) >= 4


@pytest.mark.parametrize("name", EMBEDDERS)
def test_embedder_conformance(name, request):
    embedder = EMBEDDERS[name](request.getfixturevalue)
    assert isinstance(embedder.spec, EmbedderSpec)
    chips = [render_portrait(p, shot)[36:148, 44:156] for shot in range(2) for p in range(3)]
    for chip in chips:
        chip.flags.writeable = False
    rows = embedder.embed_faces(chips)
    assert rows.shape == (6, embedder.spec.dimension)
    assert np.isfinite(rows.astype(np.float16)).all()
    np.testing.assert_array_equal(embedder.embed_faces(chips[1:2])[0], rows[1])
    assert embedder.embed_faces([]).shape == (0, embedder.spec.dimension)
    distances = np.linalg.norm(rows[:3, None] - rows[3:], axis=2)
    assert distances.argmin(axis=1).tolist() == [0, 1, 2]
