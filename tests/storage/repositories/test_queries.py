"""The results of the repositories' queries, on both backends."""

import itertools
import random
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest

from stream_pca.errors import NotFoundError, UsageError
from stream_pca.records.gallery import FaceRole
from stream_pca.records.model import Calibration
from stream_pca.records.retention import ExpiryCutoff
from stream_pca.records.sightings import SightingFilter
from stream_pca.schemas.events import CameraEvent, DriftEvent, RebuildEvent
from tests.storage.stores import (
    add_person,
    add_sighting,
    create_sample,
    create_sighting,
    read_tables,
)


def create_camera_event(source):
    return CameraEvent(time=50, source=source, healthy=True, message="")


def test_every_finite_float16_round_trips(store):
    values = np.arange(2**16, dtype=np.uint16).view(np.float16)
    vector = values[np.isfinite(values)].astype(np.float32)
    with store.write() as tx:
        ana = add_person(
            tx, "Ana", *(replace(create_sample(), embedding=row) for row in (vector, -vector))
        )
        (identity,) = tx.embeddings.iterate_identities({ana: "Ana"})
    assert identity.faces.embeddings.dtype == np.float32
    np.testing.assert_array_equal(identity.faces.embeddings, [vector, -vector])


def test_names_round_trip_unchanged(store):
    names = ["'; DROP TABLE people; --", "%s", "100% :a", "ana", "BEN", "Zoë", "김민준"]
    with store.write() as tx:
        ids = [add_person(tx, name) for name in names]
    with store.read() as tx:
        assert tx.people.list_names() == dict(zip(ids, names, strict=True))
        assert [tx.people.get_id(name) for name in names] == ids


def test_unusual_values_round_trip_or_match_nothing(store):
    calibration = Calibration(1, 1, 0.01, float("inf"), "nothing")
    with store.write() as tx:
        event_id = add_sighting(tx, file="a\0b\udcff", score=float("inf"))
        tx.state.set_calibration(calibration)
    with store.read() as tx:
        assert tx.state.get_state().calibration is None  # a non-finite threshold is recomputed
        sighting = tx.events.get_sighting(event_id)
        assert (sighting.file, sighting.score) == ("a\0b\udcff", float("inf"))
        assert tx.events.list_sightings(SightingFilter(source="door\0\udcff"), 5) == []
        for large_id in (2**31, 10**30):
            assert len(tx.events.list_sightings(SightingFilter(before_id=large_id), 5)) == 1
            assert tx.events.list_events(large_id, 5) == []
            for get_row in (tx.events.get_sighting, tx.faces.get_person_id):
                with pytest.raises(NotFoundError):
                    get_row(large_id)


def test_ids_are_not_reused(store):
    with store.write() as tx:
        ana = add_person(tx, "Ana")
        first = ana, add_sighting(tx, ana), tx.faces.get_last_id()
        tx.people.remove_person(ana)
    with store.write() as tx:
        second = add_person(tx, "Ana"), add_sighting(tx), tx.faces.get_last_id() - 1
    assert all(new > old for new, old in zip(second, first, strict=True))


def test_failed_transaction_is_rolled_back(store):
    before = read_tables(store)
    with pytest.raises(UsageError), store.write() as tx:
        add_person(tx, "Ana")
        tx.people.rename_person(add_person(tx, "Ben"), "Ana")
    assert read_tables(store) == before


def test_pagination_returns_exactly_the_filtered_sightings(store):
    rng = random.Random(1)
    with store.write() as tx:
        people = [add_person(tx, "Ana"), add_person(tx, "Ben"), None]
        for _ in range(60):
            source, time = rng.choice(["door", "Yard"]), rng.randrange(100)
            tx.events.add_event(
                create_sighting(time=time, source=source, person_id=rng.choice(people))
            )
        tx.events.add_event(create_camera_event("door"))
        tx.events.add_event(RebuildEvent(time=50, generation=1, accepted=True, message=""))
    with store.read() as tx:
        log = [event for event in tx.events.list_events(0, 100) if event.kind == "sighting"]
        log.sort(key=lambda event: (event.time, event.id), reverse=True)
        assert tx.events.list_sources() == ["Yard", "door"]
        person_filters = [{}, {"name": "Ana"}, {"strangers": True}]
        for person_filter, source, since, until in itertools.product(
            person_filters, [None, "door"], [None, 30, 200], [None, 34, 80]
        ):
            times = (time and datetime.fromtimestamp(time, UTC) for time in (since, until))
            sighting_filter = replace(SightingFilter(None, False, source, *times), **person_filter)
            results = []
            while page := tx.events.list_sightings(sighting_filter, 20):
                results, sighting_filter = (
                    results + page,
                    replace(sighting_filter, before_id=page[-1].id),
                )
            assert results == [
                event
                for event in log
                if (not person_filter or event.name == person_filter.get("name"))
                and source in (None, event.source)
                and (since or 0) <= event.time < (until or 100)
            ]


def test_counters_and_stranger_flags_survive_random_edits(store):
    rng, group_ids = random.Random(2), [bytes([n]) for n in range(4)]
    for _ in range(60):
        with store.write() as tx:
            ids = (
                add_person(tx, name, create_sample(group_id=rng.choice(group_ids)))
                for name in rng.sample("ABCD", 2)
            )
            first_id, second_id = ids
            person_id = rng.choice([None, first_id])
            event_id = add_sighting(
                tx,
                person_id,
                sample=create_sample(
                    bytes(rng.randrange(9)), passes_quality_gate=rng.random() < 0.8
                ),
            )
            tx.faces.add_faces(
                [create_sample(group_id=rng.choice(group_ids))],
                FaceRole.HARD_NEGATIVE,
                now=0,
                person_id=second_id,
            )
            tx.faces.add_faces([create_sample()], FaceRole.LEARNED, now=0)
            recent = [event_id - rng.randrange(5) for _ in range(2)]
            operation, *arguments = rng.choice(
                [
                    (tx.people.merge_people, first_id, second_id),
                    (tx.people.remove_person, first_id),
                    (tx.events.remove_events, recent),
                    (tx.events.assign_sighting, recent[0], rng.choice([None, second_id])),
                    (tx.faces.remove_faces, [tx.faces.get_last_id() - rng.randrange(9)]),
                    (tx.faces.remove_group, first_id, FaceRole.ENROLLED, rng.choice(group_ids)),
                ]
            )
            operation(*arguments)
    rows = read_tables(store)
    identified_ids = {event.id for event in rows["events"] if event.person_id}
    unidentified = [
        f for f in rows["faces"] if f.sound and not (f.person_id or f.event_id in identified_ids)
    ]
    sighted = [face for face in rows["faces"] if face.role == FaceRole.SIGHTED]
    with store.read() as tx:
        assert tx.people.count_people() == len(rows["people"])
        assert tx.events.count_events("sighting") == len(rows["events"])
        counts = Counter({role: tx.faces.count_faces(role) for role in FaceRole})
        assert counts == Counter(face.role for face in rows["faces"])
        assert len(rows["crops"]) == len(rows["features"]) == len(rows["faces"])
        strangers = tx.embeddings.get_strangers(up_to_id=10**6, limit=1000)
        assert list(strangers.face_ids) == [face.id for face in unidentified]
        stranger_sighting_ids = sorted({f.event_id for f in unidentified if f.event_id})
        assert tx.strangers.list_ungrouped(ExpiryCutoff()) == stranger_sighting_ids
        max_bytes = sum(face.size for face in sighted[-5:])
        assert tx.faces.find_excess(max_bytes) == [face.id for face in sighted[:-5]]
        assert tx.faces.find_excess(max_bytes - 1) == [face.id for face in sighted[:-4]]


def test_expired_and_excess_rows_are_found(store):
    with store.write() as tx:
        add_person(tx, "Ana")
        ids = [add_sighting(tx, time=time) for time in (30, 10, 20, 40)]
        assert tx.events.find_expired(ExpiryCutoff(15), limit=9) == [ids[1]]
        assert tx.events.find_expired(ExpiryCutoff(max_time=35), limit=9) == [ids[3]]
        assert tx.events.find_expired(ExpiryCutoff(after_id=ids[0]), limit=9) == [ids[0]]
        assert tx.events.find_excess(max_count=4, limit=9) == []
        assert tx.events.find_excess(max_count=2, limit=9) == ids[:2]
        assert tx.embeddings.get_sighting_samples(ids, ExpiryCutoff(25)).keys() == {ids[0], ids[3]}
        tx.faces.remove_faces(tx.faces.find_expired(ExpiryCutoff(25), limit=9))
        assert tx.embeddings.get_sighting_samples(ids).keys() == {ids[0], ids[3]}
        assert tx.faces.count_faces(FaceRole.ENROLLED) == 1


def test_training_queries_select_by_weight(store):
    with store.write() as tx:
        add_person(tx, "Ana")
        tx.faces.add_faces(
            [
                create_sample(),
                create_sample(passes_quality_gate=False),
                create_sample(),
                create_sample(),
            ],
            FaceRole.LEARNED,
            now=0,
        )
        tx.faces.set_weights({4: 0.25})
        assert tx.faces.count_training_faces(1) == 3
        assert tx.embeddings.get_training_faces(0, 5, 9, unweighted=True)[0].face_ids == (2, 5)
        faces, weights = tx.embeddings.get_training_faces(0, 5, 9)
        assert (faces.face_ids, weights) == ((1, 4), [1, 0.25])
        tx.faces.exclude_from_training(1, 4)
        assert tx.embeddings.get_latest_training_faces(9).face_ids == (1, 5)


def test_latest_event_of_each_source(store):
    with store.write() as tx:
        events = [
            tx.events.add_event(create_camera_event(name)) for name in ("gate", "door", "door")
        ]
        tx.events.add_event(DriftEvent(time=0, source="door", drifting=True, cause="", message=""))
        assert tx.events.list_latest_by_source(CameraEvent, events[0].id) == [events[2]]


def test_processed_file_is_identified_by_directory_path_and_version(store):
    with store.write() as tx:
        for version in (1, 2), (3, 2**62):
            tx.processed_files.mark_processed("inbox", "a\udcff.jpg", version)
        is_processed = tx.processed_files.load_processed_predicate("inbox")
        assert is_processed("a\udcff.jpg", (3, 2**62))
        assert not is_processed("a\udcff.jpg", (1, 2))
        assert not tx.processed_files.load_processed_predicate("other")("a\udcff.jpg", (3, 2**62))
