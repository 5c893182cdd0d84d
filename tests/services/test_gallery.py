"""Editing the gallery, and matching names regardless of case."""

import random
from functools import cache

import pytest

from stream_pca import Recognizer, SightingFilter
from stream_pca.errors import NotFoundError, UsageError
from stream_pca.synthetic import render_portrait
from tests.scenes import ANA, BEN, CY, DEE, render_portraits, render_scene
from tests.services.queries import execute_sql, get_face_counts, identify_names

NAMES, PEOPLE = ("Ana", "Bo", "Çé", "디"), range(1, 7)
get_portrait = cache(render_portrait)


def test_merge_and_rename_keep_each_photo_once(enrolled_recognizer):
    enrolled_recognizer.enroll("Annie", *render_portraits(ANA, [0, 8]))
    enrolled_recognizer.merge("Annie", "Ana")
    enrolled_recognizer.rename("Ana", "Ana Silva")
    assert identify_names(enrolled_recognizer, render_scene(ANA, BEN)) == ["Ana Silva", "Ben"]
    assert get_face_counts(enrolled_recognizer) == {"Ana Silva": 4, "Ben": 3}


def test_invalid_rename_or_merge_changes_nothing(enrolled_recognizer):
    with pytest.raises(UsageError):
        enrolled_recognizer.rename("Ben", "Ana")
    with pytest.raises(UsageError):
        enrolled_recognizer.merge("Ana", "Ana")
    with pytest.raises(NotFoundError, match="'Ben'"):  # the suggested spelling
        enrolled_recognizer.merge("benn", "Ana")
    assert get_face_counts(enrolled_recognizer) == {"Ana": 3, "Ben": 3}


def test_the_last_face_cannot_be_removed(enrolled_recognizer):
    *other_faces, last_face = enrolled_recognizer.faces("Ana")
    for face in other_faces:
        enrolled_recognizer.remove_face(face.id)
        with pytest.raises(NotFoundError):
            enrolled_recognizer.face_jpeg(face.id)
    with pytest.raises(UsageError):
        enrolled_recognizer.remove_face(last_face.id)
    assert enrolled_recognizer.faces("Ana") == [last_face]


@pytest.mark.parametrize(
    ("stored_name", "typed_name"),
    [("Ana", "aNA"), ("Strauß", "STRAUSS"), ("Zoë", "ZOE\u0308"), ("Οδυσσεύς", "ΟΔΥΣΣΕΎΣ")],
)
def test_enrollment_matches_a_name_in_any_case(recognizer, stored_name, typed_name):
    recognizer.enroll(stored_name, render_portrait(ANA, 0))
    assert recognizer.enroll(typed_name, render_portrait(ANA, 1)).name == stored_name
    assert get_face_counts(recognizer) == {stored_name: 2}


def test_every_operation_matches_a_name_in_any_case(enrolled_recognizer):
    recognizer = enrolled_recognizer
    (sighting,) = recognizer.watch(render_portrait(CY))
    assert recognizer.assign("ANA", [sighting.id]).name == "Ana"
    assert [each.id for each in recognizer.sightings(SightingFilter(name="ana"))] == [sighting.id]
    assert len(recognizer.faces("ana")) == 4
    with pytest.raises(UsageError):
        recognizer.rename("Ben", "ANA")
    recognizer.rename("ben", "BEN")
    recognizer.merge("ana", "Ben")
    assert get_face_counts(recognizer) == {"BEN": 7}
    assert recognizer.forget("ben").name == "BEN"


def test_format_1_names_that_differ_only_in_case_stay_distinct(enrolled_recognizer):
    recognizer = enrolled_recognizer
    recognizer.enroll("Cy", *render_portraits(CY))
    execute_sql(recognizer, "UPDATE people SET name='ana', name_key='ana' WHERE name='Cy'")
    recognizer.enroll("ana", render_portrait(CY, 5))
    assert get_face_counts(recognizer) == {"Ana": 3, "ana": 4, "Ben": 3}
    for operation in (
        recognizer.faces,
        recognizer.forget,
        lambda name: recognizer.enroll(name, render_portrait(DEE)),
    ):
        with pytest.raises(UsageError, match=r"'Ana'.*'ana'"):
            operation("ANA")
    recognizer.forget("ana")
    with pytest.raises(NotFoundError):
        recognizer.forget("ana")
    assert get_face_counts(recognizer) == {"Ana": 3, "Ben": 3}


def test_the_caseless_lookup_uses_an_index(enrolled_recognizer):
    query = "EXPLAIN QUERY PLAN SELECT id FROM people WHERE name_key = 'ana' OR name = 'Ana'"
    with enrolled_recognizer.services.store.backend.begin_transaction(write=False) as connection:
        steps = [row.detail for row in connection.exec_driver_sql(query)]
    assert steps and not any(step.startswith("SCAN") for step in steps)


def apply_random_operation(rng, recognizer, expected):
    """Change `recognizer` and `expected`, which maps each name to a set of (person, shot)."""
    operation = rng.choice(["enroll"] * 4 + ["rename", "merge", "forget", "rebuild"])
    name, other_name = rng.choice(NAMES), rng.choice(NAMES)
    if operation == "enroll":
        used_people = {person for key in expected if key != name for person, _ in expected[key]}
        if available_people := sorted(set(PEOPLE) - used_people):
            face = rng.choice(available_people), rng.randrange(3)
            is_new = face not in expected.get(name, ())
            assert recognizer.enroll(name, get_portrait(*face)).added == is_new
            expected.setdefault(name, set()).add(face)
        return
    if operation == "rebuild":
        recognizer.rebuild(refit=rng.random() < 0.5)
        return
    is_valid_target = {
        "rename": other_name == name or other_name not in expected,
        "merge": other_name != name and other_name in expected,
        "forget": True,
    }[operation]
    arguments = (name,) if operation == "forget" else (name, other_name)
    if not (name in expected and is_valid_target):
        with pytest.raises(UsageError):
            getattr(recognizer, operation)(*arguments)
        return
    getattr(recognizer, operation)(*arguments)
    faces = expected.pop(name)
    if operation != "forget":
        expected.setdefault(other_name, set()).update(faces)


@pytest.mark.parametrize("seed", range(4))
def test_random_operation_sequences_match_a_dictionary(seed):
    rng, expected = random.Random(seed), {}
    with Recognizer() as long_lived:
        for _ in range(4):
            with Recognizer() as reopened:
                for _ in range(6):
                    apply_random_operation(rng, rng.choice([long_lived, reopened]), expected)
                    reader = rng.choice([long_lived, reopened])
                    counts = {name: len(faces) for name, faces in expected.items()}
                    assert get_face_counts(reader) == counts
                    person = rng.choice(PEOPLE)
                    names = [key for key in expected if any(p == person for p, _ in expected[key])]
                    (face,) = reader.identify(get_portrait(person, 9))
                    assert face.nearest == names[0] if names else face.name is None
