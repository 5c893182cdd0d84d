"""Conversion of Frigate's person objects to decisions, with one sighting per object."""

import io
import logging
import math
from collections import OrderedDict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeAlias

from stream_pca.errors import InputError, StoreError
from stream_pca.recognition.decision import Match
from stream_pca.recognition.object_identity import ObjectIdentity
from stream_pca.recognition.person_box import find_person_face
from stream_pca.recognition.photo import is_suppressed, recognize_faces
from stream_pca.recognition.scenes import create_photo_scene
from stream_pca.recognition.sightings import (
    Decision,
    NewSighting,
    SightingUpdate,
    VisitExtension,
    create_group_id,
)
from stream_pca.recognition.snapshot import ModelSnapshot
from stream_pca.recognition.stream import LOW_QUALITY_TIMEOUT_FACTOR
from stream_pca.records.frigate import ObjectUpdate
from stream_pca.records.images import Box, Image
from stream_pca.records.scenes import Scene
from stream_pca.services.model.cache import ModelCache
from stream_pca.services.recording import TransactionHook
from stream_pca.settings.frigate import FrigateSettings
from stream_pca.settings.model import SightingSettings
from stream_pca.sources import read_photo
from stream_pca.sources.frigate.schedule import LocatedSnapshot, SnapshotSchedule
from stream_pca.storage import Store, Transaction
from stream_pca.vision.cache import PipelineCache
from stream_pca.vision.pipeline import FacePipeline

log = logging.getLogger(__name__)

TIME_SOURCE = "frigate"

MAX_OPEN_OBJECTS = 256
"""Above this count, the oldest object is decided with the faces that it has."""

MAX_FINISHED_OBJECTS = 5000
"""Remembered in memory, for the time in which their sightings are queued and not yet stored."""

DETACHED_RETENTION_S = 24 * 3600
"""How long the store remembers an object that has no sighting, in case of a redelivery."""

BOX_TOLERANCE = 1.05
"""A box can exceed its frame slightly. Beyond this factor, the snapshot was cropped or resized."""

QueueWrite: TypeAlias = Callable[[Sequence[Decision], TransactionHook], None]


@dataclass(eq=False)
class OpenObject:
    """The state of one person object, from its first message to its last decision."""

    schedule: SnapshotSchedule
    identity: ObjectIdentity | None = None
    best_jpeg: bytes = b""
    """The snapshot with `identity.best_face`, until the object is reported."""
    first_face_s: float = math.inf
    reported_match: Match | None = None
    is_fetching: bool = False

    @property
    def is_decided(self) -> bool:
        """Whether no further snapshot can change the decision."""
        is_named = self.reported_match is not None and self.reported_match.accepted
        return is_named or (self.identity is not None and self.identity.has_switched)


class ObjectProcessor:
    """Identifies the person objects of one Frigate server. One call at a time.

    The caller fetches the snapshots of `list_due_objects`, and records each result in the object's
    `schedule`. Each `now_s` is a monotonic time.

    Parameters
    ----------
    queue_write : callable
        Receives decisions, and a hook that must be committed with them.
    clock : callable
        Returns seconds since the epoch.
    """

    def __init__(
        self,
        settings: FrigateSettings,
        sighting_settings: SightingSettings,
        store: Store,
        model_cache: ModelCache,
        pipelines: PipelineCache,
        queue_write: QueueWrite,
        clock: Callable[[], float],
    ) -> None:
        self._settings, self._stranger_after_s = settings, sighting_settings.stranger_after_s
        self._store, self._model_cache, self._pipelines = store, model_cache, pipelines
        self._queue_write, self._clock = queue_write, clock
        self._open: dict[str, OpenObject] = {}
        self._finished: OrderedDict[str, None] = OrderedDict()

    @property
    def open_count(self) -> int:
        """The number of objects that await a decision or their end."""
        return len(self._open)

    def apply_update(self, update: ObjectUpdate, now_s: float) -> None:
        """Open or update an object. One that was processed before only extends its sighting."""
        if current := self._open.get(update.object_id):
            current.schedule.apply_update(update, now_s)
        elif self._was_processed(update.object_id):
            self._queue_decisions(update, [self._create_extension(update)])
        else:
            schedule = SnapshotSchedule(update, self._settings.max_attempts, now_s)
            self._open[update.object_id] = OpenObject(schedule)
            if len(self._open) > MAX_OPEN_OBJECTS:
                self._finish_object(next(iter(self._open.values())))

    def list_due_objects(self, now_s: float) -> list[OpenObject]:
        """Return the objects that need a snapshot, those with the fewest attempts first."""
        due = (
            each
            for each in self._open.values()
            if not (each.is_fetching or each.is_decided) and each.schedule.is_due(now_s)
        )
        return sorted(due, key=lambda each: each.schedule.attempt_count)

    def process_objects(self, now_s: float) -> None:
        """Identify the new snapshots, and queue each decision that is due.

        Raises `ModelError` if the detector or the embedder fails. That object's faces are dropped.
        """
        for current in list(self._open.values()):
            try:
                self._process_object(current, now_s)
            except Exception:
                current.identity = None  # Its state could otherwise cause the error forever.
                raise

    def close(self) -> None:
        """Queue the open objects. One in view without a face is left to the next start."""
        for current in list(self._open.values()):
            if current.identity or current.schedule.latest.has_ended:
                self._finish_object(current)

    def _process_object(self, current: OpenObject, now_s: float) -> None:
        schedule = current.schedule
        if (located := schedule.pop_snapshot()) and not current.is_decided:
            self._observe_snapshot(current, located, now_s)
        is_complete = current.is_decided or (schedule.is_exhausted() and not current.is_fetching)
        if schedule.has_ended(now_s) and is_complete:
            self._finish_object(current)
        elif identity := current.identity:
            factor = 1 if identity.has_good_face else LOW_QUALITY_TIMEOUT_FACTOR
            is_overdue = now_s - current.first_face_s >= factor * self._stranger_after_s
            if located or (is_overdue and current.reported_match is None):
                self._emit_decision(current, is_due=is_overdue)

    def _observe_snapshot(
        self, current: OpenObject, located: LocatedSnapshot, now_s: float
    ) -> None:
        latest, box = current.schedule.latest, located.box
        try:
            image = _decode_snapshot(located.jpeg, box)
        except InputError as error:
            log.warning("Frigate's snapshot from camera %s is unusable: %s", latest.camera, error)
            return
        other_boxes = [
            each.schedule.estimate_box(located.frame_time)
            for each in self._open.values()
            if each is not current and each.schedule.latest.camera == latest.camera
        ]
        _, pipeline = self._get_model()
        if not (face := find_person_face(pipeline, image, box, list(filter(None, other_boxes)))):
            return
        offset_s = max(0.0, located.frame_time - latest.start_time)
        if current.identity:
            current.identity.add_face(face, offset_s)
        else:
            current.identity, current.first_face_s = ObjectIdentity(face, offset_s, pipeline), now_s
        if current.identity.best_face is face and current.reported_match is None:
            current.best_jpeg = located.jpeg

    def _finish_object(self, current: OpenObject) -> None:
        latest = current.schedule.latest
        del self._open[latest.object_id]
        self._finished[latest.object_id] = None
        if len(self._finished) > MAX_FINISHED_OBJECTS:
            self._finished.popitem(last=False)
        if current.reported_match is not None:
            self._queue_decisions(latest, [self._create_extension(latest)])
        if current.identity:
            self._emit_decision(current, is_due=True, has_ended=True)
        elif current.reported_match is None:
            box = latest.box_by_time[latest.snapshot_time]
            self._queue_decisions(latest, [self._create_faceless_sighting(latest, box)])

    def _emit_decision(self, current: OpenObject, *, is_due: bool, has_ended: bool = False) -> None:
        """Queue the sighting if it has a reliable name or `is_due`, or else a late name."""
        identity, reported = current.identity, current.reported_match
        if identity is None or (reported is not None and reported.accepted):
            return
        (snapshot, pipeline), latest = self._get_model(), current.schedule.latest
        match, box = identity.match_faces(snapshot.matcher, pipeline), identity.best_face.box
        is_named = match.accepted and (identity.has_good_face or has_ended)
        group_id = self._create_group_id(latest)
        decisions: list[Decision] = []
        if reported is not None:
            if not is_named:
                return
            decisions.append(SightingUpdate(group_id, match.person_id, score=round(match.score, 4)))
        elif not (is_named or is_due):
            return
        elif not is_suppressed(snapshot, match, identity.embeddings, box, self._clock()):
            sighting = replace(
                self._create_faceless_sighting(latest, box),
                match=match,
                samples=identity.create_samples(group_id),
                scene=self._create_scene(current.best_jpeg, box, group_id),
            )
            decisions.append(sighting)
        current.reported_match, current.best_jpeg = match, b""
        self._queue_decisions(latest, decisions)

    def _create_faceless_sighting(self, update: ObjectUpdate, box: Box) -> NewSighting:
        return NewSighting(
            update.camera,
            update.start_time,
            Match(),
            box,
            self._model_cache.get_snapshot().generation.id,
            samples=(),
            duration_s=update.last_time - update.start_time,
            time_source=TIME_SOURCE,
            faceless_group_id=self._create_group_id(update),
        )

    def _create_scene(self, jpeg: bytes, face_box: Box, group_id: bytes) -> Scene | None:
        """The scene lists every face in view, so that the erasure of a bystander deletes it."""
        (snapshot, pipeline), image = self._get_model(), read_photo(io.BytesIO(jpeg))
        faces = recognize_faces(snapshot, pipeline, image, self._clock())
        own_faces = [each.face for each in faces if _is_centered_in(each.face.box, face_box)]
        group_ids = dict.fromkeys(own_faces[:1], group_id)
        return create_photo_scene(image, faces, group_ids, pipeline.spec.fingerprint)

    def _create_extension(self, update: ObjectUpdate) -> Decision:
        return VisitExtension(self._create_group_id(update), update.last_time - update.start_time)

    def _create_group_id(self, update: ObjectUpdate) -> bytes:
        return create_group_id(f"{self._settings.topic_prefix}/{update.object_id}".encode())

    def _queue_decisions(self, update: ObjectUpdate, decisions: Sequence[Decision]) -> None:
        prefix, group_id = self._settings.topic_prefix, self._create_group_id(update)

        def mark_processed(tx: Transaction) -> None:
            now, sighting_id = self._clock(), tx.events.find_id_by_group(group_id)
            tx.frigate_objects.remove_detached(now - DETACHED_RETENTION_S)
            tx.frigate_objects.add_object(prefix, update.object_id, sighting_id, now)

        self._queue_write(decisions, mark_processed)

    def _was_processed(self, object_id: str) -> bool:
        if object_id in self._finished:
            return True
        # During an outage of the store, the group id still prevents a second sighting.
        with suppress(StoreError), self._store.read() as tx:
            return tx.frigate_objects.has_object(self._settings.topic_prefix, object_id)
        return False

    def _get_model(self) -> tuple[ModelSnapshot, FacePipeline]:
        snapshot = self._model_cache.get_snapshot()
        return snapshot, self._pipelines.get_pipeline(snapshot.pipeline_config)


def _decode_snapshot(jpeg: bytes, person_box: Box) -> Image:
    image = read_photo(io.BytesIO(jpeg))
    height, width = image.shape[:2]
    right, bottom = person_box.x + person_box.w, person_box.y + person_box.h
    if right > BOX_TOLERANCE * width or bottom > BOX_TOLERANCE * height:
        raise InputError(
            f"the person's box exceeds its {width}x{height} pixels; disable snapshots.crop and "
            "snapshots.height in Frigate"
        )
    return image


def _is_centered_in(inner: Box, outer: Box) -> bool:
    x, y = inner.x + inner.w / 2 - outer.x, inner.y + inner.h / 2 - outer.y
    return 0 <= x <= outer.w and 0 <= y <= outer.h
