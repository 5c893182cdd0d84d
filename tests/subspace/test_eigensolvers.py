import numpy as np
import pytest

from stream_pca.subspace.eigensolvers import compute_leading_eigenpairs, solve_arrowhead


def build_gram(singular_values, coordinates, residual_norm):
    """Return the Gram matrix of a one-row update."""
    scaled = np.diag(np.append(singular_values, 0))[:-1]
    stacked = np.vstack([scaled, np.append(coordinates, residual_norm)])
    return stacked @ stacked.T


def assert_decomposes(gram, eigenpairs):
    values, vectors = eigenpairs
    tolerance = 1e-12 * values[0]
    np.testing.assert_allclose(values, np.linalg.eigvalsh(gram)[::-1], rtol=0, atol=tolerance)
    np.testing.assert_allclose(vectors @ vectors.T, np.eye(len(gram)), rtol=0, atol=1e-12)
    np.testing.assert_allclose(vectors.T * values @ vectors, gram, rtol=0, atol=tolerance)


@pytest.mark.parametrize("row_scale", [1e-2, 1, 30])
def test_the_secular_equation_agrees_with_the_dense_decomposition(row_scale):
    rng = np.random.default_rng(0)
    singular_values = 20 / np.sqrt(np.arange(1, 61))
    gram = build_gram(singular_values, row_scale * rng.standard_normal(60), row_scale)
    assert_decomposes(gram, solve_arrowhead(np.tril(gram)))


@pytest.mark.parametrize("seed", range(40))
def test_degenerate_updates_are_decomposed_accurately(seed):
    rng = np.random.default_rng(seed)
    singular_values = np.sort(10 ** rng.uniform(-(seed % 7), 1, 40))[::-1]
    coordinates = rng.standard_normal(40) * 10.0 ** rng.integers(-6, 6)
    singular_values[5] = singular_values[4] * (1 - rng.choice([0, 1e-14, 1e-7, 1e-4]))
    coordinates[9] *= rng.choice([0, 1e-12, 1e-6, 1])
    gram = build_gram(singular_values, coordinates, rng.choice([0, 1e-9, 1]))
    assert_decomposes(gram, compute_leading_eigenpairs(np.tril(gram), 40))


def test_a_matrix_of_several_new_rows_is_not_treated_as_an_arrowhead():
    rows = np.random.default_rng(0).standard_normal((40, 50))
    assert solve_arrowhead(np.tril(rows @ rows.T)) is None
