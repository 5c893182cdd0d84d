import pytest
from playwright.sync_api import expect, sync_playwright

from tests.servers import require_program

OFFLINE_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
EXPECT_TIMEOUT_MS = 30_000


@pytest.fixture(scope="package")
def browser():
    """Not session-scoped, because Playwright occupies the event loop of the main thread."""
    path = require_program("chromium")
    expect.set_options(timeout=EXPECT_TIMEOUT_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE_FLAGS)


@pytest.fixture
def context_options():
    """Parametrize this fixture to override the options of `Browser.new_context`."""
    return {}


@pytest.fixture
def page(browser, context_options):
    """A page that fails the test on a script error, a CSP violation or an external request."""
    errors = []
    options = {"viewport": {"width": 1280, "height": 800}, "locale": "en-US", **context_options}
    with browser.new_context(**options) as context:
        page = context.new_page()
        page.on("pageerror", errors.append)
        page.on(
            "console", lambda entry: "Failed to load" in entry.text or errors.append(entry.text)
        )
        page.on("request", lambda sent: "://127.0.0.1:" in sent.url or errors.append(sent.url))
        yield page
    assert not errors
