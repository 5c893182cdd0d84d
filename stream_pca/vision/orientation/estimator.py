"""Schedules the face measurements of one source, at a cost that decays with time."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain, cycle
from typing import NamedTuple

from stream_pca.records.images import Box, Frame, Region
from stream_pca.vision.geometry import clip_box, get_region_bounds
from stream_pca.vision.imaging import slice_box
from stream_pca.vision.orientation.consensus import (
    ROLL_TOLERANCE_DEGREES,
    SUSPECT_SIZE_TOLERANCE,
    select_aspect_ratio,
    select_rotation,
)
from stream_pca.vision.orientation.correction import Correction, subtract_angles
from stream_pca.vision.orientation.measurement import FaceGeometry, FaceLocator, measure_area
from stream_pca.vision.tracking.motion import MotionGate

QUARTER_TURN_GUESSES = (FaceGeometry(90), FaceGeometry(270), FaceGeometry(180))
SQUEEZE_GUESSES = (FaceGeometry(0, 0.5), FaceGeometry(0, -0.5))
TILT_GUESSES = tuple(map(FaceGeometry, (35, 325, 60, 300, 135, 225)))

INITIAL_GUESSES = (FaceGeometry(0), *QUARTER_TURN_GUESSES, *TILT_GUESSES[:2], *SQUEEZE_GUESSES)
"""These do not wait for motion, since the only visitor of a clip may hold still."""

REPEATED_GUESSES = tuple(
    guess for other in TILT_GUESSES + SQUEEZE_GUESSES for guess in (*QUARTER_TURN_GUESSES, other)
)
"""With YuNet, the quarter turns cover nearly every angle. The cascade needs the others too."""

PROBE_INTERVAL_S, MEASUREMENT_INTERVAL_S = 0.06, 0.15
"""The shortest time after a probe that found no face, and after one that measured a face."""

MAX_PROBE_BURST, INITIAL_PROBES_PER_S, PROBE_DECAY_S = 20, 3.0, 20.0
"""A token bucket that refills at INITIAL_PROBES_PER_S / sqrt(1 + age / PROBE_DECAY_S), so that the
number of probes grows with the square root of the source's age."""

SPARSE_DETECTOR_SLOWDOWN = 5
"""Divides the refill rate for the cascade, whose probes cost this many times as much as YuNet's."""

MIN_MEASUREMENTS, MIN_FINAL_MEASUREMENTS, WINDOW_SIZE = 5, 2, 16
"""The evidence for a decision, the same at the end of a source, and the most that counts."""

MIN_STRETCH_SCORE, MIN_STRETCH_COUNT = 0.8, 3
"""A turned or shaded face looks narrow, so a stretch needs this many faces with this score."""

CONFIRMATION_TIMEOUT_S = 1.2
"""How long a measurement that contradicts the correction is followed up at the full rate."""

SEARCH_PAUSE_S, CORRECTED_SEARCH_PAUSE_S = 300.0, 2.0
"""How long a measured face suspends the search. It is short under an estimated rotation, which
would hide upright people if it came from a picture that lies sideways."""

IDLE_INTERVAL_S = 0.33
"""Between motion tests of a scene without motion."""

MAX_PROBES_PER_FRAME = 6
"""At a low frame rate, one frame gets the probes of the whole interval before it."""

TRACKED_AREA_RATIO, MOTION_AREA_RATIO, MIN_AREA_FRACTION = 2.2, 1.3, 0.6
"""A probe's area relative to a tracked face and to the motion, and the least fraction of the
frame's mean side around motion, which may be only part of a face."""


class _Probe(NamedTuple):
    area: Box
    guess: FaceGeometry
    min_size_px: float


class OrientationEstimator:
    """Estimates the `Correction` of one source. Not thread-safe.

    A probe looks for a face under one guess of the geometry. Probes measure the tracked faces at
    growing intervals and, until one succeeds, search the moving areas under other guesses. All
    times are frame offsets, so the result for a file does not depend on the processing speed.

    Parameters
    ----------
    locate_faces : FaceLocator
    min_size_px : int
        The side of the smallest face.
    region : Region or None
        The part of the uncorrected frame to search.
    rotation_degrees, aspect_ratio : float or None
        A value that is not None is used and not estimated.
    has_sparse_detector : bool, default=False
        See `FacePipeline.has_sparse_detector`.

    Attributes
    ----------
    correction : Correction
        The current estimate.
    last_probe_s : float
        The offset of the last frame that was probed.
    """

    def __init__(
        self,
        locate_faces: FaceLocator,
        min_size_px: int,
        region: Region | None,
        rotation_degrees: float | None,
        aspect_ratio: float | None,
        *,
        has_sparse_detector: bool = False,
    ) -> None:
        slowdown = SPARSE_DETECTOR_SLOWDOWN if has_sparse_detector else 1
        self._initial_rate = INITIAL_PROBES_PER_S / slowdown
        self._locate_faces, self._min_size_px, self._region = locate_faces, min_size_px, region
        self._estimates_rotation = rotation_degrees is None
        self._estimates_stretch = aspect_ratio is None
        self.correction = Correction((rotation_degrees or 0) % 360, aspect_ratio)
        self.last_probe_s = -math.inf
        self._motion_gate = MotionGate(min_size_px)
        self._guesses = chain(INITIAL_GUESSES, cycle(REPEATED_GUESSES))
        self._faces: deque[FaceGeometry] = deque(maxlen=WINDOW_SIZE)
        self._frame_size = (0, 0)
        self._start_s = self._last_frame_s = 0.0
        self._token_count = float(MAX_PROBE_BURST)
        self._search_count = self._tracked_count = self._measurement_count = 0
        self._last_area = Box(0, 0, 1, 1)
        self._next_probe_s = self._next_tracked_s = self._next_search_s = -math.inf
        self._confirmation_end_s = -math.inf
        self._is_contradicted = False

    def is_confirming(self, offset_s: float) -> bool:
        """Return whether a recent measurement contradicts `correction`, which may soon change."""
        return self._is_contradicted and offset_s < self._confirmation_end_s

    @property
    def is_decided(self) -> bool:
        """Whether `correction` rests on the full number of measurements."""
        return len(self._faces) >= MIN_MEASUREMENTS

    def observe_frame(self, frame: Frame, list_face_boxes: Callable[[], Sequence[Box]]) -> None:
        """Run the probes that are due on the uncorrected `frame`.

        `list_face_boxes` returns the tracked faces in that frame.
        """
        now_s = frame.offset_s
        if (frame.width, frame.height) != self._frame_size:
            self._reset_evidence(frame)
        step_s, self._last_frame_s = now_s - self._last_frame_s, now_s
        rate = self._initial_rate / math.sqrt(1 + (now_s - self._start_s) / PROBE_DECAY_S)
        self._token_count = min(self._token_count + rate * step_s, MAX_PROBE_BURST)
        if now_s < self._next_probe_s:
            return
        self._next_probe_s, face_boxes = now_s + PROBE_INTERVAL_S, list_face_boxes()
        for _ in range(min(max(int(step_s / PROBE_INTERVAL_S), 1), MAX_PROBES_PER_FRAME)):
            if self._token_count < 1 or not (probe := self._plan_probe(frame, face_boxes)):
                return
            self._token_count, self.last_probe_s = self._token_count - 1, now_s
            self._last_area, guess, min_size_px = probe
            image, locate_faces = frame.get_color(), self._locate_faces
            if face := measure_area(image, self._last_area, guess, locate_faces, min_size_px):
                self._add_measurement(face, frame)
                return

    def update_correction(self, frame: Frame, min_count: int = MIN_FINAL_MEASUREMENTS) -> None:
        """Decide from the measurements so far, if there are `min_count`."""
        if len(self._faces) < min_count:
            return
        rotation, ratio = self.correction.rotation_degrees, self.correction.aspect_ratio
        if self._estimates_rotation:
            rotation = select_rotation(self._faces, rotation, frame)
        frontal = [
            face
            for face in self._faces
            if face.axis_alignment
            and face.frontal_score >= MIN_STRETCH_SCORE
            and not _is_rolled(face, rotation)
        ]
        if self._estimates_stretch and len(frontal) >= min(min_count, MIN_STRETCH_COUNT):
            ratio = select_aspect_ratio(frontal, ratio, frame)
        if (correction := Correction(rotation, ratio)) != self.correction:
            self.correction, self._is_contradicted = correction, False

    def _reset_evidence(self, frame: Frame) -> None:
        """Start a stream of another frame size, to which an estimated stretch does not apply."""
        if self._frame_size == (0, 0):
            self._start_s = self._last_frame_s = frame.offset_s
        elif self._estimates_stretch:
            self.correction = replace(self.correction, aspect_ratio=None)
        self._frame_size, self._is_contradicted = (frame.width, frame.height), False
        self._faces.clear()
        self._measurement_count, self._next_tracked_s = 0, -math.inf

    def _plan_probe(self, frame: Frame, face_boxes: Sequence[Box]) -> _Probe | None:
        now_s = frame.offset_s
        if self.is_confirming(now_s):
            if face_boxes and not _is_rolled(self._faces[-1], self.correction.rotation_degrees):
                return self._plan_tracked_probe(frame, face_boxes)
            area = _expand_box(self._last_area, 1, self._get_min_area_px(frame), frame)
            return _Probe(area, self._faces[-1], self._min_size_px)
        if face_boxes and now_s >= self._next_tracked_s:
            return self._plan_tracked_probe(frame, face_boxes)
        if now_s < self._next_search_s or not self._estimates_rotation:
            return None
        if not (search_area := self._select_search_area(frame, face_boxes)):
            return None
        guess = next(self._guesses)
        self._search_count += 1
        log_stretch = guess.log_stretch * self._estimates_stretch or self._get_log_stretch()
        return _Probe(search_area, guess._replace(log_stretch=log_stretch), self._min_size_px)

    def _plan_tracked_probe(self, frame: Frame, face_boxes: Sequence[Box]) -> _Probe:
        self._tracked_count += 1
        interval_s = MEASUREMENT_INTERVAL_S * (1 + 2 * self._measurement_count) ** 2
        self._next_tracked_s = frame.offset_s + interval_s
        box = face_boxes[self._tracked_count % len(face_boxes)]
        guess = FaceGeometry(self.correction.rotation_degrees, self._get_log_stretch())
        area = _expand_box(box, TRACKED_AREA_RATIO, 0, frame)
        return _Probe(area, guess, math.sqrt(box.w * box.h) / 2)

    def _select_search_area(self, frame: Frame, face_boxes: Sequence[Box]) -> Box | None:
        """Return the surroundings of the motion and of the tracked faces, which may be inverted."""
        bounds = get_region_bounds(self._region, frame.width, frame.height)
        moving = self._motion_gate.select_areas(slice_box(frame.get_gray(), bounds), pass_count=1)
        boxes = [Box(bounds.x + x, bounds.y + y, w, h) for x, y, w, h in moving] + [*face_boxes]
        if self._search_count < len(INITIAL_GUESSES):
            return bounds
        if not boxes:
            self._next_search_s = frame.offset_s + IDLE_INTERVAL_S
            return None
        left, top = min(box.x for box in boxes), min(box.y for box in boxes)
        right, bottom = max(box.x + box.w for box in boxes), max(box.y + box.h for box in boxes)
        union = Box(left, top, right - left, bottom - top)
        return _expand_box(union, MOTION_AREA_RATIO, self._get_min_area_px(frame), frame)

    def _get_min_area_px(self, frame: Frame) -> float:
        return MIN_AREA_FRACTION * math.sqrt(frame.width * frame.height)

    def _add_measurement(self, face: FaceGeometry, frame: Frame) -> None:
        now_s = frame.offset_s
        self._faces.append(face)
        self._measurement_count += 1
        is_rolled = _is_rolled(face, self.correction.rotation_degrees)
        is_stretched = abs(face.log_stretch - self._get_log_stretch()) > SUSPECT_SIZE_TOLERANCE
        is_contradicted = is_rolled and self._estimates_rotation
        is_contradicted |= is_stretched and self._estimates_stretch
        if is_contradicted and not (self._is_contradicted and self.is_decided):
            self._confirmation_end_s = now_s + CONFIRMATION_TIMEOUT_S
        self._is_contradicted = is_contradicted
        self.update_correction(frame, MIN_MEASUREMENTS)
        self._next_probe_s = now_s + MEASUREMENT_INTERVAL_S
        if not is_rolled:
            is_rotated = self._estimates_rotation and self.correction.rotation_degrees
            self._next_search_s = now_s + (
                CORRECTED_SEARCH_PAUSE_S if is_rotated else SEARCH_PAUSE_S
            )

    def _get_log_stretch(self) -> float:
        return math.log(self.correction.compute_stretch(*self._frame_size))


def _expand_box(box: Box, factor: float, min_side_px: float, frame: Frame) -> Box:
    x, y = box.x + box.w / 2, box.y + box.h / 2
    half_w, half_h = (max(side * factor, min_side_px) / 2 for side in (box.w, box.h))
    return clip_box(x - half_w, y - half_h, x + half_w, y + half_h, frame.width, frame.height)


def _is_rolled(face: FaceGeometry, rotation_degrees: float) -> bool:
    return abs(subtract_angles(face.rotation_degrees, rotation_degrees)) >= ROLL_TOLERANCE_DEGREES
