"""Selection of the process's local time zone."""

import time

import pytest


@pytest.fixture
def berlin_time_zone():
    """In 2025, its clocks went forward on March 30 at 02:00, and back on October 26 at 03:00."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "Europe/Berlin")
        time.tzset()
        yield
    time.tzset()
