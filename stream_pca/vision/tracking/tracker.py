"""Multi-object tracking: prediction, association and confirmation. It runs no detector."""

import math
from collections.abc import Callable, Collection, Sequence
from functools import partial
from itertools import combinations, count

from stream_pca.records.faces import Face, Track
from stream_pca.records.images import Frame, Image
from stream_pca.vision.detectors.base import MAX_FACE_COUNT
from stream_pca.vision.geometry import SAME_FACE_DISTANCE, RotatedBox
from stream_pca.vision.tracking.appearance import compute_appearance
from stream_pca.vision.tracking.association import associate_detections
from stream_pca.vision.tracking.state import NORMAL_INTERVAL_S, TrackState

REASSOCIATION_DELAY_S, LOW_CONFIDENCE_DELAY_S = 0.65, 2.0
"""How long the confirmation of a confident and of a weak detection is delayed near a lost track.
The face may be the same person behind a hand. A clearly different face is not delayed."""

CONFUSION_DISTANCE, REAPPEARANCE_DISTANCE = 0.8, 1.5
"""In sides: at which two faces can be confused, and within which a lost face may reappear."""


class Tracker:
    """Associates detections with tracks. Not thread-safe.

    For each processed frame, call `predict_tracks`, optionally `request_detections`, and then
    `update_tracks`.

    Parameters
    ----------
    min_size_px : int
        The side of the smallest face that counts.
    is_live : bool, default=False
        Whether to observe a new face sooner, which shortens the latency of its name.
    """

    def __init__(self, min_size_px: int, *, is_live: bool = False) -> None:
        self._min_size_px, self._is_live = min_size_px, is_live
        self._states: list[TrackState] = []
        self._ended: list[Track] = []
        self._ids = count(1)
        self._frame_size = (0, 0)
        self._now_s, self._step_s = -math.inf, math.inf
        self._previous_gray: Image | None = None

    @property
    def tracks(self) -> list[Track]:
        """The confirmed tracks that have not ended."""
        return self._export_tracks(self._states)

    @property
    def has_unconfirmed_face(self) -> bool:
        """Whether the last processed frame shows the face of a track that is not confirmed."""
        return any(not each.id and each.last_seen_s == self._now_s for each in self._states)

    @property
    def is_static(self) -> bool:
        """Whether no tracked face moves, confirmed or not."""
        return all(state.is_static for state in self._states)

    @property
    def reliable_boxes(self) -> list[RotatedBox]:
        """The positions of the tracked faces that are not uncertain."""
        return [state.box for state in self._states if not state.is_uncertain]

    def set_decided_tracks(self, track_ids: Collection[int]) -> None:
        """Observe these tracks less often, since they are identified or clearly strangers."""
        for state in self._states:
            state.is_decided = state.id in track_ids

    def predict_tracks(self, frame: Frame) -> None:
        """End the expired tracks, and advance the others to `frame` by template matching."""
        self._now_s, self._step_s = frame.offset_s, frame.offset_s - self._now_s
        self._end_tracks([state for state in self._states if state.is_expired(self._now_s)])
        (width, height), self._frame_size = self._frame_size, (frame.width, frame.height)
        for state in self._states:
            if (width, height) != self._frame_size:
                state.rescale_box(frame.width / width, frame.height / height)
            assert self._previous_gray is not None
            state.match_template(self._previous_gray, frame.get_gray(), self._now_s)
        reliable = [state for state in self._states if not state.is_uncertain]
        for first, second in combinations(reliable, 2):
            if first.box.measure_distance(second.box) < CONFUSION_DISTANCE:
                first.mark_uncertain()
                second.mark_uncertain()

    def request_detections(self, frame: Frame) -> list[RotatedBox]:
        """Return a proposal for each track that is due for a detection in `frame`."""
        requests = [
            each.request_detection(frame.get_gray(), self._now_s, is_live=self._is_live)
            for each in self._states
        ]
        return [proposal for proposal in requests if proposal]

    def update_tracks(
        self,
        frame: Frame,
        boxes: Sequence[RotatedBox],
        get_face: Callable[[int], Face],
        may_start_track: Callable[[int], bool] = lambda _: True,
    ) -> list[Track]:
        """Associate the distinct detections of `frame` with tracks, and confirm tracks.

        Parameters
        ----------
        frame : Frame
        boxes : sequence of RotatedBox
        get_face : callable
            Returns the face at an index of `boxes`. It is called only for new observations.
        may_start_track : callable, optional
            Returns whether the detection at an index may start a track, if it continues none.

        Returns
        -------
        list of Track
            The tracks that have ended since the previous call.
        """
        gray, now_s = frame.get_gray(), self._now_s
        appearances = [compute_appearance(gray, box) for box in boxes]
        state_by_index = associate_detections(self._states, gray, boxes, appearances, now_s)
        previous_seen_s = {state: state.last_seen_s for state in state_by_index.values()}
        for index, box in enumerate(boxes):
            is_new = index not in state_by_index and may_start_track(index)
            if is_new and len(self._states) < MAX_FACE_COUNT:
                state_by_index[index] = TrackState(box, now_s, self._min_size_px)
            if state := state_by_index.get(index):
                state.add_detection(gray, box, appearances[index], partial(get_face, index), now_s)
                if state not in self._states:
                    self._states.append(state)
        detected = list(state_by_index.values())
        for state in detected:
            self._displace_neighbors(state, detected, previous_seen_s.get(state, -math.inf))
        for state in self._states:
            if self._is_confirmable(state):
                state.id = next(self._ids)
                for neighbor in self._find_neighbors(state, SAME_FACE_DISTANCE):
                    neighbor.mark_contested(is_displaced=True)
        self._previous_gray = gray if self._states else None
        ended, self._ended = self._ended, []
        return ended

    def close(self) -> list[Track]:
        """End all tracks, as at the end of the source, and return the confirmed ones."""
        self._end_tracks(self._states)
        ended, self._ended = self._ended, []
        return ended

    def _export_tracks(self, states: list[TrackState]) -> list[Track]:
        return [state.to_track(*self._frame_size, self._now_s) for state in states if state.id]

    def _end_tracks(self, states: list[TrackState]) -> None:
        """Remove `states`. A face that left before its confirmation was due is confirmed here."""
        for state in states:
            if not state.id and state.evidence.is_sufficient_at_end(is_static=state.is_static):
                state.id = next(self._ids)
        self._ended += self._export_tracks(states)
        self._states = [state for state in self._states if state not in states]

    def _displace_neighbors(
        self, state: TrackState, detected: list[TrackState], previous_seen_s: float
    ) -> None:
        """Handle the tracks that have no detection, at the position where `state` has one."""
        for neighbor in self._find_neighbors(state, SAME_FACE_DISTANCE):
            if neighbor in detected:
                continue
            were_simultaneous = previous_seen_s >= neighbor.start_s
            if neighbor.id or (state.id and were_simultaneous):
                neighbor.mark_contested(is_displaced=state.id is not None)
            elif state.id:  # `neighbor` was the same face, partly occluded.
                self._states.remove(neighbor)
            else:
                self._end_tracks([neighbor])

    def _is_confirmable(self, state: TrackState) -> bool:
        if state.id or state.last_seen_s != self._now_s:
            return False
        wearers = (other.box for other in self._states if self._may_wear_print(other))
        state.evidence.update_torso_test(state.box, wearers)
        if not state.evidence.is_sufficient(self._now_s - state.start_s):
            return False
        return self._now_s + self._step_s > self._update_confirmation_time(state)

    def _may_wear_print(self, state: TrackState) -> bool:
        """A walking person who is lost has probably left, along with their clothes."""
        has_left = state.motion.is_walking and self._now_s - state.last_seen_s > NORMAL_INTERVAL_S
        return state.evidence.score >= 1 and not has_left

    def _update_confirmation_time(self, state: TrackState) -> float:
        """Return the offset until which `state` may still be re-associated with a lost track."""
        adjacent = [
            other
            for other in self._find_neighbors(state, REAPPEARANCE_DISTANCE)
            if other.id
            and other.last_seen_s > state.start_s
            and not other.box.is_same_face(state.box)
        ]
        if adjacent:  # The face may be emerging from behind them, still partly occluded.
            state.evidence.last_crowded_s = self._now_s
        distance = REAPPEARANCE_DISTANCE * (1 if state.evidence.last_crowded_s < 0 else 2)
        neighbors = self._find_neighbors(state, distance) + [
            other
            for other in self._states
            if other.motion.predict_box(self._now_s).measure_distance(state.box) < distance
        ]
        lost = [
            each for each in neighbors if each.id and each.is_uncertain and each not in adjacent
        ]
        is_crowd = state.evidence.last_crowded_s >= 0 or any(
            each.motion.is_walking for each in lost
        )
        if not lost or (not is_crowd and all(map(state.is_distinct_from, lost))):
            return -math.inf
        unoccluded_s = max(state.evidence.first_confident_s, state.evidence.last_crowded_s)
        return min(unoccluded_s + REASSOCIATION_DELAY_S, state.start_s + LOW_CONFIDENCE_DELAY_S)

    def _find_neighbors(self, state: TrackState, max_distance: float) -> list[TrackState]:
        others = (other for other in self._states if other is not state)
        return [other for other in others if other.box.measure_distance(state.box) < max_distance]
