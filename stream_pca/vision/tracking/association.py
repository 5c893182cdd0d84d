"""Association of the detections of one frame with tracks, by motion and appearance."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from stream_pca.records.images import Image, Vectors
from stream_pca.vision.geometry import SAME_FACE_DISTANCE, RotatedBox
from stream_pca.vision.tracking.appearance import compute_appearance
from stream_pca.vision.tracking.assignment import solve_assignment
from stream_pca.vision.tracking.kalman import MAX_EXTRAPOLATION_S, measure_size_ratio
from stream_pca.vision.tracking.state import ROUGH_THRESHOLD, UNCERTAIN_THRESHOLD, TrackState

MAX_SPEED_SIDES_PER_S = 4.0
"""The speed at which a face may move while it is not visible."""

PREDICTION_ERROR_SIDES_PER_S = 1.0
"""The rate at which the gate around a walking face's predicted position widens."""

MAX_STEP_S, MAX_STEP_SIZE_RATIO = 0.45, 1.25
"""A walking face that was seen this recently, and has its predicted position and size, is
associated by motion alone. Its appearance changes too quickly with the light and the background."""

MAX_SIZE_RATIO = 1.45
"""The largest error of a walking face's predicted size."""

RIVAL_PERIOD_S = 2.0
"""For this long after it is lost, a track keeps more distant ones from claiming a detection by
motion."""

SIZE_JITTER = 1.12
"""The variation of one face's size between detections, which suffices to spoil a comparison."""

MAX_REFRAMING_GAIN = 0.25
"""Another framing of a detection raises its appearance similarity by less than this."""

BASE_WEIGHT, CONFIRMED_WEIGHT, RELIABLE_WEIGHT = 4.0, 0.5, 0.25
"""The weight of any pair that passes the gate, and the additions for the state of its track."""

RECOGNIZED_WEIGHT = 1.5
"""Lets a lost track with the same appearance take a face back from an unconfirmed track."""


def associate_detections(
    states: Sequence[TrackState],
    gray: Image,
    boxes: Sequence[RotatedBox],
    appearances: Sequence[Vectors],
    now_s: float,
) -> dict[int, TrackState]:
    """Return the track of each associated index of `boxes`, by optimal assignment."""
    if not (boxes and states):
        return {}
    weights = np.zeros((len(boxes), len(states)))
    get_appearance = cache(partial(compute_appearance, gray))
    for row, (box, appearance) in enumerate(zip(boxes, appearances, strict=True)):
        competitors = [each for each in states if _is_competitor(each, box, now_s)]
        nearest = min(competitors, key=lambda each: each.box.measure_distance(box), default=None)
        for column, state in enumerate(states):
            is_nearest = nearest in (None, state)
            weights[row, column] = _compute_weight(
                state, get_appearance, box, appearance, now_s, is_nearest=is_nearest
            )
    return {row: states[column] for row, column in solve_assignment(weights).items()}


def _is_competitor(state: TrackState, box: RotatedBox, now_s: float) -> bool:
    """Return whether `state` is a confirmed track that could be at `box`, by age and size."""
    is_recent = now_s - state.last_seen_s <= RIVAL_PERIOD_S
    return bool(state.id) and is_recent and measure_size_ratio(state.box, box) < MAX_SIZE_RATIO


def _compute_weight(
    state: TrackState,
    get_appearance: Callable[[RotatedBox], Vectors],
    box: RotatedBox,
    appearance: Vectors,
    now_s: float,
    *,
    is_nearest: bool,
) -> float:
    """Return 0 if the detection cannot continue `state`. A better match has a higher weight."""
    elapsed_s, expected = now_s - state.last_seen_s, state.box
    threshold = state.association_threshold
    if state.motion.is_walking:
        predicted = state.motion.predict_box(now_s)
        # The face may also have stopped, or stopped approaching.
        nearest = min(predicted, state.box, state.detected_box, key=box.measure_distance)
        sized = min(predicted, state.detected_box, key=lambda each: measure_size_ratio(each, box))
        expected = replace(nearest, side=sized.side)
        threshold = _select_walking_threshold(expected, box, elapsed_s)
        if threshold == ROUGH_THRESHOLD and not is_nearest:
            threshold = UNCERTAIN_THRESHOLD
    elif state.is_uncertain:
        expected = min(state.box, state.motion.predict_box(now_s), key=box.measure_distance)
    distance, size_ratio = expected.measure_distance(box), measure_size_ratio(expected, box)
    is_position_known = not (state.is_uncertain or state.motion.is_walking)
    max_distance = (
        SAME_FACE_DISTANCE if is_position_known else 1 + MAX_SPEED_SIDES_PER_S * elapsed_s
    )
    if distance >= max_distance:
        return 0.0
    similarity = state.compute_similarity(appearance)
    is_borderline = threshold - MAX_REFRAMING_GAIN < similarity < threshold
    if is_borderline and distance < 1 + SAME_FACE_DISTANCE:
        framings = [replace(state.box, x=box.x, y=box.y, landmarks=())]
        framings += [box.scale_side(SIZE_JITTER), box.scale_side(1 / SIZE_JITTER)]
        similarity = max(state.compute_similarity(get_appearance(each)) for each in framings)
    if similarity < threshold:
        return 0.0
    weight = BASE_WEIGHT + CONFIRMED_WEIGHT * bool(state.id)
    weight += RECOGNIZED_WEIGHT * (bool(state.id) and similarity >= UNCERTAIN_THRESHOLD)
    weight += RELIABLE_WEIGHT * (not state.is_uncertain)
    return weight + similarity - min(distance, 1) / 2 - min(math.log(size_ratio), 1)


def _select_walking_threshold(expected: RotatedBox, box: RotatedBox, elapsed_s: float) -> float:
    """Return the appearance similarity that `box` needs, which is lower the better it fits."""
    distance, size_ratio = expected.measure_distance(box), measure_size_ratio(expected, box)
    if elapsed_s <= MAX_STEP_S and expected.is_same_face(box) and size_ratio < MAX_STEP_SIZE_RATIO:
        return -1.0
    is_near = distance < SAME_FACE_DISTANCE + PREDICTION_ERROR_SIDES_PER_S * elapsed_s
    is_on_course = is_near and size_ratio < MAX_SIZE_RATIO and elapsed_s <= MAX_EXTRAPOLATION_S
    return ROUGH_THRESHOLD if is_on_course else UNCERTAIN_THRESHOLD
