import shutil
import socket
import tempfile

import numpy as np
import pytest

from stream_pca import Settings
from stream_pca.errors import InputError, UsageError
from stream_pca.evaluation import evaluate
from stream_pca.synthetic import render_portrait
from tests.evaluation.conftest import PHOTO_COUNTS
from tests.scenes import save_image
from tests.vision.extensions import HaarDetector, ThumbnailEmbedder


class CountingDetector(HaarDetector):
    call_count = 0

    def detect_faces(self, image, min_size_px):
        self.call_count += 1
        return super().detect_faces(image, min_size_px)


def create_blank_image(gray_level):
    return np.full((120, 120, 3), gray_level, np.uint8)


def test_evaluation_has_no_side_effects(dataset_directory, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        address = f"127.0.0.1:{server.getsockname()[1]}"
        settings = Settings(
            data=tmp_path / "configured",
            database=f"postgresql://{address}/configured?connect_timeout=2",
            alerts=[{"webhook": f"http://{address}/hook"}],
        )
        result = evaluate(dataset_directory, settings)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert (result.gallery_size, result.enrolled_count, result.stranger_count) == (4, 4, 2)
    assert (result.accuracy.rank1.count, result.accuracy.rank1.total) == (6, 6)
    assert (result.accuracy.fpir.count, result.accuracy.fpir.total) == (0, 2)
    assert list(tmp_path.iterdir()) == []


def test_failure_to_enroll_or_detect_counts_as_an_error(dataset_directory, tmp_path):
    directory = shutil.copytree(dataset_directory, tmp_path / "people")
    for gray_level in (10, 20):
        save_image(directory / f"blank/{gray_level}.png", create_blank_image(gray_level))
    for person in range(20, 23):
        save_image(directory / f"{person}/0.jpg", render_portrait(person, 0))
    result = evaluate(directory)
    assert (result.gallery_size, result.enrolled_count) == (5, 4)
    assert result.accuracy.detection_miss_rate.count == 1
    assert (result.accuracy.rank1.count, result.accuracy.rank1.total) == (6, 7)


def test_dataset_without_faces_suggests_the_cropped_flag(tmp_path):
    for gray_level in range(6):
        path = tmp_path / f"objects/{gray_level // 2}/{gray_level}.png"
        save_image(path, create_blank_image(gray_level))
    with pytest.raises(InputError, match="--cropped"):
        evaluate(tmp_path / "objects")


def test_sweep_detects_faces_once_per_file(dataset_directory):
    detector = CountingDetector()
    result = evaluate(dataset_directory, Settings(features="pixels"), sweep=True, detector=detector)
    assert detector.call_count == sum(PHOTO_COUNTS)
    assert result.pipeline_config.features == "pixels"
    test_person_count = result.gallery_size + result.stranger_count
    assert result.sweep.person_count + test_person_count == len(PHOTO_COUNTS)
    assert result.sweep.best_component_count in result.sweep.validation


def test_user_embedder_is_evaluated(dataset_directory):
    result = evaluate(dataset_directory, embedder=ThumbnailEmbedder())
    assert result.pipeline_config.embedder_spec == ThumbnailEmbedder.spec
    assert (result.accuracy.rank1.count, result.accuracy.rank1.total) == (6, 6)


@pytest.mark.parametrize("role", ["detector", "embedder"])
def test_object_without_the_protocol_raises_usage_error(dataset_directory, role):
    with pytest.raises(UsageError, match=role):
        evaluate(dataset_directory, **{role: object()})
