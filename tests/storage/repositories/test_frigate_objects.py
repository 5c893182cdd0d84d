from stream_pca.records.frigate import PendingLabel
from tests.storage.stores import add_person, add_sighting, read_tables


def test_label_stays_pending_until_the_current_name_is_confirmed(store):
    with store.write() as tx:
        objects, ana_id = tx.frigate_objects, add_person(tx, "Ana")
        sighting_id = add_sighting(tx, ana_id)
        objects.add_object("frigate", "a", sighting_id, now=1)
        objects.add_object("frigate", "stranger", add_sighting(tx), now=2)
        assert objects.list_pending_labels("frigate", 10) == [PendingLabel("a", "Ana", 0.5)]
        assert not objects.list_pending_labels("other", 10)

        assert objects.begin_label("frigate", "a", "Ana")
        tx.events.assign_sighting(sighting_id, None)  # during the request
        objects.confirm_label("frigate", "a", "Ana")
        assert objects.list_pending_labels("frigate", 10) == [PendingLabel("a", "", None)]
        assert not objects.begin_label("frigate", "a", "Ana")
        objects.confirm_label("frigate", "a", "")
        assert not objects.list_pending_labels("frigate", 10)


def test_erased_object_is_kept_until_its_label_is_cleared(store):
    with store.write() as tx:
        objects, ana_id = tx.frigate_objects, add_person(tx, "Ana")
        objects.add_object("frigate", "a", add_sighting(tx, ana_id), now=1)
        objects.confirm_label("frigate", "a", "Ana")
        tx.people.rename_person(ana_id, "Anna")
        objects.detach_erased(ana_id, [])
        tx.people.remove_person(ana_id)
        objects.remove_detached(min_time=2)
    assert read_tables(store)["frigate_objects"] == [("frigate", "a", None, None, 1)]
    with store.write() as tx:
        tx.frigate_objects.confirm_label("frigate", "a", "")
        tx.frigate_objects.remove_detached(min_time=2)
        assert not tx.frigate_objects.has_object("frigate", "a")


def test_expired_sighting_deletes_its_object_and_clears_no_label(store):
    with store.write() as tx:
        sighting_id = add_sighting(tx, add_person(tx, "Ana"))
        tx.frigate_objects.add_object("frigate", "a", sighting_id, now=1)
        tx.frigate_objects.confirm_label("frigate", "a", "Ana")
        tx.events.remove_events([sighting_id])
    assert not read_tables(store)["frigate_objects"]
