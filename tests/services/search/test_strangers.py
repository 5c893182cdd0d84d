from stream_pca import Recognizer, SightingFilter
from tests.scenes import CY, DEE, render_portraits
from tests.services.queries import execute_sql
from tests.services.search.sightings import generate_faces, record_embeddings
from tests.storage.stores import read_tables
from tests.streams import record_portraits


def list_memberships(events):
    return [(event.stranger_id, event.visit_number) for event in events]


def expire_faces(recognizer, sighting_id):
    with recognizer.services.store.write() as tx:
        faces = tx.face_codes.list_sighted_faces(0, 100)
        tx.faces.remove_faces([face[0] for face in faces if face[1] == sighting_id])


def test_group_id_lasts_across_restart_conversion_dismissal_and_expiry(recognizer):
    first, second = record_portraits(recognizer, CY, 1, 2)
    (other,) = record_portraits(recognizer, DEE, 1)
    assert list_memberships([first, second, other]) == [(first.id, 1), (first.id, 2), (other.id, 1)]
    recognizer.rebuild(features="pixels")
    recognizer.rebuild(features="gradients")
    recognizer.dismiss([second.id])
    expire_faces(recognizer, first.id)
    with Recognizer() as reopened:
        (third,) = record_portraits(reopened, CY, 3)
        assert list_memberships([third]) == [(first.id, 3)]
        assert reopened.events(third.id - 1, 1) == [third]
        groups = [(group.id, group.sightings) for group in reopened.strangers()]
        assert groups == [(first.id, (third.id, first.id)), (other.id, (other.id,))]
        members = reopened.sightings(SightingFilter(stranger_id=first.id))
        assert [event.visit_number for event in members] == [3, 2, 1]


def test_backlog_of_several_batches_gets_the_groups_of_new_sightings(recognizer):
    faces = generate_faces(recognizer, 201, 2).swapaxes(0, 1)
    events = [event for visits in faces for event in record_embeddings(recognizer, visits)]
    expected = [(first.id, number) for number in (1, 2) for first in events[:201]]
    assert list_memberships(events) == expected
    execute_sql(recognizer, "DELETE FROM face_codes")
    execute_sql(recognizer, "UPDATE events SET stranger_id = NULL, visit_number = NULL")
    with Recognizer() as upgraded:
        upgraded.catch_up()
        assert list_memberships(upgraded.events(0)) == expected


def test_batch_that_was_deleted_after_indexing_is_skipped(recognizer):
    strangers, store = recognizer.services.strangers, recognizer.services.store
    (event,) = record_embeddings(recognizer, generate_faces(recognizer, 1, 1)[0])
    index = strangers.prepare_grouping()
    with store.write() as tx:
        tx.events.remove_events([event.id])
        strangers.group_new_sightings(tx, index)
    assert read_tables(store)["face_codes"] == []


def test_forget_leaves_no_id_that_links_the_visits_of_the_person(recognizer):
    first, second, _ = record_portraits(recognizer, CY, 4, 5, 6)
    (other,) = record_portraits(recognizer, DEE, 1)
    for event in (first, second):
        expire_faces(recognizer, event.id)
    recognizer.enroll("Cy", *render_portraits(CY))
    recognizer.forget("Cy")
    assert list_memberships(recognizer.sightings()) == [(other.id, 1), (None, None), (None, None)]
    assert len(read_tables(recognizer.services.store)["face_codes"]) == 1
