"""The worker of one camera: frame processing, health events and the preview."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from threading import Condition, Event
from typing import Protocol, Self

from stream_pca.daemon.frame_pool import FramePool
from stream_pca.daemon.health_events import HealthReporter
from stream_pca.daemon.loops import run_periodically
from stream_pca.daemon.sources import Source
from stream_pca.daemon.write_queue import WriteBehindQueue
from stream_pca.recognition.sightings import FaceLabel
from stream_pca.records.images import Frame, Region
from stream_pca.services.ingestion.drawing import draw_labels
from stream_pca.services.ingestion.service import IngestionService
from stream_pca.services.orientation.source import SourceGeometry
from stream_pca.services.orientation.stage import CorrectedStreamProcessor
from stream_pca.services.previews import encode_preview
from stream_pca.sources import Camera, CameraHealth
from stream_pca.vision.orientation.correction import NO_CORRECTION, Correction
from stream_pca.vision.tracking.state import LOST_TRACK_TIMEOUT_S

FRAME_TIMEOUT_S = 0.25

_frame_ids = count(1)
"""Shared by all workers, so that a camera that is restarted repeats no id."""


@dataclass(frozen=True)
class Preview:
    """A processed frame. `labels` and `region` refer to `frame`."""

    frame_id: int
    arrival_s: float
    """A value of `time.monotonic`."""
    frame: Frame
    labels: list[FaceLabel]
    region: Region | None

    def apply_correction(self, correction: Correction, labels: list[FaceLabel]) -> Self:
        """Return the corrected preview. `labels` refer to the corrected frame."""
        region = correction.correct_region(self.region, self.frame.width, self.frame.height)
        frame = correction.correct_frame(self.frame)
        return replace(self, frame=frame, labels=labels, region=region)


class LiveWorker(Protocol):
    """What the daemon and the API use of a source that has a connection state."""

    lag_s: float
    correction: Correction

    def run(self, stop_event: Event, pool: FramePool) -> None: ...

    def get_health(self) -> CameraHealth: ...

    def reset_reported_health(self) -> None: ...


class CameraWorker:
    """Converts a camera's frames to queued decisions. One thread calls `run`; any calls the rest.

    Attributes
    ----------
    name : str
    lag_s : float
        The time from the arrival of the last processed frame to the decision on it.
    correction : Correction
        The rotation and the aspect ratio that are applied, whether configured or estimated.
    """

    def __init__(
        self,
        source: Source,
        ingestion: IngestionService,
        write_queue: WriteBehindQueue,
        clock: Callable[[], float],
    ) -> None:
        self.name, self.lag_s = source.name, 0.0
        self._write_queue = write_queue
        self._health_reporter = HealthReporter(source.name, write_queue, clock)
        self._camera = Camera.from_settings(source.settings)
        geometry = SourceGeometry.from_settings(source.name, source.settings)
        self.correction, self._region = geometry.configured_correction, geometry.region
        self._create_processor = partial(ingestion.create_stream_processor, source.name, geometry)
        self._processor: CorrectedStreamProcessor | None = None
        self._dropped_count = 0
        self._preview_ready = Condition()
        self._previews: dict[bool, Preview] = {}
        """The last frame, by whether it is corrected."""

    def get_health(self) -> CameraHealth:
        """Return the connection state and the frame counters."""
        return self._camera.get_health()

    def run(self, stop_event: Event, pool: FramePool) -> None:
        """Process frames until `stop_event` is set, and then end the open tracks.

        If `pool` is overloaded, a camera that shows an undecided face has priority. Its person
        might otherwise leave before the second observation.
        """

        def process_next_frame() -> None:
            self._camera.wait_for_frame(FRAME_TIMEOUT_S)
            is_urgent = self._processor is not None and self._processor.has_undecided_face
            pool.run_task(self._process_latest_frame, is_urgent=is_urgent)

        self._camera.start()
        try:
            run_periodically(self.name, process_next_frame, stop_event, interval_s=0)
            if self._processor:
                self._write_queue.add_decisions(self._processor.close())
        finally:
            self._camera.stop()

    def wait_for_preview(
        self, after_id: int | None = None, *, is_corrected: bool = True, timeout_s: float = 1.0
    ) -> Preview | None:
        """Return the last processed frame, or None if there is none or the camera is stalled.

        If its id is `after_id`, first wait up to `timeout_s` for another frame. None always waits.
        """

        def get_frame_id() -> int | None:
            return self._previews[True].frame_id if self._previews else None

        with self._preview_ready:
            known_ids = None, get_frame_id() if after_id is None else after_id
            is_new = self._preview_ready.wait_for(
                lambda: get_frame_id() not in known_ids, timeout_s
            )
            preview = self._previews.get(is_corrected)
        health = self.get_health()
        return preview if (is_new or health.healthy) and not health.is_stalled else None

    def render_preview(self, timeout_s: float = 1.0) -> bytes | None:
        """Return the result of `wait_for_preview` as an annotated JPEG, drawn in this thread."""
        preview = self.wait_for_preview(timeout_s=timeout_s)
        if preview is None:
            return None
        return encode_preview(draw_labels(preview.frame.get_color(), preview.labels))

    def reset_reported_health(self) -> None:
        """Cause a new health event, because the last one in the log is out of date."""
        self._health_reporter.reset()

    def _process_latest_frame(self) -> None:
        frame = self._camera.pop_frame()
        health = self.get_health()
        self._health_reporter.report_change(health)
        # An exception discards the processor, so that its state cannot cause the error again.
        processor, self._processor = self._processor or self._create_processor(), None
        if frame is not None:
            is_lagging = health.dropped_count > self._dropped_count
            self._dropped_count = health.dropped_count
            self._write_queue.add_decisions(processor.process_frame(frame, is_lagging=is_lagging))
            arrival_s = self._camera.start_time_s + frame.offset_s
            self.lag_s, self.correction = time.monotonic() - arrival_s, processor.correction
            self._publish_preview(frame, arrival_s, processor)
        elif not health.healthy or (health.last_frame_age_s or 0) > LOST_TRACK_TIMEOUT_S:
            # The next frame would end the tracks too, but a slow camera sends it much later.
            self._write_queue.add_decisions(processor.close())
        self._processor = processor

    def _publish_preview(
        self, frame: Frame, arrival_s: float, processor: CorrectedStreamProcessor
    ) -> None:
        """Only references are kept. Pixels are converted in the thread of a request."""
        preview = Preview(next(_frame_ids), arrival_s, frame, processor.labels, self._region)
        corrected = preview
        if self.correction != NO_CORRECTION:
            corrected = preview.apply_correction(self.correction, processor.corrected_labels)
        with self._preview_ready:
            self._previews = {False: preview, True: corrected}
            self._preview_ready.notify_all()
