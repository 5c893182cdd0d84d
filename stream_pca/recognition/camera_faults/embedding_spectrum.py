"""The spectrum of a source's embeddings, from the model that `VectorStream` uses for drift."""

from collections.abc import Mapping

from stream_pca.recognition.camera_faults.descriptor import HASH_COLUMNS
from stream_pca.records.drift import EmbeddingSpectrum
from stream_pca.records.images import Vectors
from stream_pca.vectors.drift.detector import DEFAULT_FALSE_ALARM_RATE
from stream_pca.vectors.drift.reference import ReferenceModel


def compute_embedding_spectrum(
    reference: Vectors, window: Vectors, threshold_ratios: Mapping[str, float]
) -> EmbeddingSpectrum:
    """Project the hashed embeddings in the descriptors `window` on the basis of `reference`.

    An empty `window` gives the spectrum of `reference` itself. New eigenvalues are counted only if
    `threshold_ratios`, the k-NN check of `window`, confirms one: in a household, the model alone
    also finds them whenever a member comes more often than in the reference.
    """
    model = ReferenceModel(reference[:, HASH_COLUMNS], DEFAULT_FALSE_ALARM_RATE)
    sample = window[-model.max_sample_size :, HASH_COLUMNS]
    if threshold_ratios.get("top eigenvalue of features", 0) > 1:
        report = model.compare_sample(sample)
    else:
        report = model.describe_sample(sample) if len(sample) else model.describe_reference()
    return EmbeddingSpectrum(
        explained_variance=report.explained_variance,
        reference_explained_variance=report.reference_explained_variance,
        noise_edge=report.noise_edge,
        above_edge=report.above_edge,
        new_above_edge=report.new_above_edge,
    )
