"""`GenerationBuilder`: builds the next generation beside the serving one, and publishes it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from stream_pca.errors import UsageError
from stream_pca.recognition.snapshot import ModelSnapshot
from stream_pca.records.audit import AuditAction
from stream_pca.schemas.events import RebuildEvent
from stream_pca.services.compute import ComputeBackend
from stream_pca.services.drift.checkpoints import reset_monitors
from stream_pca.services.model.cache import ModelCache
from stream_pca.services.model.face_repair import FaceRepairer
from stream_pca.services.model.fitting import SubspaceFitter
from stream_pca.services.model.generations import (
    create_generation,
    create_initial_subspace,
    register_vector_format,
    save_generation,
)
from stream_pca.services.model.reference import save_reference_moments
from stream_pca.services.model.repair import ModelRepairer
from stream_pca.services.model.stored_gallery import compute_gallery_key
from stream_pca.services.progress import ProgressCallback, iterate_with_progress
from stream_pca.storage import Store, Transaction
from stream_pca.storage.repositories.base import split_into_batches

if TYPE_CHECKING:  # the quick commands avoid importing NumPy
    from stream_pca.records.images import Vectors
    from stream_pca.vision.pipeline import FacePipeline

REGRESSION_SAMPLE_SIZE = 300
"""The highest number of people on whom a candidate is compared with the serving generation."""


@dataclass(frozen=True, eq=False)
class GenerationBuilder:
    """The steps of `TrainingService`, which holds the learner lock while it calls them."""

    store: Store
    cache: ModelCache
    repairer: ModelRepairer
    face_repairer: FaceRepairer
    fitter: SubspaceFitter
    clock: Callable[[], float]
    progress: ProgressCallback

    def rebuild_model(self, backend: ComputeBackend, *, refit: bool = False) -> RebuildEvent:
        """Publish a generation that includes the new faces, unless it fails the regression gate."""
        from stream_pca.recognition.regression import detect_model_regression

        serving = self.repairer.ensure_snapshot_loaded(load_gallery=False)
        after_id = 0 if refit else serving.generation.last_face_id
        self.face_repairer.repair_faces(after_id=after_id, verify_crops=refit)
        if refit:
            with self.store.write() as tx:
                tx.generations.remove_damaged()
        candidate = self._build_candidate(serving, backend, refit=refit)
        with self.store.read() as tx:
            names = list(tx.people.list_names().items())
            sampled_names = dict(names[:: len(names) // REGRESSION_SAMPLE_SIZE + 1])
            identities = list(tx.embeddings.iterate_identities(sampled_names))
        reason = detect_model_regression(candidate.comparator, serving.comparator, identities)

        def record_rebuild(tx: Transaction) -> None:
            tx.audit.record_action(AuditAction.REBUILD, refit=refit, accepted=reason is None)

        if reason is None:
            return self._publish_candidate(candidate, record_rebuild)
        with self.store.write() as tx:
            record_rebuild(tx)
            if not refit:  # otherwise the same faces would fail every later rebuild
                tx.faces.exclude_from_training(after_id, candidate.generation.last_face_id)
            return self.record_rejection(
                tx, serving.generation.id, f"it failed the regression gate: {reason}"
            )

    def refit_after_erasure(self, backend: ComputeBackend) -> None:
        """Refit without the regression gate, and delete earlier generations and drift monitors."""
        serving = self.repairer.ensure_snapshot_loaded(load_gallery=False)
        candidate = self._build_candidate(serving, backend, refit=True)

        def delete_history(tx: Transaction) -> None:
            tx.generations.remove_before(candidate.generation.id)
            reset_monitors(tx)

        self._publish_candidate(candidate, delete_history)

    def reembed_store(self, pipeline: FacePipeline, backend: ComputeBackend) -> RebuildEvent:
        """Convert the store to `pipeline` by embedding each crop. A failure changes nothing."""
        config, fingerprint = pipeline.config, pipeline.spec.fingerprint
        serving = self.repairer.ensure_snapshot_loaded(load_gallery=False)
        register_vector_format(self.store, config, fingerprint, pipeline.spec.dimension)
        is_new_embedder = fingerprint != serving.generation.fingerprint
        with self.store.read() as tx:
            if config.cropped != serving.pipeline_config.cropped and tx.faces.get_last_id():
                content = "faces that it detected" if config.cropped else "precropped images"
                raise UsageError(
                    f"cannot change to cropped={config.cropped}: this store holds {content}; "
                    "start another one with --data"
                )
            face_ids = tx.embeddings.list_faces_without_embedding(fingerprint)
            revision = tx.state.get_state().revision

        save_reference_moments(self.store, pipeline)

        def embed_crops(tx: Transaction, batch_ids: Sequence[int]) -> dict[int, Vectors]:
            crops = tx.faces.get_crops(batch_ids)
            pairs = zip(crops, backend.map_items(pipeline.embed_crop, crops.values()), strict=True)
            return {face_id: embedding for face_id, embedding in pairs if embedding is not None}

        def convert_concurrent_changes(tx: Transaction) -> None:
            new_ids = tx.embeddings.list_faces_without_embedding(fingerprint)
            tx.embeddings.add_embeddings(embed_crops(tx, new_ids), fingerprint)
            # In this commit, so that no reader pairs the new fingerprint with old face codes.
            tx.embeddings.remove_other_fingerprints()
            # The candidate lacks the faces that were enrolled during the conversion.
            for person_id in tx.people.list_names(changed_after=revision):
                tx.people.mark_changed(person_id)
            if is_new_embedder:
                reset_monitors(tx)
            tx.audit.record_action(AuditAction.CONVERT, face_count=len(face_ids))

        try:
            batches = list(split_into_batches(face_ids))
            description = "Re-embedding faces"
            for batch in iterate_with_progress(self.progress, description, batches, len(batches)):
                with self.store.read() as tx:
                    embeddings = embed_crops(tx, batch)
                with self.store.write() as tx:
                    tx.embeddings.add_embeddings(embeddings, fingerprint)
            candidate = self._build_candidate(serving, backend, is_new_embedder, pipeline)
            event = self._publish_candidate(candidate, convert_concurrent_changes)
            self.face_repairer.repair_faces()  # records the crops that could not be converted
            return event
        except BaseException:
            with self.store.write() as tx:
                tx.embeddings.remove_other_fingerprints()
            raise

    def fit_snapshot(self, component_count: int) -> ModelSnapshot:
        """Return the serving generation refitted with `component_count`, and store nothing."""
        serving = self.cache.refresh(load_gallery=False)
        config, generation, spec = serving.pipeline_config, serving.generation, serving.spec
        with self.store.read() as tx:
            last_face_id = tx.faces.get_last_id()
        subspace = create_initial_subspace(spec)
        subspace = self.fitter.fit_subspace(
            subspace, spec.fingerprint, 0, last_face_id, component_count=component_count
        )
        with self.store.read() as tx:
            snapshot = self.cache.create_snapshot(tx, config, generation, subspace)
            return self.cache.update_gallery(tx, snapshot)

    def record_rejection(self, tx: Transaction, serving_id: int, reason: str) -> RebuildEvent:
        """Store the event of a rebuild that was discarded or has failed."""
        message = (
            f"The rebuild was discarded, because {reason}. Generation {serving_id} is still serving"
        )
        return tx.events.add_event(
            RebuildEvent(time=self.clock(), generation=serving_id, accepted=False, message=message)
        )

    def _build_candidate(
        self,
        serving: ModelSnapshot,
        backend: ComputeBackend,
        refit: bool,
        pipeline: FacePipeline | None = None,
    ) -> ModelSnapshot:
        """Return the next generation without a gallery. `pipeline` replaces that of `serving`."""
        config = pipeline.config if pipeline else serving.pipeline_config
        spec, previous = (pipeline or serving).spec, serving.generation
        with self.store.read() as tx:
            last_face_id = max(tx.faces.get_last_id(), previous.last_face_id)
        self.fitter.assign_sample_weights(serving, last_face_id)
        subspace = create_initial_subspace(spec) if refit else serving.subspace
        after_id = 0 if refit else previous.last_face_id
        subspace = self.fitter.fit_subspace(
            subspace, spec.fingerprint, after_id, last_face_id, backend=backend
        )
        comparable = serving.subspace if spec.fingerprint == previous.fingerprint else None
        generation = create_generation(
            previous.id + 1, self.clock(), spec.fingerprint, last_face_id, subspace, comparable
        )
        with self.store.read(spec.fingerprint) as tx:
            return self.cache.create_snapshot(tx, config, generation, subspace)

    def _publish_candidate(
        self, candidate: ModelSnapshot, before_commit: Callable[[Transaction], None] | None = None
    ) -> RebuildEvent:
        """Reproject the gallery, then store and serve `candidate` in one transaction."""
        with self.store.read(candidate.generation.fingerprint) as tx:
            candidate = self.cache.update_gallery(tx, candidate)
        # Before the commit, so that other processes load the gallery and do not compute it.
        self.cache.stored_gallery.save_if_due(candidate)
        calibration = candidate.matcher.calibration
        generation = replace(candidate.generation, threshold=calibration.threshold)
        message = (
            f"Generation {generation.id} is serving. "
            f"Its basis has learned {generation.spectrum.samples:,} faces"
        )

        def commit_generation() -> RebuildEvent:
            with self.store.write() as tx:
                save_generation(tx, candidate.pipeline_config, generation, candidate.subspace)
                tx.state.set_calibration(calibration)
                tx.gallery_parts.remove_other_keys(compute_gallery_key(candidate))
                if before_commit:
                    before_commit(tx)
                return tx.events.add_event(
                    RebuildEvent(
                        time=self.clock(), generation=generation.id, accepted=True, message=message
                    )
                )

        candidate = replace(candidate, generation=generation)
        event = self.cache.swap_snapshot(candidate, commit_generation)
        self.repairer.ensure_snapshot_loaded()  # reads the gallery changes made during the build
        return event
