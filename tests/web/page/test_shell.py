"""Sign-in, navigation, roles and the connection status."""

import re

import pytest
from playwright.sync_api import expect

from tests.scenes import ANA, CY
from tests.web.harness import (
    get_status_code,
    record_sighting,
    store_blur_alarm,
)
from tests.web.page.actions import PHONE_VIEWPORT, click_button, expect_toast, open_view, sign_in


def test_sign_in_by_link_and_sign_out(page, server):
    requested_urls = []
    page.on("request", lambda request: requested_urls.append(request.url))
    page.goto(server.info.sign_in_url)
    expect(page.get_by_text("watches no camera")).to_be_visible()
    page.goto(f"{server.info.url}/#token=wrong")  # an invalid link keeps the session
    expect(page).to_have_url(f"{server.info.url}/#/live")
    page.reload()
    open_view(page, "People")
    assert "sesame" not in str([requested_urls, page.context.storage_state()])
    copied_key = page.evaluate("localStorage.getItem('stream-pca.session')")
    assert get_status_code(server.info.url, copied_key) == 200
    click_button(page, "Sign out")
    expect(page.get_by_label("Token")).to_be_focused()
    assert get_status_code(server.info.url, copied_key) == 401
    assert "Ana" not in page.content() and not page.evaluate("localStorage.length")


def test_expired_session_shows_the_sign_in_form(page, server, clock):
    page.goto(server.info.sign_in_url)
    expect(page.get_by_text("watches no camera")).to_be_visible()
    clock.now += 100 * 24 * 3600
    expect(page.get_by_label("Token")).to_be_visible()


def test_each_role_sees_only_its_actions(page, server, enrolled_recognizer):
    record_sighting(enrolled_recognizer, ANA)
    record_sighting(enrolled_recognizer, CY)
    store_blur_alarm(enrolled_recognizer, "door")
    page.route("**/figures*", lambda route: route.fulfill(json=[]))
    for role, expected_counts in ("viewer", (0, 0)), ("operator", (4, 0)), ("admin", (4, 2)):
        sign_in(page, server, "sightings", role=role)
        expect(page.locator(".sighting")).to_have_count(2)
        expect(page.locator(".sighting .actions button")).to_have_count(expected_counts[0])
        open_view(page, "Model")
        buttons = page.get_by_role("button", name=re.compile("Accept as normal|Rebuild now"))
        expect(buttons).to_have_count(expected_counts[1])


def test_requests_time_out_and_can_be_retried(page, server, enrolled_recognizer):
    record_sighting(enrolled_recognizer, ANA)
    page.clock.install()
    page.route("**/api/sources?*", lambda _: None, times=1)  # never responds
    with page.expect_request("**/api/sources?*"):
        sign_in(page, server, "sightings")
    page.clock.fast_forward(60_000)
    expect(page.get_by_role("main")).to_contain_text("The server is not responding")
    click_button(page, "Try again")

    page.route("**/correct?*", lambda _: None)
    with page.expect_request("**/correct?*"):
        click_button(page, "Not this person")
    page.clock.fast_forward(60_000)
    expect_toast(page, "may or may not have been made")


@pytest.mark.parametrize("context_options", [{"viewport": PHONE_VIEWPORT, "has_touch": True}])
def test_more_menu_ignores_a_double_tap_and_closes_with_escape(page, server):
    sign_in(page, server)
    expect(page.get_by_role("heading", level=1)).to_be_visible()  # rendering moves the focus
    more_button = page.get_by_role("button", name="More")
    model_link = page.get_by_role("link", name="Model")
    more_button.dblclick()
    expect(model_link).to_be_visible()
    page.keyboard.press("Escape")
    expect(model_link).to_be_hidden()
    expect(more_button).to_be_focused()

    # Some browsers report `detail` as 1 for both taps.
    page.get_by_role("heading", level=1).click()
    more_button.evaluate(
        """(button) => {
            const options = { bubbles: true, detail: 1, pointerType: "touch", clientX: 999 };
            for (const type of ["pointerdown", "click", "pointerdown", "click"])
                button.dispatchEvent(new PointerEvent(type, options));
        }"""
    )
    expect(model_link).to_be_visible()
