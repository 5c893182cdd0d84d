"""Changes to stored sightings while their visits continue, within one file or across several."""

from dataclasses import dataclass

import numpy as np

from stream_pca.recognition.sightings import NewSighting, SightingUpdate, VisitExtension
from stream_pca.recognition.snapshot import ModelSnapshot
from stream_pca.records.gallery import FaceSample
from stream_pca.schemas.events import Sighting
from stream_pca.storage import Transaction


@dataclass(frozen=True, eq=False)
class VisitWriter:
    """Writes in `tx`. `snapshot` compares strangers, and may be None if no files are joined."""

    tx: Transaction
    snapshot: ModelSnapshot | None

    def relabel_sighting(self, update: SightingUpdate) -> None:
        """Apply `update`, unless the user has labeled the sighting in the meantime."""
        tx, person_id = self.tx, update.person_id
        stored = tx.visits.find_visit(update.group_id)
        if stored is None or stored.label or stored.person_id != update.previous_person_id:
            return
        if person_id is None and stored.group_id != update.group_id:
            return  # The name rests on the faces of another file.
        if person_id is None or tx.people.get_names([person_id]):
            tx.events.assign_sighting(stored.id, person_id)
            tx.faces.exclude_sighting_from_training(stored.id)
            if update.score is not None:
                tx.visits.set_score(stored.id, update.score)

    def extend_visit(self, extension: VisitExtension) -> None:
        """Advance `end_time`. The visit may then reach one of another file, and is joined to it."""
        if (stored := self.tx.visits.find_visit(extension.group_id)) is None:
            return
        start_time = stored.time if extension.start_time is None else extension.start_time
        self.tx.visits.widen_visit(stored.id, stored.time, start_time + extension.duration_s)
        if extension.join_window_s is not None:
            self._merge_adjacent_visits(stored.group_id, extension.join_window_s)

    def join_sighting(self, decision: NewSighting, samples: list[FaceSample]) -> bool:
        """Add `decision` to an adjacent visit of another file. Return whether there is one."""
        if (window_s := decision.join_window_s) is None:
            return False
        event = decision.to_event()
        if not (adjacent := self._find_adjacent_visits(event, samples, window_s)):
            return False
        group_id = min(adjacent, key=lambda each: adjacent[each].id)
        self.tx.visits.add_joined_group(decision.group_id, adjacent[group_id].id)
        self.tx.visits.widen_visit(adjacent[group_id].id, event.time, event.end_time)
        self._merge_adjacent_visits(group_id, window_s)
        return True

    def absorb_sighting(self, kept_id: int, other: Sighting) -> None:
        """Delete `other`, and make the sighting `kept_id` cover its time and its group ids."""
        tx = self.tx
        tx.visits.widen_visit(kept_id, other.time, other.end_time)
        tx.visits.move_groups(other.id, kept_id)
        tx.file_sightings.move_positions(other.id, kept_id)
        tx.scenes.transfer_shared_scenes(other.id)
        tx.strangers.decrement_later_visits(other.id)
        tx.events.remove_events([other.id])

    def _merge_adjacent_visits(self, group_id: bytes, window_s: float) -> None:
        """Files arrive in any order, so a visit can close the gap between two stored ones.

        A sighting that a user has labeled or dismissed is never deleted, and absorbs the others.
        """
        tx = self.tx
        sighting = tx.events.get_sightings_by_group([group_id])[group_id]
        samples = tx.embeddings.get_sighting_samples([sighting.id]).get(sighting.id, [])
        adjacent = self._find_adjacent_visits(sighting, samples, window_s).values()
        sightings = {each.id: each for each in (sighting, *adjacent)}
        states = tx.strangers.get_states(list(sightings))
        reviewed_ids = {key for key, state in states.items() if state.label or state.is_dismissed}
        kept_id = min(reviewed_ids or sightings)
        for other_id in sightings.keys() - reviewed_ids - {kept_id}:
            self.absorb_sighting(kept_id, sightings[other_id])

    def _find_adjacent_visits(
        self, sighting: Sighting, samples: list[FaceSample], window_s: float
    ) -> dict[bytes, Sighting]:
        """Return by group id the sightings of the same face in other videos of the same source."""
        tx = self.tx
        group_ids = tx.visits.list_overlapping_groups(
            sighting.source,
            sighting.person_id,
            sighting.time - window_s,
            sighting.end_time + window_s,
        )
        adjacent = {
            group_id: other
            for group_id, other in tx.events.get_sightings_by_group(group_ids).items()
            if other.file != sighting.file and other.offset_s is not None and other.time_source
        }
        if sighting.person_id is not None:
            return adjacent
        samples_by_id = tx.embeddings.get_sighting_samples([each.id for each in adjacent.values()])
        return {
            group_id: other
            for group_id, other in adjacent.items()
            if self._is_same_stranger(samples, samples_by_id.get(other.id, []))
        }

    def _is_same_stranger(self, first: list[FaceSample], second: list[FaceSample]) -> bool:
        if not (first and second and self.snapshot):
            return False
        if first[0].fingerprint != self.snapshot.generation.fingerprint:
            return False
        embeddings = (np.array([each.embedding for each in group]) for group in (first, second))
        return self.snapshot.comparator.is_same_identity(*embeddings)
