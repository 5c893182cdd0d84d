"""Runs the page's periodic tasks without waiting for their interval."""

from tests.servers import wait_until


def trigger_poll_until(page, locator):
    """Trigger polls, as the return to a hidden tab does, until `locator` is visible."""

    def trigger_poll():
        page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
        return locator.is_visible()

    wait_until(trigger_poll, description=f"{locator} is visible")
