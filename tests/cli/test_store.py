import os

import pytest

from stream_pca.synthetic import render_portrait
from tests.cli.invocation import invoke_command, invoke_json
from tests.scenes import ANA, save_image


@pytest.mark.parametrize("command", ["backup", "report"])
def test_output_path_does_not_overwrite_a_photo(enrolled_recognizer, tmp_path, command):
    original = save_image(tmp_path / "ana.jpg", render_portrait(ANA)).read_bytes()
    assert "ana.jpg" in invoke_command(command, "ana.jpg", exit_code=2).stderr
    assert (tmp_path / "ana.jpg").read_bytes() == original


def test_backup_of_an_empty_store_does_not_overwrite_a_backup(enrolled_recognizer, tmp_path):
    invoke_command("backup", "copy")
    original = (tmp_path / "copy").read_bytes()
    invoke_command("backup", "copy", "--data", "mistyped", exit_code=2)
    assert (tmp_path / "copy").read_bytes() == original
    invoke_command("backup", "copy")


def test_json_has_a_path_that_is_not_utf8(enrolled_recognizer):
    path = os.fsdecode(b"caf\xe9.html")
    assert invoke_json("report", path) == [{"report": path}]
