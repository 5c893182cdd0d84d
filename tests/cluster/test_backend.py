import os
import signal
from dataclasses import replace
from functools import partial
from itertools import count, islice
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from stream_pca.cluster import ClusterTimeouts, DaskBackend
from stream_pca.cluster.backend import BATCHES_PER_SHARD
from stream_pca.cluster.connection import open_connection
from stream_pca.errors import InputError
from stream_pca.services.compute import LocalBackend, TrainingBatch
from stream_pca.subspace import Subspace

N_FEATURES = 40


def generate_batches(batch_count, seed=0):
    """Yield a drifting stream with unequal weights and groups of several rows."""
    rng, scales = np.random.default_rng(seed), np.arange(1, N_FEATURES + 1) ** 0.7
    for step in range(batch_count):
        size = rng.integers(1, 30)
        rows = rng.standard_normal((size, N_FEATURES)) / scales + step / 100
        weights = rng.choice([0, 0.2, 1], size).tolist()
        yield TrainingBatch(rows, weights, np.sort(rng.integers(size, size=size)).tolist())


def fit_low_rank(backend, batches, half_life):
    empty = Subspace.create_empty(N_FEATURES)
    return backend.fit_subspace(empty, batches, rank=6, half_life=half_life)


def compute_explained_variance(subspace):
    return subspace.variances.sum() / subspace.total_variance


def compute_covariance(subspace):
    return subspace.components.T * subspace.variances @ subspace.components


def kill_worker_once(marker_path, result):
    """Kill the calling worker process unless `marker_path` exists. Otherwise return `result`."""
    if not Path(marker_path).exists():
        Path(marker_path).touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return result


def square_or_kill_worker(marker_path, value):
    return kill_worker_once(marker_path, value**2) if value == 70 else value**2


class KillOnUnpickle:
    """Kills the first worker that unpickles it, and afterwards unpickles as `value`."""

    def __init__(self, marker_path, value):
        self.arguments = str(marker_path), value

    def __reduce__(self):
        return kill_worker_once, self.arguments


def get_pid(_):
    return os.getpid()


def raise_input_error(message):
    raise InputError(message)


def test_map_preserves_order_and_uses_every_worker(backend):
    assert list(backend.map_items(str, range(500))) == [str(value) for value in range(500)]
    assert list(backend.map_items(str, [])) == []
    pids = set(backend.map_items(get_pid, range(200)))
    assert len(pids) == 2 and os.getpid() not in pids


def test_map_has_bounded_read_ahead(backend):
    counter = count()
    assert list(islice(backend.map_items(abs, counter), 1000)) == list(range(1000))
    assert next(counter) < 1400


def test_library_error_propagates_unchanged(backend):
    with pytest.raises(InputError, match="sentinel"):
        list(backend.map_items(raise_input_error, ["sentinel"]))


@pytest.mark.parametrize("batch_count", [0, 1, 5, 17, 90])
@pytest.mark.parametrize("half_life", [100, 1e9])
def test_full_rank_fit_equals_local_fit(backend, batch_count, half_life):
    options = {"rank": N_FEATURES, "half_life": half_life}
    empty = Subspace.create_empty(N_FEATURES, np.float64)
    initial = LocalBackend().fit_subspace(empty, generate_batches(9, seed=1), **options)
    expected = LocalBackend().fit_subspace(initial, generate_batches(batch_count), **options)
    actual = backend.fit_subspace(initial, generate_batches(batch_count), **options)
    assert actual.n_samples == expected.n_samples
    names = (
        "total_weight",
        "effective_samples",
        "max_group_weight",
        "mean_float64",
        "column_scatter",
    )
    for name in names:
        np.testing.assert_allclose(getattr(actual, name), getattr(expected, name), 1e-8, 1e-10)
    np.testing.assert_allclose(compute_covariance(actual), compute_covariance(expected), atol=1e-7)


@pytest.mark.parametrize("half_life", [0.05, 100, 1e9])
def test_low_rank_fit_explains_as_much_variance_as_local_fit(backend, half_life):
    expected = fit_low_rank(LocalBackend(), generate_batches(90), half_life)
    actual = fit_low_rank(backend, generate_batches(90), half_life)
    assert actual.n_samples == expected.n_samples
    assert compute_explained_variance(actual) == pytest.approx(
        compute_explained_variance(expected), abs=0.01
    )


def test_fit_has_bounded_read_ahead(scheduler_address):
    consumed, counts_at_results = [], []
    batches = (consumed.append(None) or batch for batch in generate_batches(200))
    with open_connection(scheduler_address, ClusterTimeouts()) as connection:

        def run_tasks(tasks):
            for result in connection.run_tasks(tasks):
                counts_at_results.append(len(consumed))
                yield result

        fit_low_rank(DaskBackend(SimpleNamespace(run_tasks=run_tasks)), batches, 1e9)
    assert np.diff([0, *counts_at_results]).max() <= 10 * BATCHES_PER_SHARD


def test_map_survives_a_killed_worker(backend, tmp_path):
    marker_path = tmp_path / "killed"
    squares = backend.map_items(partial(square_or_kill_worker, str(marker_path)), range(200))
    assert list(squares) == [value**2 for value in range(200)]
    assert marker_path.exists()


def test_fit_survives_a_killed_worker(backend, tmp_path):
    batches, marker_path = list(generate_batches(90)), tmp_path / "killed"
    expected = fit_low_rank(backend, batches, 300)
    batches[60] = replace(batches[60], weights=KillOnUnpickle(marker_path, batches[60].weights))
    actual = fit_low_rank(backend, batches, 300).to_arrays()
    assert marker_path.exists()
    for name, array in expected.to_arrays().items():
        np.testing.assert_allclose(actual[name], array, atol=1e-6)
