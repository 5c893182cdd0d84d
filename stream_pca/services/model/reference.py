"""Measuring, storing and loading an embedder's impostor scores on synthetic faces.

The store keeps them, so that a command which loads no network computes the same thresholds.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

from stream_pca.errors import StoreError
from stream_pca.records.embedders import (
    NEURAL_PROFILE,
    CalibrationProfile,
    EmbedderSpec,
    ImpostorMoments,
)
from stream_pca.services.model.generations import DamagedModelError
from stream_pca.storage import Store, Transaction

if TYPE_CHECKING:  # the quick commands avoid importing NumPy
    from stream_pca.vision.pipeline import FacePipeline

CHECKPOINT_PREFIX = "calibration/"


def save_reference_moments(store: Store, pipeline: FacePipeline) -> None:
    """Measure and store the moments of `pipeline`, unless its embedder has a profile of its own.

    Call it outside of any transaction, before a generation of that embedder is stored.
    """
    if pipeline.spec.calibration_profile != NEURAL_PROFILE:
        return
    import numpy as np

    from stream_pca.vectors.calibration import compute_pair_moments
    from stream_pca.vision.embedders.reference import embed_reference_faces

    moments = np.array(compute_pair_moments(embed_reference_faces(pipeline)))
    with store.write() as tx:
        name = CHECKPOINT_PREFIX + pipeline.spec.fingerprint
        tx.checkpoints.save_arrays(name, {"moments": moments})


def repair_reference_moments(store: Store, pipeline: FacePipeline, fingerprint: str) -> None:
    """Measure the moments of `fingerprint` again, or remove them if `pipeline` replaces it."""
    if pipeline.spec.fingerprint == fingerprint:
        save_reference_moments(store, pipeline)
    else:
        with store.write() as tx:
            tx.checkpoints.remove_checkpoint(CHECKPOINT_PREFIX + fingerprint)


def load_calibration_profile(tx: Transaction, spec: EmbedderSpec) -> CalibrationProfile:
    """Return the profile of `spec` with its stored moments, if it has any.

    Raises `DamagedModelError` if they are invalid.
    """
    profile = spec.calibration_profile
    if profile != NEURAL_PROFILE:
        return profile
    try:
        if (arrays := tx.checkpoints.load_arrays(CHECKPOINT_PREFIX + spec.fingerprint)) is None:
            return profile
        mean, std = map(float, arrays["moments"])
        if not (-1 <= mean < 1 and 0 <= std < math.inf):
            raise ValueError(f"mean={mean}, std={std}")
    except (KeyError, StoreError, TypeError, ValueError) as error:
        raise DamagedModelError(f"the stored calibration is unusable: {error}") from error
    return replace(profile, reference_moments=ImpostorMoments(mean, std))
