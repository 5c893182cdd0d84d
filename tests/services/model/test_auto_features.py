"""`features: auto`, with a hub on 127.0.0.1."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
from huggingface_hub import constants

from stream_pca import Recognizer, Settings
from stream_pca.errors import ModelError
from stream_pca.synthetic import render_portrait
from stream_pca.vision.model_files import SFACE, YUNET
from tests.cli.invocation import invoke_command, invoke_json
from tests.onnx_graphs import write_tiny_detector
from tests.scenes import ANA, save_image, start_command

CONVERSION_COMMAND = "stream-pca rebuild --features neural"


@pytest.fixture
def model_files(hub, tmp_path):
    return hub.serve_tiny_networks(tmp_path)


def process_first_image(model_files, data=None, download_timeout_s=60, **options):
    """Return the status of a store that has processed one image."""
    with Recognizer(data, **options) as recognizer:
        services = recognizer.services
        services.pipelines.model_files = model_files
        services.model_loader = replace(
            services.model_loader, download_timeout_s=download_timeout_s
        )
        recognizer.identify(render_portrait(ANA))
        return recognizer.status()


@pytest.mark.parametrize(
    "options", [{}, {"features": "auto", "settings": Settings(features="pixels")}]
)
def test_new_store_gets_neural_features(model_files, caplog, options):
    status = process_first_image(model_files, **options)
    assert (status.pipeline_config.features, status.conversion_advice) == ("neural", None)
    assert caplog.records == []


def test_cached_networks_are_used_offline(hub, model_files, monkeypatch, tmp_path):
    process_first_image(model_files)
    hub.requests.clear()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert process_first_image(model_files, tmp_path / "other").pipeline_config.features == "neural"
    assert hub.requests == []


@pytest.mark.parametrize("fault", ["refusal", "slow_body"])
def test_fallback_is_logged_once_and_is_permanent(hub, model_files, caplog, fault):
    hub.fault = fault
    status = process_first_image(model_files, download_timeout_s=0.3)
    assert status.pipeline_config.features == "gradients" and status.conversion_advice
    hub.fault = None
    for options in ({}, {"features": "auto"}):
        assert process_first_image(model_files, **options).pipeline_config == status.pipeline_config
    assert [record.levelname for record in caplog.records] == ["WARNING"]


def test_explicit_neural_features_do_not_fall_back(hub):
    hub.fault = "refusal"
    with pytest.raises(ModelError):
        Recognizer(features="neural")
    assert invoke_json("status")[0]["features"] == "auto"


def test_precropped_store_gets_gradient_features_without_a_request(hub, model_files, caplog):
    status = process_first_image(model_files, cropped=True)
    assert (status.pipeline_config.features, status.conversion_advice) == ("gradients", None)
    assert (hub.requests, caplog.records) == ([], [])


@pytest.mark.parametrize(("fault", "expected"), [(None, "neural"), ("refusal", "gradients")])
def test_detector_alone_leaves_the_features_automatic(hub, model_files, tmp_path, fault, expected):
    hub.fault, detector = fault, write_tiny_detector(tmp_path)
    config = process_first_image(model_files, settings=Settings(detector=detector)).pipeline_config
    assert (config.features, config.detector) == (expected, detector)
    assert all(request.path.endswith(SFACE.name) for request in hub.requests)


def test_invalid_detector_is_an_error_and_not_a_fallback(model_files, tmp_path):
    with pytest.raises(ModelError, match=r"absent\.onnx"):
        process_first_image(model_files, settings=Settings(detector=tmp_path / "absent.onnx"))


def test_read_commands_neither_download_nor_choose(hub, tmp_path):
    commands = [[name] for name in ("people", "sightings", "strangers", "non-faces", "drift")]
    commands += [["report", tmp_path / "report.html"], ["backup", tmp_path / "backup"]]
    for command in [*commands, ["status", "--features", "auto"]]:
        invoke_command(*command)
    (status,) = invoke_json("status")
    assert (status["features"], status["generation"]) == ("auto", None)
    assert (status["conversion_advice"], hub.requests) == (None, [])


def test_status_offers_the_conversion_and_auto_does_not_convert(hub, enrolled_recognizer):
    invoke_command("rebuild", "--features", "auto")
    assert CONVERSION_COMMAND in invoke_command("status", "--features", "auto").stdout
    assert (invoke_json("status")[0]["features"], hub.requests) == ("gradients", [])


def test_concurrent_commands_report_one_fallback_for_a_wrong_hash(hub, tmp_path):
    hub.serve_file(YUNET, b"another file")
    hub.serve_file(SFACE, b"another file")
    photo = save_image(tmp_path / "ana.jpg", render_portrait(ANA))
    with start_command("identify", photo) as first, start_command("identify", photo) as second:
        stderr = "".join(process.communicate(timeout=120)[1] for process in (first, second))
    assert (first.returncode, second.returncode) == (0, 0), stderr
    assert stderr.count(CONVERSION_COMMAND) == 1 and "SHA-256" in stderr
    assert list(hub.directory.iterdir()) == []


def test_service_has_the_documented_home_directory_of_its_user():
    """`sudo -u` sets HOME from the user's entry and drops other variables that select a cache."""
    root = Path(__file__).parents[3]
    unit = (root / "config/stream-pca.service").read_text()
    variables = dict(re.findall(r"^Environment=(\w+)=(\S+)$", unit, re.MULTILINE))
    home_directories = re.findall(r"--home\S* (/\S+)", (root / "docs/operating.md").read_text())
    assert set(home_directories) == {variables["HOME"]}
    assert "XDG_CACHE_HOME" not in unit and "STREAM_PCA_WEIGHTS" not in unit
