"""A restore repeats the erasures that were made after the backup."""

import time

import pytest

from stream_pca import Recognizer
from stream_pca.records.gallery import FaceRole
from stream_pca.services.erasure.plan import apply_erasure, plan_erasure
from stream_pca.storage.repositories.tombstones import hash_exact_name
from stream_pca.synthetic import render_portrait
from tests.scenes import ANA, BEN, CY, DEE, render_portraits, render_scene, save_image
from tests.services.queries import execute_sql


@pytest.fixture
def backup_file(tmp_path):
    return tmp_path / "backup.sqlite"


def read_tombstones(recognizer):
    with recognizer.services.store.read() as tx:
        return tx.tombstones.list_tombstones()


def close_and_restore(recognizer, backup_file):
    """Return the number of erased people, and the names in the restored store."""
    tombstones = read_tombstones(recognizer)
    recognizer.close()
    result = Recognizer.restore(backup_file, overwrite=True)
    with Recognizer() as restored:
        assert read_tombstones(restored).items() >= tombstones.items()
        return result.forgotten_count, sorted(person.name for person in restored.people())


def test_replay_follows_renames_and_merges_after_the_backup(enrolled_recognizer, backup_file):
    recognizer = enrolled_recognizer
    recognizer.enroll("Cyrano", *render_portraits(CY))
    recognizer.backup(backup_file)
    recognizer.rename("Cyrano", "Cy")
    recognizer.merge("Ben", "Cy")
    recognizer.rename("Ana", "Anna")
    recognizer.enroll("Ana", *render_portraits(DEE))
    recognizer.forget("Cy")
    recognizer.forget("Ana")
    assert close_and_restore(recognizer, backup_file) == (2, ["Ana"])
    assert b"Cyrano" not in (recognizer.services.store.directory / "store.sqlite").read_bytes()


def test_replay_keeps_a_person_who_was_enrolled_again(enrolled_recognizer, backup_file):
    enrolled_recognizer.forget("Ana")
    enrolled_recognizer.enroll("Ana", *render_portraits(ANA))
    enrolled_recognizer.backup(backup_file)
    enrolled_recognizer.forget("Ben")
    assert close_and_restore(enrolled_recognizer, backup_file) == (1, ["Ana"])


def test_replay_reads_the_tombstones_of_format_1(recognizer, backup_file):
    recognizer.enroll("Ana", render_scene(ANA, BEN), face=1)
    recognizer.enroll("Ben", render_scene(ANA, BEN), face=2)
    ben_id = recognizer.people()[1].id
    recognizer.backup(backup_file)
    with recognizer.services.store.read() as tx:
        digests = [hash_exact_name("Benjamin"), *tx.faces.list_content_hashes(ben_id)]
    recognizer.forget("Ben")
    execute_sql(recognizer, "DELETE FROM forgotten")
    with recognizer.services.store.write() as tx:
        tx.tombstones.add_tombstones(dict.fromkeys(digests, 1.8e9))
    assert close_and_restore(recognizer, backup_file) == (1, ["Ana"])


def test_replay_erases_a_person_who_is_a_stranger_in_the_backup(enrolled_recognizer, backup_file):
    recognizer = enrolled_recognizer
    named, matched, other = (
        next(recognizer.watch(render_portrait(person, shot)))
        for person, shot in ((CY, 5), (CY, 6), (DEE, 1))
    )
    recognizer.learn(render_portrait(CY, 7))
    images = [recognizer.sighting_jpeg(named.id), recognizer.get_scene_jpeg(matched.id)]
    recognizer.backup(backup_file)
    recognizer.enroll("Cy", *render_portraits(CY))
    recognizer.assign("Cy", [named.id])
    recognizer.forget("Cy")
    assert close_and_restore(recognizer, backup_file) == (0, ["Ana", "Ben"])
    content = (recognizer.services.store.directory / "store.sqlite").read_bytes()
    assert not any(image[1000:1032] in content for image in images)
    with Recognizer() as restored, restored.services.store.read() as tx:
        assert [each.id for each in restored.sightings()] == [other.id]
        assert tx.faces.count_faces(FaceRole.LEARNED) == 0


def test_file_of_a_forgotten_person_is_not_stored_after_a_restore(
    enrolled_recognizer, backup_file, tmp_path
):
    photo = save_image(tmp_path / "door.jpg", render_scene(ANA))
    enrolled_recognizer.backup(backup_file)
    list(enrolled_recognizer.watch(photo))
    enrolled_recognizer.forget("Ana")
    close_and_restore(enrolled_recognizer, backup_file)
    with Recognizer() as restored:
        assert [event.id < 0 for event in restored.watch(photo)] == [True]
        assert list(restored.sightings()) == []


def test_replay_keeps_a_sighting_that_was_reassigned_to_a_similar_person(recognizer, backup_file):
    recognizer.enroll("Ana", *render_portraits(ANA))
    recognizer.enroll("Twin", *render_portraits(BEN))
    (sighting,) = recognizer.watch(render_portrait(ANA, 5))
    recognizer.assign("Twin", [sighting.id])
    recognizer.backup(backup_file)
    with recognizer.services.store.write() as tx:
        (negative,) = tx.faces.list_faces(sighting.person_id, FaceRole.HARD_NEGATIVE)
        matching_faces = {negative.id: tx.strangers.get_states([sighting.id])[sighting.id].group_id}
        plan = plan_erasure(tx, sighting.person_id, matching_faces, ())
        apply_erasure(tx, plan, time.time(), is_daemon_running=False)
    assert close_and_restore(recognizer, backup_file) == (1, ["Twin"])
    with Recognizer() as restored:
        assert [each.id for each in restored.sightings()] == [sighting.id]
