"""The Model view."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from tests.scenes import CY, DEE, render_portraits
from tests.web.harness import (
    record_sighting,
    store_blur_alarm,
)
from tests.web.page.actions import click_button, open_view, sign_in

TIME_ZONE = "Asia/Kathmandu"


@pytest.mark.parametrize("context_options", [{"timezone_id": TIME_ZONE}])
def test_views_fit_a_mobile_viewport_and_model_actions_work_in_dark_mode(
    page, server, enrolled_recognizer
):
    enrolled_recognizer.enroll("W" * 200, *render_portraits(CY))
    record_sighting(enrolled_recognizer, CY, source="x" * 200)
    record_sighting(enrolled_recognizer, DEE, source="x" * 200)
    store_blur_alarm(enrolled_recognizer, "door")
    page.set_viewport_size({"width": 340, "height": 700})
    page.emulate_media(color_scheme="dark")
    page.goto(server.info.sign_in_url)
    for view in "Live", "Strangers", "People", "Sightings", "Model":
        open_view(page, view)
        assert page.evaluate("document.documentElement.scrollWidth") <= 340, view

    slider_figure = page.locator("section", has=page.get_by_role("slider"))
    initial_label = slider_figure.get_by_role("img").get_attribute("alt", timeout=120_000)
    slider_figure.get_by_role("slider").press("Home")
    expect(slider_figure.get_by_role("img")).not_to_have_attribute("alt", initial_label)
    page.wait_for_function("() => [...document.images].every((image) => image.naturalWidth)")

    (alarm,) = (status for status in enrolled_recognizer.drift().sources if status.drifting)
    since = datetime.fromtimestamp(alarm.since, ZoneInfo(TIME_ZONE))
    expect(page.get_by_text("The alarm has stood")).to_contain_text(f"{since:%Y-%m-%d %H:%M}")
    expect(page.get_by_label("Drift")).to_contain_text(f"{since.hour % 12 or 12}:{since:%M}")

    page.route("**/figures*", lambda route: route.fulfill(json=[]))  # avoids a second rendering
    expect(page.get_by_label("Drift")).to_contain_text("clean the lens.")
    expect(page.get_by_label("Drift")).not_to_contain_text("--accept")
    click_button(page, "Accept as normal")
    expect(page.get_by_role("dialog")).to_contain_text("cannot be undone")
    assert any(status.drifting for status in enrolled_recognizer.drift().sources)
    click_button(page.get_by_role("dialog"), "Accept")
    expect(page.get_by_text("Drifting", exact=True)).to_be_hidden()
    click_button(page, "Rebuild now")
    expect(page.get_by_text("Generation 2, built")).to_be_visible()


def test_open_view_follows_an_alarm_and_refuses_a_stale_acceptance(
    page, server, enrolled_recognizer
):
    record_sighting(enrolled_recognizer, CY, source="door")
    page.route("**/figures*", lambda route: route.fulfill(json=[]))
    page.clock.install()
    sign_in(page, server, "model")
    drift_list, dialog = page.get_by_label("Drift"), page.get_by_role("dialog")
    expect(drift_list.locator(".badge")).to_have_text("Learning")
    assert drift_list.bounding_box()["y"] < page.locator(".statistics").bounding_box()["y"]
    store_blur_alarm(enrolled_recognizer, "door")
    page.clock.fast_forward(3000)
    expect(drift_list.locator(".badge")).to_have_text("Drifting")

    click_button(page, "Accept as normal")
    enrolled_recognizer.accept_drift("door")
    click_button(dialog, "Accept")
    expect(dialog.get_by_role("alert")).to_contain_text("already ended")
    click_button(dialog, "Cancel")
    expect(drift_list.locator(".badge")).to_have_text("Learning")

    page.route("**/api/model?*", lambda route: route.fulfill(status=503, json={"error": "locked"}))
    page.clock.fast_forward(3000)
    expect(drift_list.locator(".badge")).to_have_text("Unknown")
    expect(page.get_by_role("alert")).to_contain_text("Locked")


def test_drift_badge_on_live_links_to_its_source(page, server, enrolled_recognizer):
    for source in "attic", "hall & stairs":
        store_blur_alarm(enrolled_recognizer, source)
    status = {"source": "hall & stairs", "kind": "folder", "drift_cause": "blurrier"}
    page.route("**/api/live?*", lambda route: route.fulfill(json=[status]))
    page.route("**/figures*", lambda route: route.fulfill(json=[]))
    sign_in(page, server)
    page.get_by_role("link", name="Drifting: blurrier").click()
    expect(page.get_by_label("Drift").locator("strong")).to_have_text(["hall & stairs", "attic"])
