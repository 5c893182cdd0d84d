"""`ModelRepairer`: loads the serving generation, and refits it if it is damaged."""

from __future__ import annotations

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from threading import RLock

from stream_pca.recognition.snapshot import ModelSnapshot
from stream_pca.services.model.cache import ModelCache
from stream_pca.services.model.face_repair import FaceRepairer
from stream_pca.services.model.fitting import SubspaceFitter
from stream_pca.services.model.generations import (
    SUBSPACE_CHECKPOINT,
    DamagedModelError,
    create_generation,
    create_initial_subspace,
    register_vector_format,
)
from stream_pca.services.model.reference import repair_reference_moments
from stream_pca.storage import Store
from stream_pca.vision.cache import PipelineCache

log = logging.getLogger(__name__)

DIMENSION_SAMPLE_SIZE = 9
"""The number of stored embeddings from which the dimension of a replaced embedder is inferred."""


@dataclass(frozen=True, eq=False)
class ModelRepairer:
    """Adds repair to `ModelCache.refresh`. Call its methods outside of any transaction."""

    store: Store
    pipelines: PipelineCache
    cache: ModelCache
    face_repairer: FaceRepairer
    fitter: SubspaceFitter
    clock: Callable[[], float]
    _lock: RLock = field(default_factory=RLock, init=False)
    """Makes a thread wait for a repair that another has started, and not repeat or miss it."""

    def ensure_snapshot_loaded(self, load_gallery: bool = True) -> ModelSnapshot:
        """Refresh the cache, and repair a damaged generation and any damaged face that is read.

        If the refresh has changed the gallery, its stored copy is replaced when that is due.
        """
        with self._lock:
            previous = self.cache.snapshot
            try:
                snapshot = self.cache.refresh(load_gallery)
            except DamagedModelError as error:
                log.warning("Refitting the basis from the stored faces, because %s", error)
                self._refit_serving_generation()
                snapshot = self.cache.refresh(load_gallery)
            if self.face_repairer.repair_reported_faces():
                snapshot = self.cache.refresh(load_gallery)
            if load_gallery and (previous is None or previous.matcher is not snapshot.matcher):
                self.cache.stored_gallery.save_if_due(snapshot)
            return snapshot

    def update_stored_gallery(self) -> None:
        """Replace the stored copy of the gallery if that is due. Otherwise load no gallery."""
        stored_gallery = self.cache.stored_gallery
        if not stored_gallery.is_gallery_large():
            return
        if stored_gallery.is_save_due(self.ensure_snapshot_loaded(load_gallery=False)):
            stored_gallery.save_if_due(self.ensure_snapshot_loaded())

    def repair_generation_summary(self) -> None:
        """Refit the serving generation if its summary is damaged. Otherwise load no model."""
        with self.store.read() as tx:
            state, generation = tx.state.get_state(), tx.generations.get_serving_generation()
        is_valid = generation is not None and generation.fingerprint == state.fingerprint
        if state.pipeline_config and not is_valid:
            self.ensure_snapshot_loaded(load_gallery=False)

    def _refit_serving_generation(self) -> None:
        """Replace the serving subspace and summary with ones fitted to the stored faces.

        The generation keeps its id, and the result is discarded if another generation was published
        meanwhile. So this needs no learner lock, which the caller may already hold.
        """
        from stream_pca.subspace import Subspace

        with self.store.read() as tx:
            state, damaged = tx.state.get_state(), tx.generations.get_serving_generation()
            last_face_id = tx.faces.get_last_id()
        config, fingerprint = state.pipeline_config, state.fingerprint
        assert config is not None and fingerprint is not None
        pipeline = self.pipelines.get_pipeline(config)
        repair_reference_moments(self.store, pipeline, fingerprint)
        spec = pipeline.spec
        if spec.fingerprint == fingerprint:
            subspace = create_initial_subspace(spec)
        else:  # a conversion follows, and needs only a subspace of the stored dimension
            with self.store.read() as tx:
                sample = tx.embeddings.get_latest_training_faces(DIMENSION_SAMPLE_SIZE)
            subspace = Subspace.create_empty(sample.embeddings.shape[1] or spec.dimension)
        register_vector_format(self.store, config, fingerprint, subspace.n_features)
        self.face_repairer.repair_faces()
        with self.store.read(fingerprint) as tx:
            unweighted, _ = tx.embeddings.get_training_faces(0, last_face_id, 1, unweighted=True)
        if damaged and damaged.fingerprint == fingerprint:
            last_face_id = damaged.last_face_id
        elif unweighted.face_ids:  # weighting needs a subspace, so the next rebuild takes these
            last_face_id = unweighted.face_ids[0] - 1
        subspace = self.fitter.fit_subspace(subspace, fingerprint, 0, last_face_id)
        generation = create_generation(
            damaged.id if damaged else 1, self.clock(), fingerprint, last_face_id, subspace
        )
        with self.store.write() as tx:
            if tx.generations.get_serving_generation() == damaged:
                tx.generations.replace_generation(generation)
                tx.checkpoints.save_arrays(SUBSPACE_CHECKPOINT, subspace.to_arrays())
                tx.state.increment_revision()  # invalidates the stored calibration
