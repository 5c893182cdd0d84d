"""The enrollment dialog."""

from base64 import b64decode

import pytest
from playwright.sync_api import expect

from stream_pca.records.images import Box
from stream_pca.synthetic import draw_person
from tests.scenes import ANA, CY, DEE, render_scene
from tests.web.harness import encode_image, record_sighting, render_jpeg
from tests.web.page.actions import (
    click_button,
    create_file_payload,
    expect_toast,
    get_face_counts,
    sign_in,
)

ENROLLMENT_URL = "**/api/people?name=*"


@pytest.fixture
def dialog(page):
    return page.locator("dialog.enrollment")


def add_files(dialog, *jpegs):
    files = [create_file_payload(f"{index}.jpg", jpeg) for index, jpeg in enumerate(jpegs)]
    dialog.locator("[type=file]").set_input_files(files)
    expect(dialog.get_by_role("radio", checked=True)).to_have_count(len(jpegs))


def start_new_person(page, dialog, name, *jpegs):
    click_button(page, "Add a person")
    dialog.get_by_label("Name").fill(name)
    add_files(dialog, *jpegs)


def test_marked_face_is_enrolled_and_can_be_replaced(page, dialog, server, enrolled_recognizer):
    image = render_scene(CY, None, side_px=60)
    draw_person(image, DEE, Box(170, 50, 120, 120), 50)
    jpeg = encode_image(image)

    def expect_enrolled_face(number):
        expect(dialog.locator(".badge")).to_have_text(["Enrolled"])
        expect(dialog.get_by_label(f"Face {number} from the left")).to_be_checked()
        data_url = dialog.locator(":checked + .face img").get_attribute("src")
        crops = [enrolled_recognizer.face_jpeg(face.id) for face in enrolled_recognizer.faces("Cy")]
        assert crops == [b64decode(data_url.partition(",")[2])]

    sign_in(page, server, "people")
    start_new_person(page, dialog, "Cy", jpeg, render_jpeg(ANA, 9))
    click_button(dialog, "Remove 1.jpg")
    assert "Cy" not in get_face_counts(enrolled_recognizer)
    dialog.get_by_role("button", name="Add", exact=True).dblclick()
    expect_enrolled_face(2)
    for key in "Shift+Tab", "ArrowLeft", "Enter":
        page.keyboard.press(key)
    expect_enrolled_face(1)
    page.keyboard.press("Enter")  # the focus is on Done

    page.get_by_role("link", name="Cy").click()
    click_button(page, "Add photos")
    add_files(dialog, jpeg)
    dialog.get_by_label("Face 2 from the left").check()
    click_button(dialog, "Add")
    expect_enrolled_face(2)


def test_taken_name_needs_a_confirmation(page, dialog, server, enrolled_recognizer):
    sign_in(page, server, "people")
    start_new_person(page, dialog, "anna", render_jpeg(ANA, 9))

    def rename_before_request(route):
        enrolled_recognizer.rename("Ana", "Anna")
        route.continue_()

    page.route(ENROLLMENT_URL, rename_before_request, times=1)
    question = page.get_by_role("dialog", name="Anna is already enrolled")
    for answer in "Cancel", "Add to this person":
        click_button(dialog, "Add")
        expect(question).to_be_visible()
        assert get_face_counts(enrolled_recognizer) == {"Anna": 3, "Ben": 3}
        click_button(question, answer)
    expect(dialog).to_contain_text("Enrolled 1 face of Anna")
    assert get_face_counts(enrolled_recognizer) == {"Anna": 4, "Ben": 3}


def test_added_photos_do_not_recreate_a_former_name(page, dialog, server, enrolled_recognizer):
    sign_in(page, server, "people?id=1")
    click_button(page, "Add photos")
    add_files(dialog, render_jpeg(ANA, 9))
    enrolled_recognizer.rename("Ana", "Anna")
    click_button(dialog, "Add")
    expect(dialog.get_by_role("alert")).to_contain_text("Ana was renamed to Anna")
    expect(page.locator("main h1")).to_have_text("Anna")
    assert get_face_counts(enrolled_recognizer) == {"Anna": 3, "Ben": 3}
    click_button(dialog, "Add")
    expect(dialog).to_contain_text("Enrolled 1 face of Anna")


def test_cancel_aborts_the_upload_or_reports_a_commit(page, dialog, server, enrolled_recognizer):
    jpegs = render_jpeg(CY), render_jpeg(CY, 1)
    page.route(ENROLLMENT_URL, lambda route: None)  # the request stays pending
    sign_in(page, server, "people")

    def start_upload():
        start_new_person(page, dialog, "Cy", *jpegs)
        with page.expect_request(ENROLLMENT_URL) as request:
            click_button(dialog, "Add")
        assert request.value.url.endswith("faces=1&faces=1")  # one transaction for both files

    start_upload()
    with page.expect_event("requestfailed", lambda request: request.method == "POST"):
        click_button(dialog, "Cancel")
    expect_toast(page, "No face was added")
    assert "Cy" not in get_face_counts(enrolled_recognizer)

    start_upload()
    server.enroll("Cy", *jpegs).raise_for_status()  # as if only the response were outstanding
    page.keyboard.press("Escape")
    expect_toast(page, "had already enrolled 2 faces of Cy")
    expect(page.get_by_text("3 people enrolled")).to_be_visible()


def test_earlier_sightings_are_offered(page, dialog, server, enrolled_recognizer):
    ids = [record_sighting(enrolled_recognizer, CY, shot) for shot in (20, 21, 22)]
    record_sighting(enrolled_recognizer, DEE)
    sign_in(page, server, "people")
    start_new_person(page, dialog, "Cy", *(render_jpeg(CY, shot) for shot in range(3)))
    click_button(dialog, "Add")
    expect(dialog.get_by_role("checkbox")).to_have_count(3)
    dialog.get_by_label(f"Include sighting {ids[0]}").uncheck()
    enrolled_recognizer.assign("Ben", [ids[1]])
    click_button(dialog, "Name 2 sightings")
    expect(dialog).to_contain_text("Nothing was named")
    click_button(dialog, "Name 1 sighting")
    expect(dialog).to_contain_text("Named 1 sighting as Cy")
    names = [sighting.name for sighting in enrolled_recognizer.sightings()]
    assert names == [None, "Cy", "Ben", None]
