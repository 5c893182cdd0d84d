"""Write the screenshots in docs/images from the demo, whose faces are all synthetic.

    python -m tools.make_screenshots

It needs the `dev` extra, and `chromium` on PATH.
"""

import shutil
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from playwright.sync_api import Page, sync_playwright

from stream_pca import Daemon, Recognizer, demo, web

IMAGE_DIRECTORY = Path(__file__).parents[1] / "docs" / "images"

VIEWPORT = {"width": 1200, "height": 672}
TIMEOUT_MS = 120_000
"""Several repetitions of the demo's live scene."""

BROWSER_FLAGS = ["--disable-background-networking", "--disable-component-update"]

REPORT_EXCERPT_STYLE = """
    section, main section p { display: none; }
    #eigenfaces, #noise, [id^="source-"] { display: flex; }
    main { grid-template-columns: repeat(3, 1fr); gap: 0.8rem; padding: 0.8rem; }
    body { max-width: none; padding: 0; }
    figure { margin-block: auto; }
"""


def capture_report(page: Page, report_path: Path) -> bytes:
    """Return a PNG of three sections of the report, side by side."""
    page.goto(report_path.as_uri())
    page.add_style_tag(content=REPORT_EXCERPT_STYLE)
    return page.locator("main").screenshot()


def capture_live_view(page: Page, recognizer: Recognizer) -> bytes:
    """Return a PNG of the live view, when Ana and Ben return and the log has each visitor."""
    with (
        demo.serve_camera() as camera_url,
        Daemon(recognizer, [f"door={camera_url}"]) as daemon,
        web.serve(daemon, "127.0.0.1:0") as server,
    ):
        page.goto(server.sign_in_url)
        page.locator(".face-box.stranger").wait_for()  # the last visit of the looped scene
        page.locator(".frame:has(:text('Ana')):has(:text('Ben'))").wait_for()
        return page.screenshot()


def save_image(png: bytes, name: str) -> None:
    """Write `png` with a palette of 256 colors, which makes the file several times smaller."""
    image = Image.open(BytesIO(png)).convert("RGB")
    image.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=3).save(
        IMAGE_DIRECTORY / name, optimize=True
    )


def main() -> None:
    """Run the demo in a temporary directory, and write both screenshots."""
    with TemporaryDirectory() as name, demo.open_recognizer(Path(name)) as recognizer:
        for step in demo.run_scenario(recognizer, Path(name)):
            print(step.message)
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=BROWSER_FLAGS
            )
            page = browser.new_page(viewport=VIEWPORT)
            page.set_default_timeout(TIMEOUT_MS)
            save_image(capture_report(page, Path(name) / "report.html"), "report.png")
            save_image(capture_live_view(page, recognizer), "page.png")


if __name__ == "__main__":
    main()
