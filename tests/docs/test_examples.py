"""Every code block in the manual works. The blocks of a page run in order, in one directory."""

import json
import os
import re
import shlex
import subprocess
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from stream_pca import Daemon, Recognizer, composition, load_settings, web
from tests.cli.invocation import invoke_command
from tests.docs.commands import find_command_name, list_unknown_options, split_commands
from tests.docs.exemptions import FOREIGN_YAML_FILES, REASON_BY_COMMAND_PREFIX, is_exempt
from tests.docs.pages import PAGES, ROOT
from tests.servers import HOST, find_free_port, require_program, wait_until


def list_shell_commands(page):
    blocks = [block for block in page.list_blocks() if block.language == "sh"]
    return [command for block in blocks for command in split_commands(block.code)]


def is_executable(page):
    has_python = any(block.language == "python" for block in page.list_blocks())
    return has_python or not all(map(is_exempt, list_shell_commands(page)))


def get_file_name(block):
    """Return the file name in the first comment of a YAML block, or None."""
    match = re.match(r"# (\S+\.ya?ml)\n", block.code)
    return match and match[1]


SHELL_COMMANDS = [command for page in PAGES for command in list_shell_commands(page)]


class ExampleRunner(ExitStack):
    """Runs the blocks of one page in this process, except for other programs."""

    def __init__(self, servers, monkeypatch):
        super().__init__()
        self._servers, self._monkeypatch = servers, monkeypatch
        self._port, self._is_serving = find_free_port(), False

    def run_block(self, block):
        if block.language == "sh":
            for command in split_commands(block.code):
                if not is_exempt(command):
                    self._run_command(self._substitute_addresses(command))
        elif block.language == "python":
            self._run_python(block.code)
        elif block.language == "yaml" and get_file_name(block) not in {None, *FOREIGN_YAML_FILES}:
            Path(get_file_name(block)).write_text(self._substitute_addresses(block.code))

    def _substitute_addresses(self, text):
        """Also rewrite the workspace's `home.yaml`, if `text` uses it."""
        if "home.yaml" in text and not text.startswith("#"):
            path = Path("home.yaml")
            path.write_text(self._servers.substitute_addresses(path.read_text(), self._port))
        return self._servers.substitute_addresses(text, self._port)

    def _run_python(self, code):
        """Run `code`. A comment that is a number gives the output of its `print`."""
        lines = []
        namespace = {"print": lambda *values: lines.append(" ".join(map(str, values)))}
        exec(self._substitute_addresses(code), namespace)
        assert set(re.findall(r"print\(.*\)  # (\d+)$", code, re.MULTILINE)) <= set(lines)

    def _run_command(self, command):
        match shlex.split(os.path.expandvars(command), comments=True):
            case ["stream-pca", *arguments]:
                invoke_command(*arguments)
            case ["export", *assignments]:
                for assignment in assignments:
                    self._monkeypatch.setenv(*assignment.split("=", 1))
            case ["curl", *arguments]:
                self._run_curl(arguments)
            case ["mosquitto_sub", *arguments]:  # -E exits when the subscription is acknowledged.
                assert arguments[:2] == ["-h", HOST]
                program = require_program("mosquitto_sub")
                subprocess.run([program, *arguments, "-E"], check=True, timeout=60)
            case _:
                pytest.fail(f"neither executable nor listed in exemptions.py: {command}")

    def _run_curl(self, arguments):
        """Check that a request succeeds. The event stream is endless, so one line is read."""
        assert any(each.startswith(f"{HOST}:{self._port}/") for each in arguments)
        if not self._is_serving:
            daemon = self.enter_context(Daemon(self.enter_context(Recognizer()), []))
            self.enter_context(web.serve(daemon, str(self._port), os.environ["TOKEN"]))
            self._is_serving = True
        command = [require_program("curl"), "--silent", "--fail", "--max-time", "60", *arguments]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            first_line = process.stdout.readline()
            process.terminate()
        assert first_line, arguments


@pytest.fixture
def _stop_endless_daemons(monkeypatch):
    """Stop a daemon that would run until Ctrl+C, once each of its cameras is healthy."""
    iterate_events = Daemon.events

    def stop_when_healthy(daemon):
        try:
            wait_until(lambda: all(each.get_health().healthy for each in daemon.cameras.values()))
        finally:
            daemon.stop()

    def iterate_events_until_healthy(daemon):
        with ThreadPoolExecutor(1) as executor:
            future = daemon._runs_until_stopped and executor.submit(stop_when_healthy, daemon)
            yield from iterate_events(daemon)
        if future:
            future.result()

    monkeypatch.setattr(Daemon, "events", iterate_events_until_healthy)


@pytest.mark.usefixtures("_stop_endless_daemons")
@pytest.mark.parametrize("page", [*filter(is_executable, PAGES)], ids=lambda page: page.name)
def test_examples_run(page, workspace, servers, monkeypatch, request):
    if any("--features neural" in command for command in list_shell_commands(page)):
        model_files = request.getfixturevalue("hub").serve_tiny_networks(workspace)
        monkeypatch.setattr(composition, "ModelFileCache", lambda *_, **__: model_files)
    with ExampleRunner(servers, monkeypatch) as runner:
        for block in page.list_blocks():
            runner.run_block(block)


def test_data_blocks_parse(tmp_path):
    for page in PAGES:
        for block in page.list_blocks():
            match block.language:
                case "yaml" if get_file_name(block) in FOREIGN_YAML_FILES:
                    assert yaml.safe_load(block.code), page.name
                case "yaml":
                    path = tmp_path / f"{page.path.stem}.yaml"
                    path.write_text(block.code)
                    assert load_settings(path).model_fields_set, page.name
                case "json":
                    assert json.loads(block.code), page.name
                case "toml":
                    assert tomllib.loads(block.code), page.name
                case language:
                    assert language in {"sh", "python", "text"}, page.name


def test_exempt_commands_are_valid():
    """They parse, and the files, modules, make targets and options that they name exist."""
    commands = list(filter(is_exempt, SHELL_COMMANDS))
    subprocess.run(
        [require_program("bash"), "-n"], input="\n".join(commands), text=True, check=True
    )
    for command in commands:
        words = shlex.split(command, comments=True)
        for word in words:
            if word.startswith(("config/", "tests/", "tools/", ".ci/")):
                assert (ROOT / word).exists(), command
        if words[0] == "make":
            assert f"\n{words[1]}:" in (ROOT / "Makefile").read_text(), command
        elif words[0] == "python":
            path = ROOT / (words[2].replace(".", "/") if words[1] == "-m" else words[1])
            source = (
                path / "__main__.py" if path.is_dir() else path.with_suffix(".py")
            ).read_text()
            assert all(f'"{word}"' in source for word in words if word.startswith("--")), command
        elif match := re.search(r"(?:^|bin/|exec stream-pca )stream-pca ([^#]*)", command):
            arguments = shlex.split(match[1])
            assert find_command_name(arguments) and not list_unknown_options(arguments), command


def test_each_exemption_is_used():
    for prefix in REASON_BY_COMMAND_PREFIX:
        assert any(command.startswith(prefix) for command in SHELL_COMMANDS), prefix


def test_url_without_a_local_server_is_refused(servers):
    with pytest.raises(AssertionError):
        servers.substitute_addresses("stream-pca run rtsp://user:secret@camera.invalid/live", 1)
