"""`sources list` and `receivers list` in a terminal that lacks the variables of the settings."""

from pathlib import Path

import pytest

from stream_pca import Daemon, Recognizer, load_settings
from tests.cli.invocation import invoke_command, invoke_json


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("rtsp://ana:${UNSET}@192.0.2.7/live", "rtsp://192.0.2.7/live"),
        ("http://ana:secret@${UNSET}/a.jpg?pwd=secret", "http://${UNSET}/a.jpg?pwd=***"),
        ("${UNSET}/a.jpg?pwd=secret", "***"),
    ],
)
def test_source_with_an_unset_variable_is_listed_without_credentials(template, expected):
    Path("home.yaml").write_text(f"sources:\n  door: {template}\n")
    (source,) = invoke_json("sources", "list", "--config", "home.yaml")
    assert (source["url"], source["has_credentials"]) == (expected, True)


def test_receiver_with_an_unset_variable_is_reported_and_has_no_filter(monkeypatch):
    Path("home.yaml").write_text(
        "features: gradients\nalerts:\n  - webhook: http://127.0.0.1/${HOOK_PATH}\n    only: drift"
    )
    monkeypatch.setenv("HOOK_PATH", "hook")
    with Recognizer(settings=load_settings("home.yaml")) as recognizer, Daemon(recognizer, []):
        pass
    result = invoke_command("receivers", "list", "--config", "home.yaml")
    assert (result.stdout.split()[-2:], result.stderr) == (["config", "drift"], "")
    monkeypatch.delenv("HOOK_PATH")
    result = invoke_command("receivers", "list", "--config", "home.yaml")
    assert result.stdout.split()[-2:] == ["-", "-"]
    assert "HOOK_PATH" in result.stderr
