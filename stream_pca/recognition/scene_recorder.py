"""Selects the frame that becomes each track's scene, and records who is in view in it."""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

from stream_pca.recognition.scenes import create_key, encode_scene
from stream_pca.recognition.sightings import SceneUpdate
from stream_pca.recognition.similarity import FaceComparator
from stream_pca.recognition.track_identity import TrackIdentity
from stream_pca.records.images import Frame, Vectors
from stream_pca.records.scenes import Scene, SceneFace

MAX_HELD_FRAMES = 3
"""The frames that one source references for unreported tracks. A further one is encoded early."""

MAX_RECENT_SCENES = 200
"""The number of stored scenes to which a track can still be added."""

UNCONFIRMED_FRAME_TIMEOUT_S = 4.0
"""Longer than the time after which the tracker ends an unconfirmed track."""

WALKING_MARGIN_S, STANDING_MARGIN_S = 2.0, 0.5
"""How long a person counts as in view before and after their face is tracked."""


@dataclass(eq=False)
class _Candidate:
    """A frame that may become a scene. Encoding replaces the `Frame` by the `Scene`."""

    offset_s: float
    content: Frame | Scene


class _Selection(NamedTuple):
    candidate: _Candidate
    quality: float
    embedding: Vectors


class _FaceState(NamedTuple):
    """The values whose change causes a `SceneFace` to be written again."""

    group_id: bytes | None
    person_id: int | None
    has_final_embedding: bool


class SceneRecorder:
    """Creates the scenes of one source. Frames are referenced and never copied. Not thread-safe.

    Parameters
    ----------
    find_untracked_faces : callable
        Returns the faces of a frame that the tracker ignores. It is called once per scene.
    """

    def __init__(self, find_untracked_faces: Callable[[Frame], Sequence[SceneFace]]) -> None:
        self._find_untracked_faces = find_untracked_faces
        self._selections: dict[TrackIdentity, _Selection] = {}
        self._current: _Candidate | None = None
        self._unconfirmed: _Candidate | None = None
        self._offset_by_scene: deque[tuple[bytes, float]] = deque(maxlen=MAX_RECENT_SCENES)
        self._written: WeakKeyDictionary[TrackIdentity, dict[bytes, _FaceState]]
        self._written = WeakKeyDictionary()

    def start_frame(self, frame: Frame, *, has_unconfirmed_face: bool) -> None:
        """Advance to `frame`. A track that is confirmed as it ends needs an earlier frame."""
        self._current = _Candidate(frame.offset_s, frame)
        if has_unconfirmed_face:
            self._unconfirmed = self._current

    def select_frames(
        self, identities: Iterable[TrackIdentity], comparator: FaceComparator
    ) -> None:
        """Select the current frame for each unreported identity whose face is at its best in it."""
        if (current := self._current) is None:
            return
        for identity in identities:
            if identity.track.end_s != current.offset_s or not identity.needs_scene:
                continue
            observation, embedding = next(reversed(identity.embedding_by_observation.items()))
            quality = observation.face.quality
            # A different face may belong to the next person on this track.
            if (previous := self._selections.get(identity)) is None or (
                observation.offset_s == current.offset_s
                and quality > previous.quality
                and isinstance(previous.candidate.content, Frame)
                and comparator.is_same_identity(embedding[None], previous.embedding[None])
            ):
                self._selections[identity] = _Selection(current, quality, embedding)

    def finish_frame(self, open_identities: Collection[TrackIdentity]) -> None:
        """Release the frames that no identity needs, and encode those above `MAX_HELD_FRAMES`."""
        self._selections = {
            identity: selection
            for identity, selection in self._selections.items()
            if identity in open_identities and identity.needs_scene
        }
        candidates = {each.candidate for each in self._selections.values()}
        held = [each for each in candidates if isinstance(each.content, Frame)]
        for candidate in sorted(held, key=lambda each: each.offset_s)[:-MAX_HELD_FRAMES]:
            self._encode_candidate(candidate)
        unconfirmed, current = self._unconfirmed, self._current
        age_s = current.offset_s - unconfirmed.offset_s if current and unconfirmed else 0.0
        if age_s > UNCONFIRMED_FRAME_TIMEOUT_S:
            self._unconfirmed = None

    def create_scene(
        self, identity: TrackIdentity, identities: Iterable[TrackIdentity], fingerprint: str
    ) -> Scene:
        """Return the scene of `identity`, with those of `identities` that are in view in it."""
        candidate = self._find_candidate(identity)
        scene = self._encode_candidate(candidate)
        if (entry := (scene.key, candidate.offset_s)) not in self._offset_by_scene:
            self._offset_by_scene.append(entry)
        faces = list(scene.faces)
        for each in dict.fromkeys((identity, *identities)):
            if _is_in_view(each, candidate.offset_s):
                self._written.setdefault(each, {})[scene.key] = _get_face_state(each)
                faces.append(_create_scene_face(each, fingerprint))
        return replace(scene, faces=faces)

    def iterate_updates(
        self, identities: Iterable[TrackIdentity], fingerprint: str
    ) -> Iterator[SceneUpdate]:
        """Yield an update for each identity whose record in a stored scene is absent or stale."""
        for identity in identities:
            state, written = _get_face_state(identity), self._written.get(identity, {})
            in_view = [key for key, each in self._offset_by_scene if _is_in_view(identity, each)]
            if keys := [key for key in in_view if written.get(key) != state]:
                self._written[identity] = dict.fromkeys(in_view, state)
                yield SceneUpdate(keys, _create_scene_face(identity, fingerprint))

    def _find_candidate(self, identity: TrackIdentity) -> _Candidate:
        """If no frame of the track is held, its best crop serves as the scene."""
        track, own = identity.track, self._selections.get(identity)
        others = (each.candidate for each in self._selections.values())
        for candidate in (
            own.candidate if own else None,
            self._current,
            self._unconfirmed,
            *others,
        ):
            if candidate and track.start_s <= candidate.offset_s <= track.end_s:
                return candidate
        best = max(track.observations, key=lambda each: each.face.quality)
        return _Candidate(best.offset_s, Scene(create_key(), encode_scene(best.face.crop)))

    def _encode_candidate(self, candidate: _Candidate) -> Scene:
        if isinstance(frame := candidate.content, Frame):
            jpeg = encode_scene(frame.get_color())
            candidate.content = Scene(create_key(), jpeg, self._find_untracked_faces(frame))
        assert isinstance(candidate.content, Scene)
        return candidate.content


def _is_in_view(identity: TrackIdentity, offset_s: float) -> bool:
    margin_s = WALKING_MARGIN_S if identity.has_walked else STANDING_MARGIN_S
    return identity.track.start_s - margin_s <= offset_s <= identity.last_visible_s + margin_s


def _get_face_state(identity: TrackIdentity) -> _FaceState:
    match, visit = identity.reported_match or identity.match, identity.visit
    person_id = match.person_id if match.accepted else None
    has_final_embedding = identity.has_ended and person_id is None
    return _FaceState(visit.group_id if visit else None, person_id, has_final_embedding)


def _create_scene_face(identity: TrackIdentity, fingerprint: str) -> SceneFace:
    group_id, person_id, _ = _get_face_state(identity)
    embedding = identity.embeddings.mean(axis=0)
    return SceneFace(identity.key, group_id, person_id, embedding, fingerprint)
