"""The settings of one source's files."""

from collections.abc import Callable
from dataclasses import dataclass, field
from threading import Event as StopEvent

from stream_pca.recognition.file_runs import FileRun
from stream_pca.records.capture import CaptureTime, TimeSource
from stream_pca.schemas.events import Sighting
from stream_pca.services.ingestion.annotation import AnnotatedVideoWriter
from stream_pca.services.ingestion.capture_time import read_capture_time
from stream_pca.services.ingestion.content_keys import resolve_content_key
from stream_pca.services.inputs import MediaInput
from stream_pca.services.orientation.source import SourceGeometry
from stream_pca.sources import Video
from stream_pca.storage import Store


@dataclass(frozen=True)
class IngestOptions:
    """How to process the files of one source."""

    source: str
    geometry: SourceGeometry | None = None
    writer: AnnotatedVideoWriter | None = None
    stop_event: StopEvent = field(default_factory=StopEvent)
    """Once it is set, the open tracks of a video are ended and the remaining frames are skipped."""
    start_time: float | None = None
    """Overrides the capture time of the file, in seconds since the epoch."""
    report_repeat: Callable[[Sighting, int], None] = lambda *_: None
    """See `FileRun`."""

    def create_file_run(
        self, store: Store, media: MediaInput, video: Video | None, now: float
    ) -> FileRun:
        """Read the capture time and the content key of `media`. `video` is None for a photo."""
        if self.start_time is None:
            capture = read_capture_time(media, video, now)
        else:
            capture = CaptureTime(self.start_time, TimeSource.START)
        return FileRun(*resolve_content_key(store, media), capture, self.report_repeat)
