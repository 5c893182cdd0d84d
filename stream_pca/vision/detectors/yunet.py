"""Detection with YuNet, which finds faces at most angles and gives five landmarks for each."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeAlias

import cv2
import numpy as np

from stream_pca.records.images import CHIP_PX, Image
from stream_pca.vision.alignment import measure_roll
from stream_pca.vision.detectors.base import (
    HIGH_CONFIDENCE_THRESHOLD,
    FramedDetection,
    select_nearest,
)
from stream_pca.vision.detectors.two_stage import WINDOW_PX, TwoStageDetector
from stream_pca.vision.detectors.yunet_network import Prediction, YuNetNetwork
from stream_pca.vision.enhancement import enhance_face
from stream_pca.vision.geometry import (
    ARCFACE_CHIP_BOX,
    ARCFACE_TEMPLATE,
    CROP_FACE_BOX,
    RotatedBox,
    estimate_yaw,
    fit_box_to_landmarks,
)
from stream_pca.vision.imaging import (
    downsample_pyramid,
    normalize_contrast,
    rotate_image,
    warp_crop,
)
from stream_pca.vision.runtime import CPU_PROVIDER

Scanner: TypeAlias = Callable[[RotatedBox], RotatedBox | None]
"""Returns the face at a view of one image."""

MAX_FACE_PX = 200
"""The largest face size at the network's input. It misses faces above about 300 pixels."""

MAX_SINGLE_LEVEL_PX = 240
"""If the shorter side of a pyramid level is at most this long, it shows no face that is missed."""

PATCH_SCALE, PATCH_PX = 1.6, 128
"""A proposal is refined in a patch of this many face sides, resampled to `PATCH_PX`."""

CLEAR_PATCH_PX, CLEAR_CONFIDENCE, CLEAR_YAW = 96, 0.6, math.radians(40)
"""A smaller patch suffices for a tracked face with at least this confidence and at most this yaw.
It overrates face-like patterns, and gives a side view less accurate landmarks."""

PROPOSAL_SCORE, MIN_SCORE, FULL_CONFIDENCE_SCORE = 0.4, 0.7, 0.98
"""The network's scores for a proposal, for a detection, and for a confidence of 1."""

RESPONSE_SCORE = 0.03
"""A face that is rolled by 45 degrees reaches this score, and a scene without people mostly does
not. A sideways face can stay below it."""

ROLL_GAIN, ROLL_TOLERANCE, MAX_ROLL_STEPS = 2.0, math.radians(3), 4
"""The landmarks show less than half of a face's roll, and at most about 10 degrees. The patch is
rotated by `ROLL_GAIN` times the roll that they show, until that is below `ROLL_TOLERANCE`."""

MAX_UNCORRECTED_ROLL = math.radians(7)
"""A smaller roll, as the landmark regressor measures it, hardly changes an embedding."""

UPRIGHT_CONFIDENCE, RETRY_ROLL = 0.7, math.radians(35)
"""A less confident face may be rolled too far for the landmarks to show the direction."""

ROLLED_WINDOW_PX, MAX_ROLLED_INPUT_PX = 14, 640
"""The smallest face's side in a rolled view, and the view's largest side. The view includes empty
corners, and at this resolution costs about as much as an upright pass."""

CONFIDENCE_JITTER, MIN_CONFIDENCE_GAIN = 0.02, 0.1
"""The differences in confidence between two views that are noise, and that are significant."""

CERTAIN_CONFIDENCE = 0.78
"""Most upright faces reach this confidence, and sideways or inverted faces do not."""

PROFILE_YAW = math.radians(45)
"""A face that is turned further has a lower confidence although it is upright."""

TRIAL_SIZE_RATIO = 16
"""Other orientations are tried for faces from the photo's mean side divided by this ratio."""


class YuNetDetector(TwoStageDetector):
    """Fits each box to the face's landmarks, so that the box determines the ArcFace chip.

    Parameters
    ----------
    path : Path
        A YuNet model in ONNX format, 2023mar or later.
    provider : str, default="CPUExecutionProvider"
        ONNX Runtime's execution provider.

    Raises
    ------
    ModelError
        If `path` is unreadable or is not such a model.
    """

    is_sparse, uses_color = False, True

    def __init__(self, path: Path, provider: str = CPU_PROVIDER) -> None:
        self._network = YuNetNetwork(path, provider)
        self.fingerprint = f"yunet-{self._network.digest}"

    def detect_faces(self, image: Image, min_size_px: int) -> list[FramedDetection]:
        """Also try the other three orientations of a photo without a clearly upright face.

        The network reports most sideways and inverted faces too, but with upright landmarks and a
        lower confidence.
        """
        detections = super().detect_faces(image, min_size_px)
        confidence = max((detection.score for detection in detections), default=0.0)
        if confidence >= CERTAIN_CONFIDENCE or any(map(_is_upright_profile, detections)):
            return detections
        trial_px = max(min_size_px, round(math.sqrt(image[..., 0].size) / TRIAL_SIZE_RATIO))
        reduced, factor = downsample_pyramid(image, trial_px / WINDOW_PX)
        scores = {
            turn_count: self._score_orientation(
                rotate_image(reduced, turn_count), trial_px // factor
            )
            for turn_count in (1, 2, 3)
        }
        turn_count = max(scores, key=scores.__getitem__)
        min_score = np.clip(
            confidence + MIN_CONFIDENCE_GAIN, UPRIGHT_CONFIDENCE, CERTAIN_CONFIDENCE
        )
        if scores[turn_count] < min_score:
            return detections
        boxes = self._search_scales(rotate_image(image, turn_count), min_size_px)
        if not boxes or boxes[0].confidence < confidence + CONFIDENCE_JITTER:
            return detections
        boxes = [box.undo_rotation(turn_count, image.shape[1], image.shape[0]) for box in boxes]
        return [FramedDetection.from_rotated_box(box, image) for box in boxes]

    def propose_regions(
        self, image: Image, min_px: float, max_px: float, pass_indices: Sequence[int]
    ) -> list[RotatedBox]:
        return _fit_proposals(self._scan_pyramid(image, min_px, max_px, PROPOSAL_SCORE))

    def screen_area(
        self, image: Image, min_px: float, pass_indices: Sequence[int]
    ) -> list[RotatedBox] | None:
        predictions = self._scan_pyramid(image, min_px, math.inf, RESPONSE_SCORE)
        return _fit_proposals(predictions) if predictions else None

    def propose_rolled_regions(
        self, image: Image, min_px: float, pass_indices: Sequence[int]
    ) -> list[RotatedBox]:
        height, width = image.shape[:2]
        side = max(width, height) * math.cos(RETRY_ROLL) + min(width, height) * math.sin(RETRY_ROLL)
        size_px = min(math.ceil(side * ROLLED_WINDOW_PX / min_px), MAX_ROLLED_INPUT_PX)
        boxes = []
        for sign in sorted({(-1) ** index for index in pass_indices}):
            view = RotatedBox(width / 2, height / 2, side, sign * RETRY_ROLL)
            in_view = self._predict_boxes(warp_crop(image, view, size_px))
            boxes += [view.map_from_patch(box, size_px) for box in in_view]
        return boxes

    def refine_proposal(self, image: Image, proposal: RotatedBox) -> RotatedBox | None:
        return _refine_view(partial(self._scan_patch, image), proposal, UPRIGHT_CONFIDENCE)

    def refine_tracked_face(self, image: Image, proposal: RotatedBox) -> RotatedBox | None:
        """The roll is known from the last detection, unless the confidence has fallen since."""
        min_confidence = min(UPRIGHT_CONFIDENCE, proposal.confidence - MIN_CONFIDENCE_GAIN)
        return _refine_view(partial(self._scan_tracked_patch, image), proposal, min_confidence)

    def correct_roll(self, image: Image, box: RotatedBox) -> RotatedBox:
        """The network can report a face as upright and certain at 30 degrees of roll and more."""
        for _ in range(MAX_ROLL_STEPS):
            roll = measure_roll(image, box)
            if roll is None or abs(roll) < MAX_UNCORRECTED_ROLL:
                break
            rolled = self._scan_patch(image, box.rotate_by(roll))
            if rolled is None or rolled.confidence < box.confidence - MIN_CONFIDENCE_GAIN:
                break
            box = rolled
        return box

    def locate_in_crop(self, crop: Image) -> RotatedBox:
        if box := self.refine_proposal(crop, CROP_FACE_BOX):
            return self.correct_roll(crop, box)
        # The crop's own framing is kept: the template's landmarks mark it as already fitted.
        chip_box = CROP_FACE_BOX.map_from_patch(ARCFACE_CHIP_BOX, CHIP_PX)
        template = replace(CROP_FACE_BOX, landmarks=tuple(ARCFACE_TEMPLATE.tolist()))
        return replace(
            CROP_FACE_BOX, landmarks=chip_box.map_from_patch(template, CHIP_PX).landmarks
        )

    def _score_orientation(self, image: Image, min_size_px: int) -> float:
        """Return the top confidence of an upright face. A sideways one is not evidence."""
        boxes = self._search_scales(image, min_size_px)
        return max((box.confidence for box in boxes if abs(box.roll) < math.pi / 4), default=0.0)

    def _scan_tracked_patch(self, image: Image, view: RotatedBox) -> RotatedBox | None:
        if view.confidence >= CLEAR_CONFIDENCE:
            box = self._scan_patch(image, view, CLEAR_PATCH_PX)
            if box is None or _is_clear(box):
                return box
        return self._scan_patch(image, view)

    def _scan_patch(
        self, image: Image, view: RotatedBox, size_px: int = PATCH_PX
    ) -> RotatedBox | None:
        patch_box = view.scale_side(PATCH_SCALE)
        in_patch = self._predict_boxes(enhance_face(warp_crop(image, patch_box, size_px)))
        return select_nearest((patch_box.map_from_patch(box, size_px) for box in in_patch), view)

    def _scan_pyramid(
        self, image: Image, min_px: float, max_px: float, min_score: float
    ) -> list[Prediction]:
        """Return the predictions for sides from `min_px` to `max_px`, in the pixels of `image`."""
        predictions, octave, factor = [], image, 1
        while min_px <= min(max_px, 1.5 * min(image.shape[:2])):
            scale = min_px / WINDOW_PX
            octave, extra_factor = downsample_pyramid(octave, scale / factor)
            factor *= extra_factor
            zoom = factor / scale
            level = np.asarray(cv2.resize(octave, None, fx=zoom, fy=zoom), np.uint8)
            in_level = self._network.predict_faces(normalize_contrast(level), min_score)
            predictions += [each.scale_coordinates(scale) for each in in_level]
            if min(level.shape[:2]) <= MAX_SINGLE_LEVEL_PX:
                break
            min_px *= MAX_FACE_PX / WINDOW_PX
        return predictions

    def _predict_boxes(self, image: Image) -> list[RotatedBox]:
        return _fit_proposals(
            self._network.predict_faces(normalize_contrast(image), PROPOSAL_SCORE)
        )


def _refine_view(scan: Scanner, proposal: RotatedBox, min_confidence: float) -> RotatedBox | None:
    """Scan `proposal`, and also rolled views of it if the face is below `min_confidence`."""
    best = _follow_roll(scan, proposal)
    if best and best.confidence < min_confidence:
        views = (proposal.rotate_by(sign * RETRY_ROLL) for sign in (-1, 1))
        start = max(filter(None, map(scan, views)), key=lambda box: box.confidence, default=best)
        if start.confidence > best.confidence + MIN_CONFIDENCE_GAIN:
            best = _follow_roll(scan, start) or start
    return best if best and best.confidence > 0 else None


def _follow_roll(scan: Scanner, view: RotatedBox) -> RotatedBox | None:
    """Scan `view`, and rotate it until the face is upright or the confidence falls."""
    best = scan(view)
    for _ in range(MAX_ROLL_STEPS):
        if best is None or abs(residual := best.roll - view.roll) < ROLL_TOLERANCE:
            break
        view = best.rotate_by((ROLL_GAIN - 1) * residual)
        box = scan(view)
        if box is None or box.confidence < best.confidence - CONFIDENCE_JITTER:
            break
        best = box
    return best


def _fit_proposals(predictions: Sequence[Prediction]) -> list[RotatedBox]:
    """Return a box for each prediction above `PROPOSAL_SCORE`."""
    return [
        fit_box_to_landmarks(np.array(each.landmarks), _compute_confidence(each.score))
        for each in predictions
        if each.score > PROPOSAL_SCORE
    ]


def _is_clear(box: RotatedBox) -> bool:
    return box.confidence >= CLEAR_CONFIDENCE and estimate_yaw(np.array(box.landmarks)) <= CLEAR_YAW


def _is_upright_profile(detection: FramedDetection) -> bool:
    yaw = estimate_yaw(np.array(detection.rotated_box.landmarks))
    return detection.score >= HIGH_CONFIDENCE_THRESHOLD and yaw > PROFILE_YAW


def _compute_confidence(score: float) -> float:
    return min(max((score - MIN_SCORE) / (FULL_CONFIDENCE_SCORE - MIN_SCORE), 0.0), 1.0)
