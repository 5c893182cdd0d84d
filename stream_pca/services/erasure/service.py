"""The erasure use case: one transaction deletes the rows, then a refit and a vacuum follow.

Until both are done the erasure is pending, and any writer completes it.
"""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from stream_pca.errors import NotFoundError, StoreError
from stream_pca.records.audit import AuditAction
from stream_pca.records.erasure import ErasureSummary
from stream_pca.records.names import normalize_name
from stream_pca.records.times import format_iso_time
from stream_pca.services.alerts import AlertService
from stream_pca.services.erasure.plan import (
    apply_erasure,
    find_matching_faces,
    find_matching_scenes,
    plan_erasure,
)
from stream_pca.services.erasure.replay import (
    ErasureHistory,
    apply_tombstones,
    find_erased_people,
    select_new_tombstones,
)
from stream_pca.services.gallery import resolve_person
from stream_pca.services.model.loader import ModelLoader
from stream_pca.services.retention.service import RetentionService
from stream_pca.services.search.index import FaceIndex
from stream_pca.services.training import TrainingService
from stream_pca.storage import Store, Transaction
from stream_pca.storage.repositories.tombstones import hash_exact_name, hash_person_id

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class ErasureService:
    """Erases a person from the rows, the subspace, the store's files and Home Assistant."""

    store: Store
    alerts: AlertService
    model_loader: ModelLoader
    training: TrainingService
    retention: RetentionService
    face_index: FaceIndex

    def preview_erasure(self, name: str, expected_person_id: int | None = None) -> ErasureSummary:
        """Count what `erase_person` would delete, and delete nothing.

        Like `erase_person`, it first repairs damaged embeddings, and raises `NotFoundError`.
        """
        name = normalize_name(name)
        with self.store.read() as tx:
            person_id = _find_person_to_erase(tx, name, expected_person_id)
        if person_id is None:
            return ErasureSummary(name, resumed=True)
        matches = self._repair_and_match_faces(person_id)
        with self.store.read() as tx:
            return plan_erasure(tx, person_id, *matches).summary

    def erase_person(
        self,
        name: str,
        expected_person_id: int | None = None,
        expected_face_count: int | None = None,
        on_preview: Callable[[ErasureSummary], None] | None = None,
    ) -> ErasureSummary:
        """Erase the person `name`, or complete that person's pending erasure.

        `on_preview` receives the result of `preview_erasure`, before anything is deleted.

        Raises
        ------
        NotFoundError
            If `name` is not enrolled and has no pending erasure.
        ConflictError
            If the person differs from `expected_person_id` or `expected_face_count`.
        StoreError
            If the refit or the vacuum fails. The erasure then stays pending.
        """
        name = normalize_name(name)

        def check_and_audit(tx: Transaction, summary: ErasureSummary) -> None:
            if expected_person_id is not None or expected_face_count is not None:
                resolve_person(tx, name, expected_person_id, expected_face_count)
            if on_preview:
                on_preview(summary)
            tx.audit.record_action(
                AuditAction.FORGET,
                person_id=person_id,
                face_count=summary.faces,
                sighting_count=summary.sightings + summary.stranger_sightings,
                scene_count=summary.scenes,
            )

        with self.store.read() as tx:
            person_id = _find_person_to_erase(tx, name, expected_person_id)
        if person_id is None:
            summary = ErasureSummary(name, resumed=True)
            if on_preview:
                on_preview(summary)
        else:
            summary = self._delete_person_rows(person_id, check_and_audit)
            self.face_index.clear()
        try:
            self.training.purge_erased_data(wait=True)
        except StoreError as error:
            raise type(error)(
                "the erasure is pending: the person is no longer enrolled, but their data is still "
                f"in the store's files ({error}). Remove the cause, then repeat `forget`"
            ) from error
        finally:
            with suppress(StoreError):  # the daemon or the next attempt removes the entities
                self.alerts.remove_erased_entities()
        self.retention.try_delete_expired()
        return summary

    def complete_pending_erasures(self) -> None:
        """Refit and vacuum, if an erasure is pending and the `learner` lock is free.

        A `StoreError` is only logged, because the caller's own write has been committed.
        """
        try:
            if self.training.purge_erased_data(wait=False):
                self.alerts.remove_erased_entities()
        except StoreError as error:
            log.warning("An erasure is still pending: %s", error)

    def replay_erasures(self, history: ErasureHistory) -> int:
        """Repeat the erasures of `history` in this store, which is a staged copy of a backup.

        The store also receives the tombstones, and its own pending erasures are completed.
        Returns the number of erased people.
        """
        with self.store.read() as tx:
            tombstones = select_new_tombstones(tx, history)
            person_ids = find_erased_people(tx, history, tombstones)
        for person_id in person_ids:
            self._delete_person_rows(person_id)
        with self.store.write() as tx:
            apply_tombstones(tx, history, tombstones)
        self.training.purge_erased_data(wait=True)
        return len(person_ids)

    def _delete_person_rows(
        self,
        person_id: int,
        before_delete: Callable[[Transaction, ErasureSummary], None] | None = None,
    ) -> ErasureSummary:
        matches = self._repair_and_match_faces(person_id)
        is_daemon_running = self.store.is_daemon_running()
        with self.store.write() as tx:
            plan = plan_erasure(tx, person_id, *matches)
            if before_delete:
                before_delete(tx, plan.summary)
            # Tombstones are compared with the ctime of files, so they use the system clock.
            apply_erasure(tx, plan, time.time(), is_daemon_running=is_daemon_running)
        return plan.summary

    def _repair_and_match_faces(self, person_id: int) -> tuple[dict[int, bytes], set[bytes]]:
        self.model_loader.ensure_snapshot_loaded(load_gallery=False)  # refits a damaged subspace
        # Reads skip a damaged embedding, so its face would survive the erasure.
        self.model_loader.repair_all_faces()
        snapshot = self.model_loader.ensure_snapshot_loaded()
        return (
            find_matching_faces(self.store, snapshot.matcher, person_id),
            find_matching_scenes(self.store, snapshot, person_id),
        )


def _find_person_to_erase(tx: Transaction, name: str, expected_person_id: int | None) -> int | None:
    """Return the id for `name`, or None if only the pending erasure of `name` remains."""
    if expected_person_id is not None:
        state = tx.state.get_state()
        erased_at = tx.tombstones.get_erasure_time(
            [hash_person_id(state.store_id, expected_person_id)]
        )
        if erased_at is not None and state.pending_erasure_count:
            return None
        return resolve_person(tx, name, expected_person_id)
    if (person_id := tx.people.find_id_by_exact_name(name)) is not None:
        return person_id
    if (person_id := tx.people.find_id(name)) is not None:
        # In a store that held both "Ana" and "ana", repeating `forget ana` must not erase "Ana".
        erased_at = tx.tombstones.get_erasure_time([hash_exact_name(name)])
        faces = tx.faces.list_enrolled_faces(person_id)
        if erased_at is None or all(face.added_at > erased_at for face in faces):
            return person_id
    if (erased_at := tx.tombstones.get_name_erasure_time(name)) is None:
        return tx.people.get_id(name)  # raises NotFoundError
    if tx.state.get_state().pending_erasure_count:
        return None
    hint = tx.people.suggest_name(name)
    raise NotFoundError(f"{name!r} was already forgotten, at {format_iso_time(erased_at)}{hint}")
