"""`Recognizer`: the facade through which the command, the HTTP API and the library use a store."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Self

from stream_pca.composition import ServiceGraph
from stream_pca.errors import StoreError
from stream_pca.records.audit import AuditFilter
from stream_pca.records.sightings import CorrectionEffect, SightingFilter
from stream_pca.services.locations import open_store, resolve_data_directory
from stream_pca.services.progress import ProgressCallback, ignore_progress
from stream_pca.settings import Settings
from stream_pca.settings.sources import DEFAULT_PREVIEW_TIMEOUT_S
from stream_pca.vision.overrides import PipelineOverrides

if TYPE_CHECKING:
    import threading
    from datetime import date, datetime, tzinfo

    from stream_pca.records.access import AccessToken, CreatedToken, Role
    from stream_pca.records.attendance import Attendance
    from stream_pca.records.audit import AuditEntry
    from stream_pca.records.erasure import ErasureSummary
    from stream_pca.records.gallery import Person, StoredFace
    from stream_pca.records.model import DriftSummary
    from stream_pca.records.pipeline import FeatureChoice
    from stream_pca.records.receivers import AlertTestResult, ReceiverDetails
    from stream_pca.records.results import (
        EmbeddedFace,
        IdentificationResult,
        IdentifiedFace,
        IngestResult,
        VerificationResult,
    )
    from stream_pca.records.sightings import ExpectedState, NonFace, StrangerGroup
    from stream_pca.records.sources import SourceEntry
    from stream_pca.records.store import RestoreResult, StoreStatus, StrPath
    from stream_pca.schemas.events import Event, RebuildEvent, Sighting
    from stream_pca.schemas.search import PhotoSearch, SightingMatch
    from stream_pca.services.compute import ComputeBackend
    from stream_pca.services.inputs import MediaInput, MediaLike
    from stream_pca.services.inspection import Inspection
    from stream_pca.vision.overrides import DetectorLike, EmbedderLike


class Recognizer:
    """A store of faces. Threads may share an instance, and processes may open the same store.

    A media argument is the path of a file or directory, the bytes of a file, a PIL image, or a
    `uint8` array that is gray or BGR.
    Names match without regard to case. A write is visible in this process when its call returns.

    Parameters
    ----------
    data : path, optional
        The data directory. Defaults to `STREAM_PCA_DATA`, then `settings.data`, then the
        platform's user data directory.
    settings : Settings, optional
    features : {"auto", "neural", "gradients", "pixels"}, optional
        Defaults to `settings.features`, then "auto". That keeps an existing store's features. A new
        store gets "neural" if the default networks are cached or download within 10 s of its first
        image, and otherwise "gradients" with a logged warning. With `cropped`, it gets "gradients".
    cropped : bool, optional
        Each image is one precropped face or object, so detection is skipped.
    detector : path, str or FaceDetector, optional
        A YuNet ONNX file, the name of an entry point, or an object.
    embedder : path, str or Embedder, optional
        An ArcFace-style ONNX file, the name of an entry point, or an object. A store without
        faces saves these four arguments; `rebuild` changes them later.
    executor : Executor, optional
        Parallelizes the work on files. Without it, everything runs on the calling thread.
    progress : callable, optional
        Called as `progress(description, completed, total)`.
    clock : callable, optional
        Returns seconds since the epoch.

    Raises
    ------
    UsageError
        An argument is invalid, or conflicts with the configuration of a store that has faces.
    StoreError
        The store cannot be opened. Every method raises it if the store cannot be read or written.
    ModelError
        The detector or embedder is unusable. Every method that processes images can raise it.
    """

    def __init__(
        self,
        data: StrPath | None = None,
        settings: Settings | None = None,
        *,
        features: FeatureChoice | None = None,
        cropped: bool | None = None,
        detector: DetectorLike | None = None,
        embedder: EmbedderLike | None = None,
        executor: Executor | None = None,
        progress: ProgressCallback = ignore_progress,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.settings = settings or Settings()
        if features == "auto":  # resolved at the first image, so it must outlive this call
            self.settings = self.settings.model_copy(update={"features": features})
        store = open_store(data, self.settings)
        self.services = ServiceGraph(store, self.settings, executor, clock, progress)
        try:
            with suppress(StoreError):  # read commands must work on a full disk
                self.services.retention.save_settings()
            if overrides := PipelineOverrides(features, cropped, detector, embedder):
                self.services.pipelines.register_objects(overrides)
                self.services.model_loader.ensure_pipeline_config(overrides)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connections to the store."""
        self.services.store.close()

    # Recognition

    def identify(self, photo: MediaLike) -> list[IdentifiedFace]:
        """Return the faces of one photo, largest first. No sighting is stored.

        Raises
        ------
        InputError
            `photo` cannot be read, or is a video.
        UsageError
            `photo` is a directory with several files.
        """
        (media,) = _expand_single_inputs(photo)
        self.services.model_loader.ensure_model_loaded()
        return self.services.identification.identify_image(media)

    def identify_all(self, *photos: MediaLike) -> Iterator[IdentificationResult]:
        """Yield one result per photo, in order. An unreadable file yields a result with `error`."""
        inputs = _expand_inputs(*photos)
        self.services.model_loader.ensure_model_loaded()
        return self.services.identification.identify_images(inputs)

    def embed_faces(self, image: MediaLike) -> list[EmbeddedFace]:
        """Return the box, landmarks, embedding and quality of each face in a photo, largest first.

        No face is stored. Raises as `identify` does.
        """
        from stream_pca.services.identification import embed_image

        inputs = _expand_single_inputs(image)
        _, pipeline = self.services.model_loader.ensure_model_loaded(load_gallery=False)
        return embed_image(pipeline, *inputs)

    def verify_faces(self, first: MediaLike, second: MediaLike) -> VerificationResult:
        """Decide whether the largest faces of two photos show one person. No face is stored.

        The threshold is set for `settings.matching.false_name_rate` in one comparison.

        Raises
        ------
        InputError
            A photo cannot be read, is a video, or shows no face.
        UsageError
            An argument is a directory with several files.
        """
        from stream_pca.services.identification import verify_images

        inputs = _expand_single_inputs(first, second)
        model = self.services.model_loader.ensure_model_loaded(load_gallery=False)
        return verify_images(*model, *inputs)

    def watch(
        self,
        file: MediaLike,
        *,
        source: str | None = None,
        annotate: StrPath | None = None,
        start: datetime | None = None,
    ) -> Iterator[Event]:
        """Store and yield the sightings in a video, photo or directory. `Daemon` watches cameras.

        The sightings of content that was watched before are yielded again, and stay stored once.

        Parameters
        ----------
        file : media
        source : str, optional
            The source name of the sightings. Defaults to each file's path.
        annotate : path, optional
            A video file to write, with boxes and names.
        start : datetime, optional
            The capture time of a single photo, or of a single video's first frame. Defaults to the
            time in the file's metadata, then that in its name, then its modification time.

        Raises
        ------
        InputError
            A file cannot be read. The sightings before the error are stored.
        """
        yield from self.services.ingestion.ingest_files(
            _expand_inputs(file), source, annotate, start
        )
        self.catch_up()

    def watch_frames(
        self,
        frames: Iterable[MediaLike],
        source: str = "frames",
        *,
        fps: float | None = None,
        timestamps: Iterable[float] | None = None,
    ) -> Iterator[Event]:
        """Track faces over `frames`, and store and yield one sighting per visit, as `watch` does.

        Parameters
        ----------
        frames : iterable of media
            One image per frame. It is consumed lazily and may be endless. Its buffer may be reused.
        source : str, default "frames"
            The source name of the sightings.
        fps : float, optional
            The frame rate. The default is 25.
        timestamps : iterable of float, optional
            Replaces `fps`: the time of each frame in seconds, from any origin.

        Raises
        ------
        UsageError
            `fps` is invalid, or is passed together with `timestamps`.
        InputError
            A frame or its timestamp is unusable. The sightings before the error are stored, as
            they are if `frames` itself raises.
        """
        from stream_pca.services.frames import create_frames, ingest_stream

        stream, ingestion = create_frames(frames, fps, timestamps), self.services.ingestion
        return ingest_stream(
            ingestion, stream, source, self.services.maintenance.run_without_daemon
        )

    # Gallery

    def enroll(
        self,
        name: str,
        *files: MediaLike,
        face: int | Sequence[int] | None = None,
        person_id: int | None = None,
        create_only: bool = False,
        cancel_event: threading.Event | None = None,
    ) -> IngestResult:
        """Add photos, videos or directories of one person, who is recognized from then on.

        Parameters
        ----------
        name : str
            A new or an enrolled name.
        *files : media
        face : int or sequence of int, optional
            Selects one of several faces in a single file, or one in each file, counting from 1 at
            the left. It replaces another face of that file that is enrolled for the person.
        person_id : int, optional
            The enrolled person who must have `name`.
        create_only : bool, default False
            Nobody may have `name`.
        cancel_event : threading.Event, optional
            If it is set before the commit, nothing is enrolled.

        Returns
        -------
        IngestResult
            Unusable files are listed in `refused`, and do not stop the others. `selections` has
            the faces of each file, and the one that was enrolled.

        Raises
        ------
        UsageError
            `name` or `face` is invalid, or `cancel_event` is set.
        ConflictError
            `person_id` or `create_only` does not hold.
        """
        result = self.services.enrollment.enroll_person(
            name,
            _expand_inputs(*files),
            face,
            expected_person_id=person_id,
            create_only=create_only,
            cancel_event=cancel_event,
        )
        self.services.maintenance.run_without_daemon()
        return self.services.search.add_earlier_sightings(result)

    def preview_enroll(
        self, name: str | None, *files: MediaLike, face: int | None = None
    ) -> IngestResult:
        """Return the faces that `enroll` would select, and store none. None is a new person."""
        return self.services.enrollment.preview_enrollment(name, _expand_inputs(*files), face)

    def enroll_folder(self, folder: StrPath) -> list[IngestResult]:
        """Enroll each subdirectory of `folder` under its name, and return a result for each.

        Raises `UsageError` if `folder` is not a directory, or contains no photo or video.
        """
        results = self.services.enrollment.enroll_directory(Path(folder))
        self.services.maintenance.run_without_daemon()
        return [self.services.search.add_earlier_sightings(result) for result in results]

    def people(self) -> list[Person]:
        """Return the enrolled people, sorted by name."""
        return self.services.gallery.list_people()

    def faces(self, name: str) -> list[StoredFace]:
        """Return the enrolled faces of `name`, oldest first, or raise `NotFoundError`."""
        return self.services.gallery.list_faces(name)

    def face_jpeg(self, face_id: int) -> bytes:
        """Return the crop of an enrolled face, or raise `NotFoundError`."""
        return self.services.gallery.get_face_jpeg(face_id)

    def remove_face(self, face_id: int, *, person_id: int | None = None) -> None:
        """Remove an enrolled face. Raises `UsageError` for an unknown id or a last face.

        With `person_id`, raises `ConflictError` if the face belongs to another person.
        """
        with self._wrap_write():
            self.services.gallery.remove_face(face_id, person_id)

    def rename(self, old: str, new: str, *, person_id: int | None = None) -> None:
        """Rename a person, also in past sightings.

        Raises `UsageError` if `old` is not enrolled, or if `new` is invalid or another person's.
        With `person_id`, raises `ConflictError` unless that person is named `old`.
        """
        with self._wrap_write():
            self.services.gallery.rename_person(old, new, person_id)

    def merge(
        self,
        name: str,
        into: str,
        *,
        person_id: int | None = None,
        face_count: int | None = None,
        into_person_id: int | None = None,
    ) -> None:
        """Move the faces and sightings of `name` to `into`, and remove `name`.

        Raises `UsageError` unless both are enrolled and distinct. The keywords are the expected id
        and face count of `name` and the expected id of `into`; a mismatch raises `ConflictError`.
        """
        with self._wrap_write():
            self.services.gallery.merge_people(name, into, person_id, face_count, into_person_id)

    def export_person(self, name: str, path: StrPath) -> None:
        """Write all that the store holds about a person to the ZIP file `path`, with mode 0600.

        Raises
        ------
        NotFoundError
            `name` is not enrolled.
        UsageError
            `path` exists and is not an export, or its directory is missing.
        StoreError
            `path` cannot be written. An earlier export there is unchanged.
        """
        self.services.export.write_archive(name, Path(path))

    def stream_person_export(
        self, name: str, *, expected_person_id: int | None = None
    ) -> Iterator[bytes]:
        """Return the archive of `export_person` in chunks.

        Raises `NotFoundError` for an unknown `name`, and `ConflictError` if `expected_person_id`
        does not have that name.
        """
        return self.services.export.stream_archive(name, expected_person_id)

    def preview_forget(self, name: str) -> ErasureSummary:
        """Return the counts that `forget` would return, and erase nothing."""
        return self.services.erasure.preview_erasure(name)

    def forget(
        self,
        name: str,
        *,
        person_id: int | None = None,
        face_count: int | None = None,
        on_preview: Callable[[ErasureSummary], None] | None = None,
    ) -> ErasureSummary:
        """Erase a person's faces and sightings, and refit the subspace without them.

        Strangers' sightings that match the person are deleted too, and every drift reference is
        reset.

        `on_preview` is called with the counts before anything is deleted, which saves the separate
        scan of `preview_forget`. Other writers wait for it, and it must not write to the store.

        Returns
        -------
        ErasureSummary
            The counts of what was erased.

        Raises
        ------
        NotFoundError
            `name` is not enrolled.
        ConflictError
            `person_id` is not named `name`, or the person does not have `face_count` faces.
        StoreError
            The erasure is pending. A second call, or any other write, completes it.
        """
        return self.services.erasure.erase_person(name, person_id, face_count, on_preview)

    # Sightings

    def sightings(
        self, wanted: SightingFilter | None = None, *, limit: int | None = None
    ) -> Iterator[Sighting]:
        """Yield up to `limit` sightings that match the filter `wanted`, newest first.

        Raises `NotFoundError` if `wanted.name` is not enrolled.
        """
        return self.services.sightings.iterate_sightings(wanted or SightingFilter(), limit)

    def export_sightings_csv(
        self,
        sighting_filter: SightingFilter | None = None,
        *,
        limit: int | None = None,
        time_zone: str | tzinfo | None = None,
    ) -> Iterator[str]:
        """Yield the result of `sightings` as chunks of CSV text, with times in `time_zone`."""
        sighting_filter = sighting_filter or SightingFilter()
        return self.services.csv_export.export_sightings(sighting_filter, limit, time_zone)

    def get_attendance(
        self,
        since: date | None = None,
        until: date | None = None,
        *,
        name: str | None = None,
        time_zone: str | tzinfo | None = None,
    ) -> list[Attendance]:
        """Return one row per enrolled person and day on which they were seen, by date and name.

        Parameters
        ----------
        since, until : date or datetime, optional
            `until` is exclusive, and a date stands for its midnight. The same date for both
            selects that day. A visit is clipped to the range and to each day that it touches.
        name : str, optional
            Only this person.
        time_zone : str or tzinfo, optional
            The zone of the days and of naive arguments, such as "Europe/Berlin". Defaults to local.

        Raises
        ------
        UsageError
            `since` is after `until`, or `time_zone` is unknown.
        NotFoundError
            `name` is not enrolled.
        """
        return self.services.attendance.get_attendance(since, until, name, time_zone)

    def export_attendance_csv(
        self,
        since: date | None = None,
        until: date | None = None,
        *,
        name: str | None = None,
        time_zone: str | tzinfo | None = None,
    ) -> str:
        """Return the result of `get_attendance` as CSV text."""
        return self.services.csv_export.export_attendance(since, until, name, time_zone)

    def sighting_jpeg(self, sighting_id: int) -> bytes:
        """Return the best crop of a sighting. Raises `NotFoundError` once it has expired."""
        return self.services.sightings.get_sighting_jpeg(sighting_id)

    def get_scene_jpeg(self, sighting_id: int) -> bytes:
        """Return the whole image of a sighting, as a JPEG of at most 1280 pixels a side.

        Raises `NotFoundError` once it has expired, or was erased with a person who is in it.
        """
        return self.services.sightings.get_scene_jpeg(sighting_id)

    def events(self, after_id: int, limit: int = 500) -> list[Event]:
        """Return up to `limit` events of every kind with an id above `after_id`, oldest first."""
        return self.services.sightings.list_events(after_id, limit)

    def newest_event_id(self) -> int:
        """Return the highest event id, or 0 if the log is empty."""
        return self.services.sightings.get_newest_event_id()

    def sources(self) -> list[str]:
        """Return the name of every source in the log, sorted."""
        return self.services.sightings.list_sources()

    def search_sightings(
        self, image: MediaLike, *, face: int | None = None, limit: int | None = None
    ) -> list[SightingMatch]:
        """Return the past sightings of the face in a photo, enrolled or not, most similar first.

        At most the fraction `settings.matching.false_name_rate` of searches returns another
        person's sighting. Only sightings with unexpired faces are searched, and only an audit entry
        is stored.

        Parameters
        ----------
        image : media
        face : int, optional
            Selects a face, counting from 1 at the left. Defaults to the dominant one.
        limit : int, optional

        Raises
        ------
        InputError
            `image` cannot be read, is a video, shows no face, or shows no dominant face.
        UsageError
            `face` or `limit` is out of range, or `image` is a directory with several files.
        """
        search = self.search_photo(image, face=face, limit=limit)
        search.check_face_selected()
        return search.sightings

    def search_photo(
        self, image: MediaLike, *, face: int | None = None, limit: int | None = None
    ) -> PhotoSearch:
        """Search as `search_sightings` does, and also return the photo's faces to choose from.

        If no face is dominant, the result's `face` is None and nothing is searched.
        """
        return self.services.search.search_photo(_expand_single_inputs(image)[0], face, limit)

    def find_earlier_sightings(
        self, name: str | None = None, *, person_id: int | None = None
    ) -> list[SightingMatch]:
        """Return the strangers' sightings that show an enrolled person, most similar first.

        Pass their ids to `assign` to accept them. Raises `NotFoundError` for an unknown person.
        """
        return self.services.search.search_person(name, person_id)

    def strangers(self) -> list[StrangerGroup]:
        """Return the groups of strangers that have an unexpired face, largest first."""
        return self.services.strangers.list_groups()

    def assign(
        self,
        name: str | None,
        sighting_ids: Iterable[int],
        *,
        person_id: int | None = None,
        create_only: bool = False,
        expected: ExpectedState | None = None,
    ) -> IngestResult:
        """Label sightings with `name`, enroll their best faces, and return how many were added.

        Parameters
        ----------
        name : str or None
            A new or an enrolled name. None requires `person_id`.
        sighting_ids : iterable of int
        person_id, create_only : optional
            As for `enroll`.
        expected : ExpectedState, optional
            The state in which the user saw the sightings.

        Raises
        ------
        UsageError
            An id is unknown, or the name is new and no usable face is stored.
        ConflictError
            `person_id`, `create_only` or `expected` does not hold.
        """
        with self._wrap_write():
            return self.services.corrections.assign_sightings(
                name,
                list(sighting_ids),
                person_id=person_id,
                create_only=create_only,
                expected=expected,
            )

    def undo_assign(self, person_id: int, sighting_ids: Iterable[int]) -> None:
        """Undo the naming of strangers' sightings, and remove a person who is left without faces.

        Raises `ConflictError`, and changes nothing, if the result would not be exact.
        """
        with self._wrap_write():
            self.services.corrections.undo_assignment(person_id, list(sighting_ids))

    def correct(self, sighting_id: int) -> bool:
        """Call `correct_sighting`, and return False if only the label changed."""
        return self.correct_sighting(sighting_id) is not CorrectionEffect.NONE

    def correct_sighting(
        self, sighting_id: int, *, expected: ExpectedState | None = None
    ) -> CorrectionEffect:
        """Relabel a sighting as a stranger's, and store its faces as hard negatives of the name.

        Returns the effect on later sightings. Raises `UsageError` if the sighting is unknown or
        already a stranger's, and `ConflictError` if it is not in the state `expected`.
        """
        with self._wrap_write():
            effect = self.services.corrections.correct_sighting(sighting_id, expected)
        self.services.strangers.try_group_remaining_sightings()
        return effect

    def dismiss(
        self,
        sighting_ids: Iterable[int],
        *,
        not_a_face: bool = False,
        expected: ExpectedState | None = None,
    ) -> None:
        """Remove sightings from the groups of strangers.

        With `not_a_face`, they are also hidden from the log and similar detections are
        suppressed. Raises `UsageError` if a sighting is unknown or has a name, and `ConflictError`
        if one is not in the state `expected`.
        """
        with self._wrap_write():
            self.services.corrections.dismiss_sightings(
                list(sighting_ids), not_a_face=not_a_face, expected=expected
            )

    def undo_dismiss(self, sighting_ids: Iterable[int]) -> None:
        """Undo `dismiss`. Raises `ConflictError` if a sighting is not a dismissed stranger's."""
        with self._wrap_write():
            self.services.corrections.undo_dismissal(list(sighting_ids))

    def list_non_faces(self) -> list[NonFace]:
        """Return the dismissals made with `not_a_face`, newest first."""
        return self.services.corrections.list_non_faces()

    def get_non_face_jpeg(self, non_face_id: int) -> bytes:
        """Return the crop of a non-face, or raise `NotFoundError`."""
        return self.services.corrections.get_non_face_jpeg(non_face_id)

    def undo_non_face(self, non_face_id: int) -> int:
        """Stop suppressing a non-face, and return the number of sightings that are restored.

        Raises `NotFoundError` for an unknown id.
        """
        with self._wrap_write():
            return self.services.corrections.undo_non_face(non_face_id)

    # Model

    def learn(self, *files: MediaLike, cluster: ComputeBackend | None = None) -> IngestResult:
        """Train on the unlabeled faces of photos, videos or directories, and rebuild.

        `cluster` is the result of `stream_pca.cluster.connect`. Unreadable files are listed in
        the result's `refused`.
        """
        with self._wrap_write():
            backend = cluster or self.services.backend
            return self.services.unlabeled.ingest_files(_expand_inputs(*files), backend)

    def rebuild(
        self,
        *,
        refit: bool = False,
        features: FeatureChoice | None = None,
        cropped: bool | None = None,
        detector: DetectorLike | None = None,
        embedder: EmbedderLike | None = None,
        cluster: ComputeBackend | None = None,
    ) -> RebuildEvent:
        """Build a new generation, and serve it unless it fails the regression gate.

        Parameters
        ----------
        refit : bool, default False
            Fit the subspace from scratch on the stored faces, instead of updating it.
        features, cropped, detector, embedder : optional
            As for the constructor. A change re-embeds every stored crop, and refits.
        cluster : ComputeBackend, optional
            The result of `stream_pca.cluster.connect`.

        Returns
        -------
        RebuildEvent
            Its `accepted` says whether the new generation is serving.

        Raises
        ------
        UsageError
            `cropped` would change in a store that has faces.
        """
        overrides = PipelineOverrides(features, cropped, detector, embedder)
        self.services.pipelines.register_objects(overrides)
        with self._wrap_write():
            event = self.services.model_loader.convert_store(overrides, cluster)
            return event or self.services.training.rebuild_model(refit=refit, backend=cluster)

    def catch_up(self) -> None:
        """Complete pending erasures, update drift, rebuild if due, and delete expired data."""
        self.services.maintenance.run_maintenance()

    def drift(self) -> DriftSummary:
        """Update the drift monitors, and return their state and the history of generations."""
        self.services.model_loader.repair_generation_summary()
        self.services.drift.try_update_monitors()
        return self.services.drift.get_summary()

    def accept_drift(self, source: str, *, since: datetime | None = None) -> None:
        """Make the recent faces of `source` its drift reference.

        Raises `NotFoundError` if no face has come from `source`, and `ConflictError` if `since`
        is given and is not the start of its active alarm.
        """
        with self._wrap_write():
            self.services.drift.accept_drift(source, since)

    def inspect(self) -> Inspection:
        """Update the drift monitors, and return the data that the report draws.

        A new store whose features are "auto" stays new, and the pretrained model is described.
        """
        if self.services.model_loader.is_feature_choice_pending():
            with TemporaryDirectory() as data, Recognizer(data, features="gradients") as pretrained:
                return pretrained.inspect()
        return self.services.inspection.inspect_model()

    # Alerts

    def list_receivers(self) -> list[ReceiverDetails]:
        """Return the delivery state and the options of each alert receiver."""
        return self.services.alerts.list_receivers()

    def add_receiver(
        self,
        kind: str,
        url: str,
        *,
        only: Collection[str] | None = None,
        include_image: bool | None = None,
    ) -> ReceiverDetails:
        """Store a receiver of `kind` "apprise", "webhook" or "mqtt". Running daemons adopt it.

        The options are those of an entry of `alerts`. Raises `ConflictError` if a receiver has the
        same destination and filter, and `UsageError` for an invalid argument.
        """
        return self.services.alerts.add_receiver(kind, url, only, include_image)

    def remove_receiver(self, key: str) -> None:
        """Remove a stored receiver and discard its backlog, or raise `NotFoundError`."""
        self.services.alerts.remove_receiver(key)

    def send_test_alerts(self, key: str | None = None) -> list[AlertTestResult]:
        """Send a test alert to each receiver, or to the one with `key`.

        A failure is reported in that receiver's result. Raises `UsageError` if there is no
        receiver, and `NotFoundError` for an unknown `key`.
        """
        return self.services.alerts.send_test_alerts(key)

    # Access

    def create_token(self, name: str, role: Role | str) -> CreatedToken:
        """Create a token for the HTTP API. Only the result's `token` holds the secret.

        `role` is "viewer", "operator" or "admin". Raises `ConflictError` if `name` is taken.
        """
        return self.services.tokens.create_token(name, role)

    def list_tokens(self) -> list[AccessToken]:
        """Return the named tokens, sorted by name."""
        return self.services.tokens.list_tokens()

    def revoke_token(self, name: str, *, expected_created_at: float | None = None) -> None:
        """End a token, with its session keys and open streams, or raise `NotFoundError`.

        Raises `ConflictError` if `expected_created_at` is given and is not that of the token.
        """
        self.services.tokens.revoke_token(name, expected_created_at)

    def list_audit_entries(
        self, entry_filter: AuditFilter | None = None, *, limit: int | None = None
    ) -> list[AuditEntry]:
        """Return up to `limit` entries of the audit log that match `entry_filter`, newest first."""
        return self.services.audit.list_entries(entry_filter or AuditFilter(), limit)

    # Sources

    def list_source_settings(self) -> list[SourceEntry]:
        """Return the sources of the settings and then the stored cameras, without secrets."""
        return self.services.sources.list_sources()

    def add_source(self, name: str, url: str, **options: Any) -> SourceEntry:
        """Store a camera, which a running daemon starts to watch. `options` are source settings.

        Raises `ConflictError` if `name` is taken, and `UsageError` if `url` is not a camera's or
        contains `${NAME}`.
        """
        return self.services.sources.add_source(name, url, options)

    def update_source(
        self, source: str, /, *, revision: str | None = None, **changes: Any
    ) -> SourceEntry:
        """Change `name`, `url` or other settings of a stored camera. None resets a setting.

        A `url` without a password keeps the stored one only for the same scheme, host and port.
        Raises `ConflictError` if `revision` is passed and is out of date.
        """
        return self.services.sources.update_source(source, changes, revision)

    def remove_source(self, name: str, *, revision: str | None = None) -> None:
        """Remove a stored camera, but not its sightings. `revision` is as for `update_source`."""
        self.services.sources.remove_source(name, revision)

    def preview_source(
        self,
        name: str | None = None,
        *,
        timeout_s: float = DEFAULT_PREVIEW_TIMEOUT_S,
        **changes: Any,
    ) -> bytes:
        """Return one JPEG of the camera `name` with unsaved `changes`, or of a new `url`.

        Raises `InputError` with the cause if no frame arrives within `timeout_s`.
        """
        return self.services.sources.capture_preview(name, changes, timeout_s)

    # Store

    def status(self) -> StoreStatus:
        """Return the store's counts, threshold and health. A stale threshold is recomputed."""
        self.services.status.update_calibration()
        return self.services.status.get_status()

    def backup(self, file: StrPath) -> None:
        """Write a consistent, verified copy of the store to `file`, also while a daemon runs.

        Raises
        ------
        UsageError
            `file` exists and is not a backup of this store.
        StoreError
            The copy cannot be written, or would replace a backup that is more complete.
        """
        from stream_pca.services.backup import backup_store

        backup_store(self.services.store, self.services.retention, Path(file))

    @staticmethod
    def restore(
        file: StrPath,
        data: StrPath | None = None,
        settings: Settings | None = None,
        *,
        overwrite: bool = False,
    ) -> RestoreResult:
        """Replace a store by a backup, without the people whom that store has forgotten.

        The store keeps its named tokens, stored receivers and audit log, and all sessions end.

        Parameters
        ----------
        file : path
            A backup of this or an earlier release.
        data, settings : optional
            Select the store, as for the constructor.
        overwrite : bool, default False
            Allows replacing a store that is not empty.

        Raises
        ------
        UsageError
            The store is not empty, and `overwrite` is false.
        BusyError
            Another process or `Recognizer` has the store open.
        """
        from stream_pca.services.backup import restore_store

        settings = settings or Settings()
        return restore_store(
            Path(file),
            resolve_data_directory(data, settings),
            settings.database,
            lambda staged_store: ServiceGraph(staged_store, settings).erasure,
            overwrite=overwrite,
        )

    @contextmanager
    def _wrap_write(self) -> Iterator[None]:
        """Delete expired data before the block, and complete pending erasures after it."""
        self.services.retention.try_delete_expired()
        yield
        self.services.erasure.complete_pending_erasures()


def _expand_inputs(*media: MediaLike) -> list[MediaInput]:
    from stream_pca.services.inputs import expand_inputs  # imports numpy and PyAV

    return expand_inputs(media)


def _expand_single_inputs(*media: MediaLike) -> list[MediaInput]:
    from stream_pca.services.inputs import expand_single_inputs

    return expand_single_inputs(*media)
