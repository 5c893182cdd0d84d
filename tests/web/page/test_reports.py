"""The Search and Attendance views."""

import csv
from datetime import datetime

from playwright.sync_api import expect

from tests.daemon.receivers import add_events, add_people
from tests.scenes import CY, DEE, render_scene
from tests.sinks.events import STRANGER
from tests.web.harness import (
    SPECIAL_CHARACTER_NAME,
    encode_image,
    record_sighting,
    run_web_server,
)
from tests.web.page.actions import click_button, create_file_payload, open_view, sign_in


def choose_photo(page, *people):
    payload = create_file_payload("photo.jpg", encode_image(render_scene(*people)))
    page.locator("main [type=file]").set_input_files(payload)


def test_search_shows_only_the_sightings_of_the_selected_face(page, server, enrolled_recognizer):
    record_sighting(enrolled_recognizer, CY, 50, source="gate")
    sign_in(page, server, "search", "viewer")
    rows, faces = page.get_by_role("listitem"), page.get_by_role("radio")
    choose_photo(page, DEE, CY)
    expect(faces).to_have_count(2)
    expect(page.get_by_role("radio", checked=True)).to_have_count(0)
    faces.first.press("Space")
    expect(page.get_by_text("No sighting was found")).to_be_visible()
    page.keyboard.press("ArrowRight")
    expect(rows).to_contain_text(["gate"])
    expect(rows).to_contain_text(["similarity"])

    open_view(page, "Attendance")
    page.go_back()
    expect(rows).to_have_count(1)
    expect(faces.last).to_be_checked()
    choose_photo(page, None)
    expect(page.locator("main").get_by_role("alert")).to_be_visible()
    assert rows.count() == faces.count() == 0


def test_attendance_and_its_csv_use_the_time_zone_of_the_browser(browser, recognizer, clock):
    names = ["Zoë", "Émile", SPECIAL_CHARACTER_NAME]
    times = ["2026-03-01T15:30Z", "2026-03-02T14:30Z", "2026-03-01T14:30Z"]
    for name, person_id, iso_time in zip(names, add_people(recognizer, *names), times, strict=True):
        time = datetime.fromisoformat(iso_time).timestamp()
        fields = {"name": name, "person_id": person_id, "time": time, "end_time": time + 60}
        add_events(recognizer, [STRANGER.model_copy(update=fields)])
    clock.now = time
    with (
        run_web_server(recognizer) as server,
        browser.new_context(timezone_id="Asia/Tokyo", locale="en-GB") as context,
    ):
        page = context.new_page()
        sign_in(page, server, "attendance?from=2026-03-02&to=2026-03-02", "viewer")
        name_cells = page.get_by_role("rowheader").and_(page.locator("[scope=row]"))
        expect(name_cells).to_have_text(["Émile", "Zoë"])
        expect(page.locator("td")).to_have_text(["23:30", "23:31", "1", "00:30", "00:31", "1"])
        page.get_by_label("From").fill("2026-03-01")
        expect(name_cells).to_have_text(["Émile", "Zoë", SPECIAL_CHARACTER_NAME])

        page.get_by_label("Person").fill("emile")
        with page.expect_download() as download:
            click_button(page, "Download CSV")
        expect(name_cells).to_have_text(["Émile"])
        lines = download.value.path().read_text(encoding="utf-8-sig").splitlines()
        (row,) = csv.DictReader(lines)
        assert (row["date"], row["name"]) == ("2026-03-02", "Émile")
        assert "23:30" in row["first_seen"]

        page.get_by_label("To", exact=True).fill("")
        expect(page.locator("main").get_by_role("alert")).to_be_visible()
        expect(name_cells).to_have_count(0)
