"""Conversion of the frames of one source to sightings, one per visit."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from stream_pca.recognition.decision import Match
from stream_pca.recognition.diversity import select_diverse_samples
from stream_pca.recognition.photo import is_suppressed, recognize_faces
from stream_pca.recognition.reflections import is_reflection
from stream_pca.recognition.reidentification import find_nearest_observation, measure_distance
from stream_pca.recognition.repeats import find_repeated_track
from stream_pca.recognition.scene_recorder import SceneRecorder
from stream_pca.recognition.scenes import create_scene_face
from stream_pca.recognition.sightings import (
    CaptureInfo,
    Decision,
    FaceLabel,
    NewSighting,
    SightingUpdate,
    VisitExtension,
    create_group_id,
)
from stream_pca.recognition.snapshot import ModelSnapshot
from stream_pca.recognition.track_identity import TrackIdentity
from stream_pca.recognition.visits import Visit
from stream_pca.records.faces import Track
from stream_pca.records.images import Box, Frame, Region
from stream_pca.records.scenes import SceneFace
from stream_pca.settings.model import SightingSettings
from stream_pca.vision.cache import PipelineCache
from stream_pca.vision.geometry import SAME_FACE_DISTANCE
from stream_pca.vision.tracking.assignment import solve_assignment

LOW_QUALITY_TIMEOUT_FACTOR = 3
"""Multiplies `stranger_after_s` for a track with too few good observations."""

SAMPLES_PER_SIGHTING = 3

MAX_ENDED_TRACKS = 100
"""Number of ended tracks against which a new track is tested for a repeat."""


class StreamProcessor:
    """Tracks and identifies the faces of one camera or video. It does no I/O. Not thread-safe.

    Parameters
    ----------
    get_snapshot : callable
        Returns the current `ModelSnapshot`. It is called for every frame.
    pipelines : PipelineCache
    settings : SightingSettings
    clock : callable
        Returns seconds since the epoch.
    source : str
        The source name of the sightings.
    region : Region, optional
        A face must be inside this region to start a track.
    file : str, optional
        The label of a video file. A live source (None) reports a name as early as possible. A file
        has no latency requirement, so its decisions use more observations.
    restore_box : callable, optional
        Maps a box to the source's uncorrected frame, in which dismissed non-faces are stored.
    capture : CaptureInfo, optional
        Gives the times of the sightings. Without it, they are read from `clock`.
    """

    def __init__(
        self,
        get_snapshot: Callable[[], ModelSnapshot],
        pipelines: PipelineCache,
        settings: SightingSettings,
        clock: Callable[[], float],
        source: str,
        region: Region | None = None,
        file: str | None = None,
        restore_box: Callable[[Box], Box] = lambda box: box,
        capture: CaptureInfo | None = None,
    ) -> None:
        self._get_snapshot, self._pipelines = get_snapshot, pipelines
        self._settings, self._clock = settings, clock
        self._source, self._region, self._file = source, region, file
        self._restore_box, self._capture = restore_box, capture
        self._offset_s = self._step_s = 0.0
        self._open: dict[int, TrackIdentity] = {}
        self._ended: list[TrackIdentity] = []
        self._absorbed_end_s: dict[int, float] = {}
        """By the id of a lost track that another continues: the end of the absorbed part."""
        self._snapshot = get_snapshot()
        self._pipeline = pipelines.get_pipeline(self._snapshot.pipeline_config)
        self._tracker = self._pipeline.create_tracker(region, is_live=file is None)
        self._scenes = SceneRecorder(self._find_untracked_faces)

    @property
    def labels(self) -> list[FaceLabel]:
        """The annotations of the faces that are visible in the last frame."""
        return [self._create_label(each) for each in self._open.values() if each.track.is_visible]

    @property
    def has_undecided_face(self) -> bool:
        """Whether the last frame shows a face that needs more observations."""
        return self._tracker.has_unconfirmed_face or any(
            each.track.is_visible and not each.has_label for each in self._open.values()
        )

    def process_frame(self, frame: Frame, *, is_lagging: bool = False) -> list[Decision]:
        """Process the next frame.

        Parameters
        ----------
        frame : Frame
        is_lagging : bool, default=False
            Whether frames before this one were dropped because processing was too slow.

        Returns
        -------
        list of Decision
            The changes to record.

        Raises
        ------
        ModelError
            If the detector or the embedder fails.
        """
        decisions, snapshot = [], self._get_snapshot()
        if snapshot.pipeline_config != self._snapshot.pipeline_config:
            decisions = self.close()
            self._pipeline = self._pipelines.get_pipeline(snapshot.pipeline_config)
            self._tracker = self._pipeline.create_tracker(self._region, is_live=self._file is None)
            self._ended = []
        is_same_model = snapshot is self._snapshot
        self._step_s = frame.offset_s - self._offset_s
        self._snapshot, self._offset_s = snapshot, frame.offset_s
        ended_tracks = self._tracker.process_frame(frame, is_lagging=is_lagging)
        if is_same_model and not self._tracker.was_admitted:
            return decisions
        self._scenes.start_frame(frame, has_unconfirmed_face=self._tracker.has_unconfirmed_face)
        return decisions + self._update_identities(self._tracker.tracks, ended_tracks)

    def close(self) -> list[Decision]:
        """End the open tracks, and return the changes to record. More frames may follow."""
        snapshot = self._get_snapshot()
        if snapshot.pipeline_config == self._snapshot.pipeline_config:
            self._snapshot = snapshot
        return self._update_identities([], self._tracker.close())

    def _iterate_identities(self) -> Iterator[TrackIdentity]:
        return chain(self._open.values(), self._ended)

    def _update_identities(
        self, open_tracks: list[Track], ended_tracks: list[Track]
    ) -> list[Decision]:
        ended, matcher, has_changed = [], self._snapshot.matcher, bool(ended_tracks)
        for track in (*ended_tracks, *open_tracks):
            if not (identity := self._open.get(track.id) or self._open_identity(track)):
                continue
            observations = list(identity.embedding_by_observation)
            timing = self._offset_s, self._step_s
            if successor := identity.update_track(track, matcher, self._pipeline, *timing):
                ended.append(identity)
                self._open[track.id] = successor
            has_changed |= observations != list(identity.embedding_by_observation)
        ended += [self._open.pop(track.id) for track in ended_tracks if track.id in self._open]
        if has_changed:
            self._join_fragments(ended)
        for track in ended_tracks:
            self._absorbed_end_s.pop(track.id, None)
        self._ended = (self._ended + ended)[-MAX_ENDED_TRACKS:]
        for identity in ended:
            identity.has_ended = True
        active = [*ended, *self._open.values()]
        self._scenes.select_frames(active, self._snapshot.comparator)
        decisions = [decision for decision in map(self._emit_decision, active) if decision]
        decisions += filter(None, map(self._extend_visit, active))
        if decisions or has_changed:
            decisions += self._scenes.iterate_updates(active, self._pipeline.spec.fingerprint)
        self._scenes.finish_frame(self._open.values())
        self._tracker.set_decided_tracks(
            [key for key, each in self._open.items() if each.is_decided]
        )
        for identity in ended:
            identity.release_images()
        return decisions

    def _open_identity(self, track: Track) -> TrackIdentity | None:
        """Start a visit, unless all of `track` was absorbed. It may resume with any face."""
        if (end_s := self._absorbed_end_s.get(track.id)) is not None:
            if not (later := tuple(each for each in track.observations if each.offset_s > end_s)):
                return None
            track = replace(track, start_s=later[0].offset_s, observations=later)
        return self._open.setdefault(track.id, TrackIdentity(track))

    def _join_fragments(self, ended: list[TrackIdentity]) -> None:
        """Let each re-identified visit absorb its fragment, which leaves `ended` or `_open`."""
        visits = sorted([*self._open.values(), *ended], key=lambda each: each.track.start_s)
        weights = np.zeros((len(visits), len(visits)))
        for row, later in enumerate(visits):
            # An open track gets a second observation soon, and a single one may be an outlier.
            if len(later.embedding_by_observation) > 1 or later in ended:
                for column, earlier in enumerate(visits[:row]):
                    weights[row, column] = later.compute_link_weight(
                        earlier, self._snapshot.matcher
                    )
        for row, column in sorted(solve_assignment(weights).items()):
            later, earlier = visits[row], visits[column]
            later.absorb_fragment(earlier, self._snapshot.matcher, self._pipeline)
            if earlier in ended:
                ended.remove(earlier)
            else:
                del self._open[earlier.track.id]
                self._absorbed_end_s[earlier.track.id] = earlier.track.end_s

    def _create_label(self, identity: TrackIdentity) -> FaceLabel:
        name = self._resolve_match(identity).name if identity.has_label else None
        return FaceLabel(identity.track.box, name, identity.has_label)

    def _resolve_match(self, identity: TrackIdentity) -> Match:
        """Return `identity.match`, rejected if a simultaneous track matches that person better."""
        match = identity.match
        if match.accepted and any(each.outranks(identity) for each in self._iterate_identities()):
            return match.as_rejected()
        return match

    def _is_report_due(self, identity: TrackIdentity, match: Match) -> bool:
        """Return whether to report a track that has not ended."""
        is_live, matcher = self._file is None, self._snapshot.matcher
        if is_live and match.accepted and identity.has_conclusive_match(matcher, self._step_s):
            return True
        factor = 1 if identity.has_enough_observations else LOW_QUALITY_TIMEOUT_FACTOR
        return self._offset_s - identity.track.start_s >= factor * self._settings.stranger_after_s

    def _emit_decision(self, identity: TrackIdentity) -> Decision | None:
        """Return the first sighting of a track, or the update for a late or a revoked match."""
        match, reported = self._resolve_match(identity), identity.reported_match
        if reported is None:
            if not (identity.has_ended or self._is_report_due(identity, match)):
                return None
            identity.reported_match = match
            is_non_face = is_suppressed(
                self._snapshot,
                match,
                identity.embeddings,
                self._restore_box(identity.track.box),
                self._clock(),
                is_static=identity.track.is_static,
            )
            if is_non_face or self._is_reflection(identity, match):
                return None
            return self._report_track(identity, match)
        is_reliable = identity.has_enough_observations or identity.has_ended
        visit = identity.visit
        if match.accepted and not reported.accepted and is_reliable:
            identity.reported_match = match
            # A repeat that earns a name by its own observations may not be the earlier stranger.
            if visit and (identity.is_relabeled or not identity.is_repeat):
                return self._name_visit(identity, match, is_enrolled=identity.is_relabeled)
            return self._report_track(identity, match)
        if reported.accepted and identity.match.accepted and not match.accepted:
            identity.reported_match = match
            if visit and not identity.is_repeat:
                visit.person_id = None
                return SightingUpdate(visit.group_id, None, identity.match.person_id)
            identity.visit = None
        return None

    def _report_track(self, identity: TrackIdentity, match: Match) -> Decision | None:
        """Return a new sighting, unless `identity` repeats a track. It then shares that visit."""
        window_s, others = self._settings.repeat_after_s, self._iterate_identities()
        earlier = find_repeated_track(identity, match, others, self._snapshot.matcher, window_s)
        identity.is_repeat = earlier is not None
        if earlier is None:
            return self._create_sighting(identity, match)
        is_continuous = identity.track.start_s - earlier.track.end_s <= window_s
        identity.visit = earlier.visit if is_continuous else None
        return self._name_visit(identity, match, is_enrolled=earlier.is_relabeled)

    def _name_visit(
        self, identity: TrackIdentity, match: Match, *, is_enrolled: bool
    ) -> Decision | None:
        """Give a stranger's visit the person of an accepted `match`.

        If a live source has the name because the person `is_enrolled` since, a new sighting
        replaces the stranger's, so that receivers learn the name and the log has one row.
        """
        if (visit := identity.visit) is None or visit.person_id is not None or not match.accepted:
            return None
        visit.person_id = match.person_id
        if is_enrolled and self._file is None:
            return self._create_sighting(identity, match, replaced=visit)
        return SightingUpdate(visit.group_id, match.person_id, score=match.score)

    def _extend_visit(self, identity: TrackIdentity) -> VisitExtension | None:
        visit, capture = identity.visit, self._capture
        if not (visit and visit.advance_end(identity.track.end_s, is_final=identity.has_ended)):
            return None
        start_time = capture.start_time + visit.start_s if capture else None
        duration_s = visit.end_s - visit.start_s
        return VisitExtension(visit.group_id, duration_s, start_time, self._get_join_window())

    def _get_join_window(self) -> float | None:
        window_s = self._settings.repeat_after_s
        return window_s if window_s and self._capture and self._capture.joins_files else None

    def _find_untracked_faces(self, frame: Frame) -> list[SceneFace]:
        """A face outside the region starts no track, but is in the scene."""
        if self._region is None:
            return []
        boxes = [
            find_nearest_observation(each.track, frame.offset_s).face.box
            for each in self._iterate_identities()
            if each.track.start_s <= frame.offset_s <= each.track.end_s
        ]
        faces = recognize_faces(self._snapshot, self._pipeline, frame.get_color(), self._clock())
        return [
            create_scene_face(each, None, self._pipeline.spec.fingerprint)
            for each in faces
            if all(measure_distance(each.face.box, box) >= SAME_FACE_DISTANCE for box in boxes)
        ]

    def _is_reflection(self, identity: TrackIdentity, match: Match) -> bool:
        """Return whether a stranger mirrors another face, which has its own sighting."""
        comparator, others = self._snapshot.comparator, self._iterate_identities()
        return not match.accepted and any(
            is_reflection(identity, each, comparator) for each in others
        )

    def _create_sighting(
        self, identity: TrackIdentity, match: Match, replaced: Visit | None = None
    ) -> NewSighting:
        track, capture = identity.track, self._capture
        group_id = create_group_id()
        person_id = match.person_id if match.accepted else None
        identity.visit = replaced or Visit(group_id, track.start_s, track.end_s, person_id)
        best = max(identity.embedding_by_observation, key=lambda each: each.face.quality)
        faces = [each.face for each in identity.embedding_by_observation]
        samples = self._pipeline.create_samples(faces, group_id, identity.embeddings)
        if any(sample.passes_quality_gate for sample in samples):
            samples = [sample for sample in samples if sample.passes_quality_gate]
        is_live, fingerprint = self._file is None, self._pipeline.spec.fingerprint
        clock_time = self._clock() - (self._offset_s - track.start_s if is_live else 0)
        return NewSighting(
            self._source,
            capture.start_time + track.start_s if capture else clock_time,
            match,
            best.face.box,
            self._snapshot.generation.id,
            select_diverse_samples(samples, SAMPLES_PER_SIGHTING),
            file=self._file,
            offset_s=None if is_live else round(best.offset_s, 3),
            is_static=track.is_static,
            duration_s=track.end_s - track.start_s,
            time_source=capture.time_source if capture else None,
            scene=self._scenes.create_scene(identity, self._iterate_identities(), fingerprint),
            join_window_s=self._get_join_window(),
            replaced_group_id=replaced.group_id if replaced else None,
        )
