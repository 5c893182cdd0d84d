"""Seeded vectors with various spectra, and the exact search that is the oracle for them."""

import numpy as np
from scipy.spatial.distance import cdist

SPECTRA = ("flat", "power-law", "spiked", "clustered", "heavy-tailed")


def generate_vectors(spectrum, count, dimension=32, seed=0):
    rng = np.random.default_rng(seed)
    vectors = rng.standard_normal((count, dimension), np.float32)
    if spectrum == "power-law":
        vectors /= np.arange(1, dimension + 1, dtype=np.float32)
    elif spectrum == "spiked":
        vectors[:, :2] *= 30
    elif spectrum == "clustered":
        vectors += (
            4 * rng.standard_normal((40, dimension), np.float32)[rng.integers(40, size=count)]
        )
    elif spectrum == "heavy-tailed":
        vectors /= np.sqrt(rng.chisquare(3, (count, 1)) / 3).astype(np.float32)
    return vectors


def compute_exact_scores(queries, vectors, metric="cosine"):
    return 1 - cdist(queries, vectors, "cosine") if metric == "cosine" else -cdist(queries, vectors)


def measure_recall(index, queries, vectors, metric="cosine", k=10):
    """Return the recall of `index`, whose ids must be the row numbers of `vectors`."""
    exact = compute_exact_scores(queries, vectors, metric)
    _, ids = index.search_neighbors(queries, k)
    return (np.take_along_axis(exact, ids, axis=1) >= np.partition(exact, -k)[:, [-k]]).mean()
