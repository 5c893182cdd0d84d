"""Resolving, storing, caching and pickling the configuration of a pipeline."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from stream_pca.errors import UsageError
from stream_pca.records.pipeline import PipelineConfig
from stream_pca.settings import Settings
from stream_pca.vision.cache import PipelineCache
from stream_pca.vision.embedders.specs import get_stored_spec
from stream_pca.vision.overrides import PipelineOverrides
from stream_pca.vision.pipeline import FacePipeline
from tests.onnx_graphs import Graph, write_tiny_embedder

NEURAL = PipelineConfig("neural", False, Path("/models/d.onnx"), Path("/models/e.onnx"))


def test_stored_form_has_the_keys_of_format_1():
    stored = {"features": "neural", "cropped": False, "detector": None, "embedder": "/a:b.onnx"}
    config = PipelineConfig.from_json(stored)
    assert config == PipelineConfig("neural", embedder=Path("/a:b.onnx"))
    assert config.to_json() == stored


def test_overrides_change_only_what_they_specify():
    assert not PipelineOverrides()
    assert PipelineOverrides(cropped=False)
    assert PipelineOverrides().apply_to(NEURAL) == NEURAL
    expected = PipelineConfig("pixels", False, NEURAL.detector)
    assert PipelineOverrides("pixels").apply_to(NEURAL) == expected
    config = PipelineOverrides(embedder="e.onnx").apply_to(PipelineConfig())
    assert config == PipelineConfig("neural", embedder=Path("e.onnx").resolve())
    with pytest.raises(UsageError, match="colors"):
        PipelineOverrides("colors").apply_to(NEURAL)


def test_settings_apply_only_to_a_store_without_a_config():
    overrides, settings = PipelineOverrides(cropped=True), Settings(features="pixels")
    assert overrides.resolve_config(None, settings) == PipelineConfig("pixels", True)
    assert overrides.resolve_config(PipelineConfig(), settings) == PipelineConfig(cropped=True)


@pytest.mark.parametrize("cropped", [False, True])
@pytest.mark.parametrize("features", ["gradients", "pixels", "neural"])
def test_stored_spec_equals_that_of_the_loaded_pipeline(tiny_config, features, cropped):
    config = PipelineOverrides(features, cropped).apply_to(tiny_config)
    spec = FacePipeline(config).spec
    assert get_stored_spec(config, spec.fingerprint, spec.dimension) == spec
    assert spec.discounts_repeats == (features != "pixels" and not cropped)


def test_configuration_and_specs_avoid_heavy_imports():
    script = """
import sys, stream_pca.vision.cache
assert "numpy" not in sys.modules
import stream_pca.vision.pipeline, stream_pca.vision.embedders.specs as specs
specs.get_gradient_spec()
assert not {"cv2", "onnxruntime"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(__file__).parents[2])


def test_cache_loads_once_and_evicts_the_least_recently_used():
    cache = PipelineCache(55)
    with ThreadPoolExecutor(4) as pool:
        [serving] = set(pool.map(cache.get_pipeline, [PipelineConfig()] * 8))
    assert serving.min_size_px == 55
    pixels = cache.get_pipeline(PipelineConfig("pixels"))
    assert cache.get_pipeline(PipelineConfig()) is serving
    cache.get_pipeline(PipelineConfig(cropped=True))
    assert cache.get_pipeline(PipelineConfig()) is serving
    assert cache.get_pipeline(PipelineConfig("pixels")) is not pixels


def test_unpickling_loads_once_and_rejects_other_weights(tmp_path):
    config = PipelineConfig("neural", cropped=True, embedder=write_tiny_embedder(tmp_path))
    stale = pickle.dumps(FacePipeline(config))
    graph = Graph((1, 3, 112, 112))
    graph.save_model(config.embedder, graph.Flatten(graph.GlobalAveragePool("input")))
    with pytest.raises(UsageError):
        pickle.loads(stale)
    current = pickle.dumps(FacePipeline(config))
    assert pickle.loads(current) is pickle.loads(current)
