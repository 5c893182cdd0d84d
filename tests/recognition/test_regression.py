from dataclasses import replace

import numpy as np
import pytest

from stream_pca.recognition.regression import detect_model_regression
from stream_pca.subspace import Subspace
from tests.recognition.galleries import (
    KINDS,
    create_comparator,
    create_identity,
    generate_embeddings,
    generate_gradient_embeddings,
    load_pretrained_subspace,
)

# The gate returns released text and raises nothing, so that text tells which check failed.


@pytest.mark.parametrize(("size", "shots"), [(1, 1), (2, 5), (30, 3)])
def test_normal_update_passes_and_corrupted_subspace_fails(size, shots):
    people = generate_gradient_embeddings(0, size, shots, genuine=0.25)
    identities = [create_identity(*person) for person in enumerate(people)]
    serving = create_comparator("gradients")

    def check_subspace(subspace):
        candidate = create_comparator("gradients", subspace)
        return detect_model_regression(candidate, serving, identities)

    updated = serving.subspace.update(generate_gradient_embeddings(2, 200, 1)[:, 0], rank=256)
    assert check_subspace(updated) is None
    noise = updated.mean + np.random.default_rng(1).standard_normal((300, updated.n_features)) * 50
    assert check_subspace(updated.update(noise, rank=256))
    assert check_subspace(replace(updated, mean_float64=noise[0]))


def test_loss_of_rank_one_accuracy_fails():
    people = generate_embeddings(0, 30, 3)
    people[:, :, :8] += np.random.default_rng(1).standard_normal((30, 3, 8))
    identities = [create_identity(*person) for person in enumerate(people)]
    subspace = Subspace.create_empty(128).update(people.reshape(-1, 128).repeat(20, axis=0), rank=8)
    subspace = replace(subspace, column_scatter=subspace.column_scatter / 100)
    trained, untrained = create_comparator("pixels", subspace), create_comparator("pixels")
    assert "to the right person" in detect_model_regression(untrained, trained, identities)
    assert detect_model_regression(trained, untrained, identities) is None


@pytest.mark.parametrize("kind", KINDS)
def test_subspace_with_nan_fails(kind):
    valid = load_pretrained_subspace()
    invalid = replace(valid, mean_float64=valid.mean_float64 * np.nan)
    candidate, serving = create_comparator(kind, invalid), create_comparator(kind, valid)
    assert "not numbers" in detect_model_regression(candidate, serving, [])
