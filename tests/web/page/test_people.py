"""The People view and the view of one person."""

from zipfile import ZipFile

from playwright.sync_api import expect

from stream_pca import Recognizer, Settings
from tests.scenes import ANA, BEN, CY, DEE, render_portraits, render_scene
from tests.web.harness import encode_image, record_sighting, render_jpeg, run_web_server
from tests.web.page.actions import (
    PHONE_VIEWPORT,
    click_button,
    create_file_payload,
    expect_toast,
    get_face_counts,
    open_view,
    sign_in,
)
from tests.web.page.polling import trigger_poll_until


def test_people_are_added_and_edited(page):
    settings = Settings(web={"max_upload_megabytes": 0.03})
    with Recognizer(settings=settings) as recognizer, run_web_server(recognizer) as server:
        recognizer.enroll("Ana", *render_portraits(ANA))
        page.goto(server.info.sign_in_url)
        open_view(page, "People")
        click_button(page, "Add a person")
        dialog = page.get_by_role("dialog")
        dialog.get_by_label("Name").fill("Zoë")
        files = [
            create_file_payload("a.jpg", encode_image(render_scene(ANA, DEE))),
            create_file_payload("a.jpg", b"text"),
        ]
        dialog.locator("[type=file]").set_input_files(
            [*files, create_file_payload("big.jpg", bytes(40_000))]
        )
        reasons = ["It shows 2 faces", "not a photo or video", "over the limit of 0.03 MB"]
        expect(dialog.get_by_role("listitem")).to_contain_text(reasons)
        dialog.get_by_label("Face 2 from the left").check()
        click_button(dialog, "Add")
        expect(dialog).to_contain_text("Enrolled 1 face of Zoë. Skipped 2 files.")
        click_button(dialog, "Done")
        expect(page.get_by_text("2 people enrolled")).to_be_visible()
        assert recognizer.identify(render_portraits(DEE)[0])[0].name == "Zoë"

        page.get_by_label("Search by name").fill("ZOE")
        expect(page.locator(".tile")).to_have_count(1)
        page.locator(".tile").click()
        expect(page.get_by_role("heading", name="Zoë")).to_be_visible()
        drop_script = """(photos) => {
            const dataTransfer = new DataTransfer();
            for (const jpeg of photos)
                dataTransfer.items.add(new File([new Uint8Array(jpeg)], "a.jpg"));
            dispatchEvent(new DragEvent("drop", { dataTransfer }));
        }"""
        jpegs = [list(render_jpeg(DEE, shot)) for shot in range(5)]  # these need several requests
        page.evaluate(drop_script, jpegs)
        click_button(dialog, "Add")
        click_button(dialog, "Done")
        expect(page.locator(".tile")).to_have_count(6)
        click_button(page, "Remove face 1")
        click_button(dialog, "Remove")
        expect(page.locator(".tile")).to_have_count(5)

        click_button(page, "Rename…")
        page.keyboard.type("Ana\n")
        expect(dialog.get_by_role("alert")).to_contain_text("already enrolled")
        dialog.get_by_label("New name").fill("Dee")
        click_button(dialog, "Rename")
        expect(page.get_by_role("heading", level=1)).to_have_text("Dee")
        click_button(page, "Merge…")
        page.keyboard.type("Ana\n")
        expect(page.get_by_role("heading", level=1)).to_have_text("Ana")
        assert get_face_counts(recognizer) == {"Ana": 8}


def test_stale_changes_of_a_person_are_refused_and_refresh_the_view(
    page, server, enrolled_recognizer
):
    recognizer, dialog = enrolled_recognizer, page.get_by_role("dialog")
    heading = page.get_by_role("heading", level=1)
    sign_in(page, server, f"people?id={recognizer.people()[0].id}")

    def submit_stale_dialog(label, message):
        people = recognizer.people()
        click_button(dialog, label)
        expect_toast(page, f"Nothing was changed, because {message}")
        expect(dialog).to_have_count(0)
        assert recognizer.people() == people

    click_button(page, "Rename…")
    dialog.get_by_label("New name").fill("Eve")
    recognizer.rename("Ana", "Anna")
    recognizer.rename("Ben", "Ana")
    submit_stale_dialog("Rename", "Ana was renamed to Anna")
    expect(heading).to_have_text("Anna")

    click_button(page, "Merge…")
    dialog.get_by_label("Into").fill("Ana")
    recognizer.rename("Ana", "Ben")
    recognizer.enroll("Ana", *render_portraits(CY))
    submit_stale_dialog("Merge", "Ana was renamed to Ben")

    click_button(page, "Forget…")
    expect(dialog).to_contain_text("3 enrolled faces")
    recognizer.merge("Ana", "Anna")
    submit_stale_dialog("Forget", "Anna\u2019s faces were changed")
    expect(page.locator(".tile")).to_have_count(6)

    click_button(page, "Remove face 1")
    recognizer.merge("Anna", "Ben")
    submit_stale_dialog("Remove", "Anna was forgotten or merged")
    expect(heading).to_have_text("Person not found")


def test_open_views_follow_changes_made_elsewhere(page, server, enrolled_recognizer):
    sign_in(page, server, "people")
    search_input = page.get_by_label("Search by name")
    search_input.fill("an")
    enrolled_recognizer.rename("Ben", "Dan")
    trigger_poll_until(page, page.get_by_role("link", name="Dan 3 faces"))
    expect(search_input).to_be_focused()
    page.get_by_role("link", name="Dan 3 faces").click()
    expect(page.get_by_role("heading", name="Dan")).to_be_visible()
    enrolled_recognizer.forget("Dan")
    trigger_poll_until(page, page.get_by_text("This person was forgotten"))
    page.reload()
    expect(page.get_by_text("This person was forgotten")).to_be_visible()
    expect(page.locator(".tile")).to_have_count(0)


def test_phone_shows_whole_names_and_back_restores_search_and_scroll(page, server):
    names = [f"Maximiliane Wolfeschlegelstein-O\u2019Brien {index}" for index in range(70)]
    people = [
        {"id": index, "name": name, "faces": 1} for index, name in enumerate(["Al", *names], 1)
    ]
    page.route("**/api/people?", lambda route: route.fulfill(json=people))
    page.route("**/api/faces?*", lambda route: route.fulfill(json=[]))
    page.set_viewport_size(PHONE_VIEWPORT)
    sign_in(page, server, "people")
    page.get_by_label("Search by name").fill("o'brien max")
    page.get_by_role("button", name="Show more").click()
    label = page.get_by_text(names[65])
    label.scroll_into_view_if_needed()
    assert label.evaluate("e => e.scrollWidth <= e.clientWidth && e.scrollHeight <= e.clientHeight")
    box = label.bounding_box()
    for go_back in page.go_back, page.get_by_role("link", name="All people").click:
        label.click()
        expect(page.get_by_role("heading", level=1)).to_have_text(names[65])
        go_back()
        expect(page.get_by_label("Search by name")).to_have_value("o'brien max")
        assert label.bounding_box() == box


def test_admin_exports_a_person_and_forget_lists_scenes(page, server, enrolled_recognizer):
    record_sighting(enrolled_recognizer, BEN)
    scene_count = enrolled_recognizer.preview_forget("Ben").scenes
    sign_in(page, server, f"people?id={enrolled_recognizer.people()[1].id}")
    with page.expect_download() as download:
        click_button(page, "Export")
    with ZipFile(download.value.path()) as archive:
        assert sum(name.endswith(".jpg") for name in archive.namelist()) >= 4
    click_button(page, "Forget…")
    assert scene_count == 1
    expect(page.get_by_role("dialog")).to_contain_text("1 scene picture")


def test_each_role_sees_only_its_controls(page, server, enrolled_recognizer):
    record_sighting(enrolled_recognizer, CY)
    face_labels = [f"Remove face {number}" for number in (1, 2, 3)]
    operator_labels = {
        "strangers": ["Refresh", "Enroll", "Dismiss", "Not a face…"],
        "people": ["Add a person"],
        "people?id=1": ["Add photos", "Rename…", "Merge…", *face_labels],
    }
    viewer_labels = {"strangers": ["Refresh"], "people": [], "people?id=1": []}
    headings = dict(zip(viewer_labels, ["Strangers", "People", "Ana"], strict=True))
    for role, labels_by_route in ("viewer", viewer_labels), ("operator", operator_labels):
        sign_in(page, server, "strangers", role)
        for route, expected_labels in labels_by_route.items():
            page.goto(f"{server.info.url}/#/{route}")
            expect(page.get_by_role("heading", level=1)).to_have_text(headings[route])
            buttons = page.get_by_role("main").get_by_role("button")
            script = "buttons => buttons.map((each) => each.ariaLabel ?? each.textContent)"
            assert buttons.evaluate_all(script) == expected_labels


def test_person_is_added_and_forgotten_by_keyboard(page, server, enrolled_recognizer):
    def press_keys(*keys):
        for key in keys:
            page.keyboard.press(key)

    # Playwright enables interception asynchronously with the first listener. If that were the
    # listener of `expect_file_chooser`, the key press could open the native chooser first.
    page.on("filechooser", lambda _: None)
    sign_in(page, server, "people")
    expect(page.get_by_role("heading", name="People")).to_be_focused()
    press_keys("Tab", "Tab", "Enter", "A", "Escape", "b", "e", "Tab")  # Escape closes suggestions
    with page.expect_file_chooser() as chooser:
        press_keys("Space")
    chooser.value.set_files(create_file_payload("a.jpg", render_jpeg(CY)))
    press_keys("Shift+Tab", "Enter")
    expect(page.get_by_role("button", name="Done")).to_be_focused()
    press_keys("Enter")
    expect(page.get_by_text("3 people enrolled")).to_be_visible()
    press_keys("Tab", "Tab", "Tab", "Enter")
    expect(page.get_by_role("heading", name="Abe")).to_be_focused()
    press_keys(*["Tab"] * 6, "Enter")
    expect(page.get_by_role("button", name="Cancel")).to_be_focused()
    press_keys("Tab", "Enter")
    expect(page.get_by_role("button", name="Done")).to_be_focused()
    assert get_face_counts(enrolled_recognizer) == {"Ana": 3, "Ben": 3}
