"""The Live view."""

from playwright.sync_api import expect

from stream_pca import Recognizer
from tests.scenes import ANA, COMMAND, CY, render_portraits
from tests.servers import HOST, Server
from tests.web.harness import TOKEN, MjpegCamera, record_sighting, run_web_server
from tests.web.page.actions import PHONE_VIEWPORT, is_text_clipped, sign_in

CHINESE_NAME = "王小明"
LONG_NAME = "Maximiliane Featherstonehaugh"


class DaemonProcess(Server):
    """`stream-pca run`, with the cameras of the last call to `set_cameras`."""

    def set_cameras(self, url, *names):
        sources = [f"{name}={url}/{name}" for name in names]
        options = ["--features", "gradients", "--listen", f"{HOST}:{self.port}"]
        self.command = [*COMMAND, "run", *sources, *options]


def test_suspended_and_restarted_daemon_is_not_shown_as_current(page, tmp_path, monkeypatch):
    monkeypatch.setenv("STREAM_PCA_TOKEN", TOKEN)
    daemon = DaemonProcess(tmp_path / "daemon")
    with MjpegCamera().run_server() as source:
        camera_url = source.removeprefix("door=")
        daemon.set_cameras(camera_url, "door")
        with daemon:
            page.goto(f"http://{HOST}:{daemon.port}")
            page.get_by_label("Token").fill(TOKEN)
            page.keyboard.press("Enter")
            badges, banner = page.locator(".camera .badge:visible"), page.locator("#connection")
            expect(page.get_by_alt_text("What door shows now")).to_be_visible()
            expect(badges).to_have_text(["Live"])

            daemon.suspend()
            expect(badges).to_have_text(["Unknown"])
            expect(page.locator(".overlay")).to_be_visible()
            expect(banner).to_contain_text("not responding")

            daemon.kill()
            daemon.set_cameras(camera_url, "front", "yard")
            daemon.start()
            expect(page.locator(".camera h2")).to_have_text(["front", "yard"])
            expect(badges).to_have_text(["Live", "Live"])
            expect(banner).to_be_hidden()


def test_names_are_text_over_the_frame_and_a_stall_covers_it(page):
    camera = MjpegCamera()
    camera.show_people(ANA)
    with (
        Recognizer(features="gradients") as recognizer,
        camera.run_server() as source,
        run_web_server(recognizer, source) as server,
    ):
        recognizer.enroll(CHINESE_NAME, *render_portraits(ANA))
        sign_in(page, server)
        expect(page.locator(".face-box.known")).to_have_text(CHINESE_NAME)
        left, width = page.evaluate(
            """() => {
                const [box, image] = [".face-box", ".frame img"].map(
                    (selector) => document.querySelector(selector).getBoundingClientRect());
                return [(box.x - image.x) / image.width, box.width / image.width];
            }"""
        )
        assert 0 < left < 80 / 320 < left + width < 0.6  # the face's center is near x = 80

        camera.is_stalled = True
        badges = page.locator(".camera .badge:visible")
        expect(badges).to_have_text(["Stalled"])
        expect(page.locator(".overlay")).to_be_visible()
        camera.is_stalled = False
        expect(badges).to_have_text(["Live"])
        expect(page.locator(".overlay")).to_be_hidden()


def test_feed_follows_a_rename_and_wraps_the_name_on_a_phone(page, server, enrolled_recognizer):
    record_sighting(enrolled_recognizer, ANA)
    record_sighting(enrolled_recognizer, CY)
    page.set_viewport_size(PHONE_VIEWPORT)
    sign_in(page, server)
    name_button = page.get_by_role("button", name="Name…")
    name_button.focus()
    enrolled_recognizer.rename("Ana", LONG_NAME)
    assert not is_text_clipped(page.get_by_role("link", name=LONG_NAME))
    expect(name_button).to_be_focused()
