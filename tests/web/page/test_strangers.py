"""The Strangers view."""

from playwright.sync_api import expect

from tests.scenes import CY, DEE
from tests.web.harness import record_sighting
from tests.web.page.actions import click_button, expect_toast, get_face_counts, open_view, sign_in
from tests.web.page.polling import trigger_poll_until


def list_groups(recognizer):
    return [list(group.sightings) for group in recognizer.strangers()]


def test_strangers_are_assigned_and_dismissed_by_keyboard(page, server, enrolled_recognizer):
    cy_ids = [record_sighting(enrolled_recognizer, CY, shot) for shot in (20, 21, 22)]
    dee_id = record_sighting(enrolled_recognizer, DEE)
    page.goto(server.info.sign_in_url)
    open_view(page, "Strangers")
    for key in "Tab", "Tab", "Space":  # past Refresh, to the newest face
        page.keyboard.press(key)
    expect(page.locator(".group h2")).to_have_text(["2 of 3 visits", "1 visit"])
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    page.keyboard.type("Cy\n")
    expect(page.get_by_label(f"Include sighting {cy_ids[2]}")).to_be_focused()
    for key in "Tab", "Tab", "Tab", "Enter":
        page.keyboard.press(key)
    expect(page.get_by_label(f"Include sighting {dee_id}")).to_be_focused()
    for key in "Tab", "Tab", "Tab", "Tab", "Enter", "Tab", "Enter":
        page.keyboard.press(key)
    expect(page.get_by_text("No strangers")).to_be_visible()
    assert [(event.id, event.name) for event in enrolled_recognizer.sightings()] == [
        (cy_ids[2], None),
        (cy_ids[1], "Cy"),
        (cy_ids[0], "Cy"),
    ]
    expect(page.locator(".non-faces img")).to_have_count(1)
    page.get_by_role("button", name="Undo non-face").click()
    expect(page.get_by_label(f"Include sighting {dee_id}")).to_be_visible()
    expect(page.locator(".non-faces")).to_have_count(0)


def test_double_click_acts_once_and_each_action_is_undone(page, server, enrolled_recognizer):
    cy_id, dee_id = (record_sighting(enrolled_recognizer, person) for person in (CY, DEE))
    groups = list_groups(enrolled_recognizer)
    sign_in(page, server, "strangers")
    cards, toasts = page.locator(".group"), page.locator("#toasts")

    def undo_action(message):
        expect_toast(page, message)
        expect(cards).to_have_count(1)
        assert list_groups(enrolled_recognizer) == groups[1:]
        click_button(toasts, "Undo")
        expect(cards).to_have_count(2)
        assert list_groups(enrolled_recognizer) == groups
        assert get_face_counts(enrolled_recognizer) == {"Ana": 3, "Ben": 3}

    assert sorted(groups) == [[cy_id], [dee_id]]
    cards.first.get_by_role("button", name="Dismiss").hover()
    for click_count in 1, 2:
        page.mouse.down(click_count=click_count)
        page.mouse.up(click_count=click_count)
        expect(cards).to_have_count(1)  # the other card is under the pointer
    undo_action("Dismissed 1 visit")
    for name in "Eve", "Ana":
        cards.first.get_by_label("Name").fill(name)
        page.keyboard.press("Enter")
        undo_action(f"Named 1 visit as {name}")
    click_button(cards.first, "Not a face…")
    click_button(page.get_by_role("dialog"), "Not a face")
    undo_action("Hid 1 visit")
    assert enrolled_recognizer.list_non_faces() == []


def test_stale_naming_is_refused(page, server, enrolled_recognizer):
    recognizer = enrolled_recognizer
    cy_id, dee_id = (record_sighting(recognizer, person) for person in (CY, DEE))
    page.clock.install()
    sign_in(page, server, "strangers")
    expect(page.locator(".group")).to_have_count(2)
    page.clock.pause_at(page.evaluate("Date.now() / 1000 + 1"))  # stops polling

    def type_name(sighting_id, name):
        checkbox = page.get_by_label(f"Include sighting {sighting_id}")
        page.locator(".group", has=checkbox).get_by_label("Name").fill(name)

    def submit_stale_name(message):
        people, stale_list = recognizer.people(), page.query_selector(".groups")
        page.keyboard.press("Enter")
        expect_toast(page, message)
        stale_list.wait_for_element_state("hidden")
        assert recognizer.people() == people

    type_name(cy_id, "Eve")
    recognizer.assign("Cy", [cy_id])
    submit_stale_name("named or dismissed elsewhere")
    expect(page.locator(".group")).to_have_count(1)
    type_name(dee_id, "Ana")
    recognizer.rename("Ana", "Anna")
    submit_stale_name("Ana was renamed to Anna")
    type_name(dee_id, "Dee")
    recognizer.rename("Ben", "Dee")
    submit_stale_name("Dee was enrolled elsewhere")
    expect(page.get_by_text("Adds to Dee, who is already enrolled")).to_be_visible()


def test_open_view_marks_changed_groups_and_keeps_the_input(page, server, enrolled_recognizer):
    cy_ids = [record_sighting(enrolled_recognizer, CY, shot) for shot in (20, 21)]
    dee_id = record_sighting(enrolled_recognizer, DEE)
    sign_in(page, server, "strangers")
    page.get_by_label("Name").first.fill("C")
    enrolled_recognizer.dismiss([dee_id, cy_ids[0]])
    record_sighting(enrolled_recognizer, CY, 22)
    trigger_poll_until(page, page.get_by_text("Show 1 new"))
    expect(page.locator(".groups > li")).to_contain_text(["1 visit", "dismissed elsewhere"])
    expect(page.get_by_label("Name")).to_have_value("C")
    click_button(page, "Show 1 new")
    expect(page.locator(".groups h2")).to_have_text(["2 visits"])


def test_naming_applies_only_to_displayed_pictures(page, server):
    times = dict.fromkeys(["first_time", "last_time"], "2027-01-01T00:00:00Z")
    sighting_ids = list(range(55, 0, -1))
    group = {"id": 1, "sightings": sighting_ids, "sources": ["door"], **times}
    page.route("**/api/strangers?", lambda route: route.fulfill(json=[group]))
    page.route("**/assign?", lambda route: route.fulfill(json={"name": "Cy", "person_id": 3}))
    sign_in(page, server, "strangers")
    for title, expected_ids in (
        ("40 of 55 visits", sighting_ids[:40]),
        ("15 visits", sighting_ids[40:]),
    ):
        expect(page.locator(".group h2")).to_have_text(title)
        expect(page.locator(".group .face")).to_have_count(len(expected_ids))
        with page.expect_request("**/assign?") as request:
            page.get_by_label("Name").fill("Cy")
            page.keyboard.press("Enter")
        assert request.value.post_data_json["sightings"] == expected_ids
