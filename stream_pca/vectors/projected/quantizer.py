"""The trained part of an index: PCA projection, inverted-list centroids and PQ codebooks."""

from dataclasses import dataclass
from math import isqrt

import numpy as np

from stream_pca.records.images import Vectors
from stream_pca.subspace import FloatArray, Subspace
from stream_pca.subspace.geometry import components_for
from stream_pca.subspace.noise import noise_edge
from stream_pca.vectors.projected.config import IndexConfig
from stream_pca.vectors.projected.threads import limit_faiss_threads

EXPLAINED_VARIANCE = 0.95
"""Components below the noise edge also order neighbors, so the projection keeps this fraction."""

MAX_VARIANCE_LOSS = 0.05
"""A basis must explain as much variance of the indexed rows as of its own, within this fraction."""

CODE_BITS = 4
"""Bits per subvector. FAISS's fast-scan kernels hold the 16 distances in one SIMD register."""

MAX_FINE_COMPONENTS = 128
"""A subvector has 2 components up to this dimension, and 4 above it."""

MIN_PARTITIONED_SIZE = 10_000
"""A smaller index has one list: scanning all its codes is as fast as selecting lists."""

SAMPLES_PER_LIST, CODEBOOK_SAMPLE_COUNT, KMEANS_ITERATIONS = 32, 2048, 6
"""The training effort. More gives only slightly shorter searches."""


@dataclass(frozen=True, eq=False)
class Quantizer:
    """Maps a vector to an inverted list and a product-quantization (PQ) code."""

    mean: Vectors  # (d,)
    components: Vectors  # (k, d), grouped by subvector; zero rows pad k
    centroids: Vectors  # (list_count, k)
    codebooks: Vectors  # (subvector_count, 2 ** CODE_BITS, k / subvector_count)

    @property
    def list_count(self) -> int:
        return len(self.centroids)

    def project_vectors(self, vectors: Vectors) -> Vectors:
        """Map (n, d) vectors to (n, k) projections."""
        return (vectors - self.mean) @ self.components.T

    def compute_centroid_distances(self, projections: Vectors) -> Vectors:
        """Return the (n, list_count) squared distances to the centroids."""
        return compute_squared_distances(projections, self.centroids)


def select_basis(subspace: Subspace | None, sample: Vectors, config: IndexConfig) -> Subspace:
    """Return the leading components of `subspace`, to project rows like `sample` (n, d) on.

    A subspace that has forgotten the indexed rows, or never saw them, is replaced by a PCA of
    `sample`.
    """
    if subspace is not None and subspace.total_variance:
        basis = _truncate_subspace(subspace, config)
        expected_fraction = basis.variances.sum() / basis.total_variance
        total_scatter = np.square(sample - basis.mean, dtype=np.float64).sum()
        explained_scatter = np.square(basis.transform(sample), dtype=np.float64).sum()
        if explained_scatter >= (expected_fraction - MAX_VARIANCE_LOSS) * total_scatter:
            return basis
    fitted = Subspace.create_empty(sample.shape[1]).update(sample, rank=config.rank)
    return _truncate_subspace(fitted, config)


def choose_list_count(row_count: int) -> int:
    """Return the number of inverted lists for an index of `row_count` vectors."""
    return isqrt(2 * row_count) if row_count >= MIN_PARTITIONED_SIZE else 1


def train_quantizer(subspace: Subspace, sample: Vectors, list_count: int) -> Quantizer:
    """Train on the projections of the shuffled `sample` (n, d) on all components of `subspace`."""
    import faiss

    mean, components = subspace.mean.astype(np.float32), _balance_components(subspace.components)
    projections = (sample - mean) @ components.T
    dimension = len(components)
    kmeans = faiss.Kmeans(dimension, list_count, niter=KMEANS_ITERATIONS, min_points_per_centroid=1)
    product = faiss.ProductQuantizer(dimension, dimension // _choose_width(dimension), CODE_BITS)
    product.cp.niter, product.cp.min_points_per_centroid = KMEANS_ITERATIONS, 1
    with limit_faiss_threads():
        kmeans.train(projections)
        product.train(np.resize(projections, (CODEBOOK_SAMPLE_COUNT, dimension)))
    codebooks = faiss.vector_to_array(product.centroids).reshape(product.M, product.ksub, -1)
    return Quantizer(mean, components, np.asarray(kmeans.centroids), codebooks)


def compute_squared_distances(left: Vectors, right: Vectors) -> Vectors:
    """Return the (n, m) squared Euclidean distances between centered vectors."""
    norms = np.vecdot(left, left)[:, None] + np.vecdot(right, right)
    return np.asarray(np.maximum(norms - 2 * left @ right.T, 0))


def _truncate_subspace(subspace: Subspace, config: IndexConfig) -> Subspace:
    """Keep the components above the noise edge, and enough to reach `EXPLAINED_VARIANCE`."""
    variance_count = components_for(subspace, EXPLAINED_VARIANCE) or subspace.n_components
    count = config.n_components or max(noise_edge(subspace).above, variance_count)
    return subspace.truncate_rank(min(count, config.rank))


def _choose_width(component_count: int) -> int:
    return 2 if component_count <= MAX_FINE_COMPONENTS else 4


def _balance_components(components: FloatArray) -> Vectors:
    """Deal the components to an even number of subvectors, in alternating order.

    The subvectors then have similar variances, as in eigenvalue allocation (Ge et al., 2013).
    """
    count, width = len(components), _choose_width(len(components))
    padded_count = max(1, -(-count // (2 * width))) * 2 * width
    order = np.arange(padded_count).reshape(width, -1)
    order[1::2] = order[1::2, ::-1].copy()
    padded = np.pad(components.astype(np.float32), ((0, padded_count - count), (0, 0)))
    return padded[order.T.ravel()]
