"""The enrollment use case: route the files, extract faces, select the subject and store it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import NamedTuple

from stream_pca.errors import ConflictError, UsageError
from stream_pca.records.audit import AuditAction
from stream_pca.records.gallery import FaceRole, FaceSample
from stream_pca.records.names import normalize_name
from stream_pca.records.results import FaceSelection, FileDiagnostic, IngestResult
from stream_pca.services.compute import ComputeBackend
from stream_pca.services.enrollment.directories import group_files_by_person
from stream_pca.services.enrollment.hints import iterate_hints
from stream_pca.services.enrollment.routing import route_inputs
from stream_pca.services.enrollment.selection import (
    MAX_SAMPLES_PER_FILE,
    select_samples,
)
from stream_pca.services.enrollment.target import EnrollmentTarget
from stream_pca.services.enrollment.writer import (
    UNENROLLED_PERSON_ID,
    add_enrolled_faces,
    remove_other_choice,
)
from stream_pca.services.extraction import ExtractionResult, FaceExtractor
from stream_pca.services.inputs import MediaInput, is_url
from stream_pca.services.model.cache import ModelCache
from stream_pca.services.model.loader import ModelLoader
from stream_pca.services.progress import ProgressCallback, iterate_with_progress
from stream_pca.sources import list_media_files
from stream_pca.storage import Store

MAX_FACES_TO_LOAD = 50_000
"""A larger gallery is not loaded just to warn that a file shows another enrolled person."""

NO_SUBDIRECTORY_MESSAGE = "it is not in a person's subdirectory; move it into one, or use --name"


class _EnrollmentPlan(NamedTuple):
    result: IngestResult
    """Complete, except for `added`."""
    samples_by_file: Mapping[ExtractionResult, Sequence[FaceSample]]


class EnrollmentService:
    """Adds people's faces to the gallery. An unusable file is refused, and the rest are added."""

    def __init__(
        self,
        store: Store,
        model_cache: ModelCache,
        model_loader: ModelLoader,
        backend: ComputeBackend,
        clock: Callable[[], float],
        progress: ProgressCallback,
    ) -> None:
        self._store, self._model_cache, self._model_loader = store, model_cache, model_loader
        self._backend, self._clock, self._progress = backend, clock, progress

    def enroll_person(
        self,
        name: str,
        inputs: Sequence[MediaInput],
        face_number: int | Sequence[int] | None = None,
        *,
        expected_person_id: int | None = None,
        create_only: bool = False,
        cancel_event: Event | None = None,
    ) -> IngestResult:
        """Enroll the subject of each of `inputs`, in one transaction.

        Parameters
        ----------
        name : str
            A name that the user typed. It overrides the tombstones of erased people.
        inputs : Sequence[MediaInput]
        face_number : int or Sequence[int], optional
            Selects a face of the only input, or one of each input, counting from 1 at the left.
            It replaces another face of that input that is enrolled for the person.
        expected_person_id, create_only : optional
            See `EnrollmentTarget`.
        cancel_event : Event, optional
            If it is set before the commit, nothing is enrolled.

        Raises
        ------
        UsageError
            If `name` or `face_number` is invalid, or `cancel_event` is set.
        ConflictError
            If `expected_person_id` or `create_only` does not hold, or if the person is merged
            or forgotten during the call.
        """
        target = EnrollmentTarget(normalize_name(name), expected_person_id, create_only)
        face_numbers = _list_face_numbers(face_number, inputs)
        if not face_numbers and not target.is_explicit:
            return self._route_and_enroll(target.name, inputs, cancel_event, from_directory=False)
        return self._enroll_inputs(target, inputs, face_numbers, cancel_event)

    def preview_enrollment(
        self, name: str | None, inputs: Sequence[MediaInput], face_number: int | None = None
    ) -> IngestResult:
        """Return the faces that `enroll_person` would select for `name`, and store none.

        Files that are already enrolled are decoded too, so that the user can choose another face.
        A `name` of None stands for a new person.
        """
        face_numbers = _list_face_numbers(face_number, inputs)
        target = None if name is None else EnrollmentTarget(normalize_name(name))
        plan = self._plan_enrollment(target, inputs, face_numbers, None, decode_known=True)
        with self._store.read() as tx:
            new_counts = [
                len(samples)
                for file, samples in plan.samples_by_file.items()
                if not tx.faces.has_content_hash(
                    file.content_hash, plan.result.person_id or UNENROLLED_PERSON_ID
                )
            ]
        known_count = plan.result.known + len(plan.samples_by_file) - len(new_counts)
        return replace(plan.result, added=sum(new_counts), known=known_count)

    def enroll_directory(self, directory: Path) -> list[IngestResult]:
        """Enroll each subdirectory of `directory` under its name.

        Raises
        ------
        UsageError
            If `directory` is not a directory, or contains no photo or video.
        """
        if not directory.is_dir():
            label = "a URL" if is_url(directory) else directory
            raise UsageError(
                f"{label} is not a directory. To enroll a photo or a video, also give a name"
            )
        if not (files := list_media_files(directory)):
            raise UsageError(f"{directory} contains no photos or videos")
        groups = group_files_by_person(directory, files).items()
        reported = iterate_with_progress(self._progress, "Enrolling people", groups, len(groups))
        return [self.enroll_subdirectory(name, paths) for name, paths in reported]

    def enroll_subdirectory(self, name: str | None, paths: Sequence[Path]) -> IngestResult:
        """Enroll one entry of `group_files_by_person`, as `route_inputs` directs.

        If `name` is None or invalid, `paths` are refused and no error is raised.
        """
        inputs = [MediaInput.from_path(path) for path in paths]
        message = NO_SUBDIRECTORY_MESSAGE
        if name is not None:
            try:
                return self._route_and_enroll(normalize_name(name), inputs, from_directory=True)
            except UsageError as error:
                message = str(error)
        return IngestResult(None, refused=tuple(FileDiagnostic(m.label, message) for m in inputs))

    def _route_and_enroll(
        self,
        name: str,
        inputs: Sequence[MediaInput],
        cancel_event: Event | None = None,
        *,
        from_directory: bool,
    ) -> IngestResult:
        route = route_inputs(self._store, name, inputs, from_directory=from_directory)
        if route.inputs or not route.hints:
            target = EnrollmentTarget(route.name)
            result = self._enroll_inputs(target, route.inputs, (), cancel_event)
        else:
            result = IngestResult(route.name)
        hints = (*route.hints, *result.hints, *(route.hints_if_added if result.added else ()))
        if from_directory:  # the results of a large directory would otherwise hold every crop
            result = replace(result, selections=tuple(map(_drop_crops, result.selections)))
        return replace(result, known=result.known + route.known_count, hints=hints)

    def _enroll_inputs(
        self,
        target: EnrollmentTarget,
        inputs: Sequence[MediaInput],
        face_numbers: Sequence[int],
        cancel_event: Event | None,
    ) -> IngestResult:
        is_chosen = bool(face_numbers)
        result, samples_by_file = self._plan_enrollment(
            target, inputs, face_numbers, cancel_event, decode_known=is_chosen
        )
        samples_by_hash = {file.content_hash: samples for file, samples in samples_by_file.items()}
        with self._store.write() as tx:
            person_id = target.find_person_id(tx)  # again, since extraction can take minutes
            if person_id is None and result.person_id is not None:
                person_id = result.person_id  # a rename must not create the old name again
                if not tx.people.get_names([person_id]):
                    raise ConflictError(f"{target.name!r} was merged or forgotten meanwhile")
            name, removed_ids = tx.people.get_name(person_id) if person_id else target.name, []
            unchanged_count = 0
            if is_chosen and person_id:
                for content_hash, samples in samples_by_hash.items():
                    removed_ids += remove_other_choice(tx, person_id, content_hash, samples)
                    unchanged_count += tx.faces.has_content_hash(content_hash, person_id)
            added_count = add_enrolled_faces(
                tx, self._model_loader, name, samples_by_hash, self._clock()
            )
            if added_count:
                person_id = tx.people.get_id(name)
                action = AuditAction.REPLACE_FACE if removed_ids else AuditAction.ENROLL
                tx.audit.record_action(action, person_id=person_id, face_count=added_count)
            _check_not_canceled(cancel_event)
        self._model_loader.ensure_snapshot_loaded(load_gallery=self._model_cache.has_gallery)
        known_count = result.known + unchanged_count
        return replace(result, name=name, added=added_count, known=known_count, person_id=person_id)

    def _plan_enrollment(
        self,
        target: EnrollmentTarget | None,
        inputs: Sequence[MediaInput],
        face_numbers: Sequence[int],
        cancel_event: Event | None,
        *,
        decode_known: bool,
    ) -> _EnrollmentPlan:
        with self._store.read() as tx:
            is_small_gallery = tx.faces.count_faces(FaceRole.ENROLLED) < MAX_FACES_TO_LOAD
        snapshot, pipeline = self._model_loader.ensure_model_loaded(
            load_gallery=is_small_gallery or self._model_cache.has_gallery
        )
        name, stored_faces = target.name if target else None, None
        with self._store.read(pipeline.spec.fingerprint) as tx:
            if person_id := target.find_person_id(tx) if target else None:
                name = tx.people.get_name(person_id)
                identities = tx.embeddings.iterate_identities({person_id: name})
                stored_faces = next((identity.faces for identity in identities), None)

        label, all_files = name or "the new person", []
        known_id = UNENROLLED_PERSON_ID if decode_known or person_id is None else person_id
        extractor = FaceExtractor(pipeline, MAX_SAMPLES_PER_FILE)
        files = extractor.extract_new_inputs(self._store, self._backend, inputs, known_id)
        for file in iterate_with_progress(self._progress, f"Enrolling {label}", files, len(inputs)):
            _check_not_canceled(cancel_event)
            all_files.append(file)
        numbers_by_file = dict(zip(all_files, face_numbers, strict=False))
        new_files = [file for file in all_files if not file.is_known]
        samples_by_file, refused, selections = select_samples(
            new_files, snapshot.empty_matcher, stored_faces, numbers_by_file
        )
        hints = tuple(iterate_hints(snapshot, label, stored_faces, samples_by_file))
        known_count = len(inputs) - len(new_files)
        result = IngestResult(name, 0, known_count, refused, hints, person_id, selections)
        return _EnrollmentPlan(result, samples_by_file)


def _list_face_numbers(
    face_number: int | Sequence[int] | None, inputs: Sequence[MediaInput]
) -> Sequence[int]:
    """Return one number per input, or an empty sequence if `face_number` is None."""
    if face_number is None:
        return ()
    numbers = face_number if isinstance(face_number, Sequence) else [face_number]
    if len(numbers) != len(inputs) or any(number < 1 for number in numbers):
        raise UsageError(
            "expected one face number per file, counting from 1 at the left; "
            f"got face={face_number} and {len(inputs)} file(s)"
        )
    return numbers


def _check_not_canceled(cancel_event: Event | None) -> None:
    if cancel_event and cancel_event.is_set():
        raise UsageError("the enrollment was canceled")


def _drop_crops(selection: FaceSelection) -> FaceSelection:
    return replace(selection, choices=tuple(replace(each, jpeg=None) for each in selection.choices))
