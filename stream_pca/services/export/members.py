"""The files in one person's export. Every read transaction is short, since a consumer may stall."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from importlib.resources import files
from itertools import islice
from typing import Any

from stream_pca.recognition.redaction import GalleryRedactor
from stream_pca.records.audit import AuditFilter
from stream_pca.records.gallery import FaceRole, FaceSample
from stream_pca.records.sightings import SightingFilter
from stream_pca.records.times import format_iso_time
from stream_pca.schemas.access import AuditEntrySchema
from stream_pca.schemas.events import Sighting
from stream_pca.services.csv_export import SIGHTING_COLUMNS, escape_formula, format_rows
from stream_pca.services.export.archive import Member
from stream_pca.services.retention.service import RetentionService
from stream_pca.services.sightings import SightingService
from stream_pca.storage import Store

ROWS_PER_READ = 100

_TEXT_KEYS = ("source", "file", "actor", "token_name")
"""The keys of sightings and audit entries whose text can contain a name."""

JsonObject = dict[str, Any]


class PersonExport:
    """Reads the data of `person_id`. Raises `NotFoundError` if that person is removed meanwhile."""

    def __init__(
        self, store: Store, retention: RetentionService, sightings: SightingService, person_id: int
    ) -> None:
        self._store, self._retention, self._sightings = store, retention, sightings
        self._person_id = person_id
        with store.read() as tx:
            self._name = tx.people.get_name(person_id)
            former_names = tx.former_names.find_by_person(person_id)
            other_names = tx.mentions.list_other_names(person_id)
        self._former_names = list(dict.fromkeys(each.name for each in former_names))
        self._person_ids = sorted({person_id, *(each.former_person_id for each in former_names)})
        redactor = GalleryRedactor(other_names, [self._name, *self._former_names])
        self._redact_text = lru_cache(maxsize=1000)(redactor.redact_text)

    def iterate_members(self, now: float) -> Iterator[Member]:
        """Yield the files. Each must be consumed before the next one is requested."""
        person = {
            "id": self._person_id,
            "name": self._name,
            "former_names": self._former_names,
            "merged_ids": [each for each in self._person_ids if each != self._person_id],
            "exported_at": format_iso_time(now),
        }
        yield "README.txt", [(files(__package__) / "README.txt").read_text("utf-8")]
        yield "person.json", [json.dumps(person, ensure_ascii=False, indent=2) + "\n"]
        yield from self._iterate_enrolled_faces()
        yield "sightings.csv", self._iterate_csv_rows()
        yield "sightings.json", _format_json_array(self._iterate_sighting_objects())
        for sighting, samples in self._iterate_sighted_faces():
            for index, sample in enumerate(samples):
                yield _format_sighted_path(sighting, index), sample.crop_jpeg
        yield from self._iterate_scenes()
        with self._store.read() as tx:
            hard_negatives = tx.faces.list_faces(self._person_id, FaceRole.HARD_NEGATIVE)
        corrections = (
            {"face_id": each.id, "corrected_at": format_iso_time(each.added_at)}
            for each in hard_negatives
        )
        yield "corrections.json", _format_json_array(corrections)
        yield "audit.json", _format_json_array(self._iterate_audit_objects())
        with self._store.read() as tx:
            tx.people.get_name(self._person_id)  # After a merge or an erasure, rows are missing.

    def _iterate_enrolled_faces(self) -> Iterator[Member]:
        with self._store.read() as tx:
            faces, fingerprint = (
                tx.faces.list_enrolled_faces(self._person_id),
                tx.state.get_state().fingerprint,
            )
            embeddings = {
                face_id: embedding
                for each in tx.embeddings.iterate_identities({self._person_id: self._name})
                for face_id, embedding in zip(
                    each.faces.face_ids, each.faces.embeddings, strict=True
                )
            }
        paths = {}
        for face in faces:
            with self._store.read() as tx:
                jpeg = tx.faces.get_crops([face.id]).get(face.id)
            if jpeg:
                paths[face.id] = f"faces/{face.id}.jpg"
                yield paths[face.id], jpeg
        objects = (
            {
                "id": face.id,
                "image": paths.get(face.id),
                "quality": face.quality,
                "added_at": format_iso_time(face.added_at),
                "fingerprint": fingerprint,
                "embedding": embeddings[face.id].tolist() if face.id in embeddings else None,
            }
            for face in faces
        )
        yield "faces.json", _format_json_array(objects)

    def _iterate_sightings(self) -> Iterator[Sighting]:
        return self._sightings.iterate_sightings(SightingFilter(person_id=self._person_id))

    def _iterate_sighted_faces(self) -> Iterator[tuple[Sighting, Sequence[FaceSample]]]:
        sightings = self._iterate_sightings()
        while page := list(islice(sightings, ROWS_PER_READ)):
            with self._store.read() as tx:
                cutoff = self._retention.get_crop_cutoff(tx)
                samples = tx.embeddings.get_sighting_samples([each.id for each in page], cutoff)
            yield from ((each, samples.get(each.id, ())) for each in page)

    def _iterate_csv_rows(self) -> Iterator[str]:
        # Without the byte order mark, Excel decodes UTF-8 as the system's code page.
        yield "\ufeff" + format_rows([SIGHTING_COLUMNS])
        for sighting in self._iterate_sightings():
            cells = map(self._redact_object(sighting.as_json()).get, SIGHTING_COLUMNS)
            yield format_rows([[escape_formula(c) if isinstance(c, str) else c for c in cells]])

    def _iterate_sighting_objects(self) -> Iterator[JsonObject]:
        for sighting, samples in self._iterate_sighted_faces():
            faces = [
                {
                    "image": _format_sighted_path(sighting, index),
                    "quality": sample.quality,
                    "fingerprint": sample.fingerprint,
                    "embedding": sample.embedding.tolist(),
                }
                for index, sample in enumerate(samples)
            ]
            yield self._redact_object(sighting.as_json()) | {"faces": faces}

    def _iterate_scenes(self) -> Iterator[Member]:
        with self._store.read() as tx:
            own_keys = tx.scenes.find_keys_by_person(self._person_ids, ())
            keys = [key for key in tx.scenes.list_keys() if key in own_keys]
        paths: dict[bytes, str] = {}
        for key in keys:
            with self._store.read() as tx:
                jpeg = tx.scenes.find_jpeg_by_key(key, self._retention.get_crop_cutoff(tx))
            if jpeg:
                paths[key] = f"scenes/{len(paths) + 1}.jpg"
                yield paths[key], jpeg
        yield "scenes.json", _format_json_array(map(self._describe_scene, paths, paths.values()))

    def _describe_scene(self, key: bytes, path: str) -> JsonObject:
        with self._store.read() as tx:
            sighting_ids = tx.scenes.list_sighting_ids(key, self._person_id)
            embeddings = tx.scenes.list_embeddings(key, self._person_ids)
        faces = [{"fingerprint": name, "embedding": each.tolist()} for name, each in embeddings]
        return {"image": path, "sighting_ids": sighting_ids, "faces": faces}

    def _iterate_audit_objects(self) -> Iterator[JsonObject]:
        for person_id in self._person_ids:
            entry_filter = AuditFilter(person_id=person_id)
            while True:
                with self._store.read() as tx:
                    entries = tx.audit.list_entries(entry_filter, ROWS_PER_READ)
                if not entries:
                    break
                for entry in entries:
                    yield self._redact_object(AuditEntrySchema.from_record(entry).as_json())
                entry_filter = replace(entry_filter, before_id=entries[-1].id)

    def _redact_object(self, fields: JsonObject) -> JsonObject:
        return fields | {
            key: self._redact_text(fields[key]) for key in _TEXT_KEYS if fields.get(key)
        }


def _format_sighted_path(sighting: Sighting, index: int) -> str:
    return f"sightings/{sighting.id}-{index + 1}.jpg"


def _format_json_array(objects: Iterable[JsonObject]) -> Iterator[str]:
    """Yield a JSON array with one object per line."""
    yield "["
    for index, each in enumerate(objects):
        yield (",\n" if index else "\n") + json.dumps(each, ensure_ascii=False)
    yield "\n]\n"
