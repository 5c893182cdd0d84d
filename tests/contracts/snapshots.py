"""The recorded output of release 0.1.0, and the comparison with it."""

import json
from datetime import datetime

import pytest

from tests.contracts.interface import FIXTURE_DIRECTORY

PROSE_KEYS = {"message", "error", "rests_on"}
TIME_KEYS = {"time", "first_time", "last_time", "added_at"}


def load_snapshot(name):
    return json.loads((FIXTURE_DIRECTORY / name).read_text("utf-8"))


def assert_matches(actual, expected, unpinned_keys=frozenset(), path=()):
    """Assert that `actual` has each key and value of `expected`; only types at `unpinned_keys`."""
    key = next((part for part in reversed(path) if isinstance(part, str)), None)
    if isinstance(expected, dict):
        assert expected.keys() <= actual.keys(), path
        for name, value in expected.items():
            assert_matches(actual[name], value, unpinned_keys, (*path, name))
    elif isinstance(expected, list):
        assert len(actual) == len(expected), path
        for index, pair in enumerate(zip(actual, expected, strict=True)):
            assert_matches(*pair, unpinned_keys, (*path, index))
    elif key in PROSE_KEYS | unpinned_keys:
        assert type(actual) is type(expected), path
    elif key in TIME_KEYS and isinstance(expected, str):
        assert datetime.fromisoformat(actual) == datetime.fromisoformat(expected), path
    elif isinstance(expected, float):
        # BLAS kernels and video encoders differ between processors.
        tolerance = {"rel": 0, "abs": 0} if key in TIME_KEYS else {"rel": 0.02, "abs": 0.02}
        assert actual == pytest.approx(expected, **tolerance), path
    else:
        assert (type(actual), actual) == (type(expected), expected), path
