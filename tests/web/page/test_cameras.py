"""The Cameras view, its zone editor, and the Setup view."""

import re

import pytest
from playwright.sync_api import expect

from stream_pca import Recognizer, Settings
from tests.daemon.receivers import add_sightings, webhook  # noqa: F401 (a fixture)
from tests.scenes import ANA, render_scene
from tests.servers import HOST, find_free_port, wait_until
from tests.sources.snapshots import SnapshotCamera
from tests.web.harness import SPECIAL_CHARACTER_NAME, render_jpeg, run_web_server
from tests.web.page.actions import (
    PHONE_VIEWPORT,
    click_button,
    create_file_payload,
    expect_toast,
    get_face_counts,
    sign_in,
)

PASSWORD = "hunter2@/#?%41 ü"


@pytest.fixture
def server(recognizer):
    """A server on an empty store, which watches the stored cameras."""
    with run_web_server(recognizer, include_stored=True) as instance:
        yield instance


@pytest.fixture
def camera_url():
    with SnapshotCamera([render_scene(None)]).run_server() as url:
        yield url


def get_region(recognizer):
    (entry,) = recognizer.list_source_settings()
    return entry.options["region"]


def open_editor(page, name="door"):
    """Return the camera's dialog and its picture."""
    click_button(page, f"Edit {name}")
    dialog = page.get_by_role("dialog", name=f"Edit {name}")
    picture = dialog.get_by_role("img")
    picture.scroll_into_view_if_needed()
    return dialog, picture


def locate_point(picture, x, y):
    """Convert fractions of `picture` to coordinates of the viewport."""
    box = picture.bounding_box()
    return box["x"] + x * box["width"], box["y"] + y * box["height"]


def approximate_vertices(*vertices):
    return tuple(pytest.approx(vertex, abs=0.01) for vertex in vertices)


def test_setup_leads_from_an_empty_store_to_a_delivered_alert(
    page,
    server,
    recognizer,
    camera_url,
    webhook,  # noqa: F811
):
    sign_in(page, server)
    click_button(page, "Start setup")
    dialog, current_step = page.get_by_role("dialog"), page.locator("[aria-current=step]")
    click_button(current_step, "Add a camera")
    dialog.get_by_label("Name", exact=True).fill("door")
    dialog.get_by_label("Address").fill(camera_url)
    click_button(dialog, "Add")

    click_button(current_step, "Add a person")
    dialog.get_by_label("Name", exact=True).fill("Ana")
    dialog.locator("[type=file]").set_input_files(create_file_payload("a.jpg", render_jpeg(ANA)))
    click_button(dialog, "Add")
    click_button(dialog, "Done")

    click_button(current_step, "Add a receiver")
    dialog.get_by_label("URL").fill(webhook.url.replace("http", "json"))
    for label in "Camera failures", "Include pictures":
        dialog.get_by_label(label).uncheck()
    click_button(dialog, "Add")
    webhook.respond = lambda _payload: (401,)
    current_step.get_by_role("button", name="Send test").click()
    expect(current_step.get_by_role("heading")).to_contain_text("Not working")
    webhook.respond = lambda _payload: (200,)
    current_step.get_by_role("button", name="Send test").click()
    expect(page.get_by_text("Setup is complete")).to_be_visible()
    assert (len(webhook.accepted), get_face_counts(recognizer)) == (1, {"Ana": 1})
    add_sightings(recognizer, 1)
    wait_until(lambda: len(webhook.accepted) == 2)
    page.get_by_role("link", name="Open Live").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Live")
    expect(page.get_by_role("button", name="Start setup")).to_be_hidden()


def test_camera_is_tested_added_edited_and_removed_without_returning_its_password(
    page, server, recognizer
):
    camera = SnapshotCamera([render_scene(None)], login=("ana", PASSWORD))
    dialog, row = page.get_by_role("dialog"), page.get_by_role("listitem")
    with camera.run_server() as url:
        sign_in(page, server, "cameras")
        click_button(page, "Add a camera")
        dialog.get_by_label("Name", exact=True).fill(SPECIAL_CHARACTER_NAME)
        dialog.get_by_label("Address").fill(url)
        click_button(dialog, "Test")
        expect(dialog.locator(".banner.error")).to_be_visible()
        dialog.get_by_label("User name").fill("ana")
        dialog.get_by_label("Password").fill(PASSWORD)
        click_button(dialog, "Test")
        expect(dialog.get_by_role("img")).to_be_visible()
        dialog.get_by_label("Address").fill(f"{url}/a")
        expect(dialog.get_by_role("img")).to_be_hidden()
        click_button(dialog, "Add")
        expect(row).to_contain_text(f"{SPECIAL_CHARACTER_NAME} Live")

        open_editor(page, SPECIAL_CHARACTER_NAME)
        expect(dialog.get_by_label("Address")).to_have_value(f"{url}/a")
        expect(dialog.get_by_label("Password")).to_have_value("")
        dialog.get_by_label("Name", exact=True).fill("door")
        dialog.get_by_label("Address").fill(f"{url}/b")
        dialog.get_by_text("More options").click()
        dialog.get_by_label("Rotation").fill("180")
        click_button(dialog, "Save")
        wait_until(lambda: "/b" in camera.paths)
        (entry,) = recognizer.list_source_settings()
        assert (entry.name, entry.options["rotation_degrees"]) == ("door", 180)
        assert "hunter2" not in page.content()

        click_button(page, "Remove door")
        click_button(dialog, "Remove")
        expect(page.get_by_text("There is no camera yet")).to_be_visible()
    assert recognizer.list_source_settings() == server.daemon.sources == []


def test_zone_is_drawn_with_the_pointer_and_edited_with_the_keyboard(
    page, server, recognizer, camera_url
):
    recognizer.add_source("door", camera_url)
    sign_in(page, server, "cameras")
    dialog, picture = open_editor(page)
    for vertex in (0.1, 0.1), (0.9, 0.1):
        page.mouse.click(*locate_point(picture, *vertex))
    click_button(dialog, "Save")
    expect(dialog.get_by_role("alert")).to_contain_text("3")
    page.mouse.click(*locate_point(picture, 0.9, 0.9))
    page.mouse.down()
    page.mouse.move(*locate_point(picture, 0.5, 1.2), steps=3)
    page.mouse.up()
    click_button(dialog, "Save")
    expect(page.get_by_role("listitem")).to_contain_text("has a zone")
    assert get_region(recognizer) == approximate_vertices((0.1, 0.1), (0.9, 0.1), (0.5, 1))

    open_editor(page)
    for label in "Clear zone", "Add a zone":
        dialog.get_by_role("button", name=label).press("Enter")
    for key in "Shift+ArrowLeft", "ArrowUp", "Tab", "Delete", "ArrowDown":
        page.keyboard.press(key)
    dialog.get_by_role("button", name="Undo").press("Enter")
    page.keyboard.press("Escape")
    click_button(page.get_by_role("dialog", name="Discard"), "Cancel")
    dialog.get_by_role("button", name="Save").press("Enter")
    expect(dialog).to_have_count(0)
    assert get_region(recognizer) == ((0.15, 0.24), (0.75, 0.75), (0.25, 0.75))


def test_zone_is_edited_by_touch_on_a_phone(browser, server, recognizer, camera_url):
    recognizer.add_source("door", camera_url, region=[0.2, 0.2, 0.6, 0.6])
    with browser.new_context(viewport=PHONE_VIEWPORT, has_touch=True, is_mobile=True) as context:
        page = context.new_page()
        sign_in(page, server, "cameras")
        dialog, picture = open_editor(page)
        page.touchscreen.tap(*locate_point(picture, 0.5, 0.95))
        start, end = (locate_point(picture, *vertex) for vertex in ((0.2, 0.2), (0.1, 0.5)))
        session = context.new_cdp_session(page)
        for phase, points in ("touchStart", [start]), ("touchMove", [end]), ("touchEnd", []):
            touch_points = [{"x": x, "y": y} for x, y in points]
            session.send("Input.dispatchTouchEvent", {"type": phase, "touchPoints": touch_points})
        assert dialog.evaluate("element => element.scrollWidth <= element.clientWidth")
        click_button(dialog, "Save")
        expect_toast(page, "Saved")
    expected = (0.1, 0.5), (0.8, 0.2), (0.8, 0.8), (0.5, 0.95), (0.2, 0.8)
    assert get_region(recognizer) == approximate_vertices(*expected)


def test_stale_edit_and_removal_are_refused(page, server, recognizer, camera_url):
    recognizer.add_source("door", camera_url)
    sign_in(page, server, "cameras")
    dialog, _ = open_editor(page)
    dialog.get_by_label("Name", exact=True).fill("gate")
    recognizer.update_source("door", url=f"{camera_url}/first")
    click_button(dialog, "Save")
    expect(dialog.get_by_role("alert")).not_to_be_empty()
    click_button(dialog, "Cancel")
    click_button(page, "Discard")
    expect(page.get_by_role("listitem")).to_contain_text("/first")

    click_button(page, "Remove door")
    recognizer.update_source("door", url=f"{camera_url}/second")
    click_button(page.get_by_role("dialog"), "Remove")
    expect(page.get_by_role("dialog").get_by_role("alert")).not_to_be_empty()
    (entry,) = recognizer.list_source_settings()
    assert (entry.name, entry.url) == ("door", f"{camera_url}/second")


def test_configured_camera_is_read_only_and_no_outdated_state_is_shown(page, camera_url):
    sources = {"door": camera_url, "yard": f"http://{HOST}:{find_free_port()}"}
    with (
        Recognizer(settings=Settings(features="gradients", sources=sources)) as recognizer,
        run_web_server(recognizer, "door", "yard") as server,
    ):
        sign_in(page, server, "cameras")
        rows = page.get_by_role("listitem")
        expect(rows.locator(".badge")).to_have_text(["Live", "Offline"])
        expect(rows.get_by_role("button")).to_have_text(["View", "View"])
        click_button(page, "View door")
        expect(page.get_by_role("dialog").get_by_role("img")).to_be_visible()
        click_button(page, "Close")
        page.route(re.compile("/api/sources/settings"), lambda route: route.fulfill(status=503))
        page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
        expect(rows).to_have_count(0)
        expect(page.locator("main").get_by_role("alert")).to_contain_text("503")
