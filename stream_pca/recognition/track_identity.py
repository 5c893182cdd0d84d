"""The embeddings and the identity decision of one track."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from stream_pca.recognition.decision import STRANGER_THRESHOLD_FRACTION, Match
from stream_pca.recognition.identity_switch import (
    MAX_CONTINUOUS_STEP_S,
    ends_with_outlier,
    find_identity_switch,
    find_name_change,
)
from stream_pca.recognition.matcher import GalleryMatcher
from stream_pca.recognition.peak_match import PeakMatch
from stream_pca.recognition.pose import is_side_view
from stream_pca.recognition.reidentification import (
    FragmentSummary,
    are_interleaved,
    compute_link_margin,
    is_on_course,
)
from stream_pca.recognition.scenes import create_key
from stream_pca.recognition.visits import Visit
from stream_pca.records.faces import Face, FaceObservation, Track
from stream_pca.records.images import Box, Vectors
from stream_pca.vision.pipeline import FacePipeline

MIN_GOOD_OBSERVATIONS = 3
"""Observations that must pass the quality gate before an open track is identified."""

CONCLUSIVE_RATE_FACTOR = 10
"""Each missing observation requires the threshold for a false name rate this many times lower."""

MIN_WALKING_DURATION_S = 1.0
"""A face that has walked for this long may also be identified by its `PeakMatch`."""

MAX_INHERITED_COUNT = 10
"""The number of observations that a track keeps from the fragments before it."""


def select_matching_faces(faces: Sequence[Face]) -> list[Face]:
    """Return the faces of one track that are matched against the gallery.

    These are the faces that pass the quality gate, or all `faces` if fewer than two pass: a single
    pass among failures may be an error of the gate.
    """
    good_faces = [face for face in faces if face.rejection_reason is None]
    return good_faces if len(good_faces) > 1 else list(faces)


def is_same_person(first: Match, second: Match) -> bool:
    """Return whether both matches are accepted as the same enrolled person."""
    return first.accepted and second.accepted and first.person_id == second.person_id


@dataclass(eq=False)
class TrackIdentity:
    """The recognition state of one visit.

    A visit is a track, or the part of it between identity switches, together with the earlier
    fragments that were re-identified as the same person.
    """

    track: Track
    embedding_by_observation: dict[FaceObservation, Vectors] = field(default_factory=dict)
    """The observations that `select_matching_faces` selects, oldest first."""
    match: Match = field(default_factory=Match)
    is_relabeled: bool = False
    """Whether a change of the gallery has changed the person of `match`."""
    reported_match: Match | None = None
    """The match that was last reported, or suppressed as a repeat or a non-face."""
    visit: Visit | None = None
    """The sighting that this track caused or repeats. None if there is none."""
    is_repeat: bool = False
    has_ended: bool = False
    key: bytes = field(default_factory=create_key)
    """Identifies this face in scenes."""
    _last_visible_s: float = -1.0
    _matcher_version: tuple[int, int] | None = None
    """Generation id and revision. A reference to the matcher would keep old ones in memory."""
    _last_hidden_s: float = -1.0
    _last_walking_s: float = -1.0
    _has_outlier: bool = False
    """Whether the face is named and standing, and `ends_with_outlier` holds."""
    _last_box: Box | None = None
    """The position at `track.end_s`. `track.box` is extrapolated beyond it."""
    _peak: PeakMatch = field(default_factory=PeakMatch)
    _inherited: tuple[FaceObservation, ...] = ()
    _own_start_s: float = -math.inf
    """Where the observations of the current track start, if there are earlier fragments."""
    _summary: tuple[tuple[object, ...], FragmentSummary] | None = None
    """The last result of `_summarize_embeddings`, after its generation id and observations."""

    @property
    def embeddings(self) -> Vectors:
        """The (m, dimension) embeddings of the selected observations."""
        return np.array(list(self.embedding_by_observation.values()))

    @property
    def has_enough_observations(self) -> bool:
        """Whether at least `MIN_GOOD_OBSERVATIONS` pass the quality gate."""
        return self._count_good_observations() >= MIN_GOOD_OBSERVATIONS

    @property
    def has_label(self) -> bool:
        """Whether there is enough evidence to show a name, or to show the face as a stranger."""
        return self.has_enough_observations or self.reported_match is not None

    @property
    def is_decided(self) -> bool:
        """Whether the face is accepted, or is far from everyone enrolled even in its best view."""
        if self._has_outlier:
            return False
        if self.reported_match is not None and self.reported_match.accepted:
            return len(self.embedding_by_observation) > 1
        best_score = max(self.match.score, self._peak.score)
        is_stranger = best_score < STRANGER_THRESHOLD_FRACTION * self.match.threshold
        return self.has_enough_observations and (self.match.accepted or is_stranger)

    @property
    def has_walked(self) -> bool:
        """Whether the face has crossed the scene at any time."""
        return self._last_walking_s >= 0

    @property
    def last_visible_s(self) -> float:
        """The latest offset at which the head was in view, with or without a detected face."""
        return max(self._last_visible_s, self.track.end_s)

    @property
    def needs_scene(self) -> bool:
        """Whether a first sighting, or a first one with a name, may follow."""
        if self.reported_match is None:
            return True
        has_sighting = self.visit is not None and not self.is_repeat
        return self.match.accepted and not (self.reported_match.accepted or has_sighting)

    @property
    def _priority(self) -> tuple[bool, bool, float]:
        return not self.track.is_static, self.has_enough_observations, self.match.score

    def has_conclusive_match(self, matcher: GalleryMatcher, step_s: float) -> bool:
        """Return whether `match` is accepted on enough evidence to name an open track.

        One observation can suffice only if frames are far apart: `step_s` is their last interval.
        """
        if (count := self._count_good_observations()) >= MIN_GOOD_OBSERVATIONS:
            return self.match.accepted
        log_factor = (MIN_GOOD_OBSERVATIONS - count) * math.log(CONCLUSIVE_RATE_FACTOR)
        margin = matcher.comparator.profile.initial_tail_scale * log_factor
        min_count = 1 if step_s > MAX_CONTINUOUS_STEP_S else 2
        return count >= min_count and self.match.is_accepted_with_margin(margin)

    def outranks(self, other: TrackIdentity) -> bool:
        """Return whether this track overlaps `other` in time, and matches its person better."""
        first, second = self.track, other.track
        overlaps = first.start_s <= second.end_s and second.start_s <= first.end_s
        is_conflict = overlaps and is_same_person(self.match, other.match)
        return (
            is_conflict and self._priority > other._priority and not are_interleaved(first, second)
        )

    def update_track(
        self,
        track: Track,
        matcher: GalleryMatcher,
        pipeline: FacePipeline,
        offset_s: float,
        step_s: float = 0.0,
    ) -> TrackIdentity | None:
        """Apply the state of `track` at the frame `offset_s`, `step_s` after the previous frame.

        Returns
        -------
        TrackIdentity or None
            After an identity switch, the successor that continues `track`. This object has then
            ended.
        """
        start_s = self.track.start_s
        own_start_s = max(start_s, self._own_start_s)
        observations = tuple(each for each in track.observations if each.offset_s >= own_start_s)
        observations = self._inherited + observations if observations else self.track.observations
        self.track = replace(track, start_s=start_s, observations=observations)
        if track.end_s == offset_s:
            self._last_box = track.box
        if track.is_walking:
            self._last_walking_s = track.end_s
        if track.is_visible:
            self._last_visible_s = offset_s
        else:
            self._last_hidden_s = offset_s
        known = set(self.embedding_by_observation)
        has_changed = self._update_embeddings(pipeline)
        successor = self._split_on_identity_switch(matcher, step_s) if has_changed else None
        if has_changed and track.is_walking and self.has_enough_observations:
            is_added = [each not in known for each in self.embedding_by_observation]
            self._peak.add_views(self.embeddings[is_added], self.embeddings, matcher)
        self._update_match(matcher, embeddings_changed=has_changed)
        if has_changed:
            is_checked = self.match.accepted and not track.is_walking
            self._has_outlier = is_checked and ends_with_outlier(
                matcher.comparator, self.embeddings
            )
        return successor

    def compute_link_weight(self, earlier: TrackIdentity, matcher: GalleryMatcher) -> float:
        """Return a weight that is positive if this visit continues `earlier`."""
        were_simultaneous = earlier.track.end_s >= self.track.start_s
        are_reported = earlier.reported_match is not None and self.reported_match is not None
        if were_simultaneous or are_reported or earlier.track.id == self.track.id:
            return 0.0
        if earlier.match.accepted and self.match.accepted:
            return float(is_same_person(earlier.match, self.match))
        last_box = earlier._last_box or earlier.track.observations[-1].face.box
        is_expected = is_on_course(earlier.track, last_box, self.track)
        summaries = earlier._summarize_embeddings(matcher), self._summarize_embeddings(matcher)
        threshold = matcher.comparator.track_split_threshold
        return compute_link_margin(*summaries, threshold, is_expected=is_expected)

    def absorb_fragment(
        self, earlier: TrackIdentity, matcher: GalleryMatcher, pipeline: FacePipeline
    ) -> None:
        """Take over the observations and the sighting of `earlier`, which is then obsolete."""
        own = self.track.observations[len(self._inherited) :]
        inherited = earlier.track.observations + self._inherited
        best = sorted(inherited, key=lambda each: each.face.quality)[-MAX_INHERITED_COUNT:]
        self._inherited = tuple(each for each in inherited if each in best)
        self._own_start_s = max(self._own_start_s, own[0].offset_s if own else math.inf)
        self._last_walking_s = max(self._last_walking_s, self.track.start_s)
        self.track = replace(
            self.track, start_s=earlier.track.start_s, observations=self._inherited + own
        )
        self.embedding_by_observation |= earlier.embedding_by_observation
        self._update_embeddings(pipeline)
        self._peak.merge_views(earlier._peak, matcher)
        if earlier.reported_match is not None:
            self.reported_match, self.visit = earlier.reported_match, earlier.visit
            self.is_repeat, self.is_relabeled = earlier.is_repeat, earlier.is_relabeled
        self._update_match(matcher, embeddings_changed=True)

    def refresh_match(self, matcher: GalleryMatcher) -> None:
        """Match again if `matcher` has another gallery or generation. The track may have ended."""
        self._update_match(matcher, embeddings_changed=False)

    def release_images(self) -> None:
        """Free the 1.5 MB of images of an ended, reported track, and keep its embeddings."""
        empty = np.empty(0, np.uint8)
        released = {
            each: replace(each, face=replace(each.face, crop=empty, chip=empty))
            for each in self.track.observations
        }
        self.track, self._inherited = replace(self.track, observations=(*released.values(),)), ()
        self._summary = None
        self.embedding_by_observation = {
            released[each]: embedding for each, embedding in self.embedding_by_observation.items()
        }

    def _count_good_observations(self) -> int:
        return sum(each.face.rejection_reason is None for each in self.track.observations)

    def _summarize_embeddings(self, matcher: GalleryMatcher) -> FragmentSummary:
        """The result is cached, since each fragment is compared with all others at every change."""
        key = (matcher.generation_id, *self.embedding_by_observation)
        if self._summary is None or self._summary[0] != key:
            self._summary = (
                key,
                FragmentSummary.from_embeddings(matcher.comparator, self.embeddings),
            )
        return self._summary[1]

    def _update_embeddings(self, pipeline: FacePipeline) -> bool:
        """Return whether the selected observations have changed."""
        faces = set(select_matching_faces([each.face for each in self.track.observations]))
        selected = [each for each in self.track.observations if each.face in faces]
        if selected == list(self.embedding_by_observation):
            return False
        added = [each for each in selected if each not in self.embedding_by_observation]
        embeddings = pipeline.embed_faces([each.face for each in added])
        available = self.embedding_by_observation | dict(zip(added, embeddings, strict=True))
        self.embedding_by_observation = {each: available[each] for each in selected}
        return True

    def _split_on_identity_switch(
        self, matcher: GalleryMatcher, step_s: float
    ) -> TrackIdentity | None:
        """Move the observations after an identity switch to a successor, and return it.

        The tracker associates by position and coarse appearance, so it can continue a track with
        another person, who must not inherit the name.
        """
        observed = list(self.embedding_by_observation)
        if len(observed) < MIN_GOOD_OBSERVATIONS or not self.has_enough_observations:
            return None
        offsets_s = [each.offset_s for each in observed]
        switch = find_identity_switch(
            matcher.comparator,
            self.embeddings,
            offsets_s,
            self._last_hidden_s,
            self._last_walking_s,
        )
        if switch is None and not self.track.is_walking:
            last_faces = [each.face for each in observed[-2:]]
            switch = find_name_change(matcher, self.embeddings, last_faces, step_s)
        if switch is None or offsets_s[switch[1]] < self._own_start_s:
            return None
        end, start = switch
        track, embeddings = self.track, self.embedding_by_observation
        later = tuple(each for each in track.observations if each.offset_s >= offsets_s[start])
        successor = TrackIdentity(
            replace(track, start_s=offsets_s[start], observations=later),
            {each: embeddings[each] for each in observed[start:]},
        )
        successor._update_match(matcher, embeddings_changed=True)
        earlier = tuple(each for each in track.observations if each.offset_s < offsets_s[end])
        end_s, self._last_box = earlier[-1].offset_s, earlier[-1].face.box
        self.track = replace(track, end_s=end_s, observations=earlier, is_visible=False)
        self.embedding_by_observation = {each: embeddings[each] for each in observed[:end]}
        self._peak, self._last_visible_s = PeakMatch(), offsets_s[start]
        return successor

    def _update_match(self, matcher: GalleryMatcher, *, embeddings_changed: bool) -> None:
        previous = self._matcher_version
        self._matcher_version = matcher.generation_id, matcher.revision
        is_final = self.match.accepted and self.reported_match is not None
        if previous == self._matcher_version and (is_final or not embeddings_changed):
            return
        previous_match = self.match
        is_turned = is_side_view(each.face for each in self.embedding_by_observation)
        self.match = matcher.match_face(self.embeddings, is_side_view=is_turned)
        has_walked = self._last_walking_s - self.track.start_s >= MIN_WALKING_DURATION_S
        if has_walked and self.has_enough_observations and not self.match.accepted:
            self.match = self._peak.find_match(self.embeddings, matcher) or self.match
        if previous is not None and previous[1] != matcher.revision:
            is_named = previous_match.accepted or self.match.accepted
            self.is_relabeled |= is_named and not is_same_person(previous_match, self.match)
