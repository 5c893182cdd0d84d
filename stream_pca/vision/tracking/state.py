"""The mutable state of one tracked face: position, appearance history and activity."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from stream_pca.records.faces import Face, FaceObservation, Track
from stream_pca.records.images import Image, Vectors
from stream_pca.vision.geometry import RotatedBox
from stream_pca.vision.imaging import warp_crop
from stream_pca.vision.tracking.appearance import (
    FACE_HALVES,
    AppearanceHistory,
    compare_halves,
    compute_appearance,
    measure_change,
)
from stream_pca.vision.tracking.confirmation import ConfirmationEvidence
from stream_pca.vision.tracking.kalman import ConstantVelocityFilter

TEMPLATE_PX, SEARCH_WINDOW_PX = 32, 72
"""The sides of the face template and of the window in which it is matched."""

PREDICTED_WINDOW_PX = 64
"""The window around a walking face's predicted position. This size is the fastest to match."""

SMOOTH_CORRELATION, MIN_CORRELATION = 0.94, 0.6
"""Correlations with the previous step: too high for two faces; the least for a match."""

SMOOTH_THRESHOLD, ROUGH_THRESHOLD, UNCERTAIN_THRESHOLD = 0.25, 0.4, 0.79
"""Association thresholds, by the reliability of template matching since the last detection."""

MIN_STEP_SIMILARITY, MIN_HALF_SIMILARITY = 0.82, 0.9
"""The appearance similarity of a face between two steps, or of one half if a hand passes."""

STATIC_CHANGE, SMALL_CHANGE = 0.008, 0.16
"""Values of `measure_change`: caused by compression alone; still clearly the same face."""

MAX_STATIC_CHANGE_RATE = 0.2
"""A moving face has changed in more than this fraction of its checks."""

MAX_OBSERVATION_COUNT = 10

INITIAL_OBSERVATION_COUNT, INITIAL_PERIOD_S = 4, 4.0
URGENT_INTERVAL_S, NORMAL_INTERVAL_S = 0.18, 0.5
"""Between detections. They are urgent for a prompt name, and for a lost or a walking face."""

PROMPT_OBSERVATION_COUNT, PROMPT_INTERVAL_S = 3, 0.12
"""On a live source, a near and clear face gets the observations for its name at this interval."""

UNOCCLUDED_CONFIDENCE = 0.7
"""A hand or another head in front of a face lowers its confidence below this value."""

DISTINCT_SIMILARITY = 0.75
"""Look-alikes have up to this appearance similarity. A face that has turned can be below it too,
but a clear one is then re-identified by its embeddings."""

DISTANT_SIZE_RATIO = 1.4
"""Below this multiple of the minimum size, a walking face is observed at `NORMAL_INTERVAL_S`. Its
other detections only correct the position, since each observation costs an embedding."""

MAX_DECIDED_INTERVAL_S, UNCHANGED_SIMILARITY = 2.0, 0.85
"""A decided face is observed at this interval while it keeps this appearance similarity to its last
observation, which look-alikes do not reach."""

DETECTION_VALIDITY_S = 2.0
"""For this long after a detection, template matching alone preserves the identity of a track."""

LOST_TRACK_TIMEOUT_S, TURNED_HEAD_TIMEOUT_S, MAX_STATIC_TIMEOUT_S = 3.0, 10.0, 120.0
"""For a face that is gone, a matched head that shows no face, and an occluded static face."""

RETRY_ROLL_OFFSETS = (0.0, 0.0, 0.4, -0.4)
"""Added to the last known roll after 0, 1, 2, ... failed detections, cyclically."""


class TrackState:
    """The state behind a `Track`, created from its first detection.

    Between detections the face is followed by normalized cross-correlation, which is cheap but
    can switch to another face. Any discontinuity therefore marks the track as uncertain, until a
    detection is associated. The motion model extrapolates a face that is not matched.

    Call `add_detection` with the first detection before any other method.
    """

    def __init__(self, box: RotatedBox, now_s: float, min_size_px: int) -> None:
        self.id: int | None = None
        """None until the track is confirmed."""
        self.start_s = self._observed_s = now_s
        self.is_decided = False
        """Whether more observations of the same appearance would not change the identification."""
        self.evidence = ConfirmationEvidence(min_size_px)
        self.motion = ConstantVelocityFilter(box, now_s)
        self._appearances: dict[FaceObservation, Vectors] = {}
        self._check_count = self._change_count = 0

    @property
    def is_uncertain(self) -> bool:
        return self.association_threshold >= UNCERTAIN_THRESHOLD

    @property
    def is_static(self) -> bool:
        return self._change_count <= MAX_STATIC_CHANGE_RATE * self._check_count

    @property
    def _is_clear(self) -> bool:
        """Only the confidence of a detector that locates landmarks reflects occlusion."""
        box = self.detected_box
        return bool(box.landmarks) and box.confidence >= UNOCCLUDED_CONFIDENCE

    @property
    def _is_extrapolated(self) -> bool:
        """A template would follow the occluding face, or the background behind a walking one."""
        return self._is_displaced or (self._is_discontinuous and self.motion.is_walking)

    def add_detection(
        self,
        gray: Image,
        box: RotatedBox,
        appearance: Vectors,
        get_face: Callable[[], Face],
        now_s: float,
    ) -> None:
        """Associate a detection with the track, which resets its uncertainty."""
        if self._is_observation_due(box, appearance, now_s):
            self._observed_s, self._observed_appearance = now_s, appearance
            self._appearances[FaceObservation(now_s, get_face())] = appearance
            if len(self._appearances) > MAX_OBSERVATION_COUNT:
                del self._appearances[self._select_eviction()]
        self._history = AppearanceHistory([*self._appearances.values(), appearance])
        self.evidence.add_detection(box, gray.shape[1], gray.shape[0], now_s)
        self.motion.add_measurement(box, now_s)
        self.box = self.detected_box = self._checked_box = box
        self.last_seen_s = self._detected_s = self._matched_s = self._checked_s = now_s
        self._template = warp_crop(gray, box, TEMPLATE_PX)
        self._detected_patch = self._checked_patch = self._template
        self.association_threshold = SMOOTH_THRESHOLD
        """The appearance similarity that the next detection needs."""
        self._is_discontinuous = self._is_displaced = False
        self._continuous_halves = np.ones(len(FACE_HALVES), bool)
        self._miss_count = 0

    def _is_observation_due(self, box: RotatedBox, appearance: Vectors, now_s: float) -> bool:
        if self.is_decided and now_s - self._observed_s < MAX_DECIDED_INTERVAL_S:
            if self.motion.is_walking:
                return now_s - self._observed_s >= NORMAL_INTERVAL_S
            return bool(self._observed_appearance @ appearance < UNCHANGED_SIMILARITY)
        if not (self._appearances and self.motion.is_walking):
            return True
        is_full_size = box.side >= self.evidence.min_size_px
        if is_full_size and self.evidence.full_size_count < INITIAL_OBSERVATION_COUNT:
            return True
        return self._is_near(box) or now_s - self._observed_s >= NORMAL_INTERVAL_S

    def _is_near(self, box: RotatedBox) -> bool:
        return box.side >= DISTANT_SIZE_RATIO * self.evidence.min_size_px

    def match_template(self, previous_gray: Image, gray: Image, now_s: float) -> None:
        """Move `box` to the best match in `gray` for the face in `previous_gray`."""
        if self._is_extrapolated:
            self.box = self.motion.predict_box(now_s)
            return
        if now_s - self._detected_s > DETECTION_VALIDITY_S:
            self.mark_uncertain()
        patch = None if self.motion.is_walking else warp_crop(gray, self.box, TEMPLATE_PX)
        if patch is None or measure_change(self._template, patch) >= STATIC_CHANGE:
            expected, window_px = self.box, SEARCH_WINDOW_PX
            if self.motion.is_walking:
                expected, window_px = self.motion.predict_box(now_s), PREDICTED_WINDOW_PX
            window_box = expected.scale_side(window_px / TEMPLATE_PX)
            window = warp_crop(gray, window_box, window_px)
            scores = cv2.matchTemplate(window, self._template, cv2.TM_CCOEFF_NORMED)
            _, correlation, _, (left, top) = cv2.minMaxLoc(scores)
            in_window = RotatedBox(left + TEMPLATE_PX / 2, top + TEMPLATE_PX / 2, TEMPLATE_PX)
            matched = window_box.map_from_patch(in_window, window_px)
            if self.motion.is_walking and correlation < MIN_CORRELATION:
                self.box, self._is_discontinuous = expected, True
                self.mark_uncertain()
            is_checked = not (self._is_discontinuous or self.motion.is_walking)
            if correlation < SMOOTH_CORRELATION and is_checked:
                before = compute_appearance(previous_gray, self.box)
                self._check_continuity(before, compute_appearance(gray, matched), correlation)
            if correlation < MIN_CORRELATION:
                return
            self.box = matched
            self._template = patch = window[top : top + TEMPLATE_PX, left : left + TEMPLATE_PX]
        self._matched_s = now_s
        if (
            not self._is_discontinuous
            and measure_change(self._detected_patch, patch) < SMALL_CHANGE
        ):
            self.last_seen_s = now_s
            self.motion.add_measurement(self.box, now_s)

    def _check_continuity(self, before: Vectors, after: Vectors, correlation: float) -> None:
        """Distinguish a quick turn or a passing hand from another face, by appearance."""
        if before @ after < MIN_STEP_SIMILARITY:
            self._continuous_halves &= compare_halves(before, after) >= MIN_HALF_SIMILARITY
        self._is_discontinuous = correlation < MIN_CORRELATION or not self._continuous_halves.any()
        threshold = UNCERTAIN_THRESHOLD if self._is_discontinuous else ROUGH_THRESHOLD
        self.association_threshold = max(self.association_threshold, threshold)

    def request_detection(
        self, gray: Image, now_s: float, *, is_live: bool = False
    ) -> RotatedBox | None:
        """Return a proposal if a detection is due, and count it as a miss until one is added.

        An unchanged face needs no detection.
        """
        height, width = gray.shape
        if self._is_displaced or not (0 <= self.box.x <= width and 0 <= self.box.y <= height):
            return None
        is_new = len(self._appearances) < INITIAL_OBSERVATION_COUNT
        is_new &= now_s - self.start_s < INITIAL_PERIOD_S and not self.is_decided
        is_rough = self.association_threshold > SMOOTH_THRESHOLD
        is_urgent = is_new or is_rough or self.motion.is_walking
        is_urgent &= self._miss_count < len(RETRY_ROLL_OFFSETS)
        interval_s = URGENT_INTERVAL_S if is_urgent else NORMAL_INTERVAL_S
        is_prompt = len(self._appearances) < PROMPT_OBSERVATION_COUNT and not self._miss_count
        if is_live and is_prompt and self._is_clear and self._is_near(self.detected_box):
            interval_s = PROMPT_INTERVAL_S
        if now_s - self._checked_s < interval_s:
            return None
        patch = warp_crop(gray, self._checked_box, TEMPLATE_PX)
        has_changed = measure_change(self._checked_patch, patch) >= STATIC_CHANGE
        self._checked_s = now_s
        self._check_count += 1
        if has_changed:
            self._change_count += 1
            self._checked_patch = warp_crop(gray, self.box, TEMPLATE_PX)
            self._checked_box = self.box
        if has_changed or is_urgent:
            roll = RETRY_ROLL_OFFSETS[self._miss_count % len(RETRY_ROLL_OFFSETS)]
            self._miss_count += 1
            return replace(self.box.rotate_by(roll), confidence=self.detected_box.confidence)
        if not self._miss_count:
            self._detected_s = now_s
        return None

    def mark_uncertain(self) -> None:
        """Require a high appearance similarity for the next association."""
        self.association_threshold = UNCERTAIN_THRESHOLD

    def mark_contested(self, *, is_displaced: bool) -> None:
        """Record that another track took a detection here. A displaced track is not matched."""
        self.mark_uncertain()
        self._miss_count = 0
        self._is_displaced |= is_displaced

    def rescale_box(self, x_factor: float, y_factor: float) -> None:
        """Continue in frames whose width and height have changed by these factors."""
        box = self.box.scale_side((x_factor * y_factor) ** 0.5)
        self.box = self._checked_box = replace(box, x=box.x * x_factor, y=box.y * y_factor)
        self.detected_box = self.box
        self.motion = ConstantVelocityFilter(self.box, self.last_seen_s)
        self._is_discontinuous = True
        self.mark_uncertain()

    def compute_similarity(self, appearance: Vectors) -> float:
        """Return the highest similarity of `appearance` with the track's history."""
        return self._history.compute_max_similarity(appearance)

    def is_distinct_from(self, other: "TrackState") -> bool:
        """Return whether the latest observations show a clear face unlike that of `other`."""
        latest = list(self._appearances.items())[-PROMPT_OBSERVATION_COUNT:]
        if not self._is_clear or len(latest) < PROMPT_OBSERVATION_COUNT:
            return False
        return all(
            observation.face.rejection_reason is None
            and observation.face.detection_score >= UNOCCLUDED_CONFIDENCE
            and other.compute_similarity(appearance) < DISTINCT_SIMILARITY
            for observation, appearance in latest
        )

    def is_expired(self, now_s: float) -> bool:
        """Return whether the track has timed out at `now_s`."""
        if self.id is None:
            return now_s - self._detected_s > DETECTION_VALIDITY_S
        # The longer a static face has been present, the more likely it is only occluded.
        duration_s = self.last_seen_s - self.start_s
        timeout_s = min(duration_s / 4, MAX_STATIC_TIMEOUT_S) if self.is_static else 0.0
        is_lost = now_s - self._matched_s > max(LOST_TRACK_TIMEOUT_S, timeout_s)
        return is_lost or now_s - self.last_seen_s > max(TURNED_HEAD_TIMEOUT_S, timeout_s)

    def to_track(self, width: int, height: int, now_s: float) -> Track:
        """Return the immutable record of a confirmed track, in a frame of that size."""
        assert self.id is not None
        is_visible = self._matched_s == now_s and not self._is_displaced
        is_visible &= not self._is_discontinuous or now_s - self.last_seen_s < NORMAL_INTERVAL_S
        box, observations = self.box.clip_to_image(width, height), tuple(self._appearances)
        return Track(
            self.id,
            box,
            self.start_s,
            self.last_seen_s,
            observations,
            self.is_static,
            is_visible,
            self.motion.is_walking,
        )

    def _select_eviction(self) -> FaceObservation:
        """Return the observation of lowest quality and most redundancy in time and appearance."""
        observations = list(self._appearances)
        appearances = np.array(list(self._appearances.values()))
        offsets_s = np.array([each.offset_s for each in observations])
        others = ~np.eye(len(observations), dtype=bool)
        gaps_s = np.abs(offsets_s[:, None] - offsets_s).min(axis=1, where=others, initial=np.inf)
        novelty = 1.1 - (appearances @ appearances.T).max(axis=1, where=others, initial=0)
        quality = np.array([each.face.quality + 0.01 for each in observations])
        passes_gate = [each.face.rejection_reason is None for each in observations]
        utility = quality * (gaps_s * novelty) ** 0.25
        return observations[int(np.lexsort((utility, passes_gate))[0])]
