"""The Alerts, Tokens and Audit views, and what each role can open."""

import pytest
from playwright.sync_api import expect

from stream_pca import Recognizer, Settings
from stream_pca.records.audit import AuditAction
from tests.daemon.receivers import add_people, add_sightings, webhook  # noqa: F401 (a fixture)
from tests.web.harness import SPECIAL_CHARACTER_NAME, get_status_code, run_web_server
from tests.web.page.actions import PHONE_VIEWPORT, click_button, open_view, sign_in

ADMIN_VIEWS = ["Cameras", "Tokens", "Audit log", "Setup"]


@pytest.fixture
def server(recognizer):
    with run_web_server(recognizer) as instance:
        yield instance


def test_receiver_is_added_shows_its_delivery_state_and_is_removed(page, webhook, tmp_path):  # noqa: F811
    settings = Settings(features="gradients", alerts=[{"file": tmp_path / "events.jsonl"}])
    with Recognizer(settings=settings) as recognizer, run_web_server(recognizer) as server:
        sign_in(page, server, "alerts")
        dialog, rows = page.get_by_role("dialog"), page.get_by_role("listitem")
        expect(rows.get_by_role("button")).to_have_text(["Send test"])
        click_button(page, "Add a receiver")
        dialog.get_by_label("Send to").select_option("webhook")
        dialog.get_by_label("URL").fill(f"{webhook.url}/${{HOME}}")
        click_button(dialog, "Add")
        expect(dialog.get_by_role("alert")).not_to_be_empty()
        dialog.get_by_label("URL").fill(f"{webhook.url}/hunter2")
        click_button(dialog, "Add")
        expect(rows).to_have_count(2)
        assert not recognizer.list_receivers()[1].include_image

        remove_button = page.get_by_role("button", name="Remove")
        remove_button.focus()
        webhook.respond = lambda _payload: (503,)
        add_sightings(recognizer, 2)
        expect(rows.locator(".badge")).to_have_text(["Up to date", "Failing"])
        expect(rows.last).to_contain_text("2 alerts waiting")
        assert "hunter2" not in page.content()
        page.keyboard.press("Enter")  # The updates have left the focus on `remove_button`.
        click_button(dialog, "Remove")
        expect(rows).to_have_count(1)
        assert [each.origin for each in recognizer.list_receivers()] == ["config"]


def test_token_is_shown_once_and_a_stale_revocation_is_refused(page, server, recognizer, clock):
    name, dialog = SPECIAL_CHARACTER_NAME, page.get_by_role("dialog")
    page.context.grant_permissions(["clipboard-read"])
    sign_in(page, server, "tokens")
    page.get_by_role("button", name="Create a token").press("Enter")
    page.keyboard.insert_text(name)
    for key in "Tab", "ArrowDown", "Enter":
        page.keyboard.press(key)
    expect(dialog.get_by_role("button", name="Copy")).to_be_focused()
    for key in "Escape", "Enter":
        page.keyboard.press(key)
    secret = page.evaluate("navigator.clipboard.readText()")
    assert get_status_code(server.info.url, secret) == 200
    click_button(dialog, "Done")
    expect(page.get_by_role("listitem")).to_contain_text(f"{name} Operator")
    assert secret not in page.content()

    click_button(page, f"Revoke {name}")
    recognizer.revoke_token(name)
    clock.now += 1
    secret = recognizer.create_token(name, "viewer").token
    click_button(dialog, "Revoke")
    expect(dialog.get_by_role("alert")).not_to_be_empty()
    assert get_status_code(server.info.url, secret) == 200
    click_button(dialog, "Cancel")
    expect(page.get_by_role("listitem")).to_contain_text(f"{name} Viewer")
    click_button(page, f"Revoke {name}")
    click_button(dialog, "Revoke")
    expect(page.get_by_role("listitem")).to_have_count(0)
    assert get_status_code(server.info.url, secret) == 401


def test_audit_log_is_paged_and_filtered_and_names_only_enrolled_people(page, server, recognizer):
    (person_id,) = add_people(recognizer, SPECIAL_CHARACTER_NAME)
    with recognizer.services.store.write() as tx:
        tx.audit.record_action(AuditAction.MERGE, person_id=99, into_person_id=person_id)
        for _ in range(100):
            tx.audit.record_action(AuditAction.SEARCH)
    server.post_json("/api/tokens", name="desk", role="viewer").raise_for_status()
    entry_count = len(recognizer.list_audit_entries())
    sign_in(page, server, "audit")
    rows, action_select = page.get_by_role("listitem"), page.get_by_label("Action")
    expect(rows).to_have_count(100)
    click_button(page, "Show more")
    expect(rows).to_have_count(entry_count)
    actions = action_select.evaluate("select => [...select.options].map(({ value }) => value)")
    assert set(actions) == {"", *AuditAction}

    action_select.select_option("merge")
    expect(rows).to_contain_text(["person 99"])
    expect(rows).to_contain_text([f"into {SPECIAL_CHARACTER_NAME}"])
    action_select.select_option("")
    page.get_by_label("By").select_option("token")
    page.reload()
    expect(rows.locator("p:first-child")).to_have_text(["Created a token desk"])
    page.get_by_label("From").press("1")
    page.get_by_label("From").blur()
    expect(rows).to_have_count(0)
    page.get_by_label("From").fill("2020-01-01")
    expect(rows).to_have_count(1)
    page.route("**/api/audit?*", lambda route: route.fulfill(status=503))
    page.get_by_label("By").select_option("library")
    expect(page.locator("main").get_by_role("alert")).to_contain_text("503")
    expect(rows).to_have_count(0)


@pytest.mark.parametrize("role", ["viewer", "operator"])
def test_lower_roles_see_no_administration(page, server, recognizer, webhook, role):  # noqa: F811
    recognizer.add_receiver("webhook", webhook.url)
    refused_urls = []
    page.on("response", lambda reply: reply.status == 403 and refused_urls.append(reply.url))
    sign_in(page, server, "live", role)
    expect(page.get_by_role("complementary", name="Features")).to_be_visible()
    expect(page.locator("aside").get_by_role("button")).to_have_count(0)
    open_view(page, "Alerts")
    expect(page.get_by_role("listitem")).to_have_count(1)
    expect(page.locator("main").get_by_role("button")).to_have_count(0)
    assert set(ADMIN_VIEWS).isdisjoint(page.locator("nav a").all_inner_texts())
    page.goto(f"{server.info.url}/#/cameras")
    expect(page.get_by_text("Your role cannot open this")).to_be_visible()
    assert refused_urls == []


def test_views_fit_a_phone(page, server, recognizer, webhook):  # noqa: F811
    long_name = "Wolfeschlegelsteinhausenbergerdorff" * 2
    recognizer.create_token(long_name, "operator")
    recognizer.add_source(long_name, f"{webhook.url}/{long_name}")
    recognizer.add_receiver("webhook", webhook.url)
    page.set_viewport_size(PHONE_VIEWPORT)
    sign_in(page, server, "alerts")
    for view in "Alerts", "Search", "Attendance", *ADMIN_VIEWS:
        open_view(page, view)
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE_VIEWPORT["width"]
