"""Writing of decisions to the event log."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from stream_pca.recognition.sightings import (
    Decision,
    NewSighting,
    SceneUpdate,
    SightingUpdate,
    VisitExtension,
)
from stream_pca.records.event_ids import create_unsaved_id
from stream_pca.records.gallery import FaceRole
from stream_pca.records.scenes import SceneFace
from stream_pca.schemas.events import Event
from stream_pca.services.ingestion.deduplication import store_sighting_once
from stream_pca.services.model.loader import ModelLoader
from stream_pca.services.retention.service import RetentionService
from stream_pca.services.search.index import IndexVersion
from stream_pca.services.search.strangers import StrangerService
from stream_pca.services.visits import VisitWriter
from stream_pca.storage import Store, Transaction

TransactionHook: TypeAlias = Callable[[Transaction], None]


@dataclass(frozen=True, eq=False)
class RecordingService:
    """Stores sightings with their faces and scenes, their updates, and camera events."""

    store: Store
    model_loader: ModelLoader
    clock: Callable[[], float]
    retention: RetentionService
    strangers: StrangerService

    def record_decisions(
        self, decisions: Sequence[Decision], before_commit: TransactionHook | None = None
    ) -> list[Event]:
        """Store `decisions` atomically. A sighting that is already stored is skipped.

        Parameters
        ----------
        decisions : sequence of Decision
        before_commit : callable, optional
            Makes further writes in the same transaction.

        Returns
        -------
        list of Event
            The sightings that an earlier run of their file stored, and the new events.

        Raises
        ------
        StoreError
            If the store cannot be written.
        """
        if not (decisions or before_commit):
            return []
        joins_files = any(
            isinstance(each, NewSighting | VisitExtension) and each.join_window_s is not None
            for each in decisions
        )
        snapshot = self.model_loader.ensure_snapshot_loaded(False) if joins_files else None
        has_sightings = any(isinstance(each, NewSighting) for each in decisions)
        index = self.strangers.prepare_grouping() if has_sightings else None
        while True:
            with self.store.write() as tx:
                sightings = (each for each in decisions if isinstance(each, NewSighting))
                person_ids = {each.person_id for each in sightings if each.person_id is not None}
                removed_ids = person_ids - tx.people.get_names(list(person_ids)).keys()
                if not removed_ids:
                    events = self._write_decisions(VisitWriter(tx, snapshot), decisions, index)
                    if before_commit:
                        before_commit(tx)
                    return events
            decisions = list(self._rematch_sightings(decisions, removed_ids))

    def _write_decisions(
        self, visits: VisitWriter, decisions: Sequence[Decision], index: IndexVersion | None
    ) -> list[Event]:
        """Return the new events in their final state, which later decisions may have changed."""
        tx, group_ids = visits.tx, []
        events: list[Event] = []
        repeats: list[Event] = []

        def add_sighting(sighting: NewSighting) -> None:
            if self._add_sighting(visits, sighting):
                group_ids.append(sighting.group_id)

        for decision in decisions:
            if isinstance(decision, SightingUpdate):
                visits.relabel_sighting(decision)
            elif isinstance(decision, VisitExtension):
                visits.extend_visit(decision)
            elif isinstance(decision, SceneUpdate):
                _save_scene_face(tx, decision.scene_keys, decision.face)
            elif not isinstance(decision, NewSighting):
                events.append(tx.events.add_event(decision))
            elif repeat := store_sighting_once(tx, decision, add_sighting):
                repeats.append(repeat)
        self.strangers.group_new_sightings(tx, index)
        events += tx.events.get_sightings_by_group(group_ids).values()
        return repeats + sorted(events, key=lambda event: event.id)

    def _add_sighting(self, visits: VisitWriter, decision: NewSighting) -> bool:
        """Return False if the sighting is already stored, or continues one of another file."""
        tx, now = visits.tx, self.clock()
        if tx.visits.find_visit(decision.group_id):
            return False
        replaced_id = decision.replaced_group_id
        replaced = tx.visits.find_visit(replaced_id) if replaced_id else None
        if replaced and (replaced.label or replaced.person_id is not None):
            return False
        samples = self.model_loader.reembed_stale_samples(tx, decision.samples)
        if visits.join_sighting(decision, list(samples)):
            return False
        stored_at = None if decision.time_source is None else now
        event = tx.events.add_event(decision.to_event(), decision.group_id, stored_at)
        if replaced:
            (stranger,) = tx.events.get_sightings_by_group([replaced.group_id]).values()
            visits.absorb_sighting(event.id, stranger)
        # Weight 0 excludes accepted matches and static tracks from PCA training.
        # None defers the weight to the next rebuild.
        weight = 0.0 if decision.match.accepted or decision.is_static else None
        tx.faces.add_faces(samples, FaceRole.SIGHTED, now=now, weight=weight, event_id=event.id)
        if (scene := decision.scene) and self.retention.are_pictures_kept(tx):
            tx.scenes.add_scene(scene, event.id, now)
            for face in scene.faces:
                _save_scene_face(tx, [scene.key], face)
        return True

    def _rematch_sightings(
        self, decisions: Sequence[Decision], removed_ids: set[int]
    ) -> Iterator[Decision]:
        """A merged person's sighting gets the new name. That of an erased person is dropped."""
        snapshot, pipeline = self.model_loader.ensure_model_loaded()
        for decision in decisions:
            if isinstance(decision, NewSighting) and decision.person_id in removed_ids:
                embeddings = [pipeline.reembed_sample(each).embedding for each in decision.samples]
                match = snapshot.matcher.match_face(np.array(embeddings)) if embeddings else None
                if match and match.accepted:
                    yield replace(decision, match=match)
            else:
                yield decision


def assign_provisional_id(decision: Decision) -> tuple[Decision, Event | None]:
    """Return `decision` with a `provisional_id`, and the event to send while it is unsaved.

    An update has no event.
    """
    if isinstance(decision, SightingUpdate | VisitExtension | SceneUpdate):
        return decision, None
    provisional_id = create_unsaved_id()
    if isinstance(decision, NewSighting):
        sighting = replace(decision, provisional_id=provisional_id)
        return sighting, sighting.to_event().model_copy(update={"id": provisional_id})
    event = decision.model_copy(update={"provisional_id": provisional_id})
    return event, event.model_copy(update={"id": provisional_id})


def _save_scene_face(tx: Transaction, scene_keys: Sequence[bytes], face: SceneFace) -> None:
    """The stored label of the face's sighting has priority, since the user may have changed it.

    If the person was erased after the frame was processed, the scenes are deleted instead.
    """
    person_id = face.person_id
    is_removed = person_id is not None and not tx.people.get_names([person_id])
    if face.group_id and (stored := tx.visits.find_visit(face.group_id)):
        face = replace(face, group_id=stored.group_id, person_id=stored.person_id)
    elif is_removed and person_id not in tx.former_names.list_former_person_ids():
        tx.scenes.remove_scenes(scene_keys)
    tx.scenes.save_face(scene_keys, face)
