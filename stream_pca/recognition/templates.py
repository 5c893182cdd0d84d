"""Aggregates the embeddings of a person into a template of one or more quantized directions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stream_pca.records.gallery import EmbeddingBatch, EnrolledIdentity
from stream_pca.records.images import Vectors
from stream_pca.vectors.clustering import split_vectors
from stream_pca.vectors.whitening import Whitener, l2_normalize

TEMPLATE_VERSION = 2
"""Incremented whenever the result of `build_templates` changes. Stored copies depend on it."""

CONCENTRATION_EXPONENT = 2.5
"""A higher exponent gives thresholds that are too low for several photos of one session."""

MAX_DIRECTION_COUNT = 4


@dataclass(frozen=True, eq=False, slots=True)
class IdentityTemplate:
    """The representation of one enrolled person in the whitened space."""

    id: int
    name: str
    quantized_directions: NDArray[np.int8]
    """(k, dimension): the mean of each cluster of the person's groups, which differ in pose, light
    or camera. Quantization changes a score by under 0.002."""
    quantization_steps: Vectors
    """(k,)"""
    concentrations: Vectors
    """(k,): each direction's highest similarity to one group, to `CONCENTRATION_EXPONENT`.

    It is near 1 for one photo, clip or studio, where the direction encodes the camera as much as
    the person. It decreases as faces from other cameras are added. It is the maximum over leaving
    out any one group, since a face of somebody else also looks like another camera.
    """
    excess_energy_ratio: float
    """See `Whitener.compute_excess_energy_ratio`."""
    hard_negatives: Vectors
    """One normalized row for each group that the user labeled as not this person."""


def build_templates(
    identities: Sequence[EnrolledIdentity], whitener: Whitener
) -> list[IdentityTemplate]:
    """Return one template per identity. One whitening product serves all, which is much faster."""
    whitened = whitener.whiten_vectors(np.concatenate([i.faces.embeddings for i in identities]))
    ends = np.cumsum([len(identity.faces.face_ids) for identity in identities])
    return [
        _build_template(identity, rows, whitener)
        for identity, rows in zip(identities, np.split(whitened, ends[:-1]), strict=True)
    ]


def dequantize_templates(templates: Sequence[IdentityTemplate]) -> Vectors:
    """Return the directions of `templates` as unit rows, concatenated in order."""
    directions = np.concatenate([t.quantized_directions for t in templates]).astype(np.float32)
    directions *= np.concatenate([t.quantization_steps for t in templates])[:, None]
    return directions


def compute_direction_starts(templates: Sequence[IdentityTemplate]) -> NDArray[np.intp]:
    """Return the first row of each of the non-empty `templates` in `dequantize_templates`."""
    return np.cumsum([0, *(len(template.concentrations) for template in templates[:-1])])


def compute_group_indices(faces: EmbeddingBatch) -> list[int]:
    """Return the index of each face's group, numbered in order of first appearance."""
    indices: dict[bytes, int] = {}
    return [indices.setdefault(group_id, len(indices)) for group_id in faces.group_ids]


def compute_group_means(faces: EmbeddingBatch, whitener: Whitener) -> Vectors:
    """Return the whitened and normalized mean of each group, in order of first appearance."""
    if not faces.face_ids:  # as for the hard negatives of nearly everyone
        return np.empty((0, len(whitener.mean)), np.float32)
    return compute_group_means_by_batch([faces], whitener)[0]


def compute_group_means_by_batch(
    batches: Sequence[EmbeddingBatch], whitener: Whitener
) -> list[Vectors]:
    """`compute_group_means` for each of the non-empty `batches`, in one whitening product."""
    means = [
        _average_by_group(faces, faces.embeddings.reshape(-1, len(whitener.mean)))[0]
        for faces in batches
    ]
    ends = np.cumsum([len(rows) for rows in means])
    return np.split(whitener.normalize_vectors(np.concatenate(means)), ends[:-1])


def _build_template(
    identity: EnrolledIdentity, whitened: Vectors, whitener: Whitener
) -> IdentityTemplate:
    groups, counts = _average_by_group(identity.faces, l2_normalize(whitened))
    if len(groups) < len(whitened):
        groups = l2_normalize(groups)
    # The n faces of a track are correlated: they count more than 1 photo, and much less than n.
    weights, similarities = np.sqrt(counts), groups @ groups.T
    clusters = split_vectors(similarities, MAX_DIRECTION_COUNT)
    memberships = np.zeros((len(clusters), len(groups)), np.float32)
    for membership, rows in zip(memberships, clusters, strict=True):
        membership[rows] = weights[rows]
    directions = l2_normalize(memberships @ groups)
    steps = np.maximum(np.abs(directions).max(axis=1) / 127, np.float32(1e-12))
    concentrations = [
        _compute_concentration(similarities[rows][:, rows], weights[rows]) for rows in clusters
    ]
    return IdentityTemplate(
        identity.id,
        identity.name,
        quantized_directions=np.rint(directions / steps[:, None]).astype(np.int8),
        quantization_steps=steps,
        concentrations=np.array(concentrations, np.float32),
        excess_energy_ratio=whitener.compute_excess_energy_ratio(whitened),
        hard_negatives=compute_group_means(identity.hard_negatives, whitener),
    )


def _compute_concentration(similarities: Vectors, weights: Vectors) -> float:
    """See `IdentityTemplate.concentrations`. `similarities` is the Gram matrix of the groups."""
    if len(weights) <= 2:
        return 1.0
    products = similarities @ weights
    # Row i is for the weighted sum without group i: its product with each group, and its length.
    remaining = products - weights[:, None] * similarities
    squared_lengths = remaining @ weights - weights * remaining.diagonal()
    cosines = remaining.max(axis=1) / np.sqrt(np.maximum(squared_lengths, 1e-12))
    return float(min(max(float(cosines.max()), 0.0), 1.0) ** CONCENTRATION_EXPONENT)


def _average_by_group(faces: EmbeddingBatch, rows: Vectors) -> tuple[Vectors, Vectors]:
    """Return the mean and the count of the `rows` of each group of `faces`. May return `rows`."""
    if len(set(faces.group_ids)) == len(rows):
        return np.asarray(rows, np.float32), np.ones(len(rows), np.float32)
    indices = compute_group_indices(faces)
    counts = np.bincount(np.array(indices, np.intp)).astype(np.float32)
    sums = np.zeros((len(counts), rows.shape[1]), np.float32)
    for index, row in zip(indices, rows, strict=True):
        sums[index] += row
    sums /= counts[:, None]
    return sums, counts
