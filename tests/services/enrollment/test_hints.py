"""Warnings about files that may show somebody else."""

from tests.scenes import ANA, BEN, CY, DEE, render_portraits


def test_the_second_of_two_different_people_gets_a_hint(recognizer):
    photos = [*render_portraits(CY, [0]), *render_portraits(DEE, [0])]
    assert [hint.file for hint in recognizer.enroll("Cy", *photos).hints] == ["image 2"]
    assert recognizer.enroll("Ana", *render_portraits(ANA, [0, 1])).hints == ()


def test_a_file_of_another_enrolled_person_gets_a_hint(enrolled_recognizer):
    photos = [*render_portraits(ANA, [7]), *render_portraits(BEN, [7])]
    (hint,) = enrolled_recognizer.enroll("Ana", *photos).hints
    assert hint.file == "image 2" and "Ben" in hint.message


def test_a_wrong_clip_gets_a_hint_and_names_no_third_person(recognizer, data):
    videos = data / "video"
    (hint,) = recognizer.enroll("Ana", videos / "a/1.mkv", videos / "c/1.mkv").hints
    assert hint.file.endswith("c/1.mkv")
    assert [event.name for event in recognizer.watch(videos / "b/2.mkv")] == [None]
