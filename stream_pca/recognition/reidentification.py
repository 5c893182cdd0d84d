"""Decides which tracks are fragments of one visit.

Every similarity threshold is a function of the profile's `same_identity_threshold`.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from stream_pca.recognition.similarity import FaceComparator
from stream_pca.records.faces import FaceObservation, Track
from stream_pca.records.images import Box, Vectors
from stream_pca.vision.geometry import SAME_FACE_DISTANCE

WINDOW_SIZE = 3
"""The observations on each side of a gap that are compared. Light and pose change over a track."""

WALKING_FACTOR = 0.45
"""Scales the threshold where motion already suggests one person. A walking face passes through
shadows and blur, so the embedding only has to rule out a clearly different one."""

MAX_GAP_S, MAX_GAP_DISTANCE, MAX_GAP_SIZE_RATIO = 1.0, 0.7, 2.0
"""A walking face reappears within this time, this many sides and this change of size."""


def measure_distance(first: Box, second: Box) -> float:
    """Return the distance between the centers, in sides of the larger box."""
    dx = first.x - second.x + (first.w - second.w) / 2
    dy = first.y - second.y + (first.h - second.h) / 2
    return math.hypot(dx, dy) / max(first.w, first.h, second.w, second.h)


def measure_size_ratio(first: Box, second: Box) -> float:
    """Return the ratio, at least 1, of the longer sides. The frame border may cut the other."""
    smaller, larger = sorted(max(box.w, box.h) for box in (first, second))
    return larger / smaller


def is_on_course(earlier: Track, last_box: Box, later: Track) -> bool:
    """Return whether `later` starts where `earlier`, last seen at `last_box`, was walking."""
    first_box = later.observations[0].face.box
    distance = min(measure_distance(box, first_box) for box in (last_box, earlier.box))
    return (
        earlier.is_walking
        and later.start_s - earlier.end_s <= MAX_GAP_S
        and distance <= MAX_GAP_DISTANCE
        and measure_size_ratio(last_box, first_box) <= MAX_GAP_SIZE_RATIO
    )


def are_interleaved(first: Track, second: Track) -> bool:
    """Return whether two tracks overlap in time at one position, and so cannot be two faces.

    Noise can make the tracker alternate between two tracks for one face.
    """
    start_s, end_s = max(first.start_s, second.start_s), min(first.end_s, second.end_s)
    distances = [
        measure_distance(each.face.box, find_nearest_observation(other, each.offset_s).face.box)
        for track, other in ((first, second), (second, first))
        for each in track.observations
        if start_s <= each.offset_s <= end_s
    ]
    return bool(distances) and max(distances) < SAME_FACE_DISTANCE


def find_nearest_observation(track: Track, offset_s: float) -> FaceObservation:
    """Return the observation of `track` that is nearest to `offset_s` in time."""
    return min(track.observations, key=lambda each: abs(each.offset_s - offset_s))


def compute_mean_score(comparator: FaceComparator, first: Vectors, second: Vectors) -> float:
    """Return the score between the means of two sets of embeddings."""
    means = np.array([first.mean(axis=0), second.mean(axis=0)])
    return float(comparator.compute_pairwise_scores(means)[0, 1])


class FragmentSummary(NamedTuple):
    """The normalized vectors that `compute_link_margin` reads of one fragment."""

    first_pair: Vectors
    last_pair: Vectors
    """The first and the last two observations, or the only one."""
    head_mean: Vectors
    tail_mean: Vectors
    """Of the first and the last `WINDOW_SIZE` observations."""
    mean: Vectors

    @classmethod
    def from_embeddings(cls, comparator: FaceComparator, embeddings: Vectors) -> Self:
        """Summarize the (m, dimension) `embeddings`, oldest first."""
        windows = embeddings[:WINDOW_SIZE], embeddings[-WINDOW_SIZE:], embeddings
        means = [window.mean(axis=0) for window in windows]
        rows = np.vstack([*means, embeddings[:2], embeddings[-2:]])
        normalized = comparator.whitener.normalize_vectors(rows)
        first_pair, last_pair = normalized[3:].reshape(2, -1, rows.shape[1])
        return cls(first_pair, last_pair, *normalized[:3])


def compute_link_margin(
    earlier: FragmentSummary, later: FragmentSummary, threshold: float, *, is_expected: bool
) -> float:
    """Return a margin that is positive if two fragments show one person.

    `threshold` is the `track_split_threshold`. `is_expected` is the result of `is_on_course`.
    """
    if is_expected:
        rows = np.vstack([earlier.last_pair, later.first_pair])
        if not are_both_stable(rows @ rows.T, len(earlier.last_pair), threshold):
            threshold *= WALKING_FACTOR
    return float(max(earlier.tail_mean @ later.head_mean, earlier.mean @ later.mean)) - threshold


def are_both_stable(scores: Vectors, index: int, threshold: float) -> bool:
    """Return whether the two observations before `index` nearly coincide, and the two from it.

    The faces are then clear, and poor conditions do not explain a low score across `index`.
    """
    if not 2 <= index <= len(scores) - 2:
        return False
    return is_stable(scores, index - 2, threshold) and is_stable(scores, index, threshold)


def is_stable(scores: Vectors, index: int, threshold: float) -> bool:
    """Return whether the observation at `index` nearly coincides with the next one."""
    return bool(scores[index, index + 1] >= (1 + threshold) / 2)
