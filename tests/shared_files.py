"""Real faces, video and network weights, which are kept beside the checkout in ../shared."""

import os
from pathlib import Path

import pytest

SHARED_DIRECTORY = Path(__file__).resolve().parents[2] / "shared"


def get_shared_path(name):
    """Return ../shared/`name`. If it is absent, the test is skipped, or fails in CI."""
    if not (path := SHARED_DIRECTORY / name).exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"../shared/{name} is absent")
    return path
