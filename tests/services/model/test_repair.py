"""Damage to one stored value affects nothing else, and is repaired from the crops."""

import io
import json
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from stream_pca import Recognizer
from stream_pca.errors import NotFoundError
from stream_pca.report import write_report
from stream_pca.services.model.generations import DamagedModelError
from stream_pca.synthetic import render_portrait
from tests.scenes import ANA, BEN, CY, DEE, render_portraits

ANA_FACE_ID, STRANGER_FACE_ID = 1, 7
"""`enrolled_recognizer` enrolls faces 1 to 3 as Ana, and 4 to 6 as Ben."""

VECTOR_DAMAGE = {
    "nan": lambda blob: blob[:-2] + np.float16("nan").tobytes(),
    "infinity": lambda blob: np.float16("-inf").tobytes() + blob[2:],
    "out_of_range": lambda blob: np.float16(5000).tobytes() + blob[2:],
    "random_bytes": lambda blob: np.random.default_rng(0).bytes(len(blob)),
    "zeros": lambda blob: bytes(len(blob)),
    "short": lambda blob: blob[:100],
    "odd_length": lambda blob: blob + b"\0",
    "text": lambda blob: "text",
    "missing": lambda blob: None,
}
CROP_DAMAGE = {
    "undecodable": lambda blob: b"not a JPEG\xff\xd9",
    "truncated": lambda blob: blob[: len(blob) // 2],
    "empty": lambda blob: b"",
    "missing": lambda blob: None,
}


def fill_array_with_nan(name):
    def damage(blob):
        arrays, output = dict(np.load(io.BytesIO(blob))), io.BytesIO()
        arrays[name][...] = np.nan
        np.savez(output, **arrays)
        return output.getvalue()

    return damage


def execute_sql(recognizer, statement, *parameters):
    with closing(sqlite3.connect(recognizer.services.store.file)) as connection, connection:
        return connection.execute(statement, parameters).fetchall()


def damage_value(recognizer, table, column, condition, damage):
    """Replace one value with `damage(value)`, or delete its row if that is None."""
    [(value,)] = execute_sql(recognizer, f"SELECT {column} FROM {table} WHERE {condition}")
    if (damaged := damage(value)) is None:
        execute_sql(recognizer, f"DELETE FROM {table} WHERE {condition}")
    else:
        execute_sql(recognizer, f"UPDATE {table} SET {column} = ? WHERE {condition}", damaged)


def damage_vector(recognizer, face_id, kind="nan"):
    damage_value(recognizer, "features", "vector", f"face_id = {face_id}", VECTOR_DAMAGE[kind])


def damage_crop(recognizer, face_id, kind="truncated"):
    damage_value(recognizer, "crops", "jpeg", f"face_id = {face_id}", CROP_DAMAGE[kind])


def damage_subspace(recognizer, damage=lambda blob: blob[:200]):
    damage_value(recognizer, "checkpoints", "arrays", "name = 'basis'", damage)


def damage_summary(recognizer, damage=lambda text: text[:50]):
    damage_value(recognizer, "generations", "summary", "id = 1", damage)


def identify_people(recognizer):
    return [recognizer.identify(render_portrait(person, 8))[0].name for person in (ANA, BEN, DEE)]


def list_damaged_crops(recognizer):
    crops = recognizer.status().damaged_crops
    return [(crop.face.id, crop.face.name, crop.has_valid_vector) for crop in crops]


@pytest.fixture
def reopened(enrolled_recognizer):
    """A recognizer with nothing cached, on the enrolled store with one stranger at "door"."""
    list(enrolled_recognizer.watch(render_portrait(CY), source="door"))
    with Recognizer() as recognizer:
        yield recognizer


@pytest.mark.parametrize("kind", VECTOR_DAMAGE)
def test_damaged_vector_is_recomputed_before_the_first_result(
    enrolled_recognizer, reopened, kind, caplog
):
    (expected,) = enrolled_recognizer.identify(render_portrait(ANA, 8))
    damage_vector(enrolled_recognizer, ANA_FACE_ID, kind)
    (actual,) = reopened.identify(render_portrait(ANA, 8))
    assert (actual.name, actual.score) == ("Ana", pytest.approx(expected.score, abs=0.02))
    assert f"face {ANA_FACE_ID} of Ana" in caplog.text
    caplog.clear()
    with Recognizer() as recognizer:
        assert identify_people(recognizer) == ["Ana", "Ben", None]
    assert caplog.records == []


@pytest.mark.parametrize("kind", CROP_DAMAGE)
def test_damaged_crops_are_listed_and_their_vectors_stay_in_use(reopened, kind, tmp_path):
    for face_id in (ANA_FACE_ID, STRANGER_FACE_ID):
        damage_crop(reopened, face_id, kind)
    execute_sql(reopened, "DELETE FROM cursors WHERE name = 'drift'")
    reopened.drift()
    assert list_damaged_crops(reopened) == [(STRANGER_FACE_ID, None, True)]
    write_report(reopened, tmp_path / "report.html")
    expected = [(ANA_FACE_ID, "Ana", True), (STRANGER_FACE_ID, None, True)]
    assert list_damaged_crops(reopened) == expected
    assert identify_people(reopened) == ["Ana", "Ben", None]
    reopened.remove_face(ANA_FACE_ID)
    assert list_damaged_crops(reopened) == expected[1:]


def test_missing_crop_is_not_found(reopened):
    damage_crop(reopened, ANA_FACE_ID, "missing")
    with pytest.raises(NotFoundError):
        reopened.face_jpeg(ANA_FACE_ID)


def test_person_without_a_usable_face_does_not_hide_a_removal(reopened):
    for face_id in (1, 2, 3):
        damage_vector(reopened, face_id)
        damage_crop(reopened, face_id)
    assert identify_people(reopened) == [None, "Ben", None]
    assert list_damaged_crops(reopened) == [(face_id, "Ana", False) for face_id in (1, 2, 3)]
    with reopened.services.store.write() as tx:
        tx.people.remove_person(tx.people.get_id("Ben"))
    assert reopened.identify(render_portrait(BEN, 8))[0].nearest is None
    reopened.enroll("Ana", *render_portraits(ANA, range(3, 6)))
    assert identify_people(reopened) == ["Ana", None, None]


def test_stranger_with_neither_vector_nor_crop_is_deleted(reopened):
    damage_vector(reopened, STRANGER_FACE_ID)
    damage_crop(reopened, STRANGER_FACE_ID)
    assert reopened.rebuild().accepted
    assert execute_sql(reopened, "SELECT max(id) FROM faces") == [(6,)]


def test_conversion_lists_the_face_that_it_cannot_convert(reopened):
    damage_crop(reopened, ANA_FACE_ID)
    assert reopened.rebuild(features="pixels").accepted
    assert list_damaged_crops(reopened) == [(ANA_FACE_ID, "Ana", False)]


@pytest.mark.parametrize(
    "damage",
    [
        lambda recognizer: damage_subspace(recognizer, lambda blob: None),
        lambda recognizer: damage_subspace(
            recognizer, lambda blob: blob[:9000] + bytes(99) + blob[9099:]
        ),
        lambda recognizer: damage_subspace(recognizer, fill_array_with_nan("axes")),
        lambda recognizer: damage_summary(recognizer, lambda text: None),
        lambda recognizer: damage_summary(recognizer, lambda text: "[]"),
        lambda recognizer: damage_summary(
            recognizer, lambda text: text.replace("spectrum", "spectrun")
        ),
        lambda recognizer: execute_sql(
            recognizer, "UPDATE generations SET summary = CAST(x'7bff' AS TEXT)"
        ),
    ],
)
def test_damaged_generation_is_refitted(reopened, damage, caplog):
    damage(reopened)
    assert identify_people(reopened) == ["Ana", "Ben", None]
    assert [record.levelname for record in caplog.records] == ["WARNING"]
    with Recognizer() as recognizer:
        assert identify_people(recognizer) == ["Ana", "Ben", None]
    assert len(caplog.records) == 1


def test_only_the_loader_repairs_a_damaged_generation(reopened):
    damage_subspace(reopened)
    with pytest.raises(DamagedModelError):
        reopened.services.model_cache.refresh()
    assert len(reopened.services.model_loader.ensure_snapshot_loaded().matcher.templates) == 2


def test_refitted_subspace_equals_the_lost_one(enrolled_recognizer, reopened):
    enrolled_recognizer.rebuild(refit=True)
    expected = enrolled_recognizer.services.model_cache.get_snapshot().subspace
    damage_subspace(enrolled_recognizer)
    actual = reopened.inspect().subspace
    assert actual.n_samples == expected.n_samples
    np.testing.assert_allclose(actual.variances, expected.variances, rtol=1e-4)


def test_damaged_old_summary_is_omitted_until_a_refit_removes_it(reopened):
    reopened.rebuild()
    damage_summary(reopened)
    assert [generation.id for generation in reopened.drift().history] == [2]
    reopened.rebuild(refit=True)
    assert execute_sql(reopened, "SELECT id FROM generations") == [(2,), (3,)]


@pytest.mark.parametrize("damage", [lambda blob: blob[:200], fill_array_with_nan("normal")])
def test_damaged_drift_checkpoint_is_replayed_from_the_crops(reopened, damage, caplog):
    list(reopened.watch(render_portrait(DEE), source="door"))
    expected = reopened.drift().sources
    assert expected[0].faces == 2
    damage_value(reopened, "checkpoints", "arrays", "name = 'drift/door'", damage)
    assert reopened.drift().sources == reopened.drift().sources == expected
    assert ["'door'" in record.getMessage() for record in caplog.records] == [True]


def test_nan_that_was_stored_is_absent_from_results(reopened):
    reopened.status()
    for table, column, key in [
        ("events", "detail", "score"),
        ("state", "calibration", "threshold"),
        ("generations", "summary", "threshold"),
    ]:
        with_nan = lambda text, key=key: json.dumps(json.loads(text) | {key: np.nan})  # noqa: E731
        damage_value(reopened, table, column, "1", with_nan)
    status = reopened.status()
    assert 0 < status.calibration.threshold < 1
    assert status.generation.threshold is None
    assert [event.score for event in reopened.sightings()] == [0]


OPERATIONS = {
    "enroll": lambda recognizer: recognizer.enroll("Ben", render_portrait(BEN, 4)).added == 1,
    "drift": lambda recognizer: len(recognizer.drift().history) == 1,
    "status": lambda recognizer: recognizer.status().generation.spectrum.samples > 0,
    "inspect": lambda recognizer: len(recognizer.inspect().chips) == 6,
    "strangers": lambda recognizer: len(recognizer.strangers()) == 1,
    "assign": lambda recognizer: recognizer.assign("Cy", [1]).added == 1,
    "rebuild": lambda recognizer: recognizer.rebuild().accepted,
    "refit": lambda recognizer: recognizer.rebuild(refit=True).accepted,
    "convert": lambda recognizer: recognizer.rebuild(features="pixels").accepted,
    "forget": lambda recognizer: (
        recognizer.forget("Ben").faces == 3 and recognizer.status().pending_erasures == 0
    ),
}


@pytest.mark.parametrize("operation", OPERATIONS)
def test_each_operation_works_on_a_store_with_every_kind_of_damage(reopened, operation):
    damage_vector(reopened, ANA_FACE_ID, "short")
    damage_vector(reopened, STRANGER_FACE_ID, "missing")
    damage_crop(reopened, 2)
    damage_subspace(reopened)
    damage_summary(reopened)
    damage_value(reopened, "checkpoints", "arrays", "name = 'drift/door'", lambda blob: b"PK")
    assert OPERATIONS[operation](reopened)
    assert reopened.identify(render_portrait(ANA, 8))[0].nearest == "Ana"


@pytest.mark.parametrize("kind", ["nan", "short", "missing"])
def test_stranger_with_a_damaged_vector_can_be_grouped_and_assigned(reopened, kind):
    damage_vector(reopened, STRANGER_FACE_ID, kind)
    assert [group.sightings for group in reopened.strangers()] == [(1,)]  # it reads no vector
    assert reopened.assign("Cy", [1]).added == 1
    assert reopened.identify(render_portrait(CY))[0].name == "Cy"


def test_forget_deletes_a_matching_stranger_whose_vector_is_damaged(reopened):
    reopened.enroll("Cy", *render_portraits(CY, range(1, 4)))
    damage_vector(reopened, STRANGER_FACE_ID)
    reopened.forget("Cy")
    assert list(reopened.sightings()) == []
