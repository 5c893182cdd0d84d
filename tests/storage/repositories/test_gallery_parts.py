from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from stream_pca.errors import StoreError
from stream_pca.storage.backup import write_backup
from stream_pca.storage.codecs.arrays import decode_arrays, encode_arrays
from stream_pca.storage.repositories.gallery_parts import GalleryPart, GalleryPartRepository
from tests.storage.stores import add_person, create_sample, read_tables, restore_backup, run_sql

VALUES = np.arange(3000, dtype=np.int32)
CONTENT = encode_arrays({"values": VALUES})


@pytest.fixture
def parts(store):
    """One stored part of several chunks for each of the people 1 and 2."""
    with store.write() as tx:
        for name in ("Ana", "Ben"):
            add_person(tx, name, create_sample(), create_sample())
        revision = tx.state.get_state().revision
    parts = [GalleryPart("key", str(key), key, key, 1, revision) for key in (1, 2)]
    with store.backend.begin_transaction(write=True) as connection:
        for part in parts:
            assert GalleryPartRepository(connection, chunk_bytes=5000).save_part(part, CONTENT)
    return parts


def test_chunks_survive_a_backup_and_a_missing_one_is_detected(
    store, parts, create_location, tmp_path
):
    write_backup(store, tmp_path / "backup")
    restore_backup(tmp_path / "backup", restored_location := create_location("sqlite"))
    with closing(restored_location.open_store()) as restored, restored.read() as tx:
        assert list(tx.gallery_parts.list_parts("key").values()) == parts
        np.testing.assert_array_equal(tx.gallery_parts.load_arrays(parts[0])["values"], VALUES)
    run_sql(store, "DELETE FROM gallery_chunks WHERE position = 1")
    with store.read() as tx, pytest.raises(StoreError):
        tx.gallery_parts.load_arrays(parts[0])


def remove_first_face(tx):
    tx.faces.remove_faces([1])
    tx.people.mark_changed(1)


DELETIONS = {
    "face": remove_first_face,
    "person": lambda tx: tx.people.remove_person(1),
    "merge": lambda tx: tx.people.merge_people(1, add_person(tx, "Cy")),
}


@pytest.mark.parametrize("delete", DELETIONS.values(), ids=DELETIONS)
def test_deletion_removes_the_part_and_an_earlier_reader_cannot_store_it(store, parts, delete):
    with store.write() as tx:
        delete(tx)
        assert not tx.gallery_parts.save_part(parts[0], CONTENT)
        assert list(tx.gallery_parts.list_parts("key")) == ["2"]
    assert {row.part_id for row in read_tables(store)["gallery_chunks"]} == {parts[1].id}


def test_only_unchanged_parts_advance_to_the_current_revision(store, parts):
    with store.write() as tx:
        tx.people.rename_person(1, "Anna")
        tx.gallery_parts.advance_revisions()
        advanced = replace(parts[1], revision=tx.state.get_state().revision)
        assert tx.gallery_parts.list_parts("key") == {"1": parts[0], "2": advanced}


def test_damage_that_reduces_a_shape_is_detected():
    with pytest.raises(StoreError):
        decode_arrays([CONTENT.replace(b"(3000,)", b"(1000,)")], "the arrays")
