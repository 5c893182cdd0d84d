"""Recognition in photo and video files, and recording of the sightings."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import TypeAlias

from stream_pca.errors import InputError, StoreError
from stream_pca.recognition.file_runs import FileRun
from stream_pca.recognition.sightings import CaptureInfo, Decision, NewSighting
from stream_pca.recognition.stream import StreamProcessor
from stream_pca.records.capture import TimeSource
from stream_pca.records.images import Box, Frame, Region
from stream_pca.records.results import FileDiagnostic
from stream_pca.records.store import StrPath
from stream_pca.schemas.events import Event
from stream_pca.services.compute import ComputeBackend
from stream_pca.services.ingestion.annotation import (
    LAST_FRAME_DURATION_S,
    AnnotatedVideoWriter,
    check_output_path,
)
from stream_pca.services.ingestion.capture_time import convert_start_time
from stream_pca.services.ingestion.directory_queue import DirectoryIngestQueue
from stream_pca.services.ingestion.options import IngestOptions
from stream_pca.services.ingestion.photo import create_photo_sightings
from stream_pca.services.inputs import MediaInput, wrap_input_errors
from stream_pca.services.model.cache import ModelCache
from stream_pca.services.model.loader import ModelLoader
from stream_pca.services.orientation.source import SourceGeometry
from stream_pca.services.orientation.stage import CorrectedStreamProcessor
from stream_pca.services.progress import ProgressCallback, iterate_with_progress
from stream_pca.services.recording import RecordingService, TransactionHook
from stream_pca.services.video import TrackingStep, track_video
from stream_pca.settings.model import SightingSettings
from stream_pca.sources import Video
from stream_pca.storage import Store
from stream_pca.vision.cache import PipelineCache

REFRESH_INTERVAL_FRAMES = 200
"""How often a video polls for the changes of other processes. Those of this process apply from the
next frame. The interval is counted in frames, so results do not depend on the processing speed."""

DeferWrite: TypeAlias = Callable[[Sequence[Decision], TransactionHook], None]


@dataclass(frozen=True, eq=False)
class IngestionService:
    """Converts files to stored sightings, and creates the stream processors of cameras."""

    store: Store
    settings: SightingSettings
    model_cache: ModelCache
    model_loader: ModelLoader
    pipelines: PipelineCache
    recording: RecordingService
    backend: ComputeBackend
    clock: Callable[[], float]
    progress: ProgressCallback

    def create_stream_processor(
        self,
        source: str,
        geometry: SourceGeometry | None = None,
        file: str | None = None,
        capture: CaptureInfo | None = None,
    ) -> CorrectedStreamProcessor:
        """Return a stream processor on the current model, which must be loaded."""
        get_snapshot, pipelines = self.model_cache.get_snapshot, self.pipelines

        def create_processor(
            region: Region | None, restore_box: Callable[[Box], Box]
        ) -> StreamProcessor:
            return StreamProcessor(
                get_snapshot,
                pipelines,
                self.settings,
                self.clock,
                source,
                region,
                file,
                restore_box,
                capture,
            )

        pipeline = pipelines.get_pipeline(get_snapshot().pipeline_config)
        geometry = geometry or SourceGeometry(file or source)
        return CorrectedStreamProcessor(create_processor, pipeline, geometry)

    def ingest_files(
        self,
        inputs: Sequence[MediaInput],
        source: str | None,
        annotate: StrPath | None,
        start: datetime | None = None,
    ) -> Iterator[Event]:
        """Record and yield the sightings of each input in turn.

        Parameters
        ----------
        inputs : sequence of MediaInput
        source : str or None
            The source name. None uses the label of each input.
        annotate : path or None
            The annotated video to write.
        start : datetime, optional
            The capture time of the only input.

        Raises
        ------
        InputError
            At the first unreadable input.
        UsageError
            If `annotate` cannot be written, or would overwrite an input, or if `start` is invalid.
        """
        start_time = convert_start_time(start, len(inputs), self.clock())
        if annotate:
            paths = (each.content for each in inputs if isinstance(each.content, Path))
            check_output_path(Path(annotate), paths)
        with closing(AnnotatedVideoWriter(Path(annotate))) if annotate else nullcontext() as writer:
            for media in inputs:
                options = IngestOptions(source or media.label, writer=writer, start_time=start_time)
                try:
                    yield from self.ingest_file(media, options)
                except InputError as error:
                    raise InputError(f"{media.label}: {error}") from None

    def ingest_file(self, media: MediaInput, options: IngestOptions) -> Iterator[Event]:
        """Record and yield each sighting of `media` as soon as it is decided.

        Raises `InputError` if `media` is unreadable; for a truncated video, after its sightings.
        """
        for decisions in self._iterate_decisions(media, options):
            yield from self.recording.record_decisions(decisions)

    def ingest_frames(self, frames: Iterable[Frame], source: str) -> Iterator[Event]:
        """Record and yield each sighting of `frames` as soon as it is decided.

        The sightings have an `offset_s` and no `file`. An exception of `frames` propagates.
        """
        for step in self._track_frames(frames, source, IngestOptions(source)):
            sightings = (
                replace(each, file=None) if isinstance(each, NewSighting) else each
                for each in step.results
            )
            if step.results:
                yield from self.recording.record_decisions(list(sightings))

    def ingest_batch(
        self, source: str, inputs: Sequence[MediaInput], description: str
    ) -> list[Event]:
        """Process `inputs` in parallel, and record their sightings in order in one transaction.

        `description` labels the progress. Raises `InputError` if an input is unreadable.
        """
        decisions = []
        for file_decisions, error in self._map_inputs(inputs, IngestOptions(source), description):
            if error:
                raise InputError(f"{error.file}: {error.message}")
            decisions += file_decisions
        return self.recording.record_decisions(decisions)

    def ingest_pending_files(
        self,
        queue: DirectoryIngestQueue,
        options: IngestOptions,
        defer_write: DeferWrite | None = None,
    ) -> Iterator[Event | FileDiagnostic]:
        """Process the pending files of `queue`, and yield their events and errors.

        One transaction stores the sightings of a file and marks the file as processed. If it
        fails, `defer_write` receives both writes, so that alerts are still sent. Without
        `defer_write`, the `StoreError` is raised and the file stays pending.
        """
        if not (paths := queue.poll_files()):
            return
        results = self._map_inputs(list(map(MediaInput.from_path, paths)), options, options.source)
        for path, (decisions, error) in zip(paths, results, strict=True):
            if options.stop_event.is_set():  # The result may be partial, so the file stays pending.
                return
            if queue.has_changed(path):
                queue.remove_file(path)
                continue
            was_read = bool(decisions) or not error
            mark_processed = partial(queue.mark_processed, path, was_read=was_read)
            try:
                events = self.recording.record_decisions(decisions, mark_processed)
            except StoreError:
                if defer_write is None:
                    raise
                events = []
                if was_read:
                    defer_write(decisions, queue.create_processed_hook(path))
            queue.remove_file(path)
            yield from events
            if error:
                yield error

    def _map_inputs(
        self, inputs: Sequence[MediaInput], options: IngestOptions, description: str
    ) -> Iterator[tuple[list[Decision], FileDiagnostic | None]]:
        def collect_decisions(media: MediaInput) -> tuple[list[Decision], FileDiagnostic | None]:
            collected: list[Decision] = []
            try:
                for decisions in self._iterate_decisions(media, options):
                    collected += decisions
            except InputError as error:
                return collected, FileDiagnostic(media.label, str(error))
            return collected, None

        if options.writer:  # The annotated video needs the frames in order.
            results: Iterator[tuple[list[Decision], FileDiagnostic | None]]
            results = map(collect_decisions, inputs)
        else:
            results = self.backend.map_items(collect_decisions, inputs)
        return iterate_with_progress(self.progress, description, results, len(inputs))

    def _iterate_decisions(
        self, media: MediaInput, options: IngestOptions
    ) -> Iterator[list[Decision]]:
        with wrap_input_errors(media):
            content = media.open()
            if options.writer:
                options.writer.start_segment()
            if isinstance(content, Video):
                with content:
                    run = options.create_file_run(self.store, media, content, self.clock())
                    for decisions in self._process_video(content, media.label, options, run):
                        yield [
                            replace(each, file_run=run) if isinstance(each, NewSighting) else each
                            for each in decisions
                        ]
            else:
                snapshot, pipeline = self.model_loader.ensure_model_loaded()
                yield create_photo_sightings(
                    self.store, snapshot, pipeline, content, media, options, self.clock()
                )

    def _process_video(
        self, video: Video, file: str, options: IngestOptions, run: FileRun
    ) -> Iterator[list[Decision]]:
        time, source = run.capture
        capture = CaptureInfo(time, source.value, joins_files=source.precedes(TimeSource.MODIFIED))
        frames = video.iterate_frames(decimate=options.writer is None)
        frames = takewhile(lambda _: not options.stop_event.is_set(), frames)
        try:
            steps = self._track_frames(frames, file, options, capture)
            for frame_count, step in enumerate(steps, 1):
                if step.results:
                    yield step.results
                if frame_count % REFRESH_INTERVAL_FRAMES == 0 and video.duration_s:
                    self.progress(file, step.frame.offset_s, video.duration_s)
        finally:
            self.progress(file, 1, 1)

    def _track_frames(
        self,
        frames: Iterable[Frame],
        file: str,
        options: IngestOptions,
        capture: CaptureInfo | None = None,
    ) -> Iterator[TrackingStep[Decision]]:
        self.model_loader.ensure_model_loaded()
        processor = self.create_stream_processor(options.source, options.geometry, file, capture)
        for frame_count, step in enumerate(track_video(frames, processor), 1):
            yield step
            if options.writer and not step.is_final:
                image, offset_s = step.frame.get_color(), step.frame.offset_s
                options.writer.write_frame(image, processor.labels, offset_s, LAST_FRAME_DURATION_S)
            if frame_count % REFRESH_INTERVAL_FRAMES == 0:
                self.model_loader.ensure_snapshot_loaded()
