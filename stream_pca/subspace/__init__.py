"""Incremental PCA and the random-matrix statistics of its spectrum.

Only `estimator` imports scikit-learn, which keeps the import of `Subspace` fast.
"""

from stream_pca.subspace.components import FloatArray
from stream_pca.subspace.incremental import Subspace

__all__ = ["FloatArray", "Subspace"]
