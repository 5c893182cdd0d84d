"""`learn` and `rebuild` on a cluster, compared with one process."""

from pathlib import Path

import numpy as np
import pytest

from stream_pca import Recognizer, Settings
from stream_pca.services.compute import LocalBackend, TrainingBatch
from stream_pca.synthetic import render_portrait
from tests.scenes import ANA, CY, parse_json_lines, save_image, start_command, write_clip


class SmallBatchBackend:
    """Splits each batch into four-row batches, so that a small store needs several shards."""

    def __init__(self, backend):
        self.map_items, self._backend = backend.map_items, backend

    def fit_subspace(self, subspace, batches, **options):
        small_batches = (
            TrainingBatch(batch.embeddings[rows], batch.weights[rows], batch.group_indices[rows])
            for batch in batches
            for rows in (slice(start, start + 4) for start in range(0, len(batch.weights), 4))
        )
        return self._backend.fit_subspace(subspace, small_batches, **options)


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    directory = tmp_path_factory.mktemp("cluster") / "archive"
    for person in range(40):
        save_image(directory / f"{person}.jpg", render_portrait(100 + person, 0))
    write_clip(directory / "clip.mp4", (1, CY))
    save_image(directory / "blank.png", np.full((100, 100, 3), 90, np.uint8))
    (directory / "broken.jpg").write_text("not an image")
    (directory / "empty.jpg").touch()
    return directory


def assert_spectra_match(*recognizers):
    actual, expected = (recognizer.status().generation.spectrum for recognizer in recognizers)
    assert actual.samples == expected.samples
    assert actual.effective_samples == pytest.approx(expected.effective_samples)
    assert actual.explained_variance == pytest.approx(expected.explained_variance, abs=0.01)


def test_learning_and_conversion_match_one_process(backend, archive, tmp_path, monkeypatch):
    monkeypatch.chdir(archive.parent)  # The workers keep another working directory.
    dask_backend, local_backend = SmallBatchBackend(backend), SmallBatchBackend(LocalBackend())
    settings = Settings(learning={"components": 16, "half_life": 100})
    with (
        Recognizer(tmp_path / "local", settings) as local,
        Recognizer(tmp_path / "distributed", settings) as distributed,
    ):
        result = distributed.learn("archive", cluster=dask_backend)
        assert result == local.learn("archive", cluster=local_backend)
        assert result.added > 30
        assert [Path(each.file).name for each in result.refused] == ["broken.jpg", "empty.jpg"]
        assert_spectra_match(distributed, local)
        assert distributed.learn("archive", cluster=dask_backend).added == 0

        local.rebuild(features="pixels", cluster=local_backend)
        assert distributed.rebuild(features="pixels", cluster=dask_backend).accepted
        assert distributed.status().pipeline_config.features == "pixels"
        assert distributed.status().generation.spectrum.samples == result.added
        assert_spectra_match(distributed, local)


def test_commands_accept_a_scheduler(scheduler_address, archive, enrolled_recognizer):
    options = "--scheduler", scheduler_address, "--json"
    learn = start_command("learn", "archive", *options, cwd=archive.parent)
    stdout, stderr = learn.communicate()
    assert learn.returncode == 1
    assert parse_json_lines(stdout)[0]["added"] > 30
    assert "error: archive/broken.jpg: " in stderr and "Traceback" not in stderr

    rebuild = start_command("rebuild", "--features", "pixels", *options)
    stdout, stderr = rebuild.communicate()
    assert rebuild.returncode == 0, stderr
    assert parse_json_lines(stdout)[0]["accepted"]
    assert enrolled_recognizer.status().pipeline_config.features == "pixels"
    assert enrolled_recognizer.identify(render_portrait(ANA, 1))[0].nearest == "Ana"
