"""The statistics of a spectrum, for any data matrix, `Subspace` or fitted `StreamingPCA`."""

from stream_pca.subspace.geometry import Ellipse, angles, components_for, concentration_ellipse
from stream_pca.subspace.noise import NoiseEdge, PermutationNull, noise_edge, permutation_null
from stream_pca.subspace.random_matrix import (
    bbp_threshold,
    marchenko_pastur_density,
    marchenko_pastur_edges,
    spike_strength,
    tracy_widom_quantile,
    tracy_widom_threshold,
)

__all__ = [
    "Ellipse",
    "NoiseEdge",
    "PermutationNull",
    "angles",
    "bbp_threshold",
    "components_for",
    "concentration_ellipse",
    "marchenko_pastur_density",
    "marchenko_pastur_edges",
    "noise_edge",
    "permutation_null",
    "spike_strength",
    "tracy_widom_quantile",
    "tracy_widom_threshold",
]
