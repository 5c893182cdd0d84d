"""Downloads, from a hub on 127.0.0.1."""

import pickle
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from hashlib import sha256

import pytest
from huggingface_hub import constants

from stream_pca.errors import ModelError
from stream_pca.records.pipeline import PipelineConfig
from stream_pca.synthetic import render_portrait
from stream_pca.vision.model_files import SFACE, YUNET, ModelFileCache, WeightsUnavailableError
from stream_pca.vision.overrides import PipelineOverrides
from stream_pca.vision.pipeline import FacePipeline
from tests.hub import set_hub_endpoint
from tests.onnx_graphs import TINY_DIMENSION
from tests.servers import HOST, find_free_port
from tests.vision.extensions import ThumbnailEmbedder

CONTENT = b"a network" * 100


def test_file_is_downloaded_once_and_without_a_token(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "made-up")
    model_file = hub.serve_file(YUNET, CONTENT)
    assert hub.cache.fetch_file(model_file).read_bytes() == CONTENT
    assert not any("Authorization" in request.headers for request in hub.requests)
    hub.requests.clear()
    assert hub.cache.fetch_file(model_file) == hub.directory / YUNET.name
    assert hub.requests == []


def test_download_with_a_wrong_hash_is_deleted_and_can_be_retried(hub):
    model_file = hub.serve_file(YUNET, CONTENT)
    hub.serve_file(YUNET, b"something else")
    with pytest.raises(ModelError, match="SHA-256"):
        hub.cache.fetch_file(model_file)
    assert not (hub.directory / YUNET.name).exists()
    hub.serve_file(YUNET, CONTENT)
    assert hub.cache.fetch_file(model_file).read_bytes() == CONTENT


def test_manually_copied_file_is_verified_and_never_deleted(hub):
    hub.directory.mkdir()
    path = hub.directory / YUNET.name
    path.write_bytes(CONTENT)
    assert hub.cache.fetch_file(replace(YUNET, sha256=sha256(CONTENT).hexdigest())) == path
    with pytest.raises(ModelError, match=f"{YUNET.name}.*{YUNET.sha256}"):
        hub.cache.fetch_file(YUNET)
    assert path.read_bytes() == CONTENT
    assert hub.requests == []


@pytest.mark.parametrize("reachable", [True, False])
@pytest.mark.parametrize("has_detector", [False, True])
def test_download_error_names_the_files_and_the_directory(
    hub, monkeypatch, tiny_config, has_detector, reachable
):
    hub.fault = "refusal"
    if not reachable:
        set_hub_endpoint(f"http://{HOST}:{find_free_port()}", monkeypatch)
    config = PipelineConfig("neural", detector=tiny_config.detector if has_detector else None)
    with pytest.raises(ModelError) as caught:
        FacePipeline(config, model_files=hub.cache)
    for expected in [YUNET.name, SFACE.name, str(hub.directory), "--detector", "--embedder"]:
        assert expected in str(caught.value)


def test_neural_features_download_both_networks(hub, tiny_config):
    detector = hub.serve_file(YUNET, tiny_config.detector.read_bytes())
    embedder = hub.serve_file(SFACE, tiny_config.embedder.read_bytes())
    model_files = ModelFileCache(hub.directory, detector, embedder)
    pipeline = FacePipeline(PipelineConfig("neural"), model_files=model_files)
    [face] = pipeline.detect_faces(render_portrait(0))
    assert pipeline.embed_faces([face]).shape == (1, TINY_DIMENSION)


def test_local_networks_need_no_hub(hub, tiny_config):
    FacePipeline(tiny_config, model_files=hub.cache)
    overrides = PipelineOverrides(embedder=ThumbnailEmbedder())
    FacePipeline(overrides.apply_to(PipelineConfig()), 40, overrides.collect_objects(), hub.cache)
    assert hub.requests == []


@pytest.mark.parametrize("fault", ["no_response", "slow_headers", "stall", "disconnect"])
def test_interrupted_download_fails_and_leaves_no_file(hub, fault):
    hub.fault, model_file = fault, hub.serve_file(YUNET, CONTENT)
    with pytest.raises(WeightsUnavailableError):
        replace(hub.cache, stall_timeout_s=0.2).fetch_file(model_file)
    assert list(hub.directory.iterdir()) == []


def test_deadline_ends_a_download_that_never_stalls(hub):
    hub.fault, model_file = "slow_body", hub.serve_file(YUNET, CONTENT)
    cache = replace(hub.cache, stall_timeout_s=600, deadline_s=time.monotonic() + 0.3)
    with pytest.raises(WeightsUnavailableError):
        cache.fetch_file(model_file)


def test_offline_mode_and_an_unusable_directory_send_no_request(hub, monkeypatch, tmp_path):
    model_file = hub.serve_file(YUNET, CONTENT)
    (tmp_path / "file").touch()
    with pytest.raises(WeightsUnavailableError, match="STREAM_PCA_WEIGHTS"):
        ModelFileCache(tmp_path / "file/weights").fetch_file(model_file)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(WeightsUnavailableError, match="HF_HUB_OFFLINE"):
        hub.cache.fetch_file(model_file)
    assert hub.requests == []


def test_concurrent_downloads_each_return_the_whole_file(hub):
    content = CONTENT * 1000
    model_file = hub.serve_file(YUNET, content)
    with ThreadPoolExecutor(4) as executor:
        contents = executor.map(lambda _: hub.cache.fetch_file(model_file).read_bytes(), range(4))
        assert set(contents) == {content}
    assert [path.name for path in hub.directory.iterdir()] == [YUNET.name]


def test_progress_is_reported_in_bytes_and_is_not_pickled(hub):
    content, reports = CONTENT * 1000, []
    cache = replace(hub.cache, progress=lambda _, *amounts: reports.append(amounts))
    cache.fetch_file(hub.serve_file(YUNET, content))
    assert reports[0][0] < len(content) and (len(content), len(content)) in reports
    assert pickle.loads(pickle.dumps(cache)) == cache
