"""Regularized PCA whitening that keeps the orthogonal complement of the subspace."""

import math
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from stream_pca.records.images import Vectors
from stream_pca.subspace import FloatArray, Subspace

INLIER_ENERGY_FACTOR = 2.2
"""Highest energy of an inlier, as a multiple of the mean energy of the training vectors. Held-out
vectors reach 1.5 at the median, and few exceed 2."""

MAX_VARIANCE_RATIO = 1.0
"""Clamps the variance along any direction, as a multiple of the reference's variance there."""

MAX_MEAN_SHIFT = 0.15
"""Clamps the shift from the reference mean, as a fraction of a vector's RMS distance from it."""


class Moments(Protocol):
    """The mean (d,), principal components (k, d) and variances (k,) of a PCA."""

    @property
    def mean(self) -> FloatArray: ...
    @property
    def components(self) -> FloatArray: ...
    @property
    def variances(self) -> FloatArray: ...
    @property
    def total_variance(self) -> float: ...


@dataclass(frozen=True, eq=False)
class Whitener:
    """Attenuates the directions of high variance.

    The gain along component i is sqrt(ridge / (variance_i + ridge)). The orthogonal complement of
    the components keeps a gain of 1, because it holds much of the discriminative information.
    "Energy" is the squared length of a whitened vector.
    """

    mean: Vectors  # (d,)
    components: Vectors  # (k, d)
    gains: Vectors  # (k,)
    max_inlier_energy: float = math.inf
    centers_rows: bool = False
    """Whether to subtract each vector's own mean, which removes a constant offset."""
    block_size: int = 0
    """If positive, each run of this many whitened coordinates is scaled to the same length, so that
    no few blocks dominate a dot product (block normalization). The energy is unchanged."""

    @classmethod
    def from_subspace(
        cls,
        subspace: Subspace,
        regularization: float,
        shrinkage_weight: float = 1.0,
        *,
        limit_energy: bool = False,
        centers_rows: bool = False,
    ) -> Self:
        """Build a whitener from the mean and spectrum of `subspace`.

        Parameters
        ----------
        subspace : Subspace
        regularization : float
            The ridge term, as a multiple of the mean variance of a coordinate.
        shrinkage_weight : float
            Scales the mean and the variances, from 0 (the identity transform) to 1.
        limit_energy : bool
            Derive `max_inlier_energy` from `subspace`, which must be representative of inliers.
        centers_rows : bool
            See the attribute.
        """
        ridge = regularization * subspace.total_variance / subspace.n_features or 1.0
        gains = _compute_gains(shrinkage_weight * subspace.variances, ridge)
        mean = (shrinkage_weight * subspace.mean).astype(np.float32)
        components = subspace.components.astype(np.float32, copy=False)
        energy = _compute_mean_energy(subspace, gains) if limit_energy else math.inf
        return cls(mean, components, gains, INLIER_ENERGY_FACTOR * energy, centers_rows)

    @classmethod
    def from_clamped_subspace(
        cls, subspace: Subspace, reference: Moments, regularization: float
    ) -> Self:
        """Build a whitener from `subspace`, with its mean and variances clamped to `reference`.

        A cluster that is frequent in the training data becomes a component of `subspace`. Without
        clamping, whitening would remove the direction that distinguishes that cluster.

        Parameters
        ----------
        subspace : Subspace
        reference : Moments
            A float32 PCA of representative data. It also determines `max_inlier_energy`.
        regularization : float
            The ridge term, as a multiple of the mean variance of a coordinate in `reference`.
        """
        ridge = regularization * reference.total_variance / subspace.n_features
        gains = _compute_gains(reference.variances, ridge)
        energy = _compute_mean_energy(reference, gains)
        base = cls(reference.mean, reference.components, gains, INLIER_ENERGY_FACTOR * energy)
        deviations = np.sqrt(subspace.variances)[:, None]
        loadings = np.multiply(deviations, subspace.components, dtype=np.float32)
        variances, rotation = _decompose_gram(_apply_gains(loadings, base.components, base.gains))
        max_variance = MAX_VARIANCE_RATIO * ridge
        scales = np.sqrt(max_variance / np.maximum(variances, max_variance))
        loadings = scales[:, None] * rotation @ loadings
        variances, rotation = _decompose_gram(loadings)
        shift = float(np.linalg.norm(base.whiten_vectors(subspace.mean))) / math.sqrt(energy)
        mean = base.mean + (subspace.mean - base.mean) / max(1.0, shift / MAX_MEAN_SHIFT)
        return replace(
            base,
            mean=mean.astype(np.float32),
            components=l2_normalize(rotation @ loadings),
            gains=_compute_gains(variances, ridge),
        )

    @property
    def is_finite(self) -> bool:
        """Whether the mean and the gains are free of NaN and infinity."""
        return bool(np.isfinite(self.mean).all() and np.isfinite(self.gains).all())

    def whiten_vectors(self, vectors: Vectors) -> Vectors:
        """Return (n, d) whitened rows for `vectors` of shape (n, d) or (d,)."""
        centered = vectors.reshape(-1, len(self.mean)) - self.mean
        if self.centers_rows:
            centered -= centered.mean(axis=1, keepdims=True)
        whitened = _apply_gains(centered, self.components, self.gains)
        return _normalize_blocks(whitened, self.block_size) if self.block_size else whitened

    def normalize_vectors(self, vectors: Vectors) -> Vectors:
        """Whiten and L2-normalize `vectors`, so that a dot product is a cosine similarity."""
        return l2_normalize(self.whiten_vectors(vectors))

    def compute_excess_energy_ratio(self, whitened: Vectors) -> float:
        """Return the fraction of the mean energy of (n, d) `whitened` over `max_inlier_energy`."""
        energy = float(np.vdot(whitened, whitened)) / len(whitened)
        return 1 - self.max_inlier_energy / energy if energy > self.max_inlier_energy else 0.0


def l2_normalize(vectors: Vectors) -> Vectors:
    """Scale `vectors` to length 1 along the last axis. A zero vector stays zero."""
    norms = np.sqrt(np.vecdot(vectors, vectors))[..., None]
    return np.asarray(vectors / np.maximum(norms, 1e-12), np.float32)


def _normalize_blocks(rows: Vectors, block_size: int) -> Vectors:
    """Scale each block to the RMS length of the blocks of its row. May overwrite `rows`."""
    blocks = np.asarray(rows, np.float32).reshape(-1, rows.shape[1] // block_size, block_size)
    energies = np.einsum("nbd,nbd->nb", blocks, blocks)
    target_lengths = np.sqrt(energies.mean(axis=1, keepdims=True))
    blocks *= (target_lengths / np.maximum(np.sqrt(energies), 1e-12))[..., None]
    return blocks.reshape(rows.shape)


def _compute_gains(variances: FloatArray, ridge: float) -> Vectors:
    return np.asarray(np.sqrt(ridge / (variances + ridge)), np.float32)


def _compute_mean_energy(moments: Moments, gains: Vectors) -> float:
    """Return the mean energy of the vectors that `moments` was fitted on."""
    return moments.total_variance - float(moments.variances @ (1 - gains**2))


def _apply_gains(vectors: Vectors, components: Vectors, gains: Vectors) -> Vectors:
    """Scale `vectors` by `gains` along `components`, and by 1 in all other directions."""
    scaled: Vectors = np.matmul(vectors @ components.T * (gains - 1), components)
    scaled += vectors
    return scaled


def _decompose_gram(rows: Vectors) -> tuple[Vectors, Vectors]:
    """Return the eigenvalues (k,) and the eigenvectors, as (k, k) rows, of `rows @ rows.T`."""
    values, vectors = np.linalg.eigh((rows @ rows.T).astype(np.float64))
    return np.maximum(values, 0).astype(np.float32), vectors.T.astype(np.float32)
