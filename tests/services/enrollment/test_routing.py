"""Enrollment directories follow renames, merges and erasures."""

import pytest

from stream_pca.synthetic import render_portrait
from tests.daemon.harness import run_to_completion
from tests.scenes import ANA, BEN, CY, DEE, render_scene, save_image
from tests.services.queries import get_face_counts


@pytest.fixture
def family_directory(tmp_path):
    for name, person in ("Ana", ANA), ("Ben", BEN):
        save_image(tmp_path / "family" / name / "1.png", render_portrait(person, 1))
    return tmp_path / "family"


@pytest.fixture(params=["command", "daemon"])
def enroll_family(request, recognizer, family_directory):
    if request.param == "command":
        return lambda: recognizer.enroll_folder(family_directory)
    return lambda: run_to_completion(recognizer, enroll=family_directory, once=True)


def test_a_directory_follows_renames_and_merges(recognizer, family_directory, enroll_family):
    enroll_family()
    recognizer.rename("Ben", "Benjamin")
    (family_directory / "Ben/1.png").touch()
    enroll_family()
    assert get_face_counts(recognizer) == {"Ana": 1, "Benjamin": 1}
    recognizer.merge("Benjamin", "Ana")
    save_image(family_directory / "ben/2.png", render_portrait(BEN, 2))
    enroll_family()
    assert get_face_counts(recognizer) == {"Ana": 3}


def test_a_different_person_can_reuse_a_former_name(recognizer, family_directory, enroll_family):
    enroll_family()
    recognizer.rename("Ben", "Benjamin")
    recognizer.enroll("Ben", render_portrait(CY))
    (family_directory / "Ben/1.png").touch()
    enroll_family()
    assert get_face_counts(recognizer) == {"Ana": 1, "Ben": 1, "Benjamin": 1}


def test_a_typed_former_name_with_the_same_files_follows_the_rename(recognizer, family_directory):
    recognizer.enroll("Ben", family_directory / "Ben")
    recognizer.rename("Ben", "Benjamin")
    save_image(family_directory / "Ben/2.png", render_portrait(BEN, 2))
    result = recognizer.enroll("Ben", family_directory / "Ben")
    assert (result.name, result.added, result.known, len(result.hints)) == ("Benjamin", 1, 1, 1)


def test_a_directory_does_not_enroll_a_forgotten_person(recognizer, family_directory):
    recognizer.enroll_folder(family_directory)
    recognizer.rename("Ben", "Benjamin")
    pending_file = save_image(family_directory / "BEN/2.png", render_portrait(BEN, 2))
    recognizer.forget("Benjamin")
    results = recognizer.enroll_folder(family_directory)
    hinted_files = {hint.file for result in results for hint in result.hints}
    assert hinted_files == {str(pending_file), str(family_directory / "Ben/1.png")}
    assert get_face_counts(recognizer) == {"Ana": 1}
    assert recognizer.enroll("Ben", family_directory / "Ben").added == 1
    assert recognizer.enroll_folder(family_directory)[-1].known == 1


def test_new_files_under_a_forgotten_name_are_enrolled_with_a_hint(enrolled_recognizer, tmp_path):
    enrolled_recognizer.forget("Ben")
    save_image(tmp_path / "family/Ben/new.png", render_scene(DEE))
    (result,) = enrolled_recognizer.enroll_folder(tmp_path / "family")
    assert (result.added, len(result.hints)) == (1, 1)
