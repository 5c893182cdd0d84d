"""The stored JSON of model records, as release 0.1.0 wrote it."""

from pathlib import Path

import pytest

from stream_pca.errors import StoreError
from stream_pca.records.model import Calibration, Generation, Spectrum
from stream_pca.records.pipeline import PipelineConfig
from stream_pca.storage.codecs import models

SPECTRUM = Spectrum(9, 8.5, (2.0, 1.0), 4.0, 0.75, 1.5, 1, "mean")
STORED_SPECTRUM = {
    "samples": 9,
    "effective_samples": 8.5,
    "variances": [2.0, 1.0],
    "total_variance": 4.0,
    "explained_variance": 0.75,
    "noise_edge": 1.5,
    "above_edge": 1,
    "noise_method": "mean",
}
CASES = {
    "pipeline_config": (
        PipelineConfig("neural", False, None, Path("/weights/embedder.onnx")),
        {
            "features": "neural",
            "cropped": False,
            "detector": None,
            "embedder": "/weights/embedder.onnx",
        },
    ),
    "calibration": (
        Calibration(2, 5, 0.01, 0.4, "priors"),
        {
            "generation_id": 2,
            "revision": 5,
            "false_name_rate": 0.01,
            "threshold": 0.4,
            "rests_on": "priors",
        },
    ),
    "spectrum": (SPECTRUM, STORED_SPECTRUM),
    "generation": (
        Generation(2, 100.5, "pixels-2", 7, SPECTRUM, 3.5, None),
        {
            "id": 2,
            "created_at": 100.5,
            "fingerprint": "pixels-2",
            "last_face_id": 7,
            "spectrum": STORED_SPECTRUM,
            "rotation_deg": 3.5,
            "threshold": None,
        },
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_stored_keys_are_fixed_and_unknown_keys_are_ignored(name):
    record, stored = CASES[name]
    encode = (
        PipelineConfig.to_json if name == "pipeline_config" else getattr(models, f"encode_{name}")
    )
    assert encode(record) == stored
    assert getattr(models, f"decode_{name}")(stored | {"unknown": 1}) == record


@pytest.mark.parametrize("name", CASES)
def test_missing_key_or_invalid_value_raises_store_error(name):
    stored = CASES[name][1]
    invalid = [None, [], "text", *(stored | {key: [{}]} for key in stored)]
    invalid += [{key: stored[key] for key in stored.keys() - {missing}} for missing in stored]
    for value in invalid:
        with pytest.raises(StoreError):
            getattr(models, f"decode_{name}")(value)


def test_state_ignores_unknown_columns_and_rejects_invalid_values():
    columns = {"store_id": "a1", "recipe": None, "revision": 3, "fingerprint": None}
    columns |= {"erasing": 0, "retention": {}, "unknown": 1}
    assert models.decode_state(columns, None).revision == 3
    with pytest.raises(StoreError):
        models.decode_state(columns | {"revision": "3"}, None)
