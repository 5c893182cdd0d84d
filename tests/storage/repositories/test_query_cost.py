"""The cost of routine queries, in SQLite VM instructions, is independent of the store's size."""

import itertools
from contextlib import closing
from datetime import UTC, datetime

from sqlalchemy import event

from stream_pca.records.gallery import FaceRole
from stream_pca.records.retention import ClockReading, ExpiryCutoff
from stream_pca.records.sightings import SightingFilter
from stream_pca.schemas.events import CameraEvent
from stream_pca.storage import Store
from tests.storage.stores import FINGERPRINT, add_person, add_sighting, run_sql

# Bulk enrollment and unlabeled ingestion, followed by sightings of mostly enrolled people.
POPULATE_SQL = """
INSERT INTO people (id, name, revision) SELECT i, 'P' || i, 0 FROM n WHERE i <= {faces} / 10;
INSERT INTO events
    (id, kind, time, source, person_id, detail, visit, dismissed, end_time, stored_at)
    SELECT i, iif(i % 1000 = 1, 'camera', 'sighting'), i, 'cam' || (i % 7),
    iif(i % 5 = 1, NULL, 1 + i % ({faces} / 10)), iif(i % 1000 = 1,
    '{{"healthy":true,"message":""}}', '{{"score":0.5,"box":[1,2,3,4],"generation":1}}'),
    randomblob(16), 0, i, i FROM n;
INSERT INTO faces SELECT i, 'learned', NULL, NULL, randomblob(16), randomblob(16), 1, 1, 1, 1, 0, 9
    FROM n WHERE i <= {faces} / 4;
INSERT INTO faces SELECT NULL, 'enrolled', 1 + i % ({faces} / 10), NULL, randomblob(16),
    randomblob(16), 1, 1, 0, 1, 0, 9 FROM n WHERE i <= {faces} / 2;
INSERT INTO faces SELECT NULL, 'seen', NULL, id, NULL, visit, 1, 1, person_id IS NULL, 0, time, 9
    FROM events WHERE id > {faces} * 10 - {faces} / 4;
INSERT INTO features SELECT id, '{fingerprint}', zeroblob(2 * {dimension}) FROM faces;
INSERT INTO crops SELECT id, zeroblob({dimension}) FROM faces;
INSERT INTO ledger SELECT x'00', randomblob(16), '', i, i, NULL FROM n WHERE i <= {faces};
INSERT INTO tallies SELECT 'bytes/seen', sum(size) FROM faces WHERE role = 'seen'
"""


def populate_store(store, face_count, dimension=8):
    """Insert `face_count` faces and ten times as many events. An event's time equals its id."""
    numbers = f"WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {10 * face_count})"
    script = POPULATE_SQL.format(faces=face_count, dimension=dimension, fingerprint=FINGERPRINT)
    for statement in script.split(";"):
        run_sql(store, numbers + statement)
    with store.write() as tx:
        add_person(tx, "Ana")


def iterate_filters(last_id):
    def to_datetime(time):
        return datetime.fromtimestamp(time, UTC)

    people = [{}, {"name": "P3"}, {"strangers": True}]
    sources = [{}, {"source": "cam2"}, {"source": "absent"}]
    ranges = [{}, {"since": to_datetime(last_id - 50)}, {"until": to_datetime(50)}]
    ranges += [{"since": to_datetime(900), "until": to_datetime(950)}]
    ranges += [{"since": to_datetime(0)}, {"before_id": last_id // 2}]
    for person, source, (index, time_range) in itertools.product(
        people, sources, enumerate(ranges)
    ):
        name = " ".join([*person, *source.values(), *time_range, str(index)])
        yield name, SightingFilter(**person, **source, **time_range)


def iterate_queries(tx, face_count):
    """Run one query per iteration, and yield its name with its result."""
    last_id, trained_id = 10 * face_count, face_count * 3 // 4
    events, faces, embeddings = tx.events, tx.faces, tx.embeddings
    yield "sources", events.list_sources()
    yield "counts", (events.count_events("sighting"), faces.count_faces(FaceRole.ENROLLED))
    yield "health", events.list_latest_by_source(CameraEvent, last_id - 2000)
    yield "tail", events.list_events(last_id - 20, 50)
    yield "old events", events.find_expired(ExpiryCutoff(5), limit=100)
    yield "no old events", events.find_expired(ExpiryCutoff(0), limit=100)
    yield "excess events", events.find_excess(max_count=0, limit=100)
    yield "old faces", faces.find_expired(ExpiryCutoff(0), limit=100)
    reading = ClockReading(last_id - 20, last_id - 20, face_count - 20)
    yield "new timestamps", tx.clock.find_latest_timestamp(reading, 0, 2 * last_id)
    yield "future rows", tx.clock.find_writes_after(last_id - 5)
    yield "excess faces", faces.find_excess(9 * (face_count // 4 - 5))
    yield "training count", faces.count_training_faces(trained_id)
    yield "training faces", embeddings.get_training_faces(trained_id - 10, 2 * face_count, 20)
    yield "unweighted", embeddings.get_training_faces(trained_id, last_id, 20, unweighted=True)
    yield "strangers", embeddings.get_strangers(up_to_id=trained_id, limit=20)
    yield "sighting embeddings", embeddings.get_sighting_embeddings([last_id], ExpiryCutoff())
    yield "faces by id", embeddings.get_faces([face_count - 1, face_count])
    yield "pending codes", tx.face_codes.count_pending(20)
    yield "group members", tx.strangers.list_newest_members(last_id, 10)
    yield "non-faces", embeddings.get_non_faces(20)
    yield "identities", list(embeddings.iterate_identities({3: "P3", 4: "P4"}))
    yield "changed", (tx.people.list_names(changed_after=0), tx.people.count_people())
    yield "samples", embeddings.get_sighting_samples([last_id - 1, last_id])
    yield "content hash", faces.has_content_hash(b"file", None)
    yield "processed files", tx.processed_files.load_processed_predicate("inbox")
    yield "processed file", tx.processed_files.is_processed("inbox", "a.jpg", (1, 1))
    yield "enroll", faces.list_enrolled_faces(add_person(tx, "Ben"))
    yield "record", events.assign_sighting(add_sighting(tx, time=last_id), 1)
    for name, sighting_filter in iterate_filters(last_id):
        yield name, events.list_sightings(sighting_filter, 5)
    yield "expire", (events.remove_events([2, last_id]), faces.remove_faces([1]))
    yield "forget", tx.people.remove_person(5)


def measure_query_costs(directory, face_count):
    counter, costs = itertools.count(), {}

    def count_instructions(connection):
        connection.connection.driver_connection.set_progress_handler(lambda: next(counter) < 0, 1)

    with closing(Store(directory)) as store:
        populate_store(store, face_count)
        event.listen(store.backend._engine, "begin", count_instructions)
        with store.write() as tx:
            start = next(counter)
            for name, _ in iterate_queries(tx, face_count):
                end = next(counter)
                costs[name], start = end - start, end
    return costs


def test_no_routine_query_grows_with_the_store(tmp_path):
    small = measure_query_costs(tmp_path / "small", 2000)
    large = measure_query_costs(tmp_path / "large", 8000)
    assert min(small.values()) > 5
    assert {
        name: (cost, large[name]) for name, cost in small.items() if large[name] > 1.5 * cost + 50
    } == {}
