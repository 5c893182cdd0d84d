"""Selection of a file's subject: the face of the person who is being enrolled."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from stream_pca.recognition.decision import Match
from stream_pca.recognition.matcher import GalleryMatcher
from stream_pca.recognition.similarity import FaceComparator
from stream_pca.recognition.templates import MAX_DIRECTION_COUNT, compute_group_indices
from stream_pca.records.gallery import EmbeddingBatch, EnrolledIdentity, FaceSample
from stream_pca.records.images import Box, Vectors
from stream_pca.vectors.clustering import split_vectors

DOMINANT_PROMINENCE_RATIO = 1.5
"""A face with this multiple of every other face's prominence is dominant at any position."""

MAX_CENTERED_DISTANCE, MIN_PERIPHERAL_DISTANCE, CENTERED_PROMINENCE_RATIO = 0.1, 0.25, 1.1
"""A centered face needs only this prominence ratio, if every other face is peripheral."""

MIN_SCORE_RATIO = 1.5
"""To override the dominant face, a match needs this multiple of every other face's score."""

MAX_CANDIDATE_COUNT = 100
"""Only this many of a long video's tracks are considered, by descending prominence."""


@dataclass(frozen=True, eq=False)
class FaceCandidate:
    """One face of a photo, or one track of a video."""

    box: Box
    samples: tuple[FaceSample, ...]
    """The samples that pass the quality gate. If empty, `rejection_reason` gives the cause."""
    rejection_reason: str | None
    center_distance: float
    """From the center of `box` to that of the image, in fractions of the image's sides."""
    start_s: float = 0.0
    end_s: float = 0.0
    is_static: bool = False
    touches_border: bool = False
    """Set only for photos."""

    @property
    def embeddings(self) -> Vectors:
        return np.array([sample.embedding for sample in self.samples])

    @property
    def prominence(self) -> float:
        """The side length of `box`, scaled by the square root of 1 + the duration in seconds."""
        return float(math.sqrt(self.box.w * self.box.h) * (1 + self.end_s - self.start_s) ** 0.5)

    @property
    def is_marginal(self) -> bool:
        """Whether this may be a bystander, in a photo whose subject was not detected."""
        return self.touches_border and self.center_distance >= MIN_PERIPHERAL_DISTANCE

    def overlaps_in_time(self, other: Self) -> bool:
        """Return whether both are in view at some instant. True for the faces of one photo."""
        return self.start_s <= other.end_s and other.start_s <= self.end_s


def exclude_static(candidates: Sequence[FaceCandidate]) -> Sequence[FaceCandidate]:
    """Return the `candidates` that are not static, or all of them if every one is static."""
    return [candidate for candidate in candidates if not candidate.is_static] or candidates


def merge_candidates(
    candidates: Sequence[FaceCandidate], comparator: FaceComparator
) -> list[FaceCandidate]:
    """Return one candidate per person, from left to right.

    The tracks of a person who leaves a video and returns are merged into the most prominent one.
    """
    merged: list[FaceCandidate] = []
    for candidate in _sort_by_prominence(exclude_static(candidates))[:MAX_CANDIDATE_COUNT]:
        for index, other in enumerate(merged):
            if _is_same_person(candidate, other, comparator):
                merged[index] = replace(other, samples=other.samples + candidate.samples)
                break
        else:
            merged.append(candidate)
    return sorted(merged, key=lambda candidate: candidate.box.x)


def select_dominant_face(candidates: Sequence[FaceCandidate]) -> FaceCandidate | None:
    """Return the one of the non-empty `candidates` that dominates by size and position, if any."""
    first, *others = _sort_by_prominence(candidates)
    if all(first.prominence >= DOMINANT_PROMINENCE_RATIO * other.prominence for other in others):
        return first
    is_centered_subject = first.center_distance <= MAX_CENTERED_DISTANCE and all(
        other.center_distance >= MIN_PERIPHERAL_DISTANCE
        and first.prominence >= CENTERED_PROMINENCE_RATIO * other.prominence
        for other in others
    )
    return first if is_centered_subject else None


def is_ambiguous(candidates: Sequence[FaceCandidate]) -> bool:
    """Return whether the subject must be verified against the person's other faces."""
    return len(candidates) > 1 or candidates[0].is_marginal


def select_subject(
    candidates: Sequence[FaceCandidate], reference: GalleryMatcher | None
) -> FaceCandidate | None:
    """Return the candidate that matches `reference`, or else the dominant one.

    Parameters
    ----------
    candidates : Sequence[FaceCandidate]
        The non-empty result of `merge_candidates` for one file.
    reference : GalleryMatcher or None
        The result of `create_reference_matcher` for the person's other faces.

    Returns
    -------
    FaceCandidate or None
        None if the subject is ambiguous, or is marginal and does not match `reference`.
    """
    dominant = select_dominant_face(candidates)
    if reference is None:
        return dominant
    matches = {each: reference.match_face(each.embeddings) for each in candidates if each.samples}
    if not matches:
        return dominant
    best, *others = sorted(matches, key=lambda each: matches[each].score, reverse=True)
    if not matches[best].accepted:
        return None if dominant and dominant.is_marginal else dominant
    has_margin = all(matches[best].score >= MIN_SCORE_RATIO * matches[o].score for o in others)
    return best if best is dominant or has_margin else None


def create_reference_matcher(
    empty_matcher: GalleryMatcher, faces: EmbeddingBatch
) -> GalleryMatcher | None:
    """Return a matcher whose gallery is one person with `faces`, or None if there are none."""
    return _enroll_faces(empty_matcher, faces) if faces.face_ids else None


def verify_embeddings(empty_matcher: GalleryMatcher, first: Vectors, second: Vectors) -> Match:
    """Decide whether two faces show one person. The result does not depend on their order.

    Parameters
    ----------
    empty_matcher : GalleryMatcher
        Supplies the calibration and the false match rate.
    first, second : ndarray of shape (m, dimension) or (dimension,)
        The embeddings of m observations of each face.

    Returns
    -------
    Match
        The stricter of the two results with one face as the whole gallery and the other as the
        probe. Only `score`, `threshold` and `accepted` are meaningful.
    """

    def match_probe(reference: Vectors, probe: Vectors) -> Match:
        rows = np.atleast_2d(reference)
        faces = EmbeddingBatch(tuple(range(len(rows))), (b"",) * len(rows), rows)
        return _enroll_faces(empty_matcher, faces).match_face(probe)

    matches = match_probe(first, second), match_probe(second, first)
    return min(matches, key=lambda match: match.score - match.threshold)


def find_inconsistent_groups(empty_matcher: GalleryMatcher, faces: EmbeddingBatch) -> set[bytes]:
    """Return the ids of the groups that may not show the same person as the rest of `faces`.

    Those are the outliers, and each cluster that the template keeps apart and that fails
    verification against the largest. Of two single groups, the later one is returned.
    """
    comparator = empty_matcher.comparator
    group_ids, indices = list(dict.fromkeys(faces.group_ids)), compute_group_indices(faces)
    means = comparator.compute_group_means(faces)
    clusters = split_vectors(means @ means.T, MAX_DIRECTION_COUNT)
    largest, *others = sorted(clusters, key=lambda cluster: (-len(cluster), cluster[0]))
    reference = faces.embeddings[np.isin(indices, largest)]
    inconsistent_ids = set(comparator.find_outlier_groups(faces))
    for cluster in others:
        embeddings = faces.embeddings[np.isin(indices, cluster)]
        if not verify_embeddings(empty_matcher, reference, embeddings).accepted:
            inconsistent_ids.update(group_ids[index] for index in cluster)
    return inconsistent_ids


def combine_faces(stored: EmbeddingBatch | None, samples: Sequence[FaceSample]) -> EmbeddingBatch:
    """Return `stored` followed by `samples`, with row indices as face ids."""
    group_ids = [*(stored.group_ids if stored else ()), *(each.group_id for each in samples)]
    rows = [*(stored.embeddings if stored else ()), *(each.embedding for each in samples)]
    embeddings: Vectors = np.array(rows) if rows else np.empty((0, 0), np.float32)
    return EmbeddingBatch(tuple(range(len(rows))), tuple(group_ids), embeddings)


def _enroll_faces(empty_matcher: GalleryMatcher, faces: EmbeddingBatch) -> GalleryMatcher:
    return empty_matcher.apply_changes(0, [EnrolledIdentity(0, "", faces, combine_faces(None, []))])


def _sort_by_prominence(candidates: Sequence[FaceCandidate]) -> list[FaceCandidate]:
    return sorted(candidates, key=lambda candidate: candidate.prominence, reverse=True)


def _is_same_person(
    first: FaceCandidate, second: FaceCandidate, comparator: FaceComparator
) -> bool:
    if first.overlaps_in_time(second) or not (first.samples and second.samples):
        return False
    return comparator.is_same_identity(first.embeddings, second.embeddings)
