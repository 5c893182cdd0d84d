"""The stored scores of an embedder on synthetic faces."""

import cv2
import numpy as np
import pytest

from stream_pca import Recognizer
from stream_pca.records.embedders import EmbedderSpec
from stream_pca.services.model.reference import CHECKPOINT_PREFIX
from tests.scenes import ANA, render_portraits


class UncenteredEmbedder:
    """All of its embeddings share a large common component."""

    spec = EmbedderSpec("uncentered", 192)

    def embed_faces(self, chips):
        return np.array([cv2.resize(chip, (8, 8)).ravel() for chip in chips], np.float32)


@pytest.fixture
def directory(tmp_path):
    with Recognizer(tmp_path, embedder=UncenteredEmbedder()) as recognizer:
        recognizer.enroll("Ana", *render_portraits(ANA, [0]))
    return tmp_path


def test_measured_threshold_needs_no_embedder(directory):
    with Recognizer(directory) as recognizer:
        assert recognizer.services.model_cache.refresh().matcher.calibration.threshold > 0.95


def test_damaged_moments_are_measured_again(directory):
    with Recognizer(directory) as recognizer, recognizer.services.store.write() as tx:
        (name,) = tx.checkpoints.list_names(CHECKPOINT_PREFIX)
        tx.checkpoints.save_arrays(name, {"moments": np.array([np.nan, 0.1])})
    with Recognizer(directory, embedder=UncenteredEmbedder()) as recognizer:
        snapshot, _ = recognizer.services.model_loader.ensure_model_loaded()
        assert snapshot.matcher.calibration.threshold > 0.95
