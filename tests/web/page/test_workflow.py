"""One person through every view, from stranger to erasure."""

from playwright.sync_api import expect

from stream_pca import Recognizer, Settings
from tests.scenes import ANA, CY, render_portraits
from tests.web.harness import (
    SPECIAL_CHARACTER_NAME,
    TOKEN,
    MjpegCamera,
    run_web_server,
)
from tests.web.page.actions import click_button, expect_toast, get_face_counts, open_view


def test_stranger_is_enrolled_recognized_corrected_and_erased(page):
    settings = Settings(sightings={"stranger_after_s": 1, "repeat_after_s": 0})
    camera = MjpegCamera()
    with (
        Recognizer(settings=settings) as recognizer,
        camera.run_server() as source,
        run_web_server(recognizer, source) as server,
    ):
        recognizer.enroll("Ana", *render_portraits(ANA))
        page.goto(server.info.url)
        for token in "wrong", TOKEN:
            page.get_by_label("Token").fill(token)
            page.keyboard.press("Enter")
            expect(
                page.get_by_text("The token is wrong." if token != TOKEN else "Watching 1")
            ).to_be_visible()
        expect(page.get_by_alt_text("What door shows now")).to_have_js_property("naturalWidth", 320)

        camera.show_people(CY)
        latest_row = page.locator(".sighting").first
        expect(latest_row).to_contain_text("Stranger")
        open_view(page, "Strangers")
        expect(page.locator(".group img")).to_have_count(1)
        page.get_by_label("Name", exact=True).fill(SPECIAL_CHARACTER_NAME)
        page.keyboard.press("Enter")
        expect(page.get_by_text("No strangers")).to_be_visible()

        open_view(page, "Live")
        expect(page.locator(".sighting strong")).to_have_text([SPECIAL_CHARACTER_NAME])

        camera.show_people(CY, ANA)
        expect(latest_row).to_contain_text("Ana")
        open_view(page, "Sightings")
        click_button(latest_row, "Not this person")
        expect_toast(page, "may still get the name")
        expect(latest_row).to_contain_text("Stranger")

        camera.is_streaming = False
        page.get_by_role("link", name=SPECIAL_CHARACTER_NAME).first.click()
        click_button(page, "Forget…")
        expect(page.get_by_role("dialog")).to_be_visible()
        page.keyboard.press("Enter")  # the focus starts on Cancel
        assert SPECIAL_CHARACTER_NAME in get_face_counts(recognizer)
        click_button(page, "Forget…")
        expect(page.get_by_role("dialog")).to_contain_text("drift reference")
        click_button(page.get_by_role("dialog"), "Forget")
        result = page.get_by_role("dialog", name="Forgotten")
        expect(result).to_contain_text("1 sighting,")
        click_button(result, "Done")
        expect(page.get_by_text("1 person enrolled")).to_be_visible()
        assert SPECIAL_CHARACTER_NAME not in {event.name for event in recognizer.sightings()}
        open_view(page, "Live")
        expect(page.get_by_text("Offline")).to_be_visible()
        assert "onerror" not in page.content()
