"""Decides which frames are processed and where they need detection, to minimize its cost."""

import math
from itertools import count

from stream_pca.records.images import Box, Frame, Region
from stream_pca.vision.detectors.base import SearchPlan
from stream_pca.vision.geometry import get_region_bounds
from stream_pca.vision.imaging import slice_box
from stream_pca.vision.tracking.motion import PASSES_PER_CHANGE, MotionGate
from stream_pca.vision.tracking.tracker import Tracker

MIN_STEP_S = 0.06
"""A frame that follows the last processed frame sooner is skipped."""

PASS_INTERVAL_S = 0.33
"""Between passes for new faces, so that a face that is visible for a second gets three."""

MIN_STEPS_PER_PASS = 4
"""While processing lags and a face is tracked. A pass costs several times as much as tracking a
face, so making up for missed passes would leave too few observations to identify anybody."""

REGION_MARGIN_FRACTION = 0.25
"""Of the shorter side of the frame. A face whose center is in the region can extend beyond it."""


class DetectionScheduler:
    """Schedules detection for one source. Not thread-safe.

    Parameters
    ----------
    tracker : Tracker
        Supplies the positions of the tracked faces.
    min_size_px : int
        The side of the smallest face.
    region : Region or None
        The part of the frame to search for new faces.
    """

    def __init__(self, tracker: Tracker, min_size_px: int, region: Region | None) -> None:
        self._tracker, self._region = tracker, region
        self._motion_gate = MotionGate(min_size_px)
        self._pass_indices = count()
        self._last_step_s, self._since_pass_s = -math.inf, 0.0

    def admit_frame(self, offset_s: float, *, is_lagging: bool) -> bool:
        """Return whether to process the frame at `offset_s`, and advance the schedule if so."""
        step_s = offset_s - self._last_step_s
        if step_s < MIN_STEP_S:
            return False
        # With no motion in the scene, there is no work between passes.
        is_idle = step_s < math.inf and self._motion_gate.is_idle and self._tracker.is_static
        if is_idle and step_s < PASS_INTERVAL_S:
            return False
        self._last_step_s = offset_s
        if is_lagging:
            is_busy = not is_idle and self._tracker.reliable_boxes
            step_s = min(step_s, PASS_INTERVAL_S / (MIN_STEPS_PER_PASS if is_busy else 1))
        self._since_pass_s += step_s
        return True

    def plan_search(self, frame: Frame) -> SearchPlan | None:
        """Return where an admitted `frame` needs detection, or None if it needs none."""
        proposals = self._tracker.request_detections(frame)
        pass_indices = self._allocate_passes()
        areas = self._select_areas(frame, len(pass_indices)) if pass_indices else []
        if not (proposals or areas):
            return None
        tracked_boxes = self._tracker.reliable_boxes
        return SearchPlan(proposals, areas, pass_indices, tracked_boxes)

    def cancel_passes(self) -> None:
        """Record that the last plan's areas contain no face, and need no pass until they change."""
        self._motion_gate.cancel_passes()

    def _allocate_passes(self) -> list[int]:
        if self._since_pass_s < PASS_INTERVAL_S:
            return []
        # At a low frame rate, one frame may be the only one of a face, so it gets several passes.
        due_count = 1 if self._since_pass_s == math.inf else self._since_pass_s / PASS_INTERVAL_S
        self._since_pass_s = 0.0
        return [next(self._pass_indices) for _ in range(min(int(due_count), PASSES_PER_CHANGE))]

    def _select_areas(self, frame: Frame, pass_count: int) -> list[Box]:
        margin_px = REGION_MARGIN_FRACTION * min(frame.width, frame.height)
        bounds = get_region_bounds(self._region, frame.width, frame.height, margin_px)
        areas = self._motion_gate.select_areas(slice_box(frame.get_gray(), bounds), pass_count)
        return [Box(bounds.x + x, bounds.y + y, w, h) for x, y, w, h in areas]
