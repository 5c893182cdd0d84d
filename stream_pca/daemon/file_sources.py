"""The finite sources, the watched directories and the enrollment directory of a daemon."""

from contextlib import ExitStack, closing
from datetime import datetime
from functools import partial
from pathlib import Path
from threading import Event, Thread

from stream_pca.composition import ServiceGraph
from stream_pca.daemon.files import FileWorker
from stream_pca.daemon.loops import start_thread
from stream_pca.daemon.selection import SourceSelection
from stream_pca.daemon.sources import Source, SourceKind
from stream_pca.daemon.write_queue import WriteBehindQueue
from stream_pca.errors import UsageError
from stream_pca.records.store import StrPath
from stream_pca.services.ingestion.annotation import AnnotatedVideoWriter, check_output_path
from stream_pca.services.ingestion.capture_time import convert_start_time
from stream_pca.services.ingestion.directory_queue import DirectoryIngestQueue


class FileSources:
    """Finite sources are processed sequentially. Each watched directory has its own worker.

    `Daemon` describes the keyword parameters, and raises the `UsageError` of an invalid one.

    Attributes
    ----------
    enroll_directory : Path or None
    repeats : RepeatQueue
    finite_sources_ended : threading.Event
    """

    def __init__(
        self,
        services: ServiceGraph,
        selection: SourceSelection,
        write_queue: WriteBehindQueue,
        stop_event: Event,
        *,
        enroll: StrPath | None,
        once: bool,
        annotate: StrPath | None,
        start: datetime | None,
    ) -> None:
        self._training, self._erasure = services.training, services.erasure
        self._finite_sources = list(filter(selection.is_finite, selection.initial.sources))
        self._runs_until_stopped = selection.runs_until_stopped
        self.enroll_directory = Path(enroll) if enroll else None
        self._enrollment = services.enrollment if enroll else None
        self._annotate_path = Path(annotate) if annotate else None
        self._check_arguments()

        store, clock = services.store, services.clock
        self._create_worker = partial(
            FileWorker,
            services.ingestion,
            partial(DirectoryIngestQueue, store, services.retention, clock, once=once),
            write_queue.defer_file,
            once=once,
        )
        file_count = sum(each.kind is SourceKind.FILE for each in self._finite_sources)
        has_only_files = file_count == len(self._finite_sources) and not self._runs_until_stopped
        start_time = convert_start_time(start, file_count if has_only_files else 0, clock())
        self._main_worker = self._create_worker(stop_event, start_time=start_time)
        self._workers, self.repeats = [self._main_worker], self._main_worker.repeats
        self.finite_sources_ended, self._rebuild_deferral = Event(), ExitStack()
        self._writer: AnnotatedVideoWriter | None = None

    @property
    def failure_count(self) -> int:
        """The number of files and directories that could not be processed."""
        return sum(worker.failure_count for worker in self._workers)

    def defer_rebuilds(self, resources: ExitStack) -> None:
        """Keep one model until the finite sources have ended, or `resources` is closed."""
        if self._finite_sources:
            resources.enter_context(self._rebuild_deferral)
            self._rebuild_deferral.enter_context(self._training.defer_rebuilds())
            # An erasure's refit must not be published in the middle of a file.
            self._erasure.complete_pending_erasures()

    def open_annotated_video(self, resources: ExitStack) -> None:
        """Create the annotated video, if one is requested. `resources` closes it."""
        if self._annotate_path:
            writer = AnnotatedVideoWriter(self._annotate_path)
            self._writer = resources.enter_context(closing(writer))

    def start_threads(self, sources_ended: Event) -> Thread:
        """Start enrolling until `sources_ended` is set. Return the thread of the finite sources."""
        worker = self._main_worker
        if self._enrollment and self.enroll_directory:
            arguments = self._enrollment, self.enroll_directory, sources_ended
            start_thread("enrollment", partial(worker.watch_enrollment_directory, *arguments))
        else:
            worker.enrollment_ready.set()
        return start_thread("files", self._process_finite_sources)

    def watch_directory(self, source: Source, stop_event: Event) -> None:
        """Process the files that arrive in `source`, until `stop_event` is set."""
        worker = self._create_worker(stop_event)
        worker.enrollment_ready, worker.repeats = self._main_worker.enrollment_ready, self.repeats
        self._workers.append(worker)
        worker.process_sources([source])

    def _check_arguments(self) -> None:
        if self.enroll_directory and not self.enroll_directory.is_dir():
            raise UsageError(f"enroll={self.enroll_directory} is not a directory")
        if self._annotate_path:
            if self._runs_until_stopped or not self._finite_sources:
                raise UsageError("only files, and directories with --once, can be annotated")
            check_output_path(self._annotate_path, [each.path for each in self._finite_sources])

    def _process_finite_sources(self) -> None:
        try:
            if self._finite_sources or not self._runs_until_stopped:
                self._main_worker.process_sources(self._finite_sources, self._writer)
        finally:
            self._rebuild_deferral.close()
            self.finite_sources_ended.set()
