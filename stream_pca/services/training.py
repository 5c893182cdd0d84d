"""`TrainingService`: decides when a generation is built, and serializes builds across processes."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from stream_pca.errors import BusyError, StoreError, StreamPCAError
from stream_pca.recognition.snapshot import ModelSnapshot
from stream_pca.records.gallery import FaceRole
from stream_pca.schemas.events import RebuildEvent
from stream_pca.services.compute import ComputeBackend
from stream_pca.services.model.builder import GenerationBuilder
from stream_pca.settings.model import LearningSettings
from stream_pca.storage import Store
from stream_pca.storage.locks import LEARNER_LOCK, acquire_file_lock

if TYPE_CHECKING:  # the quick commands avoid importing NumPy
    from stream_pca.vision.pipeline import FacePipeline

log = logging.getLogger(__name__)

BATCH_LOCK = "batch"

NIGHTLY_CURSOR = "nightly"
"""The scheduled time of the last nightly rebuild."""

REFIT_CURSOR = "erasure-refit"
"""The count of pending erasures whose refit is done, so that a failing vacuum repeats no refit."""

MIN_NEW_FACE_FRACTION = 0.1
"""New faces required per enrolled face, which keeps the amortized cost of rebuilds constant."""

MIN_NEW_FACE_COUNT = 10
"""Without pretraining, the first rebuild is due at this count, and the next at each doubling."""

MAX_CLOCK_SKEW_S = 3600.0
"""A generation whose `created_at` is further ahead than this was built under a wrong clock."""


@dataclass(frozen=True, eq=False)
class TrainingService:
    """The only holder of the learner lock. Call its methods outside of any transaction.

    A method raises `StoreError` if the store cannot be read or written, and then the serving
    generation is unchanged. An argument `backend` overrides the backend of the constructor.
    """

    store: Store
    settings: LearningSettings
    builder: GenerationBuilder
    backend: ComputeBackend
    clock: Callable[[], float]

    def rebuild_model(
        self, *, refit: bool = False, backend: ComputeBackend | None = None
    ) -> RebuildEvent:
        """Wait for the lock, and build a generation.

        Parameters
        ----------
        refit : bool
            Start from the initial subspace and use all stored faces, not only the new ones.
        backend : ComputeBackend, optional

        Returns
        -------
        RebuildEvent
            `accepted` is false if the regression gate discarded the generation.
        """
        with self.store.acquire_lock(LEARNER_LOCK, wait=True):
            return self.builder.rebuild_model(backend or self.backend, refit=refit)

    def rebuild_if_faces_pending(
        self, backend: ComputeBackend | None = None
    ) -> RebuildEvent | None:
        """Like `rebuild_model`, but return None if the generation includes every training face."""
        with self.store.acquire_lock(LEARNER_LOCK, wait=True):
            with self.store.read() as tx:
                generation = tx.generations.get_serving_generation()
                if not (generation and tx.faces.count_training_faces(generation.last_face_id)):
                    return None
            return self.builder.rebuild_model(backend or self.backend)

    def rebuild_if_due(self) -> None:
        """Rebuild if enough faces are new, the lock is free and rebuilds are not deferred."""
        with suppress(BusyError), self.store.acquire_lock(LEARNER_LOCK, wait=False):
            if self._has_enough_new_faces() and not self._are_rebuilds_deferred():
                self.builder.rebuild_model(self.backend)

    def rebuild_nightly(self, scheduled_time: float) -> Literal["skipped", "completed", "failed"]:
        """Rebuild, unless any host has built a generation since the epoch time `scheduled_time`.

        The rebuild is also skipped while the lock is held or rebuilds are deferred. A failure is
        logged and stored as an event.
        """
        if self._find_outdated_generation_id(scheduled_time) is None:
            return "skipped"
        with suppress(BusyError), self.store.acquire_lock(LEARNER_LOCK, wait=False):
            serving_id = self._find_outdated_generation_id(scheduled_time)  # again, under the lock
            if serving_id is None or self._are_rebuilds_deferred():
                return "skipped"
            try:
                self.builder.rebuild_model(self.backend)
            except Exception as error:
                log.error("The nightly rebuild failed", exc_info=True)
                cause = error if isinstance(error, StreamPCAError) else type(error).__name__
                # On a full disk this fails too, and the caller must still delay its retry.
                with suppress(StoreError), self.store.write() as tx:
                    self.builder.record_rejection(tx, serving_id, f"it failed: {cause}")
                return "failed"
            with self.store.write() as tx:
                tx.cursors.set_position(NIGHTLY_CURSOR, int(scheduled_time))
            return "completed"
        return "skipped"

    def reembed_store(
        self, pipeline: FacePipeline, backend: ComputeBackend | None = None
    ) -> RebuildEvent:
        """Wait for the lock, and convert the store to `pipeline`.

        Raises `UsageError` if the store contains faces and `pipeline` would change `cropped`.
        """
        with self.store.acquire_lock(LEARNER_LOCK, wait=True):
            return self.builder.reembed_store(pipeline, backend or self.backend)

    def purge_erased_data(self, *, wait: bool) -> bool:
        """Remove the people whose rows are deleted from the subspace and from the store's files.

        Parameters
        ----------
        wait : bool
            If false, a busy lock or store leaves the erasure pending, and raises no error.

        Returns
        -------
        bool
            Whether an erasure was pending and is complete.
        """
        if wait:
            return self._purge_erased_data(wait=True)
        with suppress(BusyError):
            return bool(self._count_pending_erasures()) and self._purge_erased_data(wait=False)
        return False

    def update_stored_gallery(self) -> None:
        """Store the serving generation's templates and index, if their copy is missing or stale."""
        self.builder.repairer.update_stored_gallery()

    def fit_snapshot(self, component_count: int) -> ModelSnapshot:
        """Return what a refit with `component_count` would serve. Nothing is stored or gated."""
        return self.builder.fit_snapshot(component_count)

    @contextmanager
    def defer_rebuilds(self) -> Iterator[None]:
        """Wait for a rebuild in progress, and defer automatic rebuilds until the block ends.

        A rebuild changes scores. If one were published during a batch of files, the sightings would
        depend on the speed of the machine. The lock is a file in the data directory, so it also
        defers the rebuilds of other processes on the same host.
        """
        with acquire_file_lock(self.store.directory, BATCH_LOCK, wait=True):
            with self.store.acquire_lock(LEARNER_LOCK, wait=True):
                pass
            yield

    def _purge_erased_data(self, *, wait: bool) -> bool:
        with self.store.acquire_lock(LEARNER_LOCK, wait=wait):
            if not (pending_count := self._count_pending_erasures()):
                return False
            with self.store.read() as tx:
                refitted_count = tx.cursors.get_position(REFIT_CURSOR)
            if refitted_count != pending_count:
                self.builder.refit_after_erasure(self.backend)
                with self.store.write() as tx:
                    tx.cursors.set_position(REFIT_CURSOR, pending_count)
            self.store.vacuum()
            with self.store.write() as tx:
                tx.state.add_pending_erasures(-pending_count)
                tx.cursors.set_position(REFIT_CURSOR, 0)
            return True

    def _are_rebuilds_deferred(self) -> bool:
        """The caller must hold the learner lock."""
        with suppress(BusyError), acquire_file_lock(self.store.directory, BATCH_LOCK, wait=False):
            return False
        return True

    def _count_pending_erasures(self) -> int:
        with self.store.read() as tx:
            return tx.state.get_state().pending_erasure_count

    def _has_enough_new_faces(self) -> bool:
        with self.store.read() as tx:
            if (generation := tx.generations.get_serving_generation()) is None:
                return False
            new_count = tx.faces.count_training_faces(generation.last_face_id)
            enrolled_count = tx.faces.count_faces(FaceRole.ENROLLED)
        doubling_count = max(MIN_NEW_FACE_COUNT, generation.spectrum.samples)
        min_count = min(self.settings.rebuild_after_faces, doubling_count)
        return new_count >= min_count and enrolled_count <= new_count / MIN_NEW_FACE_FRACTION

    def _find_outdated_generation_id(self, scheduled_time: float) -> int | None:
        with self.store.read() as tx:
            serving = tx.generations.get_serving_generation()
            if serving is None or tx.cursors.get_position(NIGHTLY_CURSOR) == scheduled_time:
                return None
        is_current = scheduled_time <= serving.created_at <= self.clock() + MAX_CLOCK_SKEW_S
        return None if is_current else serving.id
