"""The JSON of each command and route matches that of release 0.1.0. Added keys are allowed.

tests/demo compares the output of `demo`, so that the demo runs only once.
"""

import pytest

from tests.cli.invocation import invoke_command
from tests.contracts.interface import (
    COMMANDS,
    ROUTES,
    copy_fixture,
    fetch_routes,
    list_arguments,
    parse_output,
)
from tests.contracts.snapshots import assert_matches, load_snapshot

UNPINNED_VALUES = {
    "status": {"size_bytes", "format"},
    "drift": {"needed"},
    "identify": {"score"},
    "run": {"time", "box", "offset_s", "score"},
    "rebuild": {"time"},
}
"""By command, the keys whose values depend on the clock or the store format, or that the changelog
lists as changed: the size of a drift reference, new scores, and a track's best observation."""


def assert_extends_document(actual, expected, path=()):
    """Assert that an OpenAPI node keeps all of `expected`, apart from its prose."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            if not (isinstance(value, str) and key in {"description", "summary", "version"}):
                assert key in actual, (*path, key)
                assert_extends_document(actual[key], value, (*path, key))
    elif isinstance(expected, list) and path[-1] == "parameters":
        by_name = {parameter["name"]: parameter for parameter in actual}
        for parameter in expected:
            assert_extends_document(by_name.pop(parameter["name"]), parameter, path)
        assert not any(parameter["required"] for parameter in by_name.values()), path
    elif isinstance(expected, list) and path[-1] == "required":
        assert set(expected) <= set(actual), path
    elif isinstance(expected, list):
        assert len(actual) == len(expected), path
        for index, pair in enumerate(zip(actual, expected, strict=True)):
            assert_extends_document(*pair, (*path, index))
    else:
        assert actual == expected, path


@pytest.mark.parametrize("command", [name for name in COMMANDS if name != "demo"])
def test_command_output_matches_the_snapshot(command, tmp_path, monkeypatch):
    monkeypatch.chdir(copy_fixture(tmp_path))
    expected = load_snapshot("commands.json")[command]
    result = invoke_command(*list_arguments(COMMANDS[command]), exit_code=expected["exit_code"])
    assert "Traceback" not in result.stderr, result.stderr
    actual = parse_output(tmp_path, result.exit_code, result.stdout)
    assert_matches(actual, expected, UNPINNED_VALUES.get(command, set()))


def test_routes_and_openapi_document_match_the_snapshots(tmp_path):
    responses = fetch_routes(copy_fixture(tmp_path))
    assert list(responses) == list(ROUTES)
    expected_document = load_snapshot("openapi.json")
    # The only added enum value. A response has it only if the new `frigate` setting is used.
    expected_document["components"]["schemas"]["Watched"]["properties"]["kind"]["enum"] += [
        "frigate"
    ]
    assert_extends_document(responses["/openapi.json"], expected_document)
    assert_matches(responses, load_snapshot("routes.json"), UNPINNED_VALUES["drift"])


@pytest.mark.parametrize("actual", [{}, {"faces": 3}, {"faces": "2"}, {"faces": None}])
def test_comparison_detects_a_missing_or_changed_value(actual):
    with pytest.raises(AssertionError):
        assert_matches(actual, {"faces": 2})
