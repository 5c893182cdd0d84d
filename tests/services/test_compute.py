import numpy as np
import pytest

from stream_pca.services import compute
from stream_pca.services.compute import LocalBackend, TrainingBatch
from stream_pca.subspace import Subspace

N_FEATURES, RANK, BATCH_SIZE, HALF_LIFE = 200, 10, 50, 2000
EMPTY = Subspace.create_empty(N_FEATURES)


def generate_batches(batch_count):
    """Return batches of groups of two rows. One direction appears only in the last three."""
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((batch_count, BATCH_SIZE, N_FEATURES), np.float32)
    rows /= np.arange(1, N_FEATURES + 1) ** 0.3
    rows[-3:, :, -1] *= 20
    group_indices = [index // 2 for index in range(BATCH_SIZE)]
    return [TrainingBatch(each, rng.random(BATCH_SIZE).tolist(), group_indices) for each in rows]


def fit_each_batch(batches, rank):
    subspace = EMPTY
    for batch in batches:
        options = {"weights": batch.weights, "groups": batch.group_indices}
        subspace = subspace.update(batch.embeddings, rank=rank, half_life=HALF_LIFE, **options)
    return subspace


def test_a_fit_in_blocks_is_closer_to_batch_pca_than_one_update_per_batch():
    batches = generate_batches(60)
    exact, sequential = (fit_each_batch(batches, rank) for rank in (N_FEATURES, RANK))
    actual = LocalBackend().fit_subspace(EMPTY, batches, rank=RANK, half_life=HALF_LIFE)
    assert (actual.n_components, actual.n_samples) == (RANK, exact.n_samples)
    for name in ("total_weight", "effective_samples", "max_group_weight", "total_variance"):
        assert getattr(actual, name) == pytest.approx(getattr(exact, name), rel=1e-6)
    np.testing.assert_allclose(actual.mean, exact.mean, atol=1e-5)
    actual_error, sequential_error = (
        np.abs(each.variances / exact.variances[:RANK] - 1).max() for each in (actual, sequential)
    )
    assert actual_error < sequential_error


def test_blocks_grow_from_one_batch_to_the_row_limit(monkeypatch):
    row_counts, update = [], Subspace.update

    def record_update(subspace, rows, **options):
        row_counts.append(len(rows))
        return update(subspace, rows, **options)

    monkeypatch.setattr(Subspace, "update", record_update)
    monkeypatch.setattr(compute, "BLOCK_ROW_COUNT", 3 * BATCH_SIZE)
    LocalBackend().fit_subspace(EMPTY, generate_batches(30), rank=RANK, half_life=HALF_LIFE)
    assert (row_counts[0], max(row_counts)) == (BATCH_SIZE, 3 * BATCH_SIZE)
    assert sum(row_counts) == 30 * BATCH_SIZE


def test_a_fit_without_batches_keeps_the_subspace():
    initial = fit_each_batch(generate_batches(1), RANK)
    assert LocalBackend().fit_subspace(initial, [], rank=2, half_life=HALF_LIFE) is initial
