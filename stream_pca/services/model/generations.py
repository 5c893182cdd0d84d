"""Creating, storing and loading the subspace and the summary of a generation."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from stream_pca.errors import StoreError
from stream_pca.records.embedders import EmbedderSpec
from stream_pca.records.model import Generation, Spectrum
from stream_pca.records.pipeline import PipelineConfig
from stream_pca.storage import Store, Transaction
from stream_pca.storage.codecs.vectors import VectorFormat

if TYPE_CHECKING:  # the quick commands avoid importing NumPy
    from stream_pca.subspace import Subspace

SUBSPACE_CHECKPOINT = "basis"

MAX_GENERATION_COUNT = 1000
"""The number of stored summaries: nearly three years of nightly rebuilds."""

ROTATION_COMPONENT_COUNT = 20
"""Later components have nearly equal variances, so their directions are unstable."""


class DamagedModelError(StoreError):
    """The stored subspace or summary of the serving generation is unusable."""


def create_initial_subspace(spec: EmbedderSpec) -> Subspace:
    """Return the pretrained subspace of an embedder, or an empty one if it has none."""
    from stream_pca.subspace import Subspace

    if (moments := spec.calibration_profile.pretrained_moments) is None:
        return Subspace.create_empty(spec.dimension)
    return Subspace.from_moments(
        moments.mean,
        moments.components,
        moments.variances,
        moments.total_variance,
        moments.sample_count,
    )


def create_generation(
    generation_id: int,
    created_at: float,
    fingerprint: str,
    last_face_id: int,
    subspace: Subspace,
    previous: Subspace | None = None,
) -> Generation:
    """Summarize `subspace`. The rotation is measured from `previous`, and the threshold is None."""
    from stream_pca.subspace.spectrum import angles, noise_edge

    edge, total = noise_edge(subspace), subspace.total_variance
    spectrum = Spectrum(
        samples=subspace.n_samples,
        effective_samples=subspace.effective_samples,
        variances=tuple(subspace.variances.tolist()),
        total_variance=total,
        explained_variance=min(float(subspace.variances.sum()) / total, 1.0) if total else 0.0,
        noise_edge=float(edge.edge),
        above_edge=edge.above,
        noise_method=edge.method,
    )
    rotation_deg = None
    if previous is not None and previous.n_components and subspace.n_components:
        principal_angles = angles(previous, subspace, leading=ROTATION_COMPONENT_COUNT)
        rotation_deg = math.degrees(principal_angles.mean())
    return Generation(
        generation_id, created_at, fingerprint, last_face_id, spectrum, rotation_deg, None
    )


def save_generation(
    tx: Transaction, config: PipelineConfig, generation: Generation, subspace: Subspace
) -> None:
    """Store `generation` as the serving one."""
    tx.state.set_pipeline_config(config, generation.fingerprint)
    tx.generations.add_generation(generation)
    tx.generations.remove_before(generation.id - MAX_GENERATION_COUNT + 1)
    tx.checkpoints.save_arrays(SUBSPACE_CHECKPOINT, subspace.to_arrays())


def load_subspace(tx: Transaction) -> Subspace:
    """Return the serving subspace. Raise `DamagedModelError` if it is missing or invalid."""
    from stream_pca.subspace import Subspace

    try:
        return Subspace.from_arrays(tx.checkpoints.load_arrays(SUBSPACE_CHECKPOINT) or {})
    except (StoreError, TypeError, ValueError) as error:
        raise DamagedModelError(f"the stored basis is unusable: {error}") from error


def register_vector_format(
    store: Store, config: PipelineConfig, fingerprint: str, dimension: int
) -> None:
    """Tell the decoder of `store` which embeddings are valid for `fingerprint`."""
    store.vector_decoder.formats[fingerprint] = VectorFormat(dimension, allows_zero=config.cropped)
