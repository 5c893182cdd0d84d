"""Users' detectors and embedders: as objects, as plugins, and when they are faulty."""

import json
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from stream_pca.errors import ModelError, UsageError
from stream_pca.records.embedders import NEURAL_PROFILE, EmbedderSpec
from stream_pca.records.images import CHIP_PX, Box
from stream_pca.records.pipeline import Extension, PipelineConfig
from stream_pca.synthetic import render_portrait
from stream_pca.vision.cache import PipelineCache
from stream_pca.vision.detectors.base import MAX_FACE_COUNT
from stream_pca.vision.embedders.specs import get_gradient_spec, get_stored_spec
from stream_pca.vision.overrides import PipelineOverrides
from stream_pca.vision.pipeline import FacePipeline
from stream_pca.vision.protocols import Detection
from tests.vision.extensions import HaarDetector, ThumbnailEmbedder, create_pipeline
from tests.vision.scenes import PIPELINE, create_frame, is_box_at, render_scene, track_video

PHOTO = render_portrait(0)
BOX = (44, 44, 112, 112)
SPEC = EmbedderSpec("mine-1", 4)


def create_detector(*results):
    return SimpleNamespace(detect_faces=lambda image, min_size_px: results)


def create_embedder(embed_faces=lambda chips: np.ones((len(chips), 4)), spec=SPEC):
    return SimpleNamespace(spec=spec, embed_faces=embed_faces)


def reload_config(config):
    return PipelineConfig.from_json(json.loads(json.dumps(config.to_json(), allow_nan=False)))


@pytest.fixture
def plugins(tmp_path, monkeypatch):
    """A distribution with entry points, installed on `sys.path`."""
    metadata = tmp_path / "faces_plugin-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: faces-plugin\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text(
        "[stream_pca.detectors]\nhaar = tests.vision.extensions:HaarDetector\n"
        "broken = no_such_module:create\nwrong = builtins:dict\n"
        "[stream_pca.embedders]\nthumbnail = tests.vision.extensions:ThumbnailEmbedder\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    "options",
    [
        {"detector": object()},
        {"detector": 0},
        {"detector": np.zeros(3)},
        {"detector": HaarDetector},
        {"detector": ThumbnailEmbedder()},
        {"embedder": HaarDetector()},
        {"embedder": create_embedder(spec=None)},
        {"embedder": create_embedder(spec=SimpleNamespace(fingerprint="", dimension=4))},
        {"embedder": create_embedder(spec=SimpleNamespace(fingerprint="a", dimension=4.5))},
        {"embedder": create_embedder(spec=get_gradient_spec())},
        {"embedder": create_embedder(), "features": "pixels"},
    ],
)
def test_wrong_object_is_rejected(options):
    with pytest.raises(UsageError):
        create_pipeline(**options)


@pytest.mark.parametrize(
    ("result", "parameter"),
    [
        (BOX, "box"),
        (Detection((1, 2, 3), 1), "box"),
        (Detection((1, 2, np.nan, 50), 1), "box"),
        (Detection((1, 2, -50, 50), 1), "box"),
        (SimpleNamespace(box=BOX), "score"),
        (Detection(BOX, "high"), "score"),
        (Detection(BOX, np.nan), "score"),
        (Detection(BOX, 1, np.ones((68, 2))), "landmarks"),
        (Detection(BOX, 1, np.full((5, 2), np.inf)), "landmarks"),
        (Detection(BOX, 1, np.full((5, 2), 0.5)), "landmarks"),
    ],
)
def test_invalid_detection_names_the_attribute(result, parameter):
    with pytest.raises(ModelError, match=f"detect_faces.*{parameter}"):
        create_pipeline(detector=create_detector(result)).detect_faces(PHOTO)


@pytest.mark.parametrize(
    ("embed_faces", "cause"),
    [
        (lambda chips: np.ones((1, 5)), r"\(1, 5\)"),
        (lambda chips: np.ones(4), r"\(4,\)"),
        (lambda chips: None, r"\(\)"),
        (lambda chips: [[1, 2, 3, np.nan]], "NaN"),
        (lambda chips: [["a"] * 4], "ValueError"),
        (lambda chips: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_invalid_embedding_names_the_cause(embed_faces, cause):
    pipeline = create_pipeline(embedder=create_embedder(embed_faces))
    with pytest.raises(ModelError, match=f"embed_faces.*{cause}"):
        pipeline.embed_faces(pipeline.detect_faces(PHOTO))


def test_detector_failure_loses_no_track():
    haar = HaarDetector()
    detector = SimpleNamespace(detect_faces=haar.detect_faces)
    tracker = create_pipeline(detector=detector).create_tracker()
    tracker.process_frame(create_frame(render_scene((0, 160, 120, 70)), 0.0))
    detector.detect_faces = lambda image, min_size_px: 1 / 0
    with pytest.raises(ModelError) as caught:
        tracker.process_frame(create_frame(render_scene(), 20.0))
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    assert [track.id for track in tracker.close()] == [1]


def test_detections_are_clipped_deduplicated_and_filtered():
    boxes = [(-10, 20, 100, 120), (-8, 22, 100, 120), (150, 150, 10, 10), (500, 0, 80, 80)]
    coincident_landmarks = [(50, 50)] * 5
    results = [Detection(box, 7, coincident_landmarks if box[0] < 0 else None) for box in boxes]
    [face] = create_pipeline(detector=create_detector(*results)).detect_faces(PHOTO)
    assert face.box == Box(0, 20, 90, 120)


def test_most_confident_faces_are_kept_up_to_the_limit():
    count = MAX_FACE_COUNT + 3
    detector = create_detector(*(Detection((40 * i, 0, 40, 40), i / count) for i in range(count)))
    faces = create_pipeline(detector=detector).detect_faces(np.zeros((40, 40 * count, 3), np.uint8))
    assert sorted(face.box.x // 40 for face in faces) == list(range(3, count))


def test_region_applies_to_a_user_detector():
    def render(offset_s):
        return render_scene((0, 70 + 5 * offset_s, 120, 70), (1, 240 - 5 * offset_s, 120, 70))

    tracker = create_pipeline(detector=HaarDetector()).create_tracker((0.5, 0.1, 0.5, 0.9))
    [track] = track_video(render, 1, tracker=tracker)
    assert is_box_at(track.box, 236, 120, 70)


def test_objects_receive_copies_and_chips_of_one_size():
    def overwrite_image(image, min_size_px):
        image[:] = 0
        return []

    def overwrite_chips(chips):
        assert [chip.shape for chip in chips] == [(CHIP_PX, CHIP_PX, 3)]
        chips[0][:] = 0
        return [[3e30, 4e30, 0, 0]]

    photo = PHOTO.copy()
    create_pipeline(detector=SimpleNamespace(detect_faces=overwrite_image)).detect_faces(photo)
    pipeline = create_pipeline(cropped=True, embedder=create_embedder(overwrite_chips))
    for image in (photo[:90, :60], photo[:CHIP_PX, :CHIP_PX]):
        [row] = pipeline.embed_faces(pipeline.detect_faces(image))
        assert row == pytest.approx([0.6, 0.8, 0, 0])
    np.testing.assert_array_equal(photo, PHOTO)


def test_calls_to_one_object_never_overlap():
    barrier = threading.Barrier(2, timeout=0.2)

    def wait_for_second_call(image, min_size_px):
        with pytest.raises(threading.BrokenBarrierError):
            barrier.wait()
        return []

    detector = SimpleNamespace(detect_faces=wait_for_second_call)
    pipelines = [create_pipeline(detector=detector) for _ in range(2)]
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda each: each.detect_faces(PHOTO), pipelines)) == [[], []]


@pytest.mark.parametrize("cropped", [False, True])
def test_stored_config_has_the_spec_without_the_object(cropped):
    profile = replace(NEURAL_PROFILE, tail_scale=0.2, max_tail_scale=np.inf)
    spec = EmbedderSpec("a:b/c", np.int64(4), "mean_face", profile)
    pipeline = create_pipeline(cropped=cropped, embedder=create_embedder(spec=spec))
    stored = reload_config(pipeline.config)
    assert stored == pipeline.config == PipelineOverrides().apply_to(stored)
    assert get_stored_spec(stored, pipeline.spec.fingerprint, 4) == pipeline.spec


@pytest.mark.parametrize(
    ("role", "factory", "name"),
    [("detector", HaarDetector, "HaarDetector"), ("embedder", ThumbnailEmbedder, "thumbnail-1")],
)
def test_stored_object_must_be_passed_again(role, factory, name):
    stored, cache = reload_config(create_pipeline(**{role: factory()}).config), PipelineCache(40)
    with pytest.raises(ModelError, match=name):
        cache.get_pipeline(stored)
    overrides = PipelineOverrides(**{role: factory()})
    cache.register_objects(overrides)
    assert overrides.apply_to(stored) == stored
    assert len(cache.get_pipeline(stored).detect_faces(PHOTO)) == 1
    reset = PipelineOverrides(**{role: "default"}).apply_to(stored)
    assert reset == PipelineConfig(stored.features)


def test_another_embedder_object_is_never_substituted():
    stored, cache = create_pipeline(embedder=create_embedder()).config, PipelineCache(40)
    overrides = PipelineOverrides(embedder=ThumbnailEmbedder())
    cache.register_objects(overrides)
    assert overrides.apply_to(stored) != stored
    with pytest.raises(ModelError, match="mine-1"):
        cache.get_pipeline(stored)
    with pytest.raises(UsageError, match="dimension=8"):
        PipelineOverrides(embedder=create_embedder(spec=EmbedderSpec("mine-1", 8))).apply_to(stored)


def test_plugins_are_selected_by_name_and_stored(plugins):
    overrides = PipelineOverrides(detector="haar", embedder="thumbnail")
    cache = PipelineCache(40)
    pipeline = cache.get_pipeline(overrides.apply_to(PipelineConfig()))
    stored = reload_config(pipeline.config)
    assert stored.detector == Extension("plugin", "haar")
    assert stored.embedder_spec == ThumbnailEmbedder.spec
    assert cache.get_pipeline(stored) is pipeline
    assert pipeline.embed_faces(pipeline.detect_faces(PHOTO)).shape == (1, 400)
    sys.path.remove(str(plugins))
    assert overrides.apply_to(stored) == stored
    with pytest.raises(ModelError, match="haar"):
        FacePipeline(stored)


@pytest.mark.parametrize(
    ("name", "error", "cause"),
    [
        ("broken", ModelError, "no_such_module"),
        ("wrong", UsageError, "detect_faces"),
        ("thumbnail", ModelError, "thumbnail"),
    ],
)
def test_faulty_plugin_names_the_cause(plugins, name, error, cause):
    with pytest.raises(error, match=cause):
        create_pipeline(detector=name)


def test_existing_file_takes_precedence_over_a_plugin(plugins, monkeypatch):
    monkeypatch.chdir(plugins)
    (plugins / "haar").touch()
    config = PipelineOverrides(detector="haar").apply_to(PipelineConfig())
    assert config.detector == plugins.resolve() / "haar"


def test_objects_are_pickled_with_the_pipeline():
    pipeline = create_pipeline(embedder=ThumbnailEmbedder())
    restored, faces = pickle.loads(pickle.dumps(pipeline)), PIPELINE.detect_faces(PHOTO)
    np.testing.assert_array_equal(restored.embed_faces(faces), pipeline.embed_faces(faces))
    with pytest.raises(UsageError, match="mine-1"):
        pickle.dumps(create_pipeline(embedder=create_embedder()))
