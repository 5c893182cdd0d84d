"""The Sightings view."""

import time
from datetime import datetime

import pytest
from playwright.sync_api import expect

from stream_pca.schemas.events import Sighting
from tests.scenes import ANA, BEN, CY
from tests.web.harness import record_sighting, store_unclear_sighting
from tests.web.page.actions import (
    PHONE_VIEWPORT,
    click_button,
    expect_toast,
    get_face_counts,
    is_text_clipped,
    open_view,
    sign_in,
)


def store_sightings(recognizer, start_times, duration_s=0):
    """Store strangers' sightings that have no pictures."""
    fields = {"name": None, "person_id": None, "score": 0.1, "box": (0, 0, 9, 9), "generation": 1}
    with recognizer.services.store.write() as tx:
        for start in start_times:
            sighting = Sighting(time=start, end_time=start + duration_s, source="garden", **fields)
            tx.events.add_event(sighting, stored_at=time.time())


def list_sighting_names(recognizer):
    return [sighting.name for sighting in recognizer.sightings()]


def get_person_id(recognizer, name):
    return next(person.id for person in recognizer.people() if person.name == name)


def test_sightings_are_paginated_filtered_and_enrolled(page, server, enrolled_recognizer, clock):
    store_sightings(enrolled_recognizer, [clock.now - 7200] * 50)
    record_sighting(enrolled_recognizer, CY)
    record_sighting(enrolled_recognizer, BEN)
    page.goto(server.info.sign_in_url)
    open_view(page, "Sightings")
    rows = page.locator(".sighting")
    expect(rows).to_have_count(40)
    expect(rows.nth(2).get_by_title("no longer kept")).to_be_visible()
    click_button(page, "Show older")
    expect(rows).to_have_count(52)
    expect(page.get_by_role("button", name="Show older")).to_be_hidden()

    click_button(rows.first, "Add to this person")
    click_button(page.get_by_role("dialog"), "Add")
    expect_toast(page, "Added 1 face to Ben")
    click_button(rows.nth(1), "Name…")
    page.keyboard.type("Cy\n")
    expect(rows.nth(1).get_by_role("link")).to_have_text("Cy")
    assert get_face_counts(enrolled_recognizer) == {"Ana": 3, "Ben": 4, "Cy": 1}

    since = time.localtime(clock.now - 120)
    page.get_by_label("From date").fill(time.strftime("%Y-%m-%d", since))
    page.get_by_label("From time").fill(time.strftime("%H:%M", since))
    expect(rows).to_have_count(2)
    page.get_by_label("Person").select_option(label="Ben")
    expect(rows).to_have_count(1)
    page.reload()
    expect(rows).to_have_count(1)
    page.get_by_label("Camera").select_option("garden")
    expect(page.get_by_text("No sighting matches")).to_be_visible()


def test_unclear_sighting_has_a_badge(page, server, enrolled_recognizer):
    store_unclear_sighting(enrolled_recognizer)
    record_sighting(enrolled_recognizer, CY)
    page.goto(server.info.sign_in_url)
    expect(page.locator(".sighting")).to_have_count(2)
    expect(page.locator(".sighting .badge")).to_have_text(["Unclear"])


def test_write_on_a_row_that_changed_elsewhere_is_refused(page, server, enrolled_recognizer):
    recognizer = enrolled_recognizer
    sighting_id = record_sighting(recognizer, ANA)
    sign_in(page, server, "sightings")
    row, dialog = page.locator(".sighting"), page.get_by_role("dialog")
    expect(row).to_contain_text("score")
    recognizer.assign("Ben", [sighting_id])
    click_button(row, "Not this person")
    expect_toast(page, "has changed")
    expect(row.get_by_role("link")).to_have_text("Ben")
    expect(row).not_to_contain_text("score")
    assert list_sighting_names(recognizer) == ["Ben"]

    click_button(row, "Add to this person")
    recognizer.rename("Ben", "Benjamin")
    click_button(dialog, "Add")
    expect_toast(page, "Ben was renamed to Benjamin")
    expect(page.locator(".sighting a")).to_have_text("Benjamin")
    assert set(get_face_counts(recognizer)) == {"Ana", "Benjamin"}


def test_correction_of_a_strong_match_states_its_limit(page, server, enrolled_recognizer):
    record_sighting(enrolled_recognizer, ANA)
    sign_in(page, server, "sightings")
    row = page.locator(".sighting")
    click_button(row, "Not this person")
    expect_toast(page, "may still get the name")
    click_button(row, "Name…")
    page.keyboard.type("Ana\n")
    expect(row.get_by_role("link")).to_have_text("Ana")
    expect(row).not_to_contain_text("score")
    expect(page.get_by_role("button", name="Undo")).to_have_count(0)


def test_naming_and_not_a_face_are_undone(page, server, enrolled_recognizer):
    record_sighting(enrolled_recognizer, CY)
    sign_in(page, server, "sightings", role="operator")
    row = page.locator(".sighting")
    click_button(row, "Name…")
    page.keyboard.type("Cy\n")
    expect_toast(page, "Named Cy")
    page.keyboard.press("Control+z")
    expect(row).to_contain_text("Stranger")
    assert set(get_face_counts(enrolled_recognizer)) == {"Ana", "Ben"}

    click_button(row, "Not a face…")
    click_button(page.get_by_role("dialog"), "Not a face")
    expect(page.get_by_text("Nobody has been seen yet")).to_be_visible()
    click_button(page, "Undo")
    expect(row).to_have_count(1)
    assert enrolled_recognizer.list_non_faces() == []


def test_rows_show_the_scene_and_the_visit_number(page, server, enrolled_recognizer, clock):
    store_sightings(enrolled_recognizer, [clock.now - 7200], duration_s=12)
    for shot in 20, 21, 22:
        clock.now += 600
        record_sighting(enrolled_recognizer, CY, shot)
    sign_in(page, server, "sightings")
    rows, dialog = page.locator(".sighting"), page.get_by_role("dialog")
    expect(rows.locator(".badge")).to_have_text(["third visit", "second visit"])
    expect(rows.locator(".scene img")).to_have_count(3)
    scene_buttons = page.get_by_role("button", name="Show the scene")
    scene_buttons.first.press("Enter")
    expect(dialog.get_by_alt_text("The scene at door")).to_be_visible()
    page.keyboard.press("Escape")
    expect(scene_buttons.first).to_be_focused()
    expect(rows.last).to_contain_text("for 12 s")
    scene_buttons.last.click()
    expect(dialog).to_contain_text("no scene picture")


def test_rows_never_appear_under_another_filter(page, server, enrolled_recognizer):
    record_sighting(enrolled_recognizer, ANA)
    record_sighting(enrolled_recognizer, BEN)
    ana_id = get_person_id(enrolled_recognizer, "Ana")
    sign_in(page, server, f"sightings?person={ana_id}")
    names = page.locator(".sighting strong")
    expect(names).to_have_text(["Ana"])
    page.route("**/api/sightings?*", lambda route: route.abort(), times=1)
    page.get_by_label("Person").select_option(label="Ben")
    expect(page.get_by_text("could not be loaded")).to_be_visible()
    expect(names).to_have_count(0)
    click_button(page, "Try again")
    expect(names).to_have_text(["Ben"])
    with page.expect_download() as download:
        click_button(page, "Export CSV")
    _, csv_row = download.value.path().read_text().splitlines()
    assert "Ben" in csv_row

    enrolled_recognizer.forget("Ana")
    page.goto(f"{server.info.url}/#/sightings?person={ana_id}")
    expect(page.get_by_role("heading", name="no longer enrolled")).to_be_visible()
    expect(names).to_have_count(0)
    page.goto(f"{server.info.url}/#/sightings?source=removed")
    expect(page.get_by_text("No sighting matches")).to_be_visible()


@pytest.mark.parametrize(
    "context_options", [{"timezone_id": "Asia/Kathmandu", "viewport": PHONE_VIEWPORT}]
)
def test_time_filter_includes_whole_days_and_minutes(page, server, enrolled_recognizer):
    local_times = "04T23:50", "05T01:02", "05T01:03:30", "05T01:04", "05T23:59:30", "06T00:00"
    start_times = [datetime.fromisoformat(f"2026-03-{text}+05:45") for text in local_times]
    store_sightings(enrolled_recognizer, [start.timestamp() for start in start_times])
    store_sightings(enrolled_recognizer, [start_times[0].timestamp() - 600], duration_s=240)
    sign_in(page, server, "sightings")
    rows = page.locator(".sighting")
    expect(rows.filter(has_text="11:40")).to_contain_text("11:44")
    for label, value, expected_count in [
        ("From date", "2026-03-05", 5),
        ("Until date", "2026-03-05", 4),
        ("From time", "01:03", 3),
        ("Until time", "01:03", 1),
    ]:
        page.get_by_label(label).fill(value)
        expect(rows).to_have_count(expected_count)
    expect(rows).to_contain_text("1:03")
    for field in page.locator(".filters input").all():
        assert not is_text_clipped(field)
        assert field.evaluate(
            """(input) => {
                const width = input.offsetWidth;
                Object.assign(input.style, { width: "max-content", flex: "none" });
                return width >= input.offsetWidth;
            }"""
        )

    page.get_by_label("Until time").fill("01:02")
    expect(page.get_by_text("From is after Until")).to_be_visible()
    page.get_by_label("Until time").fill("")
    expect(rows).to_have_count(3)
    page.get_by_label("Until time").press("5")
    expect(page.get_by_text("The Until time is incomplete")).to_be_visible()


def test_back_restores_the_filter_the_rows_and_the_scroll_position(
    page, server, enrolled_recognizer, clock
):
    store_sightings(enrolled_recognizer, [clock.now - 7200] * 50)
    sign_in(page, server, "sightings")
    page.get_by_label("Camera").select_option("garden")
    click_button(page, "Show older")
    rows = page.locator(".sighting")
    expect(rows).to_have_count(50)
    rows.last.scroll_into_view_if_needed()
    expected_scroll_y = page.evaluate("scrollY")
    open_view(page, "People")
    page.go_back()
    expect(rows).to_have_count(50)
    expect(page.get_by_label("Camera")).to_have_value("garden")
    assert page.evaluate("scrollY") == expected_scroll_y > 0


def test_naming_a_stranger_who_was_named_elsewhere_is_refused(page, server, enrolled_recognizer):
    sighting_id = record_sighting(enrolled_recognizer, CY)
    sign_in(page, server, "sightings")
    click_button(page, "Name…")
    enrolled_recognizer.assign("Cy", [sighting_id])
    page.keyboard.type("Dee\n")
    expect_toast(page, "has changed")
    expect(page.locator(".sighting a")).to_have_text("Cy")
    assert get_face_counts(enrolled_recognizer) == {"Ana": 3, "Ben": 3, "Cy": 1}
