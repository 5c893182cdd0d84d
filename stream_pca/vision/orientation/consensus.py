"""The decision on a source's correction, from the geometry of its recent faces."""

import math
from collections.abc import Sequence
from statistics import median

import cv2
import numpy as np

from stream_pca.records.images import Frame
from stream_pca.vision.imaging import downsample_pyramid
from stream_pca.vision.orientation.correction import subtract_angles
from stream_pca.vision.orientation.measurement import FaceGeometry

QUORUM = 0.75
"""The fraction of the measurements that must contradict the current correction to change it."""

ROLL_TOLERANCE_DEGREES = 20.0
"""People hold their heads within this angle, and every detector tolerates it."""

MAX_HEAD_ROLL_DEGREES = 50.0
"""Up to this angle, faces alone cannot distinguish a tilted camera from a tilted head."""

MAX_SNAP_DEGREES = 35.0
"""Level edges round an estimate to a quarter turn from this far."""

TILT_STEP_DEGREES = 5

STRETCH_TOLERANCE, SUSPECT_SIZE_TOLERANCE = 0.2, 0.14
"""In log units, for any frame and for `ANAMORPHIC_SIZES`. People differ by 0.07 (one standard
deviation), and 16:9 differs from 4:3 by 0.29."""

CLEAR_FRONTAL_SCORE, UNCLEAR_TOLERANCE = 0.9, 0.35
"""Faces whose median score is below the first value may be shaded or seen from above, which narrows
them. Outside `ANAMORPHIC_SIZES`, they start a stretch only from the second value."""

ANAMORPHIC_SIZES = frozenset(
    [(width, height) for width in (352, 704, 720, 960) for height in (240, 288, 480, 576)]
    + [(960, 1080), (1440, 1080), (1280, 1440)]
)
"""Standard frame sizes whose pixels are not square: CIF, D1, 960H, 1080N, HDV and 4M-N."""

COMMON_ASPECT_RATIOS, SNAP_TOLERANCE = (16 / 9, 4 / 3, 3 / 4, 9 / 16), 0.13
"""An estimate within the tolerance, in log units, is replaced by the common ratio."""

EDGE_IMAGE_PX, EDGE_TOLERANCE_DEGREES, LEVEL_EDGE_RATIO = 160, 8.0, 1.5


def select_rotation(faces: Sequence[FaceGeometry], current_degrees: float, frame: Frame) -> float:
    """Return the rotation on which `faces` agree, or else `current_degrees`."""
    angles = [face.rotation_degrees for face in faces]
    medoid = min(angles, key=lambda a: sum(abs(subtract_angles(a, b)) for b in angles))
    support = [
        offset
        for angle in angles
        if abs(offset := subtract_angles(angle, medoid)) < ROLL_TOLERANCE_DEGREES
        and abs(subtract_angles(angle, current_degrees)) >= ROLL_TOLERANCE_DEGREES
    ]
    if len(support) < QUORUM * len(angles):
        return current_degrees
    degrees = medoid + median(support)
    quarter_turn = 90 * round(degrees / 90)
    tilt = degrees - quarter_turn
    is_head_roll = abs(subtract_angles(degrees, current_degrees)) < MAX_HEAD_ROLL_DEGREES
    if is_head_roll and _is_scene_level(frame, current_degrees, degrees):
        return current_degrees
    if abs(tilt) < ROLL_TOLERANCE_DEGREES or (
        abs(tilt) < MAX_SNAP_DEGREES and _is_scene_level(frame, quarter_turn, degrees)
    ):
        return quarter_turn % 360
    return TILT_STEP_DEGREES * round(degrees / TILT_STEP_DEGREES) % 360


def select_aspect_ratio(
    faces: Sequence[FaceGeometry], current_ratio: float | None, frame: Frame
) -> float | None:
    """Return the aspect ratio on which faces agree, or else `current_ratio`. None is no stretch."""
    log_stretches = [face.log_stretch for face in faces]
    frame_ratio, log_stretch = frame.width / frame.height, median(log_stretches)
    is_suspect = (frame.width, frame.height) in ANAMORPHIC_SIZES
    tolerance = SUSPECT_SIZE_TOLERANCE if is_suspect else STRETCH_TOLERANCE
    current = math.log((current_ratio or frame_ratio) / frame_ratio)
    is_clear = median(face.frontal_score for face in faces) >= CLEAR_FRONTAL_SCORE
    if not (is_clear or is_suspect or current_ratio):
        tolerance = UNCLEAR_TOLERANCE
    deviations = np.subtract(log_stretches, current) * np.sign(log_stretch - current)
    # Three views of one narrow or turned face can agree, so the quorum must be exceeded.
    if abs(log_stretch - current) < tolerance or np.mean(deviations > tolerance / 2) <= QUORUM:
        return current_ratio
    if abs(log_stretch) < tolerance:
        return None
    ratio = frame_ratio * math.exp(log_stretch)
    common = min(COMMON_ASPECT_RATIOS, key=lambda each: abs(math.log(each / ratio)))
    return common if abs(math.log(common / ratio)) < SNAP_TOLERANCE else round(ratio, 2)


def _is_scene_level(frame: Frame, level_degrees: float, tilted_degrees: float) -> bool:
    """Return whether the edges of walls and doors favor the first rotation over the second."""
    gray, _ = downsample_pyramid(frame.get_gray(), min(frame.width, frame.height) / EDGE_IMAGE_PX)
    gradients = (cv2.Scharr(gray, cv2.CV_32F, *order) for order in ((1, 0), (0, 1)))
    magnitudes, angles = cv2.cartToPolar(*gradients, angleInDegrees=True)  # type: ignore[call-overload]

    def sum_aligned_edges(degrees: float) -> float:
        is_aligned = np.abs((angles + degrees + 45) % 90 - 45) < EDGE_TOLERANCE_DEGREES
        return float(magnitudes[is_aligned].sum())

    return sum_aligned_edges(level_degrees) > LEVEL_EDGE_RATIO * sum_aligned_edges(tilted_degrees)
