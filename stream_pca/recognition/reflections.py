"""Detection of a face's reflection in a glass door or a window beside it."""

import math
from statistics import median

import numpy as np

from stream_pca.recognition.reidentification import (
    WALKING_FACTOR,
    compute_mean_score,
    find_nearest_observation,
    measure_distance,
    measure_size_ratio,
)
from stream_pca.recognition.similarity import FaceComparator
from stream_pca.recognition.track_identity import TrackIdentity
from stream_pca.records.faces import Track
from stream_pca.records.images import Box

MAX_CONFIDENCE_RATIO = 0.8
"""Glass reflects a faint image, whose detection score is below this fraction of the face's."""

MAX_SIZE_RATIO, MAX_HEIGHT_OFFSET, MIN_DISTANCE = 1.5, 0.75, 2.0
"""A vertical pane keeps the size and the height of a face. Lengths are in face sides."""

MAX_RELATIVE_SIZE = 0.95
"""Reflected light has the longer path, so the reflection is the smaller face."""

JITTER = 0.25
"""The error of a faint face's position, in face sides."""

MAX_TIME_OFFSET_S = 0.5
"""Observations of two tracks count as simultaneous within this time."""

MIN_COMPARABLE_PX, MIN_MIRRORED_COUNT = 50, 3
"""A faint face below this side does not resemble even its source. If its track ends at that size,
this many observations in mirror geometry suffice."""


def is_reflection(visit: TrackIdentity, source: TrackIdentity, comparator: FaceComparator) -> bool:
    """Return whether `visit` mirrors `source` in position and motion, and resembles it."""
    if not _has_mirror_geometry(visit.track, source.track):
        return False
    sides_px = [max(each.face.box[2:]) for each in visit.track.observations]
    is_incomparable = visit.has_ended and max(sides_px) < MIN_COMPARABLE_PX
    if is_incomparable and len(sides_px) >= MIN_MIRRORED_COUNT:
        return True
    start_s, end_s = visit.track.start_s - MAX_TIME_OFFSET_S, visit.track.end_s + MAX_TIME_OFFSET_S
    embeddings = source.embedding_by_observation
    if not (rows := [embeddings[each] for each in embeddings if start_s <= each.offset_s <= end_s]):
        return False
    score = compute_mean_score(comparator, visit.embeddings, np.array(rows))
    return score >= WALKING_FACTOR * comparator.track_split_threshold


def _has_mirror_geometry(track: Track, source: Track) -> bool:
    """Return whether `track` is a fainter companion of `source` that moves the opposite way."""
    pairs: list[tuple[Box, Box]] = []
    for observation in track.observations:
        nearest = find_nearest_observation(source, observation.offset_s)
        if abs(nearest.offset_s - observation.offset_s) <= MAX_TIME_OFFSET_S:
            pairs.append((observation.face.box, nearest.face.box))
    if 2 * len(pairs) <= len(track.observations):
        return False
    confidence, source_confidence = (
        median(observation.face.detection_score for observation in each.observations)
        for each in (track, source)
    )
    shift, source_shift = (
        last.x - first.x + (last.w - first.w) / 2
        for first, last in zip(pairs[0], pairs[-1], strict=True)
    )
    return (
        confidence < MAX_CONFIDENCE_RATIO * source_confidence
        and median(box.h / source_box.h for box, source_box in pairs) <= MAX_RELATIVE_SIZE
        and source.is_walking
        and math.copysign(1, source_shift) * shift <= JITTER * pairs[0][0].w
        and all(_is_mirror_position(*pair) for pair in pairs)
    )


def _is_mirror_position(box: Box, source_box: Box) -> bool:
    return (
        measure_size_ratio(box, source_box) <= MAX_SIZE_RATIO
        and abs(box.y - source_box.y) <= MAX_HEIGHT_OFFSET * source_box.h
        and measure_distance(box, source_box) >= MIN_DISTANCE
    )
