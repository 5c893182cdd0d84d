"""An erasure leaves nothing of the person in the store's files or in the subspace."""

import numpy as np
import pytest

from stream_pca import Recognizer
from stream_pca.records.gallery import FaceRole
from stream_pca.services.training import TrainingService
from stream_pca.synthetic import render_portrait
from tests.scenes import ANA, BEN, CY, DEE, render_portraits, save_image

NAME = "Cyrano de Bergerac"


def find_stored_fragments(recognizer, fragments):
    """Return the `fragments` that occur in any file of the data directory."""
    content = b"".join(path.read_bytes() for path in recognizer.services.store.directory.iterdir())
    return [fragment for fragment in fragments if fragment in content]


def store_cy_in_every_role(recognizer, tmp_path):
    """Store Cy as a stranger, a learned face, a person and a sighting. Return byte fragments."""
    (stranger,) = recognizer.watch(render_portrait(CY, 5), source="door")
    recognizer.learn(render_portrait(CY, 6))
    photos = [
        save_image(tmp_path / NAME / f"{shot}.png", render_portrait(CY, shot)) for shot in range(3)
    ]
    recognizer.enroll(NAME, *photos)
    (named,) = recognizer.watch(photos[0], source="door")
    recognizer.rebuild()
    inspection = recognizer.inspect()
    identity = next(identity for identity in inspection.identities if identity.name == NAME)
    blobs = [recognizer.face_jpeg(face.id) for face in recognizer.faces(NAME)]
    blobs += [recognizer.sighting_jpeg(event.id) for event in (stranger, named)]
    blobs += [embedding.astype("<f2").tobytes() for embedding in identity.faces.embeddings]
    blobs.append(inspection.subspace.mean_float64.tobytes())
    candidates = [blob[offset : offset + 32] for blob in blobs for offset in range(1000, 3000, 400)]
    # A page boundary may split a fragment, so not all of them are found.
    fragments = find_stored_fragments(recognizer, [NAME.encode(), *candidates])
    assert len(fragments) > 4 * len(blobs) + 1 and NAME.encode() in fragments
    return fragments


def test_forget_removes_the_person_from_the_files_and_the_subspace(enrolled_recognizer, tmp_path):
    (bystander,) = enrolled_recognizer.watch(render_portrait(DEE))
    enrolled_recognizer.rebuild()
    expected_mean = enrolled_recognizer.inspect().subspace.mean_float64
    fragments = store_cy_in_every_role(enrolled_recognizer, tmp_path)
    enrolled_recognizer.forget(NAME)
    assert find_stored_fragments(enrolled_recognizer, fragments) == []
    actual_mean = enrolled_recognizer.inspect().subspace.mean_float64
    np.testing.assert_allclose(actual_mean, expected_mean, atol=1e-6)
    assert len(enrolled_recognizer.drift().history) == 1
    assert [person.name for person in enrolled_recognizer.people()] == ["Ana", "Ben"]
    assert list(enrolled_recognizer.sightings()) == [bystander]


def test_maintenance_completes_an_interrupted_erasure(enrolled_recognizer, tmp_path, monkeypatch):
    fragments = store_cy_in_every_role(enrolled_recognizer, tmp_path)
    with monkeypatch.context() as patched, pytest.raises(ZeroDivisionError):
        patched.setattr(TrainingService, "purge_erased_data", lambda self, wait: 1 / 0)
        enrolled_recognizer.forget(NAME)
    with Recognizer() as reopened:
        assert reopened.status().pending_erasures == 1
        reopened.catch_up()
    assert find_stored_fragments(enrolled_recognizer, fragments) == []


def test_forgotten_name_can_be_enrolled_again(enrolled_recognizer):
    enrolled_recognizer.forget("Ana")
    enrolled_recognizer.enroll("Ana", *render_portraits(CY))
    enrolled_recognizer.rebuild()
    with Recognizer() as reopened:
        names = [reopened.identify(render_portrait(person, 9))[0].name for person in (ANA, BEN, CY)]
    assert names == [None, "Ben", "Ana"]


def test_forget_erases_a_learned_copy_of_an_enrolled_photo_at_any_score(enrolled_recognizer):
    enrolled_recognizer.learn(render_portrait(CY, 1))
    # The nearest person to the learned copy is then "Twin".
    enrolled_recognizer.enroll("Twin", render_portrait(CY, 1))
    enrolled_recognizer.enroll(NAME, *render_portraits(CY))
    enrolled_recognizer.forget(NAME)
    with enrolled_recognizer.services.store.read() as tx:
        assert tx.faces.count_faces(FaceRole.LEARNED) == 0
