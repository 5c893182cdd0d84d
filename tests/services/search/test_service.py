import numpy as np
import pytest

from stream_pca import Recognizer, Settings
from stream_pca.errors import InputError, NotFoundError, UsageError
from stream_pca.services.search.index import FaceIndex
from stream_pca.synthetic import render_portrait
from tests.postgres import postgres  # noqa: F401 (a fixture)
from tests.scenes import ANA, CY, DEE, render_portraits, render_scene
from tests.services.search.sightings import generate_faces, record_embeddings, search_embedding
from tests.storage.stores import read_tables
from tests.streams import record_portraits


def search_ids(recognizer, image, **options):
    return sorted(match.id for match in recognizer.search_sightings(image, **options))


def test_search_finds_named_and_unnamed_sightings_and_stores_only_an_audit_entry(
    enrolled_recognizer,
):
    recognizer = enrolled_recognizer
    ana, cy = (record_portraits(recognizer, person, 4, 5) for person in (ANA, CY))
    before = read_tables(recognizer.services.store)
    matches = recognizer.search_sightings(render_portrait(CY, 5))
    assert [match.id for match in matches] == [cy[1].id, cy[0].id]
    assert matches[0].as_json() == cy[1].as_json() | {"similarity": pytest.approx(1, abs=0.01)}
    assert search_ids(recognizer, render_portrait(CY, 4), limit=1) == [cy[0].id]
    assert search_ids(recognizer, render_portrait(DEE)) == []
    assert search_ids(recognizer, render_portrait(ANA, 9)) == [event.id for event in ana]
    after = read_tables(recognizer.services.store)
    assert [name for name in before if before[name] != after[name]] == ["audit_log"]
    entry = recognizer.list_audit_entries()[0]
    assert (entry.action, entry.person_id) == ("search", ana[0].person_id)
    assert entry.details["result_count"] == 2


def test_photo_without_one_dominant_face_is_not_searched(recognizer):
    (dee,), scene = record_portraits(recognizer, DEE, 50), render_scene(CY, DEE)
    search = recognizer.search_photo(scene)
    assert (len(search.faces), search.face, search.sightings) == (2, None, [])
    for image in (scene, render_scene(None)):
        with pytest.raises(InputError):
            recognizer.search_sightings(image)
    assert [search_ids(recognizer, scene, face=face) for face in (1, 2)] == [[], [dee.id]]
    for options in ({"face": 0}, {"face": 3}, {"face": 1, "limit": 0}):
        with pytest.raises(UsageError):
            recognizer.search_sightings(scene, **options)


def test_search_returns_more_matches_than_one_page_and_no_other_person(recognizer):
    regular, others = generate_faces(recognizer, 1, 301)[0], generate_faces(recognizer, 120, 1, 1)
    events = record_embeddings(recognizer, np.vstack([regular[1:], others[20:, 0]]))
    assert sorted(search_embedding(recognizer, regular[0])) == [event.id for event in events[:300]]
    assert search_embedding(recognizer, others[0, 0]) == []


def test_search_follows_other_processes_conversion_and_expiry(recognizer, clock):
    photo, index = render_portrait(CY, 1), recognizer.services.strangers.index
    assert search_ids(recognizer, photo) == []
    with Recognizer(clock=clock) as other:
        (cy,), (dee,) = record_portraits(other, CY, 1), record_portraits(other, DEE, 1)
        assert search_ids(recognizer, photo) == [cy.id]
        other.rebuild(features="pixels")
        assert read_tables(other.services.store)["face_codes"] == []
        assert search_ids(recognizer, photo) == [cy.id]
        other.enroll("Cy", photo)
        other.forget("Cy")
    assert search_ids(recognizer, photo) == []
    snapshot = recognizer.services.model_cache.snapshot
    assert index.refresh(snapshot).table.rows["sighting_id"].tolist() == [dee.id]
    assert search_ids(recognizer, render_portrait(DEE, 1)) == [dee.id]
    clock.now += 8 * 86400
    assert search_ids(recognizer, render_portrait(DEE, 1)) == []


def test_enrollment_offers_earlier_sightings_and_names_none(recognizer):
    cy_ids = {event.id for event in record_portraits(recognizer, CY, 4, 5)}
    record_portraits(recognizer, DEE, 4)
    result = recognizer.enroll("Cy", *render_portraits(CY))
    assert set(result.earlier_sightings) == cy_ids
    assert {match.id for match in recognizer.find_earlier_sightings("cy")} == cy_ids
    assert {event.name for event in recognizer.sightings()} == {None}
    recognizer.assign(None, result.earlier_sightings, person_id=result.person_id)
    assert recognizer.find_earlier_sightings(person_id=result.person_id) == []
    with pytest.raises(NotFoundError):
        recognizer.find_earlier_sightings(person_id=result.person_id + 1)


def test_search_groups_undo_and_backup_on_postgresql(postgres, tmp_path):  # noqa: F811
    settings = Settings(database=postgres.new_database("search"), features="gradients")
    with Recognizer(settings=settings) as recognizer:
        events = record_portraits(recognizer, CY, 1, 2)
        ids = [event.id for event in events]
        assert [(e.stranger_id, e.visit_number) for e in events] == [(ids[0], 1), (ids[0], 2)]
        assert search_ids(recognizer, render_portrait(CY, 3)) == ids
        groups = recognizer.strangers()
        recognizer.dismiss(ids, not_a_face=True)
        recognizer.undo_dismiss(ids)
        recognizer.undo_assign(recognizer.assign("Cy", ids).person_id, ids)
        recognizer.backup(tmp_path / "backup")
    Recognizer.restore(tmp_path / "backup", settings=settings, overwrite=True)
    with Recognizer(settings=settings) as restored:
        assert len(read_tables(restored.services.store)["face_codes"]) == 2
        assert restored.strangers() == groups


def test_index_that_is_read_during_a_conversion_has_the_new_codes(recognizer, monkeypatch):
    def read_codes(index):
        snapshot = recognizer.services.model_cache.refresh(load_gallery=False)
        return index.refresh(snapshot).table.codes

    def swap_and_read(snapshot, commit):
        event = swap_snapshot(snapshot, commit)
        concurrent_codes.append(read_codes(recognizer.services.strangers.index))
        return event

    record_portraits(recognizer, CY, 1)
    concurrent_codes, swap_snapshot = [], recognizer.services.model_cache.swap_snapshot
    monkeypatch.setattr(recognizer.services.model_cache, "swap_snapshot", swap_and_read)
    recognizer.rebuild(features="pixels")
    expected = read_codes(FaceIndex(recognizer.services.store))
    np.testing.assert_array_equal(concurrent_codes, [expected])
