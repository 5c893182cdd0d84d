"""YuNet, alignment, the quality gate and a real embedder, on difficult photos."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from stream_pca.records.pipeline import PipelineConfig
from stream_pca.vision.embedders.neural import OnnxEmbedder
from stream_pca.vision.embedders.specs import PIXEL_SPEC, get_gradient_spec
from stream_pca.vision.pipeline import FacePipeline
from tests.vision.degradations import degrade_exposure, roll_image
from tests.vision.extensions import HaarDetector, create_pipeline
from tests.vision.scenes import PIPELINE, is_box_at


@pytest.fixture(scope="module")
def pipeline(real_config):
    return FacePipeline(real_config)


@pytest.fixture(scope="module")
def photos(data):
    return read_photos(data, "days/p0[0-5]/01.jpg")


def read_photos(data, pattern):
    return [cv2.imread(str(path)) for path in sorted(data.glob(pattern))]


def embed_photos(pipeline, photos):
    return pipeline.embed_faces([pipeline.detect_faces(photo)[0] for photo in photos])


@pytest.mark.parametrize(
    ("transform", "min_similarity"),
    [
        pytest.param(lambda photo: roll_image(photo, 20), 0.85, id="roll_20"),
        pytest.param(lambda photo: roll_image(photo, -45), 0.85, id="roll_45"),
        pytest.param(lambda photo: np.rot90(photo, 1).copy(), 0.85, id="sideways_left"),
        pytest.param(lambda photo: np.rot90(photo, 2).copy(), 0.85, id="inverted"),
        pytest.param(lambda photo: np.rot90(photo, 3).copy(), 0.85, id="sideways_right"),
        pytest.param(lambda photo: degrade_exposure(photo, 0.15, 1), 0.75, id="dark"),
        pytest.param(lambda photo: degrade_exposure(photo, 0.5, 8), 0.6, id="noisy"),
    ],
)
def test_embedding_survives_a_camera_fault(pipeline, photos, transform, min_similarity):
    scores = embed_photos(pipeline, map(transform, photos)) @ embed_photos(pipeline, photos).T
    assert scores.diagonal().min() > min_similarity
    assert scores[~np.eye(len(photos), dtype=bool)].max() < 0.4


@pytest.mark.parametrize(
    "name", ["poses/p21/neutral_left45", "poses/p25/neutral_left45", "profiles/p60/frontal_06"]
)
def test_upright_photo_of_moderate_confidence_is_not_rotated(pipeline, data, name):
    [face] = pipeline.detect_faces(cv2.imread(str(data / f"{name}.jpg")))
    left_eye, right_eye, *_ = (complex(*point) for point in face.landmarks)
    assert abs(np.angle(right_eye - left_eye, deg=True)) < 15


def test_landmarks_of_a_sideways_photo_are_in_its_pixels(pipeline, photos):
    x, y = np.transpose(pipeline.detect_faces(photos[0])[0].landmarks)
    [face] = pipeline.detect_faces(np.rot90(photos[0]).copy())
    expected = np.column_stack([y, photos[0].shape[1] - x])
    np.testing.assert_allclose(face.landmarks, expected, atol=0.06 * face.box.w)


def test_gate_admits_45_degrees_and_profiles_are_still_detected(pipeline, data):
    def detect_faces(pattern):
        return [pipeline.detect_faces(photo)[0] for photo in read_photos(data, pattern)]

    frontal, turned = detect_faces("poses/p0[0-3]/*front*"), detect_faces("poses/p0[0-3]/n*45*")
    profiles = detect_faces("poses/p0[0-3]/n*90*")
    assert {face.rejection_reason for face in frontal + turned} == {None}
    assert {face.rejection_reason for face in profiles} == {"turned away or covered"}
    assert min(face.quality for face in frontal) > max(face.quality for face in profiles) > 0


@pytest.mark.parametrize(
    ("degrade", "rejection_reason"),
    [
        (lambda photo: cv2.GaussianBlur(photo, (0, 0), 6), "too blurred"),
        (lambda photo: photo // 20, "too dark"),
    ],
)
def test_gate_rejects_a_face_without_detail(pipeline, photos, degrade, rejection_reason):
    assert pipeline.detect_faces(degrade(photos[0]))[0].rejection_reason == rejection_reason


@pytest.mark.parametrize(("pose", "min_similarity"), [("frontal", 0.9), ("profile", 0.6)])
def test_tightly_cropped_faces_realign_from_their_crops(pipeline, data, pose, min_similarity):
    photos = read_photos(data, f"profiles/p0?/{pose}_01.jpg")
    faces = [pipeline.detect_faces(photo)[0] for photo in photos]
    realigned = pipeline.embed_faces([pipeline.realign_crop(face.crop) for face in faces])
    assert (pipeline.embed_faces(faces) * realigned).sum(axis=1).min() > min_similarity


@pytest.mark.parametrize(("detector", "side_px"), [("yunet", 50), ("cascade", 107)])
def test_distant_face_is_detected_beside_a_near_one(pipeline, data, detector, side_px):
    near, far = read_photos(data, "poses/p0[01]/neutral_front.jpg")
    box = pipeline.detect_faces(far)[0].box
    scale = side_px / box.w
    far = cv2.resize(far, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    image = np.full((2160, 3840, 3), 128, np.uint8)
    image[:2100, :2100] = cv2.resize(near, (2100, 2100))
    image[300 : 300 + len(far), 3200 : 3200 + len(far)] = far
    _, face = (pipeline if detector == "yunet" else PIPELINE).detect_faces(image)
    x, y = (box.x + box.w / 2) * scale, (box.y + box.h / 2) * scale
    assert is_box_at(face.box, 3200 + x, 300 + y, side_px)


def test_fingerprint_covers_the_detector_and_the_embedder(tiny_config, real_config):
    pipelines = [
        FacePipeline(tiny_config),
        FacePipeline(replace(tiny_config, detector=real_config.detector)),
        FacePipeline(replace(tiny_config, embedder=real_config.embedder)),
        FacePipeline(PipelineConfig(detector=tiny_config.detector)),
        create_pipeline(detector=HaarDetector(), embedder=tiny_config.embedder),
        PIPELINE,
    ]
    fingerprints = {each.spec.fingerprint for each in pipelines}
    assert len(fingerprints) == len(pipelines)
    assert OnnxEmbedder(tiny_config.embedder).spec.fingerprint not in fingerprints


def test_fingerprint_ignores_the_path_of_the_detector(tiny_config, tmp_path):
    (copy := tmp_path / "copy.onnx").write_bytes(tiny_config.detector.read_bytes())
    assert FacePipeline(replace(tiny_config, detector=copy)).spec == FacePipeline(tiny_config).spec


def test_builtin_features_with_the_cascade_have_the_embedder_fingerprint():
    assert PIPELINE.spec.fingerprint == get_gradient_spec().fingerprint
    assert FacePipeline(PipelineConfig("pixels")).spec.fingerprint == PIXEL_SPEC.fingerprint
