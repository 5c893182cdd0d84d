"""Synthetic embeddings, and factories for matchers."""

from dataclasses import replace
from functools import cache
from itertools import count

import numpy as np

from stream_pca.pretrained import load_pretrained_model
from stream_pca.recognition.matcher import GalleryMatcher
from stream_pca.records.embedders import ImpostorMoments
from stream_pca.records.gallery import EmbeddingBatch, EnrolledIdentity
from stream_pca.records.pipeline import PipelineConfig
from stream_pca.subspace import Subspace
from stream_pca.vectors.calibration import compute_pair_moments
from stream_pca.vectors.clustering import assign_clusters
from stream_pca.vision.embedders.specs import get_stored_spec

DIMENSION = 128
KINDS = ("gradients", "pixels", "neural")
_ids = count(1)


def create_batch(groups, dimension=DIMENSION):
    """Each group is one embedding, or the embeddings of one track."""
    groups = [np.atleast_2d(group) for group in groups]
    keys = [str(next(_ids)).encode() for _ in groups]
    group_ids = tuple(key for key, group in zip(keys, groups, strict=True) for _ in group)
    rows = np.concatenate(groups) if groups else np.empty((0, dimension))
    return EmbeddingBatch(tuple(next(_ids) for _ in group_ids), group_ids, rows.astype(np.float32))


def create_identity(person_id, groups, hard_negatives=()):
    faces = create_batch(groups)
    negatives = create_batch(hard_negatives, faces.embeddings.shape[1])
    return EnrolledIdentity(person_id, f"p{person_id}", faces, negatives)


@cache
def load_pretrained_subspace():
    model = load_pretrained_model()
    return Subspace.from_moments(
        model.mean, model.components, model.variances, model.total_variance, model.sample_count
    )


def create_matcher(
    kind="neural",
    subspace=None,
    *,
    strangers=(),
    rate=0.01,
    cropped=False,
    dimension=DIMENSION,
    reference=None,
):
    """Return a matcher with an empty gallery. `reference` are embeddings of synthetic faces."""
    if subspace is None:
        is_pretrained = kind == "gradients"
        subspace = load_pretrained_subspace() if is_pretrained else Subspace.create_empty(dimension)
    spec = get_stored_spec(PipelineConfig(kind, cropped), "test", subspace.n_features)
    batch = create_batch(strangers, subspace.n_features)
    moments = None if reference is None else ImpostorMoments(*compute_pair_moments(reference))
    profile = replace(spec.calibration_profile, reference_moments=moments)
    return GalleryMatcher.create_empty(1, subspace, profile, batch, rate)


def create_comparator(kind="neural", subspace=None):
    return create_matcher(kind, subspace).comparator


def enroll_people(people, matcher=None):
    """Each person's id is their index in `people`."""
    identities = (create_identity(*person) for person in enumerate(people))
    return (matcher or create_matcher()).apply_changes(1, identities)


def compute_accept_rate(matcher, probes):
    return np.mean([matcher.match_face(probe).accepted for probe in probes])


def generate_embeddings(seed, person_count, shots, genuine=0.65, impostor=0.0, dimension=DIMENSION):
    """Return (person_count, shots, dimension), with mean scores `genuine` and `impostor`."""
    rng = np.random.default_rng(seed)
    camera = np.random.default_rng(999).standard_normal(dimension) * impostor**0.5
    identity = rng.standard_normal((person_count, 1, dimension)) * (genuine - impostor) ** 0.5
    noise = rng.standard_normal((person_count, shots, dimension)) * (1 - genuine) ** 0.5
    return ((camera + identity + noise) / dimension**0.5).astype(np.float32)


def generate_gradient_embeddings(seed, person_count, shots, genuine=0.6):
    """Like `generate_embeddings`, with the mean and covariance of the pretrained model."""
    subspace = load_pretrained_subspace()
    dimension, noise_std = subspace.n_features, subspace.noise_variance**0.5
    white = generate_embeddings(seed, person_count, shots, genuine, 0.0, dimension) * dimension**0.5
    excess = white @ subspace.components.T * (np.sqrt(subspace.variances) - noise_std)
    return (subspace.mean + white * noise_std + excess @ subspace.components).astype(np.float32)


def cluster_strangers(comparator, faces):
    """Partition the group ids of `faces` in their order, and return the largest cluster first."""
    group_ids, means = list(dict.fromkeys(faces.group_ids)), comparator.compute_group_means(faces)
    threshold, sample = comparator.profile.same_identity_threshold, means[:: len(means) // 400 + 1]
    labels = assign_clusters(means, range(len(means)), means[:0], [], threshold, lambda: sample)
    clusters = {}
    for group_id, label in zip(group_ids, labels, strict=True):
        clusters.setdefault(label, []).append(group_id)
    return sorted(clusters.values(), key=len, reverse=True)
