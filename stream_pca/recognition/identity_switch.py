"""Detects that a track has continued with another person."""

from collections.abc import Sequence

from stream_pca.recognition.decision import STRANGER_THRESHOLD_FRACTION
from stream_pca.recognition.matcher import GalleryMatcher
from stream_pca.recognition.pose import is_side_view
from stream_pca.recognition.reidentification import WALKING_FACTOR, are_both_stable, is_stable
from stream_pca.recognition.similarity import FaceComparator
from stream_pca.records.faces import Face
from stream_pca.records.images import Vectors

CONTINUOUS_FACTOR = 0.6
"""Scales the threshold where the face stayed visible. A head turn lowers the score less."""

TRANSITION_FACTOR = 0.4
"""Scales the threshold across skipped observations if the later face still changes, as in a slow
head turn."""

MAX_TRANSITION_COUNT = 2
"""The observations that may show a blend of two faces, as in a dissolve."""

UNRELATED_MARGIN = 0.8
"""Two observations score this much higher with each other than with an unrelated one, in units of
the distance from the threshold to 1."""

MAX_CONTINUOUS_STEP_S = 0.4
"""Between frames that are further apart, another face can replace a tracked one unnoticed."""


def find_identity_switch(
    comparator: FaceComparator,
    embeddings: Vectors,
    offsets_s: Sequence[float],
    last_hidden_s: float,
    last_walking_s: float,
) -> tuple[int, int] | None:
    """Find the last observations of a track that match each other and no earlier one.

    Parameters
    ----------
    comparator : FaceComparator
    embeddings : ndarray of shape (m, dimension)
    offsets_s : sequence of m floats, ascending
    last_hidden_s, last_walking_s : float
        The latest offsets at which the face was not visible, and was walking.

    Returns
    -------
    (end, start) or None
        The first person has the rows `[:end]` and the second `[start:]`.
    """
    scores = comparator.compute_pairwise_scores(embeddings)
    threshold = comparator.track_split_threshold
    for start in range(len(offsets_s) - 2, 0, -1):
        if scores[start, start + 1 :].max() < threshold:
            continue
        is_walking = offsets_s[start] <= last_walking_s
        if is_walking and not are_both_stable(scores, start, threshold):
            if scores[:start, start:].max() < WALKING_FACTOR * threshold:
                return start, start
            continue
        follows_gap = offsets_s[start - 1] < last_hidden_s <= offsets_s[start]
        if scores[:start, start:].max() < threshold * (1 if follows_gap else CONTINUOUS_FACTOR):
            return start, start
        is_steady = is_stable(scores, start, threshold)
        factor = CONTINUOUS_FACTOR if is_steady else TRANSITION_FACTOR
        for end in range(start - 1, max(start - MAX_TRANSITION_COUNT, 2) - 1, -1):
            is_settled = offsets_s[end] > last_walking_s
            if is_settled and scores[:end, start:].max() < factor * threshold:
                return end, start
    return None


def find_name_change(
    matcher: GalleryMatcher, embeddings: Vectors, last_faces: Sequence[Face], step_s: float
) -> tuple[int, int] | None:
    """Like `find_identity_switch`, for a standing face and two people who are too similar for it.

    A head turn can lower the scores as much, but it gives neither another person's name nor a
    frontal face that is far from everyone. `last_faces` are those of the last two `embeddings`, and
    `step_s` is the time since the previous frame.
    """
    if (end := _count_unrelated_observations(matcher.comparator, embeddings)) < 2:
        return None
    earlier, later = matcher.match_face(embeddings[:end]), matcher.match_face(embeddings[-2:])
    is_stranger = later.score < STRANGER_THRESHOLD_FRACTION * later.threshold
    is_other = later.accepted or (is_stranger and not is_side_view(last_faces))
    is_credible = (earlier.accepted and is_other) or step_s > MAX_CONTINUOUS_STEP_S
    return (end, len(embeddings) - 2) if is_credible and earlier.name != later.name else None


def ends_with_outlier(comparator: FaceComparator, embeddings: Vectors) -> bool:
    """Return whether the last of `embeddings` matches less than half of the others."""
    matches = (
        comparator.compute_pairwise_scores(embeddings)[-1, :-1] >= comparator.track_split_threshold
    )
    return bool(2 * matches.sum() < len(matches))


def _count_unrelated_observations(comparator: FaceComparator, embeddings: Vectors) -> int:
    """Count the first `embeddings` that match neither of the last two, by `UNRELATED_MARGIN`."""
    scores = comparator.compute_pairwise_scores(embeddings)[:, -2:]
    threshold = comparator.track_split_threshold
    max_score = min(threshold, scores[-1, 0] - UNRELATED_MARGIN * (1 - threshold))
    return int((scores.max(axis=1) >= max_score).argmax())
