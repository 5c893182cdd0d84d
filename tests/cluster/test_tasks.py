from dataclasses import replace

import pytest

from stream_pca.cluster.tasks import run_task, serialize_task
from stream_pca.errors import UsageError
from stream_pca.records.pipeline import PipelineConfig
from stream_pca.vision.pipeline import FacePipeline
from tests.onnx_graphs import write_tiny_embedder


def test_worker_rejects_another_package_version():
    with pytest.raises(UsageError, match=r"\b0\.0\.1$"):
        run_task(replace(serialize_task(str, [1]), package_version="0.0.1"))


def test_worker_rejects_another_embedder_fingerprint(tmp_path):
    path = write_tiny_embedder(tmp_path)
    pipeline = FacePipeline(PipelineConfig("neural", cropped=True, embedder=path))
    task = serialize_task(pipeline.embed_crop, [])
    # Protocol Buffers merges appended fields, so this sets the model's doc_string (field 6).
    path.write_bytes(path.read_bytes() + b"\x32\x02v2")
    with pytest.raises(UsageError, match=pipeline.spec.fingerprint):
        run_task(task)
