import cv2
import numpy as np
import pytest

from stream_pca.errors import ModelError
from stream_pca.records.images import CHIP_PX
from stream_pca.records.pipeline import PipelineConfig
from stream_pca.synthetic import PORTRAIT_FACE_FRACTION, render_portrait
from stream_pca.vision.pipeline import FacePipeline
from tests.vision.scenes import (
    PIPELINE,
    is_box_at,
    select_detectable_people,
    track_video,
)


@pytest.mark.parametrize("size_px", [110, 200, 450, 1500])
def test_boxes_are_in_the_pixels_of_the_photo(tiny_config, size_px):
    [face] = FacePipeline(tiny_config).detect_faces(render_portrait(0, size_px=size_px))
    assert is_box_at(face.box, size_px / 2, size_px / 2, PORTRAIT_FACE_FRACTION * size_px)


@pytest.mark.parametrize("shape", [(1, 1), (2, 500), (31, 31), (100, 130)])
def test_empty_photo_of_any_shape_has_no_face(tiny_config, shape):
    assert FacePipeline(tiny_config).detect_faces(np.full((*shape, 3), 90, np.uint8)) == []


def test_tracking_works_with_the_network(tiny_config):
    def render(offset_s):
        return np.roll(render_portrait(0), round(20 * offset_s), axis=1)

    [track] = track_video(render, 2, tracker=FacePipeline(tiny_config).create_tracker())
    assert is_box_at(track.box, 140, 100, 110)


def test_crops_of_the_cascade_serve_a_neural_embedder(tiny_config):
    pipeline = FacePipeline(tiny_config)
    crops = [
        PIPELINE.detect_faces(render_portrait(person))[0].crop
        for person in select_detectable_people()
    ]
    gallery = pipeline.embed_faces([pipeline.realign_crop(crop) for crop in crops])
    probes = pipeline.embed_faces(
        [
            pipeline.detect_faces(render_portrait(person, 1))[0]
            for person in select_detectable_people()
        ]
    )
    scores = probes @ gallery.T
    assert scores.diagonal().min() > scores[~np.eye(len(scores), dtype=bool)].max() + 0.1


def test_crop_without_a_detection_gives_a_chip(tiny_config):
    face = FacePipeline(tiny_config).realign_crop(np.full((192, 192, 3), 90, np.uint8))
    assert face.chip.shape == (CHIP_PX, CHIP_PX, 3)


def test_error_names_the_invalid_file(tiny_config, tmp_path):
    (tmp_path / "text.onnx").write_text("not a network")
    (tmp_path / "empty.onnx").touch()
    for path in [*tmp_path.iterdir(), tmp_path / "absent.onnx", tmp_path, tiny_config.embedder]:
        with pytest.raises(ModelError, match=path.name):
            FacePipeline(PipelineConfig(detector=path))


def test_crops_are_interchangeable_between_detectors(real_config, data):
    neural = FacePipeline(real_config)
    photos = [cv2.imread(str(path)) for path in sorted(data.glob("orl/*/*"))[::20]]
    by_yunet = [neural.detect_faces(photo)[0] for photo in photos]
    by_cascade = [PIPELINE.detect_faces(photo)[0] for photo in photos]
    for pipeline, own, foreign in [
        (neural, by_yunet, by_cascade),
        (PIPELINE, by_cascade, by_yunet),
    ]:
        direct = pipeline.embed_faces(own)
        realigned = pipeline.embed_faces([pipeline.realign_crop(face.crop) for face in foreign])
        distances = np.linalg.norm(direct[:, None] - realigned, axis=2)
        assert distances.argmin(axis=1).tolist() == list(range(len(photos)))
        assert np.median(distances.diagonal()) < 0.5 * np.median(distances)


def test_face_above_the_size_limit_of_the_network_is_detected(real_config, data):
    photo = cv2.resize(cv2.imread(str(min(data.glob("lfw/probes/*/*")))), (3000, 3000))
    assert is_box_at(FacePipeline(real_config).detect_faces(photo)[0].box, 1500, 1500, 1400)
