import pytest

from stream_pca.records.pipeline import PipelineConfig
from tests.onnx_graphs import write_tiny_detector, write_tiny_embedder


@pytest.fixture(scope="session")
def tiny_config(tmp_path_factory):
    directory = tmp_path_factory.mktemp("networks")
    detector, embedder = write_tiny_detector(directory), write_tiny_embedder(directory)
    return PipelineConfig("neural", detector=detector, embedder=embedder)


@pytest.fixture(scope="session")
def real_config(models):
    detector, embedder = models / "face_detection_yunet_2023mar.onnx", models / "mobilefacenet.onnx"
    return PipelineConfig("neural", detector=detector, embedder=embedder)
