"""Enrollment from photos, videos and directories, and the selection of each file's subject."""

import os
import unicodedata
from pathlib import Path

import numpy as np
import pytest

from stream_pca import Recognizer
from stream_pca.errors import UsageError
from stream_pca.records.images import Box
from stream_pca.records.names import MAX_NAME_LENGTH
from stream_pca.services.extraction import NO_FACE_MESSAGE
from stream_pca.sources.validation import TRUNCATED_MESSAGE
from stream_pca.synthetic import draw_person, render_portrait
from tests.scenes import ANA, BEN, CY, DEE, render_portraits, render_scene, save_image, write_clip
from tests.services.queries import get_face_counts, identify_names


def render_with_bystander(subject, bystander):
    image = np.full((260, 380, 3), 90, np.uint8)
    draw_person(image, subject, Box(50, 50, 160, 160), 9)
    draw_person(image, bystander, Box(270, 60, 75, 75), 9)
    return image


def test_an_empty_gallery_has_no_nearest_name(recognizer):
    faces = recognizer.identify(render_scene(ANA, BEN, CY))
    assert [(face.name, face.nearest) for face in faces] == [(None, None)] * 3


def test_one_photo_is_recognized_without_a_rebuild(recognizer):
    assert recognizer.enroll("Ana", render_portrait(ANA)).added == 1
    assert identify_names(recognizer, render_scene(ANA, BEN)) == ["Ana", None]
    assert recognizer.status().generation.id == 1


def test_an_unenrolled_person_has_only_a_nearest_name(enrolled_recognizer):
    (face,) = enrolled_recognizer.identify(render_portrait(CY))
    assert face.name is None and face.nearest in ("Ana", "Ben")


def test_a_name_is_assigned_to_one_face_per_photo(enrolled_recognizer):
    names = identify_names(enrolled_recognizer, render_scene(ANA, ANA))
    assert sorted(names, key=str) == ["Ana", None]


def test_an_enrollment_is_immediately_visible_to_another_recognizer(enrolled_recognizer):
    with Recognizer() as other:
        assert identify_names(other, render_portrait(CY)) == [None]
        enrolled_recognizer.enroll("Cy", *render_portraits(CY, [1, 2]))
        assert identify_names(other, render_portrait(CY)) == ["Cy"]


def test_duplicate_content_is_known_under_any_file_name(recognizer, tmp_path):
    files = [save_image(tmp_path / name, render_portrait(ANA)) for name in ("1.jpg", "2.jpg")]
    first, second = recognizer.enroll("Ana", *files), recognizer.enroll("Ana", files[0])
    assert (first.added, first.known, second.added, second.known) == (1, 1, 0, 1)


def test_unusable_files_are_refused_and_the_rest_are_enrolled(recognizer, tmp_path):
    valid = save_image(tmp_path / "valid.jpg", render_portrait(ANA))
    blank = save_image(tmp_path / "blank.png", render_scene())
    (truncated := tmp_path / "truncated.jpg").write_bytes(valid.read_bytes()[:1500])
    result = recognizer.enroll("Ana", tmp_path / "missing.jpg", blank, truncated, valid)
    assert result.added == 1
    assert [(Path(each.file).name, each.unreadable) for each in result.refused] == [
        ("missing.jpg", True),
        ("blank.png", False),
        ("truncated.jpg", True),
    ]
    missing_message, *other_messages = (each.message for each in result.refused)
    assert "No such file or directory" in missing_message
    assert other_messages == [NO_FACE_MESSAGE, TRUNCATED_MESSAGE]


def test_refused_files_create_no_person(recognizer):
    assert recognizer.enroll("Ana", render_scene()).added == 0
    assert recognizer.people() == []


def test_an_ambiguous_photo_needs_a_face_number(recognizer):
    (refusal,) = recognizer.enroll("Ben", render_scene(ANA, BEN)).refused
    assert [box.x < 160 for box in refusal.choices] == [True, False]
    assert recognizer.enroll("Ben", render_scene(ANA, BEN), face=2).added == 1
    assert identify_names(recognizer, render_scene(BEN, ANA, shot=7)) == ["Ben", None]


@pytest.mark.parametrize(("face_number", "file_count"), [(3, 1), (0, 1), (1, 2)])
def test_an_invalid_face_number_raises(recognizer, face_number, file_count):
    with pytest.raises(UsageError, match=f"face.{face_number}"):
        recognizer.enroll("Ben", *[render_scene(CY, BEN)] * file_count, face=face_number)
    assert recognizer.people() == []


def test_the_dominant_face_is_enrolled(recognizer):
    assert recognizer.enroll("Ana", render_with_bystander(ANA, BEN)).added == 1
    assert identify_names(recognizer, render_scene(ANA, BEN)) == ["Ana", None]


@pytest.mark.parametrize("photo", [render_scene(BEN, ANA, CY), render_with_bystander(BEN, ANA)])
def test_the_other_photos_select_the_face_in_a_group_photo(recognizer, photo):
    assert recognizer.enroll("Ana", photo, *render_portraits(ANA)).added == 4
    for face in recognizer.faces("Ana")[:3]:  # the unambiguous portraits are stored first
        recognizer.remove_face(face.id)
    assert identify_names(recognizer, render_scene(ANA, BEN)) == ["Ana", None]


def test_a_video_yields_several_samples_of_one_subject(recognizer, tmp_path):
    clip = write_clip(tmp_path / "ana.mp4", (5, ANA), (4,), (4, None, ANA))
    assert 4 <= recognizer.enroll("Ana", clip).added <= 8
    assert identify_names(recognizer, render_scene(ANA, BEN, shot=3)) == ["Ana", None]
    (refusal,) = recognizer.enroll("Cy", write_clip(tmp_path / "two.mp4", (2, CY, DEE))).refused
    assert len(refusal.choices) == 2


def test_an_outlier_photo_gets_a_hint(enrolled_recognizer):
    photos = [*render_portraits(CY, range(4)), render_portrait(DEE)]
    (hint,) = enrolled_recognizer.enroll("Cy", *photos).hints
    assert hint.file == "image 5" and "Cy" in hint.message


def test_a_new_person_who_matches_an_enrolled_one_gets_a_hint(enrolled_recognizer):
    (hint,) = enrolled_recognizer.enroll("Annie", *render_portraits(ANA, [7, 8])).hints
    assert {"Annie", "Ana"} <= set(hint.message.replace(";", "").split())


def test_each_subdirectory_is_one_person(recognizer, tmp_path):
    root = tmp_path / "people"
    save_image(root / "김민수 (work)" / "nested" / "A.JPG", render_portrait(ANA))
    save_image(root / unicodedata.normalize("NFD", "Zoë") / "1.png", render_portrait(BEN))
    save_image(root / "Zoë" / "2.png", render_portrait(BEN, 1))
    save_image(root / os.fsdecode(b"Jos\xe9") / os.fsdecode(b"\xff.png"), render_portrait(CY))
    save_image(root / "@eaDir" / "thumbnail.jpg", render_portrait(DEE))
    save_image(root / "top-level.jpg", render_portrait(DEE))
    (root / "Zoë" / ".DS_Store").write_text("metadata")
    refused = [each.file for result in recognizer.enroll_folder(root) for each in result.refused]
    assert refused == [str(root / "top-level.jpg")]
    assert get_face_counts(recognizer) == {"Jos\\xe9": 1, "Zoë": 2, "김민수 (work)": 1}


def test_a_url_passed_as_a_directory_is_not_quoted(recognizer):
    with pytest.raises(UsageError) as error:
        recognizer.enroll_folder("rtsp://ana:secret@127.0.0.1/door")
    assert "secret" not in str(error.value)


@pytest.mark.parametrize("name", ["", "  ", "a\nb", "x" * (MAX_NAME_LENGTH + 1)])
def test_an_invalid_name_raises(recognizer, name):
    with pytest.raises(UsageError, match="name"):
        recognizer.enroll(name, render_portrait(ANA))
