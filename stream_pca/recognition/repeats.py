"""Decides whether a track repeats a face that was already reported."""

from collections.abc import Iterable
from itertools import compress

from stream_pca.recognition.decision import Match
from stream_pca.recognition.matcher import GalleryMatcher
from stream_pca.recognition.non_faces import is_same_position
from stream_pca.recognition.reidentification import are_interleaved
from stream_pca.recognition.track_identity import TrackIdentity, is_same_person

STATIC_REPEAT_WINDOW_S = 24 * 3600
"""Replaces `repeat_after_s` for a static face that is detected again at the same position."""


def find_repeated_track(
    identity: TrackIdentity,
    match: Match,
    others: Iterable[TrackIdentity],
    matcher: GalleryMatcher,
    repeat_after_s: float,
) -> TrackIdentity | None:
    """Return a reported track of the same face that is recent or interleaved.

    Among several, the result is the latest one that has a visit.
    """
    track, candidates, undecided = identity.track, [], []
    for other in others:
        if other is identity or (reported := other.reported_match) is None:
            continue
        is_fixed = track.is_static and other.track.is_static
        is_fixed = is_fixed and is_same_position(track.box, other.track.box)
        window_s = STATIC_REPEAT_WINDOW_S if is_fixed else repeat_after_s
        is_recent = 0 < track.start_s - other.track.end_s <= window_s
        if not (is_recent or are_interleaved(track, other.track)):
            continue
        if (is_same := _compare_matches(match, other, reported, matcher)) is None:
            undecided.append(other)
        elif is_same:
            candidates.append(other)
    if undecided:
        embeddings = [each.embeddings for each in undecided]
        results = matcher.comparator.compare_identities(identity.embeddings, embeddings)
        candidates += compress(undecided, results)
    return max(candidates, key=lambda each: (bool(each.visit), each.track.end_s), default=None)


def _compare_matches(
    match: Match, other: TrackIdentity, reported: Match, matcher: GalleryMatcher
) -> bool | None:
    """Return whether `match` is of the face of `other`, or None if the embeddings must decide.

    `other` may have been enrolled, corrected, merged or erased since it was `reported`.
    """
    if is_same_person(match, reported):
        return True
    other.refresh_match(matcher)
    if match.accepted:
        return other.is_relabeled and is_same_person(match, other.match)
    if reported.accepted:
        is_corrected = other.is_relabeled and not other.match.accepted
        if not (is_corrected and reported.person_id in matcher.templates):
            return False
    return None
