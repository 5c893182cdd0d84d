"""The workers of file sources, directory sources and the enrollment directory."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Literal

from stream_pca.daemon.loops import log_failure, run_periodically
from stream_pca.daemon.repeats import RepeatQueue
from stream_pca.daemon.sources import Source, SourceKind
from stream_pca.records.results import FileDiagnostic
from stream_pca.services.ingestion.annotation import AnnotatedVideoWriter
from stream_pca.services.ingestion.directory_queue import DirectoryIngestQueue
from stream_pca.services.ingestion.options import IngestOptions
from stream_pca.services.ingestion.service import DeferWrite, IngestionService
from stream_pca.services.inputs import MediaInput
from stream_pca.services.orientation.source import SourceGeometry

if TYPE_CHECKING:  # only a daemon with an enrollment directory imports it
    from stream_pca.services.enrollment.service import EnrollmentService

log = logging.getLogger(__name__)

POLL_INTERVAL_S = 0.15


class FileWorker:
    """Each method blocks until its work ends or `stop_event` is set.

    With `once`, a directory ends when its current files are processed, and no error is retried.
    `start_time` overrides the capture time of the only source.

    Attributes
    ----------
    repeats : RepeatQueue
        The sightings that earlier runs of the files stored.
    failure_count : int
        The number of files and directories that could not be processed.
    enrollment_ready : threading.Event
        Set when the initial files of the enrollment directory are enrolled. Sources wait for it.
    """

    def __init__(
        self,
        ingestion: IngestionService,
        create_queue: Callable[[Path, Literal["watch", "enroll"]], DirectoryIngestQueue],
        defer_write: DeferWrite,
        stop_event: Event,
        *,
        once: bool,
        start_time: float | None = None,
    ) -> None:
        self._ingestion, self._create_queue = ingestion, create_queue
        self._defer_write = None if once else defer_write
        self._stop_event, self._once = stop_event, once
        self._start_time = start_time
        self.repeats = RepeatQueue()
        self.failure_count = 0
        self.enrollment_ready = Event()

    def process_sources(
        self, sources: Sequence[Source], writer: AnnotatedVideoWriter | None = None
    ) -> None:
        """Process the file and directory `sources` sequentially."""
        self.enrollment_ready.wait()
        for source in sources:
            if self._stop_event.is_set():
                return
            geometry = SourceGeometry.from_settings(source.name, source.settings)
            options = IngestOptions(
                source.name,
                geometry,
                writer,
                self._stop_event,
                self._start_time,
                self.repeats.add_repeat,
            )
            if source.kind is SourceKind.DIRECTORY:
                self._watch_directory(source.path, options)
            else:
                self._process_file(MediaInput.from_path(source.path), options)

    def watch_enrollment_directory(
        self, enrollment: EnrollmentService, directory: Path, sources_ended: Event
    ) -> None:
        """Enroll the files that arrive in `directory`, until `sources_ended` is set."""
        queue = self._create_queue(directory, "enroll")

        def enroll_pending_files() -> bool:
            for result in queue.enroll_pending_files(enrollment):
                if result.added:
                    log.info("Enrolled %d new face(s) of %s", result.added, result.name)
                for hint in result.hints:
                    log.warning("%s: %s", hint.file, hint.message)
                self._report_errors(result.refused)
                if self._stop_event.is_set():
                    break
            if queue.is_drained:
                self.enrollment_ready.set()
            return sources_ended.is_set() or (self._once and queue.is_drained)

        try:
            self._poll_until_done(str(directory), enroll_pending_files)
        finally:
            self.enrollment_ready.set()

    def _process_file(self, media: MediaInput, options: IngestOptions) -> None:
        """Unlike the files of a directory, a file source is processed again in every run."""
        try:
            list(self._ingestion.ingest_file(media, options))
        except Exception as error:
            log_failure(media.label, error)
            self.failure_count += 1

    def _watch_directory(self, directory: Path, options: IngestOptions) -> None:
        queue = self._create_queue(directory, "watch")

        def ingest_pending_files() -> bool:
            results = self._ingestion.ingest_pending_files(queue, options, self._defer_write)
            self._report_errors(each for each in results if isinstance(each, FileDiagnostic))
            return self._once and queue.is_drained

        self._poll_until_done(options.source, ingest_pending_files)
        if self._once and queue.is_drained and not queue.removed_count:
            log.info("%s: no new photo or video. Each file is processed only once", options.source)

    def _poll_until_done(self, name: str, step: Callable[[], bool]) -> None:
        if not run_periodically(
            name, step, self._stop_event, POLL_INTERVAL_S, should_give_up=lambda: self._once
        ):
            self.failure_count += 1

    def _report_errors(self, errors: Iterable[FileDiagnostic]) -> None:
        for error in errors:
            log.error("%s: %s", error.file, error.message)
            self.failure_count += 1
