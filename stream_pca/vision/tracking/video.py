"""The per-frame loop: schedule, detect, analyze and track."""

from collections.abc import Collection, Sequence

from stream_pca.records.faces import Face, Track
from stream_pca.records.images import Frame, Region
from stream_pca.vision.analyzer import FaceAnalyzer
from stream_pca.vision.detectors.base import Detector, FramedDetection
from stream_pca.vision.geometry import is_in_region
from stream_pca.vision.temporal import FrameHistory
from stream_pca.vision.tracking.scheduler import DetectionScheduler
from stream_pca.vision.tracking.tracker import Tracker


class VideoTracker:
    """Converts the frames of one source to tracks. Not thread-safe.

    Parameters
    ----------
    detector : Detector
    analyzer : FaceAnalyzer
    min_size_px : int
        The side of the smallest face to detect.
    region : Region, optional
        A track starts only with its center in this region, and is then followed beyond it.
    is_live : bool, default=False
        See `Tracker`.

    Attributes
    ----------
    was_admitted : bool
        Whether the last frame was processed. A skipped frame changes no track.
    """

    def __init__(
        self,
        detector: Detector,
        analyzer: FaceAnalyzer,
        min_size_px: int,
        region: Region | None = None,
        *,
        is_live: bool = False,
    ) -> None:
        self._detector, self._analyzer, self._min_size_px = detector, analyzer, min_size_px
        self.was_admitted = False
        self._history, self._region = FrameHistory(), region
        self._tracker = Tracker(min_size_px, is_live=is_live)
        self._scheduler = DetectionScheduler(self._tracker, min_size_px, region)

    @property
    def tracks(self) -> list[Track]:
        """The confirmed tracks that have not ended."""
        return self._tracker.tracks

    @property
    def has_unconfirmed_face(self) -> bool:
        """Whether the last frame was processed, and shows a face whose track is not confirmed."""
        return self.was_admitted and self._tracker.has_unconfirmed_face

    def process_frame(self, frame: Frame, *, is_lagging: bool = False) -> list[Track]:
        """Process the next frame.

        Parameters
        ----------
        frame : Frame
        is_lagging : bool, default=False
            Whether frames before this one were dropped because processing was too slow.

        Returns
        -------
        list of Track
            The tracks that ended with this frame.

        Raises
        ------
        ModelError
            If a user's detector fails. The tracks remain valid, and processing can continue.
        """
        self._history.add_frame(frame)
        self.was_admitted = self._scheduler.admit_frame(frame.offset_s, is_lagging=is_lagging)
        if not self.was_admitted:
            return []
        self._tracker.predict_tracks(frame)
        detections = self._detect_faces(frame)

        def get_face(index: int) -> Face:
            earlier = self._history.iterate_earlier_images(frame)
            return self._analyzer.analyze_detection(frame.get_color(), detections[index], earlier)

        def may_start_track(index: int) -> bool:
            return is_in_region(detections[index].box, self._region, frame.width, frame.height)

        boxes = [each.rotated_box for each in detections]
        return self._tracker.update_tracks(frame, boxes, get_face, may_start_track)

    def set_decided_tracks(self, track_ids: Collection[int]) -> None:
        """See `Tracker.set_decided_tracks`."""
        self._tracker.set_decided_tracks(track_ids)

    def close(self) -> list[Track]:
        """End all tracks, as at the end of the source, and return the confirmed ones."""
        return self._tracker.close()

    def _detect_faces(self, frame: Frame) -> Sequence[FramedDetection]:
        if not (plan := self._scheduler.plan_search(frame)):
            return ()
        result = self._detector.detect_in_frame(frame, self._min_size_px, plan)
        if plan.areas and not result.may_contain_face:
            self._scheduler.cancel_passes()
        return result.detections
