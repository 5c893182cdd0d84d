"""Seeded synthetic data matrices."""

import numpy as np


def generate_noise(row_count, n_features, seed=0):
    return np.random.default_rng(seed).standard_normal((row_count, n_features))


def generate_spiked_noise(row_count, n_features, strength, seed):
    """Return unit white noise whose first column has the additional variance `strength`."""
    rows = generate_noise(row_count, n_features, seed)
    rows[:, 0] *= np.sqrt(1 + strength)
    return rows
