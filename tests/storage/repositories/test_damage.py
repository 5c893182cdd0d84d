"""Queries on damaged rows, on both databases."""

from stream_pca.records.damage import DamagedCrop
from stream_pca.storage.codecs.vectors import VectorFormat
from tests.storage.stores import FINGERPRINT, add_person, create_sample, run_sql


def test_paging_continues_past_a_page_of_damaged_vectors(store):
    store.vector_decoder.formats[FINGERPRINT] = VectorFormat(8, allows_zero=False)
    with store.write() as tx:
        add_person(tx, "Ana", create_sample(), create_sample(), create_sample())
    run_sql(store, "DELETE FROM features WHERE face_id = 1")
    run_sql(store, "UPDATE features SET vector = substr(vector, 1, 4) WHERE face_id = 2")
    with store.write() as tx:
        assert tx.embeddings.get_training_faces(0, 3, 2)[0].face_ids == (3,)
        assert store.vector_decoder.pop_suspects() == [1, 2]
        for face_id in (1, 2):
            tx.damage.replace_vector(face_id, FINGERPRINT, create_sample().embedding)
        assert tx.embeddings.get_training_faces(0, 3, 9)[0].face_ids == (1, 2, 3)
        rows, _ = store.vector_decoder.decode_rows(tx.damage.read_vector_rows([1, 2, 3]))
    assert (len(rows), store.vector_decoder.pop_suspects()) == (3, [])


def test_the_record_of_a_damaged_crop_is_deleted_with_its_person(store):
    with store.write() as tx:
        person_id = add_person(tx, "Ana")
        (face,) = tx.damage.get_references(tx.damage.list_face_ids(after_id=0, limit=9))
        assert (face.id, face.name) == (1, "Ana")
        tx.damage.add_damaged_crop(DamagedCrop(face, has_valid_vector=True))
        assert tx.damage.list_damaged_crops() == [DamagedCrop(face, has_valid_vector=True)]
        tx.people.remove_person(person_id)
        assert tx.damage.list_damaged_crops() == []
