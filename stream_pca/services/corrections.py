"""The user's labels on sightings: identities, wrong names and false detections."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from stream_pca.errors import ConflictError, NotFoundError, UsageError
from stream_pca.records.audit import AuditAction
from stream_pca.records.gallery import FaceRole, FaceSample
from stream_pca.records.names import normalize_name
from stream_pca.records.results import IngestResult
from stream_pca.records.sightings import (
    CorrectionEffect,
    ExpectedState,
    NonFace,
    SightingLabel,
    SightingState,
)
from stream_pca.schemas.events import Sighting
from stream_pca.services.enrollment.writer import add_enrolled_faces
from stream_pca.services.gallery import check_has_faces, resolve_person
from stream_pca.services.model.loader import ModelLoader
from stream_pca.services.retention.service import RetentionService
from stream_pca.storage import Store, Transaction

MAX_FACES_PER_ASSIGNMENT, MAX_FACES_PER_DISMISSAL = 30, 5


class CorrectionService:
    """Applies labels to sightings, and updates the gallery so that later decisions follow them.

    Each write is one transaction. An unknown sighting or non-face id raises `NotFoundError`.
    With `expected`, a sighting in any other state raises `ConflictError`, and nothing changes.
    """

    def __init__(
        self,
        store: Store,
        retention: RetentionService,
        model_loader: ModelLoader,
        clock: Callable[[], float],
    ) -> None:
        self._store, self._retention = store, retention
        self._model_loader, self._clock = model_loader, clock

    def assign_sightings(
        self,
        name: str | None,
        sighting_ids: Sequence[int],
        *,
        person_id: int | None = None,
        create_only: bool = False,
        expected: ExpectedState | None = None,
    ) -> IngestResult:
        """Label sightings with a person, and enroll a diverse selection of their faces.

        Raises
        ------
        UsageError
            If `name` is new and no stored face passes the quality gate, or if a previously
            assigned person would lose their only face.
        ConflictError
            If `person_id` does not exist or has another name than `name`, or if `create_only` is
            set and `name` is enrolled.
        """
        self._model_loader.repair_sightings(sighting_ids)
        with self._store.write() as tx:
            states = _get_states(tx, sighting_ids, expected)
            name = _resolve_name(tx, name, person_id, create_only=create_only)
            samples_by_id = self._get_samples(tx, list(states))
            added_count = self._enroll_samples(tx, name, samples_by_id)
            if (person_id := tx.people.find_id(name)) is None:
                raise UsageError(
                    f"cannot enroll {name!r}: sighting_ids={list(sighting_ids)} have no stored "
                    "face that passes the quality gate"
                )
            for sighting_id, state in states.items():
                if state.person_id is not None and state.person_id != person_id:
                    samples = samples_by_id.get(sighting_id, [])
                    self._add_hard_negatives(tx, state.person_id, samples)
                if state.person_id != person_id:
                    is_reversible = state.person_id is None and state.label is None
                    label = SightingLabel.NAMED if is_reversible else SightingLabel.CORRECTED
                    tx.strangers.set_label(sighting_id, label)
                tx.faces.remove_group(person_id, FaceRole.HARD_NEGATIVE, state.group_id)
                tx.events.assign_sighting(sighting_id, person_id)
                tx.faces.exclude_sighting_from_training(sighting_id)
            tx.people.mark_changed(person_id)
            tx.audit.record_action(
                AuditAction.ASSIGN,
                person_id=person_id,
                sighting_ids=list(states),
                added_count=added_count,
            )
            return IngestResult(tx.people.get_name(person_id), added_count, person_id=person_id)

    def undo_assignment(self, person_id: int, sighting_ids: Sequence[int]) -> None:
        """Return sightings to their groups of strangers, and unenroll their faces.

        A person who was enrolled from these sightings alone is removed.

        Raises
        ------
        ConflictError
            If the result would not be exact: a sighting is not of `person_id`, or had a name
            before, or the person would keep other sightings and no face.
        """
        with self._store.write() as tx:
            states = _get_states(tx, sighting_ids, ExpectedState(person_id))
            for sighting_id, state in states.items():
                if not state.is_named_by_user:
                    raise ConflictError(
                        f"sighting {sighting_id} was not named as a stranger's; correct it instead"
                    )
                tx.faces.remove_group(person_id, FaceRole.ENROLLED, state.group_id)
                tx.events.assign_sighting(sighting_id, None)
                tx.strangers.set_label(sighting_id, None)
            if tx.faces.list_enrolled_faces(person_id):
                tx.people.mark_changed(person_id)
            elif sighting_count := tx.people.count_sightings(person_id):
                raise ConflictError(
                    f"person_id={person_id} would keep {sighting_count} other sighting(s) and no "
                    "face; rename, merge or forget the person instead"
                )
            else:
                tx.people.remove_person(person_id)
            tx.audit.record_action(
                AuditAction.UNDO_ASSIGN, person_id=person_id, sighting_ids=list(states)
            )

    def correct_sighting(
        self, sighting_id: int, expected: ExpectedState | None = None
    ) -> CorrectionEffect:
        """Relabel a named sighting as a stranger's, and store its faces as hard negatives.

        Raises `UsageError` if the sighting has no name, or the person would lose their only face.
        """
        self._model_loader.repair_sightings([sighting_id])
        with self._store.write() as tx:
            person_id = _get_states(tx, [sighting_id], expected)[sighting_id].person_id
            if person_id is None:
                raise UsageError(f"sighting {sighting_id} is already a stranger's")
            samples = self._get_samples(tx, [sighting_id]).get(sighting_id, [])
            self._add_hard_negatives(tx, person_id, samples)
            tx.events.assign_sighting(sighting_id, None)
            tx.strangers.set_label(sighting_id, SightingLabel.CORRECTED)
            tx.audit.record_action(
                AuditAction.CORRECT, person_id=person_id, sighting_ids=[sighting_id]
            )
        return self._evaluate_correction(person_id, samples) if samples else CorrectionEffect.NONE

    def dismiss_sightings(
        self,
        sighting_ids: Sequence[int],
        *,
        not_a_face: bool,
        expected: ExpectedState | None = None,
    ) -> None:
        """Exclude strangers' sightings from the stranger groups, until `undo_dismissal`.

        With `not_a_face`, also hide them from the log and store a non-face.

        Raises
        ------
        UsageError
            If a sighting has a name, or `not_a_face` is set and every image has expired.
        """
        self._model_loader.repair_sightings(sighting_ids)
        with self._store.write() as tx:
            states = _get_states(tx, sighting_ids, expected)
            for sighting_id, state in states.items():
                if state.person_id is not None:
                    name = tx.people.get_name(state.person_id)
                    raise UsageError(f"sighting {sighting_id} is {name}'s; correct it first")
                tx.events.dismiss_sighting(sighting_id)
            if not_a_face and states:
                self._add_non_face(tx, list(tx.events.get_sightings(list(states)).values()))
            tx.audit.record_action(
                AuditAction.DISMISS, sighting_ids=list(states), not_a_face=not_a_face
            )

    def undo_dismissal(self, sighting_ids: Sequence[int]) -> None:
        """Return dismissed sightings to their groups, and remove any non-face that hides them.

        Raises `ConflictError` if a sighting is not dismissed, or has been named.
        """
        with self._store.write() as tx:
            states = tx.strangers.get_states(sighting_ids)
            for sighting_id in sighting_ids:
                if (state := states.get(sighting_id)) is None:
                    raise NotFoundError(f"there is no sighting {sighting_id}")
                if not state.is_dismissed or state.person_id is not None:
                    raise ConflictError(f"sighting {sighting_id} is not a dismissed stranger's")
            for non_face_id in {each.non_face_id for each in states.values() if each.non_face_id}:
                _remove_non_face(tx, non_face_id)
            tx.strangers.restore_dismissed(sighting_ids)
            tx.audit.record_action(AuditAction.UNDO_DISMISS, sighting_ids=list(states))

    def list_non_faces(self) -> list[NonFace]:
        """Return the dismissals that were made with `not_a_face`, newest first."""
        with self._store.read() as tx:
            return tx.non_faces.list_dismissals()

    def get_non_face_jpeg(self, non_face_id: int) -> bytes:
        """Return the first crop of a non-face."""
        with self._store.read() as tx:
            face_id = tx.non_faces.get_face_ids(non_face_id)[0]
            if jpeg := tx.faces.get_crops([face_id]).get(face_id):
                return jpeg
        raise NotFoundError(f"the crop of non-face {non_face_id} is missing")

    def undo_non_face(self, non_face_id: int) -> int:
        """Stop suppressing a non-face, and return the count of restored sightings."""
        with self._store.write() as tx:
            return _remove_non_face(tx, non_face_id)

    def _evaluate_correction(
        self, person_id: int, samples: Sequence[FaceSample]
    ) -> CorrectionEffect:
        """A hard negative cannot separate a face from enrolled faces of the same identity."""
        import numpy as np

        snapshot = self._model_loader.ensure_snapshot_loaded()
        if samples[0].fingerprint != snapshot.spec.fingerprint:
            return CorrectionEffect.LIMITED
        matcher, embeddings = snapshot.matcher, np.array([each.embedding for each in samples])
        match = matcher.match_face(embeddings)
        is_strong = match.score >= snapshot.comparator.profile.same_identity_threshold
        is_limited = match.person_id == person_id and (match.accepted or is_strong)
        return CorrectionEffect.LIMITED if is_limited else CorrectionEffect.BLOCKED

    def _get_samples(
        self, tx: Transaction, sighting_ids: Sequence[int]
    ) -> Mapping[int, Sequence[FaceSample]]:
        cutoff = self._retention.get_crop_cutoff(tx)
        return tx.embeddings.get_sighting_samples(sighting_ids, cutoff)

    def _enroll_samples(
        self, tx: Transaction, name: str, samples_by_id: Mapping[int, Sequence[FaceSample]]
    ) -> int:
        from stream_pca.recognition.diversity import select_diverse_samples  # imports numpy

        usable = [s for samples in samples_by_id.values() for s in samples if s.passes_quality_gate]
        # The group id serves as the content hash, so that a sighting is enrolled only once.
        samples_by_group = defaultdict(list)
        for sample in select_diverse_samples(usable, MAX_FACES_PER_ASSIGNMENT):
            samples_by_group[sample.group_id].append(sample)
        return add_enrolled_faces(tx, self._model_loader, name, samples_by_group, self._clock())

    def _add_hard_negatives(
        self, tx: Transaction, person_id: int, samples: Sequence[FaceSample]
    ) -> None:
        """Keep faces similar to `samples` from matching `person_id`, and unenroll their group."""
        if not samples:
            return
        tx.faces.remove_group(person_id, FaceRole.ENROLLED, samples[0].group_id)
        check_has_faces(tx, person_id)
        copies = [replace(sample, passes_quality_gate=False) for sample in samples]
        tx.faces.add_faces(copies, FaceRole.HARD_NEGATIVE, now=self._clock(), person_id=person_id)
        tx.people.mark_changed(person_id)

    def _add_non_face(self, tx: Transaction, sightings: Sequence[Sighting]) -> None:
        from stream_pca.recognition.diversity import select_diverse_samples  # imports numpy

        boxes_by_id = {sighting.id: sighting.box for sighting in sightings}
        sighting_ids = list(boxes_by_id)
        boxes_by_sample = {
            samples[0]: boxes_by_id[sighting_id]
            for sighting_id, samples in self._get_samples(tx, sighting_ids).items()
        }
        if not boxes_by_sample:
            raise UsageError(
                f"cannot store a non-face: the images of sighting_ids={sighting_ids} have expired"
            )
        selected = select_diverse_samples(list(boxes_by_sample), MAX_FACES_PER_DISMISSAL)
        tx.faces.add_faces(selected, FaceRole.NON_FACE, now=self._clock(), weight=0.0)
        tx.non_faces.add_dismissal([boxes_by_sample[sample] for sample in selected], sighting_ids)
        tx.state.increment_revision()


def _remove_non_face(tx: Transaction, non_face_id: int) -> int:
    restored_count = tx.non_faces.remove_dismissal(non_face_id)
    tx.state.increment_revision()
    tx.audit.record_action(
        AuditAction.UNDO_NON_FACE, non_face_id=non_face_id, restored_count=restored_count
    )
    return restored_count


def _resolve_name(
    tx: Transaction, name: str | None, person_id: int | None, *, create_only: bool
) -> str:
    """Return the name under which to enroll. With `person_id`, it is an enrolled name."""
    if name is not None and person_id is not None:
        resolve_person(tx, name, person_id)
    if person_id is not None:
        if (name := tx.people.get_names([person_id]).get(person_id)) is None:
            raise ConflictError(f"person_id={person_id} was merged or forgotten")
    elif name is None:
        raise UsageError("either name or person_id is required")
    else:
        name = normalize_name(name)
    if create_only and tx.people.find_id(name) is not None:
        raise ConflictError(f"{name!r} is already enrolled")
    return name


def _get_states(
    tx: Transaction, sighting_ids: Sequence[int], expected: ExpectedState | None
) -> dict[int, SightingState]:
    """Return the state of each of `sighting_ids`, in that order, after checking `expected`."""
    states = tx.strangers.get_states(sighting_ids)
    for sighting_id in sighting_ids:
        state = states.get(sighting_id)
        if state is None or state.non_face_id is not None:
            error_type = ConflictError if expected else NotFoundError
            raise error_type(f"there is no sighting {sighting_id}")
        if expected and state.person_id != expected.person_id:
            owner = tx.people.get_name(state.person_id) if state.person_id else "a stranger"
            raise ConflictError(f"sighting {sighting_id} has changed: it is {owner}'s")
        if expected and expected.stranger_id is not None:
            # A sighting that is not yet grouped is listed as a group with its own id.
            is_member = (state.stranger_id or sighting_id) == expected.stranger_id
            if state.is_dismissed or not is_member:
                raise ConflictError(
                    f"sighting {sighting_id} has left the group stranger_id={expected.stranger_id}"
                )
    return {sighting_id: states[sighting_id] for sighting_id in sighting_ids}
