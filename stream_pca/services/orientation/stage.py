"""Frame processors that correct each frame, and report boxes in the uncorrected frame."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Generic, TypeVar, cast

from stream_pca.recognition.sightings import Decision, FaceLabel, NewSighting
from stream_pca.recognition.stream import StreamProcessor
from stream_pca.records.faces import Track
from stream_pca.records.images import Box, Frame, Region
from stream_pca.services.orientation.replay import LEAD_IN_S, ReplayBuffer
from stream_pca.services.orientation.source import SourceGeometry
from stream_pca.services.video import FrameProcessor
from stream_pca.vision.pipeline import FacePipeline
from stream_pca.vision.tracking.video import VideoTracker

MAX_DEFERRAL_S = 10.0
"""How long a new correction waits for the end of a visit that cannot be replayed."""

MAX_HOLD_S = 2.0
"""How long results wait for the first decision, if the first faces suggest a correction."""

T = TypeVar("T")


P = TypeVar("P", bound=VideoTracker | StreamProcessor)


class CorrectionStage(ABC, Generic[P, T]):
    """Passes corrected frames to a processor. Not thread-safe.

    Frames are processed at once, under the current correction. When the estimate changes, the
    processor is replaced, and the new one receives the frames of the current visit again.

    Parameters
    ----------
    create_processor : callable
        Receives the region in the corrected frame, and the function that maps a box back.
    pipeline : FacePipeline
        Locates faces for the estimate.
    geometry : SourceGeometry

    Attributes
    ----------
    correction : Correction
        The correction that is being applied.
    """

    def __init__(
        self,
        create_processor: Callable[[Region | None, Callable[[Box], Box]], P],
        pipeline: FacePipeline,
        geometry: SourceGeometry,
    ) -> None:
        self._create_processor, self._geometry = create_processor, geometry
        self._estimator = geometry.create_estimator(pipeline)
        self.correction = geometry.configured_correction
        self._processor: P | None = None
        self._frame: Frame | None = None
        self._replay = ReplayBuffer()
        self._held_results: list[T] = []
        self._hold_end_s = self._deferral_end_s = math.inf

    def process_frame(self, frame: Frame, *, is_lagging: bool = False) -> list[T]:
        """Process the next frame as it arrives from the source, and return the results."""
        self._frame = frame
        self._held_results += self._run_processor(frame, is_lagging=is_lagging)
        if estimator := self._estimator:
            now_s, boxes = frame.offset_s, self._list_visible_boxes()
            estimator.observe_frame(frame, lambda: list(map(self._restore_box, boxes)))
            is_recent = now_s - estimator.last_probe_s < LEAD_IN_S
            is_needed = is_recent or (self._replay.covers_visit and not estimator.is_decided)
            self._replay.add_frame(frame, has_faces=bool(boxes), is_needed=is_needed)
            if self._held_results and not estimator.is_decided:
                self._hold_end_s = min(self._hold_end_s, now_s + MAX_HOLD_S)
                if estimator.is_confirming(now_s) and now_s < self._hold_end_s:
                    return []
                estimator.update_correction(frame)
            self._apply_estimate(frame)
        return self._release_results()

    def close(self) -> list[T]:
        """End the open tracks, and return the results. More frames may follow."""
        if self._estimator and self._frame and not self._estimator.is_decided:
            self._estimator.update_correction(self._frame)
            self._apply_estimate(self._frame)
        self._close_processor()
        results = self._release_results()
        self._replay = ReplayBuffer()
        return results

    @abstractmethod
    def _list_visible_boxes(self) -> list[Box]:
        """Return the boxes of the processor's visible faces, in the corrected frame."""

    @abstractmethod
    def _restore_result(self, result: T) -> T:
        """Return `result` with `_restore_box` applied to its boxes."""

    def _restore_box(self, box: Box) -> Box:
        assert self._frame
        return self.correction.restore_box(box, self._frame.width, self._frame.height)

    def _run_processor(self, frame: Frame, *, is_lagging: bool = False) -> list[T]:
        if self._processor is None:
            region = self.correction.correct_region(
                self._geometry.region, frame.width, frame.height
            )
            self._processor = self._create_processor(region, self._restore_box)
        processor = cast(FrameProcessor[T], self._processor)
        results = processor.process_frame(
            self.correction.correct_frame(frame), is_lagging=is_lagging
        )
        return list(map(self._restore_result, results))

    def _close_processor(self) -> None:
        if self._processor:
            results = cast(FrameProcessor[T], self._processor).close()
            self._held_results += map(self._restore_result, results)

    def _release_results(self) -> list[T]:
        results, self._held_results, self._hold_end_s = self._held_results, [], math.inf
        if results:
            self._replay.clear_frames()
        return results

    def _apply_estimate(self, frame: Frame) -> None:
        assert self._estimator
        replay, estimate = self._replay, self._estimator.correction
        if estimate == self.correction:
            self._deferral_end_s = math.inf
            return
        if replay.covers_open_tracks(frame.offset_s):
            self._held_results = []
        else:
            self._deferral_end_s = min(self._deferral_end_s, frame.offset_s + MAX_DEFERRAL_S)
            if replay.is_in_visit and frame.offset_s < self._deferral_end_s:
                return
            self._close_processor()
        self.correction, self._processor = estimate, None
        self._geometry.log_estimate(estimate)
        for each in replay.frames:
            self._held_results += self._run_processor(each)


class CorrectedStreamProcessor(CorrectionStage[StreamProcessor, Decision]):
    """A `StreamProcessor` behind the correction."""

    @property
    def corrected_labels(self) -> list[FaceLabel]:
        """The annotations of the visible faces, in the corrected frame."""
        return self._processor.labels if self._processor else []

    @property
    def labels(self) -> list[FaceLabel]:
        """The annotations of the visible faces, in the frame as it arrived."""
        return [replace(each, box=self._restore_box(each.box)) for each in self.corrected_labels]

    @property
    def has_undecided_face(self) -> bool:
        """See `StreamProcessor.has_undecided_face`."""
        return self._processor is not None and self._processor.has_undecided_face

    def _list_visible_boxes(self) -> list[Box]:
        return [label.box for label in self.corrected_labels]

    def _restore_result(self, result: Decision) -> Decision:
        if isinstance(result, NewSighting):
            return replace(result, box=self._restore_box(result.box))
        return result


class CorrectedTracker(CorrectionStage[VideoTracker, Track]):
    """A `VideoTracker` behind the correction. Track ids restart when the correction changes."""

    def _list_visible_boxes(self) -> list[Box]:
        tracks = self._processor.tracks if self._processor else []
        return [track.box for track in tracks if track.is_visible]

    def _restore_result(self, result: Track) -> Track:
        observations = tuple(
            replace(each, face=replace(each.face, box=self._restore_box(each.face.box)))
            for each in result.observations
        )
        return replace(result, box=self._restore_box(result.box), observations=observations)
