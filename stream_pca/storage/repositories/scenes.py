"""Scene images, their sightings, and the faces that are in view in each."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, NamedTuple

from sqlalchemy import ColumnElement, func, select

from stream_pca.records.retention import ExpiryCutoff
from stream_pca.records.scenes import Scene, SceneFace
from stream_pca.storage.codecs.vectors import VectorDecoder, encode_vector
from stream_pca.storage.repositories.base import (
    LAST_FACE_ID,
    Repository,
    is_among_keys,
    split_into_batches,
)
from stream_pca.storage.schema import events, faces, scene_faces, scenes, sighting_scenes

if TYPE_CHECKING:  # imports NumPy, which commands such as `people` do not need
    from stream_pca.records.images import Vectors

_EXISTING_KEYS = select(scenes.c.key).where(is_among_keys(scenes.c.key))


class UnidentifiedSceneFace(NamedTuple):
    scene_key: bytes
    embedding: Vectors | None
    """None if it is damaged, or was computed by an embedder that is not in use."""
    has_stored_faces: bool
    """Whether the face has a sighting whose own faces are stored."""


class SceneRepository(Repository):
    def add_scene(self, scene: Scene, sighting_id: int, now: float) -> None:
        """Attach `scene` to a sighting. The JPEG is stored once per key.

        `scene.faces` are only counted in the size. Store them with `save_face`.
        """
        if not self.select_existing([scene.key]):
            size = len(scene.jpeg) + sum(len(encode_vector(each.embedding)) for each in scene.faces)
            row = {"key": scene.key, "event_id": sighting_id, "stored_at": now, "size": size}
            face_id = self._db.scalar(LAST_FACE_ID) or 1
            self._insert_rows(scenes, [row | {"face_id": face_id, "jpeg": scene.jpeg}])
        self._replace_row(sighting_scenes, event_id=sighting_id, scene_key=scene.key)

    def save_face(self, scene_keys: Sequence[bytes], face: SceneFace) -> None:
        """Record that `face` is in view in each of `scene_keys` that exists."""
        values = {
            "key": face.key,
            "visit": face.group_id,
            "person_id": face.person_id,
            "fingerprint": face.fingerprint,
            "vector": encode_vector(face.embedding),
        }
        rows = [values | {"scene_key": key} for key in self.select_existing(scene_keys)]
        self._replace_rows(scene_faces, rows)

    def select_existing(self, keys: Collection[bytes]) -> set[bytes]:
        """Return those of `keys` that are stored."""
        return {row.key for row in self._select_by_keys(_EXISTING_KEYS, list(keys))}

    def find_jpeg(self, sighting_id: int, cutoff: ExpiryCutoff) -> bytes | None:
        """Return the scene of a sighting, or None if it has none or `cutoff` excludes it."""
        key = self.get_keys([sighting_id]).get(sighting_id)
        return self.find_jpeg_by_key(key, cutoff) if key else None

    def find_jpeg_by_key(self, key: bytes, cutoff: ExpiryCutoff) -> bytes | None:
        query = select(scenes.c.jpeg).where(scenes.c.key == key, *_is_unexpired(cutoff))
        jpeg: bytes | None = self._db.scalar(query)
        return jpeg

    def get_keys(self, sighting_ids: Sequence[int]) -> dict[int, bytes]:
        """Return the scene key of each of `sighting_ids` that has a scene."""
        query = select(sighting_scenes).where(is_among_keys(sighting_scenes.c.event_id))
        return {row.event_id: row.scene_key for row in self._select_by_keys(query, sighting_ids)}

    def find_keys_by_person(
        self, person_ids: Collection[int], group_ids: Collection[bytes]
    ) -> set[bytes]:
        """Return the scenes that show one of `person_ids`, or a sighting of `group_ids`."""
        of_sightings = select(sighting_scenes.c.scene_key).join(events)
        in_view = select(scene_faces.c.scene_key)
        queries = [
            of_sightings.where(events.c.person_id.in_(person_ids)),
            in_view.where(scene_faces.c.person_id.in_(person_ids)),
        ]
        for batch in split_into_batches(list(group_ids)):
            queries.append(of_sightings.where(events.c.visit.in_(batch)))
            queries.append(in_view.where(scene_faces.c.visit.in_(batch)))
        return {key for query in queries for key in self._db.scalars(query)}

    def list_keys(self) -> list[bytes]:
        """Return the keys of all scenes, oldest first."""
        return list(self._db.scalars(select(scenes.c.key).order_by(scenes.c.event_id)))

    def list_sighting_ids(self, key: bytes, person_id: int) -> list[int]:
        """Return the sightings of `person_id` whose visit is in view in the scene `key`."""
        query = select(events.c.id).join_from(
            scene_faces, events, events.c.visit == scene_faces.c.visit
        )
        query = query.where(scene_faces.c.scene_key == key, events.c.person_id + 0 == person_id)
        return sorted(set(self._db.scalars(query)))

    def list_embeddings(self, key: bytes, person_ids: Collection[int]) -> list[tuple[str, Vectors]]:
        """Return the fingerprint and the embedding of each face of `person_ids` in a scene."""
        query = select(*scene_faces.c["key", "fingerprint", "vector"]).filter_by(scene_key=key)
        rows = self._db.execute(query.where(scene_faces.c.person_id.in_(person_ids))).all()
        pairs = zip(*VectorDecoder().select_valid_rows(rows), strict=True)
        return [(row.fingerprint, vector) for row, vector in pairs]

    def list_unidentified_faces(
        self, scene_keys: Sequence[bytes], fingerprint: str
    ) -> list[UnidentifiedSceneFace]:
        """Return the faces without a person in `scene_keys`, which is at most one batch."""
        columns = scene_faces.c
        stored_face = select(faces.c.id).join(events).where(events.c.visit == columns.visit)
        query = select(*columns["scene_key", "fingerprint", "vector"], stored_face.exists())
        query = query.where(columns.scene_key.in_(scene_keys), columns.person_id.is_(None))
        rows = self._db.execute(query).all()
        current_rows = [row for row in rows if row.fingerprint == fingerprint]
        vector_by_row = dict(zip(*VectorDecoder().select_valid_rows(current_rows), strict=True))
        return [UnidentifiedSceneFace(row[0], vector_by_row.get(row), bool(row[3])) for row in rows]

    def find_expired(self, cutoff: ExpiryCutoff, last_event_id: int, limit: int) -> list[bytes]:
        """Return up to `limit` scenes of events up to `last_event_id` that `cutoff` excludes."""
        query = select(scenes.c.key).where(scenes.c.event_id + 0 <= last_event_id).limit(limit)
        for condition in (
            scenes.c.stored_at < cutoff.min_time,
            scenes.c.face_id <= cutoff.after_id,
        ):
            if keys := list(self._db.scalars(query.where(condition))):
                return keys
        return []

    def get_total_bytes(self) -> int:
        return int(self._db.scalar(select(func.sum(scenes.c.size))) or 0)

    def find_oldest(self, min_bytes: float, limit: int) -> list[bytes]:
        """Return up to `limit` of the oldest scenes, as many as add up to `min_bytes`."""
        query = select(scenes.c.key, scenes.c.size).order_by(scenes.c.face_id).limit(limit)
        keys = []
        for key, size in self._db.execute(query).all() if min_bytes > 0 else ():
            if min_bytes > 0:
                keys.append(key)
                min_bytes -= size
        return keys

    def transfer_shared_scenes(self, sighting_id: int) -> None:
        """Keep the deletion of a sighting from cascading to a scene that others have too."""
        key, event_id = sighting_scenes.c["scene_key", "event_id"]
        other_ids = select(event_id).where(key == scenes.c.key, event_id != sighting_id)
        update = scenes.update().where(scenes.c.event_id == sighting_id, other_ids.exists())
        first_id = other_ids.order_by(event_id).limit(1).scalar_subquery()
        self._db.execute(update.values(event_id=first_id))

    def remove_scenes(self, keys: Collection[bytes]) -> None:
        for batch in split_into_batches(list(keys)):
            self._db.execute(scenes.delete().where(scenes.c.key.in_(batch)))


def _is_unexpired(cutoff: ExpiryCutoff) -> tuple[ColumnElement[bool], ...]:
    is_in_range = scenes.c.stored_at.between(cutoff.min_time, cutoff.max_time)
    return is_in_range, scenes.c.face_id > cutoff.after_id
