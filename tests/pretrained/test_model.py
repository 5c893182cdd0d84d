import numpy as np

from stream_pca.pretrained import MODEL_PATH, load_pretrained_model
from stream_pca.subspace import Subspace


def test_file_is_small_and_has_no_row_per_person():
    model = load_pretrained_model()
    assert MODEL_PATH.stat().st_size <= 3_000_000
    with np.load(MODEL_PATH) as arrays:
        assert all(model.sample_count not in array.shape for array in arrays.values())
    assert len(model.components) < model.sample_count / 3


def test_components_are_orthonormal_and_can_be_updated():
    model = load_pretrained_model()
    components, rank = model.components, len(model.components)
    np.testing.assert_allclose(components @ components.T, np.eye(rank), atol=1e-4)
    assert model.variances.sum() < model.total_variance
    subspace = Subspace.from_moments(
        model.mean, components, model.variances, model.total_variance, model.sample_count
    )
    updated = subspace.update([model.mean], rank=rank)
    np.testing.assert_allclose(updated.variances, model.variances, rtol=0.01)


def test_impostor_tail_is_monotonic():
    tail = load_pretrained_model().impostor_tail
    assert (np.diff(tail.rates) < 0).all()
    assert (np.diff(tail.scores) >= 0).all()
    assert abs(tail.mean) < tail.std < tail.scores[-1] < 0.5
