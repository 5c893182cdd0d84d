"""Large stores of synthetic embeddings, inserted directly into the tables."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sqlalchemy import Connection, Engine, create_engine, func, select, text

from stream_pca import Recognizer
from stream_pca.pretrained import load_pretrained_model
from stream_pca.storage import Store, schema
from stream_pca.storage.codecs.vectors import encode_vector
from stream_pca.storage.repositories.base import Repository
from stream_pca.synthetic import render_portrait
from stream_pca.vision.jpeg import encode_jpeg

FACES_PER_PERSON, PEOPLE_PER_BATCH = 5, 400
SCENE_PX = 200
"""Noise of this size has about the bytes of a real scene's JPEG."""
IDENTITY_VARIANCE_FRACTION = 0.5
"""Between-person variance over total variance: between news photos and a fixed camera."""


def sample_deviations(seed: list[int], count: int) -> np.ndarray:
    """Sample zero-mean vectors with the pretrained spectrum and an isotropic residual."""
    model, rng = load_pretrained_model(), np.random.default_rng(seed)
    rank, dimension = model.components.shape
    residual_std = ((model.total_variance - model.variances.sum()) / (dimension - rank)) ** 0.5
    scores = rng.standard_normal((count, rank), np.float32) * np.sqrt(model.variances).astype("f")
    uniform = rng.random((count, dimension), np.float32) - 0.5
    return scores @ model.components + uniform * np.float32(residual_std * 12**0.5)


def generate_embeddings(batch_index: int, shots: range) -> np.ndarray:
    """Return an array of shape (PEOPLE_PER_BATCH, len(shots), dimension)."""
    between = sample_deviations([batch_index, 0], PEOPLE_PER_BATCH)
    within = np.stack([sample_deviations([batch_index, 1 + s], PEOPLE_PER_BATCH) for s in shots], 1)
    means = load_pretrained_model().mean + IDENTITY_VARIANCE_FRACTION**0.5 * between
    return (means[:, None] + (1 - IDENTITY_VARIANCE_FRACTION) ** 0.5 * within).astype(np.float32)


def iterate_batches(face_count: int, first_batch_index: int = 0) -> Iterator[np.ndarray]:
    person_count = face_count // FACES_PER_PERSON
    for batch_index, start in enumerate(
        range(0, person_count, PEOPLE_PER_BATCH), first_batch_index
    ):
        yield generate_embeddings(batch_index, range(FACES_PER_PERSON))[: person_count - start]


def open_engine(directory: Path) -> Engine:
    Recognizer(directory, features="gradients").close()
    return create_engine(f"sqlite:///{directory / 'store.sqlite'}")


def populate_gallery(
    directory: Path, face_count: int, *, weight: float = 1 / FACES_PER_PERSON
) -> None:
    engine, last_id, shots = open_engine(directory), 0, range(FACES_PER_PERSON)
    for batch in iterate_batches(face_count):
        ids = range(last_id + 1, (last_id := last_id + len(batch)) + 1)
        keys = [{"person_id": i, "visit": b"%d %d" % (i, shot)} for i in ids for shot in shots]
        with engine.begin() as db:
            rows = [{"id": i, "name": f"Person {i}", "revision": 1} for i in ids]
            db.execute(schema.people.insert(), rows)
            Repository(db)._update_counters({"people": len(ids)})
            _insert_faces(db, batch, keys, role="enrolled", weight=weight, stranger=False)
            db.execute(schema.state.update().values(revision=1))
    engine.dispose()


def populate_sightings(
    directory: Path, count: int, *, face_count: int = 0, day_count: int = 6
) -> None:
    """Spread `count` sightings over the last `day_count` days and ten sources.

    The newest `face_count` have a face, and are of strangers with `FACES_PER_PERSON` visits each.
    """
    engine, now = open_engine(directory), time.time()
    detail = {"score": 0.5, "box": [10, 10, 80, 80], "generation": 1}
    end = count - face_count
    with engine.begin() as db:
        person_ids = [None, *db.scalars(select(schema.people.c.id))]
        for start in range(0, count, 50_000):
            rows = [
                {
                    "id": index + 1,
                    "kind": "sighting",
                    "time": now - day_count * 86400 * (1 - index / count),
                    "source": f"camera {index % 10}",
                    "person_id": person_ids[index % len(person_ids)] if index < end else None,
                    "detail": detail,
                    "visit": b"seen %d" % index,
                }
                for index in range(start, min(count, start + 50_000))
            ]
            db.execute(schema.events.insert(), rows)
        Repository(db)._update_counters({"events/sighting": count})
        # The batches after those of the gallery hold other people.
        for batch in iterate_batches(face_count, first_batch_index=len(person_ids) - 1):
            indices = range(end, end := end + len(batch) * FACES_PER_PERSON)
            keys = [{"event_id": index + 1, "visit": b"seen %d" % index} for index in indices]
            _insert_faces(db, batch, keys, role="seen", weight=0.0, stranger=True)
        db.execute(schema.cursors.insert(), {"name": "drift", "position": count})
    engine.dispose()


def populate_scenes(directory: Path, count: int) -> None:
    """Give the newest `count` named sightings a scene, with a bystander in view."""
    engine, events = open_engine(directory), schema.events.c
    noise = np.random.default_rng(0).integers(0, 256, (SCENE_PX, SCENE_PX, 3), np.uint8)
    jpeg = encode_jpeg(noise)
    bystanders = load_pretrained_model().mean + sample_deviations([count, 2, 0], count)
    with engine.begin() as db:
        query = select(*events["id", "person_id", "visit"]).where(events.person_id.is_not(None))
        sightings = db.execute(query.order_by(events.id.desc()).limit(count)).all()
        fingerprint = db.scalar(select(schema.state.c.fingerprint))
        scenes, links, faces = [], [], []
        for (event_id, person_id, key), vector in zip(sightings, bystanders, strict=True):
            scenes.append({"key": key, "event_id": event_id, "jpeg": jpeg, "size": len(jpeg)})
            links.append({"scene_key": key, "event_id": event_id})
            face = {"scene_key": key, "fingerprint": fingerprint, "vector": encode_vector(vector)}
            faces.append(face | {"key": b"person", "visit": key, "person_id": person_id})
            faces.append(face | {"key": b"bystander", "visit": None, "person_id": None})
        db.execute(schema.scenes.insert().values(face_id=1, stored_at=time.time()), scenes)
        db.execute(schema.sighting_scenes.insert(), links)
        db.execute(schema.scene_faces.insert(), faces)
    engine.dispose()


def populate_month(store: Store, count: int, person_count: int, start_time: float) -> None:
    """Spread `count` one-minute visits over 31 days and ten sources. A tenth are strangers'."""
    statement = """
        WITH RECURSIVE numbers(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM numbers WHERE i < :count)
        INSERT INTO events (kind, time, end_time, stored_at, source, person_id, detail, dismissed)
        SELECT 'sighting', :start + i * :step, :start + i * :step + 60, :now, 'camera ' || (i % 10),
            CASE WHEN i % 10 > 0 THEN 1 + (i / 7) % :people END,
            '{"score": 0.' || (5001 + i % 4000) || ',"box":[10,10,80,80],"generation": 1}', FALSE
        FROM numbers
    """
    values = {"count": count, "people": person_count, "start": start_time, "now": time.time()}
    with store.backend.begin_transaction(write=True) as db:
        rows = [{"name": f"Person {index}", "revision": 0} for index in range(person_count)]
        db.execute(schema.people.insert(), rows)
        db.execute(text(statement), values | {"step": 31 * 86400 / count})
        Repository(db)._update_counters({"people": person_count, "events/sighting": count})


def _insert_faces(db: Connection, batch: np.ndarray, keys: list[dict], **columns: object) -> None:
    first_id = (db.scalar(select(func.max(schema.faces.c.id))) or 0) + 1
    fingerprint = db.scalar(select(schema.state.c.fingerprint))
    columns |= {"quality": 1.0, "sound": True, "added_at": time.time(), "size": 10_000}
    rows = [{"id": face_id, **key, **columns} for face_id, key in enumerate(keys, first_id)]
    db.execute(schema.faces.insert(), rows)
    role, byte_count = columns["role"], len(rows) * columns["size"]
    Repository(db)._update_counters({f"faces/{role}": len(rows), f"bytes/{role}": byte_count})
    vectors = enumerate(map(encode_vector, batch.reshape(len(rows), -1)), first_id)
    rows = [{"face_id": i, "fingerprint": fingerprint, "vector": vector} for i, vector in vectors]
    db.execute(schema.embeddings.insert(), rows)
    jpeg = encode_jpeg(render_portrait(0, size_px=24))  # A small placeholder saves disk space.
    db.execute(schema.crops.insert(), [{"face_id": row["face_id"], "jpeg": jpeg} for row in rows])
