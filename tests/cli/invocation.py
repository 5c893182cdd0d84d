"""Runs the command in the test's process."""

from typer.testing import CliRunner

from stream_pca.cli.app import app
from tests.scenes import parse_json_lines


def invoke_command(*args, exit_code=0):
    """Run the command, assert its `exit_code`, and return the result of `CliRunner`."""
    result = CliRunner().invoke(app, list(map(str, args)), catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result


def invoke_json(*args, exit_code=0):
    """Run the command with `--json`, and return the objects that it prints."""
    return parse_json_lines(invoke_command(*args, "--json", exit_code=exit_code).stdout)
