"""`ModelLoader`: initializes, repairs or re-embeds a store before its model is used."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from stream_pca.errors import StoreError, UsageError
from stream_pca.recognition.snapshot import ModelSnapshot
from stream_pca.records.gallery import FaceSample
from stream_pca.records.pipeline import PipelineConfig
from stream_pca.schemas.events import RebuildEvent
from stream_pca.services.compute import ComputeBackend
from stream_pca.services.model.cache import ModelCache
from stream_pca.services.model.face_repair import FaceRepairer
from stream_pca.services.model.generations import (
    create_generation,
    create_initial_subspace,
    save_generation,
)
from stream_pca.services.model.reference import save_reference_moments
from stream_pca.services.model.repair import ModelRepairer
from stream_pca.services.training import TrainingService
from stream_pca.settings import Settings
from stream_pca.storage import Store, Transaction
from stream_pca.vision.cache import PipelineCache
from stream_pca.vision.model_files import WeightsUnavailableError
from stream_pca.vision.overrides import PipelineOverrides

if TYPE_CHECKING:  # the quick commands avoid importing NumPy
    from stream_pca.vision.pipeline import FacePipeline

log = logging.getLogger(__name__)

AUTO_DOWNLOAD_TIMEOUT_S = 10.0
"""The longest that `features: auto` waits for both default networks."""


@dataclass(frozen=True, eq=False)
class ModelLoader:
    """The writes that must precede a read of the model.

    Call a method outside of any transaction, unless it takes one. A method raises `StoreError` if
    the store is unusable, and `ModelError` if a required detector or embedder cannot be loaded.
    """

    store: Store
    settings: Settings
    pipelines: PipelineCache
    cache: ModelCache
    repairer: ModelRepairer
    face_repairer: FaceRepairer
    training: TrainingService
    clock: Callable[[], float]
    download_timeout_s: float = AUTO_DOWNLOAD_TIMEOUT_S

    def ensure_model_loaded(self, load_gallery: bool = True) -> tuple[ModelSnapshot, FacePipeline]:
        """Return the current snapshot, and the pipeline whose embeddings it accepts.

        A new store is initialized, damage is repaired, and a store whose embedder has changed its
        fingerprint is re-embedded. Without `load_gallery`, the matcher may be empty or stale.
        """
        if self.cache.snapshot is None:
            config = self._initialize_store(PipelineOverrides())
            if PipelineOverrides.from_settings(self.settings).apply_to(config) != config:
                log.warning(
                    "This store uses %s, and ignores the settings that differ. "
                    "Change them with `stream-pca rebuild --features KIND`",
                    config,
                )
        snapshot = self.ensure_snapshot_loaded(load_gallery)
        pipeline = self.pipelines.get_pipeline(snapshot.pipeline_config)
        if pipeline.spec.fingerprint != snapshot.generation.fingerprint:
            log.info("The embedder has changed, so the stored crops are being embedded again")
            self.training.reembed_store(pipeline)
            snapshot = self.ensure_snapshot_loaded()
        return snapshot, pipeline

    def ensure_snapshot_loaded(self, load_gallery: bool = True) -> ModelSnapshot:
        """Return the current snapshot of an initialized store. Only a repair loads a network."""
        return self.repairer.ensure_snapshot_loaded(load_gallery)

    def ensure_pipeline_config(self, overrides: PipelineOverrides) -> None:
        """Apply `overrides` to a store that contains no faces.

        Raises `UsageError` if the store contains faces and `overrides` would change its
        pipeline configuration.
        """
        stored = self._initialize_store(overrides)
        if (config := overrides.apply_to(stored)) == stored:
            return
        with self.store.read() as tx:
            if tx.faces.get_last_id() and config.cropped == stored.cropped:
                raise UsageError(
                    f"this store uses {stored}. To change that, run `stream-pca rebuild` with "
                    "the same options, or start another store with --data"
                )
        self.training.reembed_store(self.pipelines.get_pipeline(config))

    def convert_store(
        self, overrides: PipelineOverrides, backend: ComputeBackend | None = None
    ) -> RebuildEvent | None:
        """Apply `overrides` to the store, and embed its crops again on `backend`.

        Returns
        -------
        RebuildEvent or None
            None if the configuration is unchanged. The model is loaded in either case.

        Raises
        ------
        UsageError
            If the store contains faces and `overrides` would change `cropped`.
        """
        stored = self._initialize_store(overrides)
        if (config := overrides.apply_to(stored)) != stored:
            return self.training.reembed_store(self.pipelines.get_pipeline(config), backend)
        self.ensure_model_loaded(load_gallery=False)
        return None

    def is_feature_choice_pending(self) -> bool:
        """Return whether `ensure_model_loaded` would resolve `features: auto`."""
        is_new = self._load_pipeline_config() is None
        return is_new and PipelineOverrides().is_automatic(self.settings)

    def reembed_stale_samples(
        self, tx: Transaction, samples: Sequence[FaceSample]
    ) -> Sequence[FaceSample]:
        """Return `samples` with the fingerprint of `tx`, which a conversion may have changed."""
        state = tx.state.get_state()
        is_current = all(sample.fingerprint == state.fingerprint for sample in samples)
        if state.pipeline_config is None or is_current:
            return samples
        pipeline = self.pipelines.get_pipeline(state.pipeline_config)
        if pipeline.spec.fingerprint != state.fingerprint:
            raise StoreError(
                "another version of stream-pca has converted the store to "
                f"fingerprint={state.fingerprint!r}; restart this process"
            )
        return [pipeline.reembed_sample(sample) for sample in samples]

    def repair_sightings(self, sighting_ids: Sequence[int]) -> None:
        """Repair the faces of these sightings. Call it before a transaction that copies them."""
        if self._load_pipeline_config() is None:
            return
        self.ensure_snapshot_loaded(load_gallery=False)  # registers the vector format
        with self.store.read() as tx:
            tx.embeddings.get_sighting_samples(sighting_ids)  # reports the damaged embeddings
        self.repair_reported_faces()

    def repair_reported_faces(self) -> bool:
        """Repair the damaged faces that reads have omitted. Return whether any was repaired."""
        return self.face_repairer.repair_reported_faces()

    def repair_all_faces(self) -> None:
        """Verify every stored embedding, and repair the damaged ones."""
        self.face_repairer.repair_faces()

    def repair_generation_summary(self) -> None:
        """Refit the serving generation if its summary is damaged. Otherwise load no model."""
        self.repairer.repair_generation_summary()

    def _load_pipeline_config(self) -> PipelineConfig | None:
        with self.store.read() as tx:
            return tx.state.get_state().pipeline_config

    def _initialize_store(self, overrides: PipelineOverrides) -> PipelineConfig:
        """Give a new store its configuration and generation 1. Return the stored configuration."""
        if stored := self._load_pipeline_config():
            return stored
        pipeline, fallback_cause = self._load_initial_pipeline(overrides)
        save_reference_moments(self.store, pipeline)
        subspace = create_initial_subspace(pipeline.spec)
        generation = create_generation(1, self.clock(), pipeline.spec.fingerprint, 0, subspace)
        with self.store.write() as tx:
            if stored := tx.state.get_state().pipeline_config:  # another process was first
                return stored
            save_generation(tx, pipeline.config, generation, subspace)
        if fallback_cause:
            log.warning(
                "Using gradient features, which name fewer people than neural ones: %s. "
                "To convert a store later, run `stream-pca rebuild --features neural`",
                fallback_cause,
            )
        return pipeline.config

    def _load_initial_pipeline(self, overrides: PipelineOverrides) -> tuple[FacePipeline, str]:
        """Return a new store's pipeline, and why `auto` fell back to gradients, if it did."""
        config = overrides.resolve_config(None, self.settings)
        if not overrides.is_automatic(self.settings):
            return self.pipelines.get_pipeline(config), ""
        try:
            neural_config = replace(config, features="neural")
            return self.pipelines.get_pipeline(neural_config, self.download_timeout_s), ""
        except WeightsUnavailableError as error:
            return self.pipelines.get_pipeline(config), error.cause
