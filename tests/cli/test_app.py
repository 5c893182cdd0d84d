"""Help, shared options, exit codes, and one workflow through most commands."""

import re
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import pytest
from typer.main import get_command

from stream_pca.cli.app import app
from stream_pca.synthetic import render_portrait
from tests.cli.invocation import invoke_command, invoke_json
from tests.scenes import ANA, BEN, CY, save_image, start_command, write_clip

COMMANDS = get_command(app).commands

SHARED_FLAGS = "--data --config --json --features --cropped --detector --embedder"
RELEASED_FLAGS = {
    "demo": "--folder --serve --listen",
    "run": "--once --enroll --annotate --listen",
    "identify": "",
    "serve": "--listen",
    "enroll": "--name --face",
    "people": "",
    "faces": "--save",
    "remove-face": "",
    "rename": "",
    "merge": "",
    "forget": "--yes -y",
    "sightings": "--name --person --strangers --source --since --until --limit --csv",
    "strangers": "",
    "name": "--one",
    "correct": "",
    "dismiss": "--not-a-face --one",
    "non-faces": "--save",
    "undo-non-face": "",
    "learn": "--scheduler",
    "rebuild": "--refit --scheduler",
    "drift": "--accept",
    "report": "",
    "evaluate": "--seed --sweep --plot",
    "status": "",
    "backup": "",
    "restore": "--yes -y --force",
}

NUMERIC_LIBRARIES = {"av", "cv2", "faiss", "matplotlib", "numpy", "scipy", "sklearn"}
SLOW_LIBRARIES = NUMERIC_LIBRARIES | {"alembic", "fastapi", "psycopg"}


def list_imported_modules(*args):
    command = [sys.executable, "-X", "importtime", "-m", "stream_pca", *args]
    stderr = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    modules = {line.rpartition("|")[2].strip() for line in stderr.splitlines()}
    assert "typer" in modules
    return modules


def test_workflow_from_enrollment_to_erasure(tmp_path):
    save_image(tmp_path / "people/Ana/1.jpg", render_portrait(ANA))
    assert invoke_command("enroll", "people").stdout == "Ana: added 1 face\n"
    invoke_command("enroll", "--name", "Ben", write_clip(tmp_path / "ben.mp4", (2, BEN)))
    write_clip(tmp_path / "door.mp4", (2, ANA), (4,), (2, CY))
    ana, cy = invoke_json("run", "door.mp4", "--annotate", "out.mp4")
    expected = {"event": "sighting", "name": "Ana", "source": "door.mp4", "file": "door.mp4"}
    assert ana.items() >= expected.items()
    assert datetime.fromisoformat(ana["time"]).tzinfo and ana["generation"] == 1
    assert cy["name"] is None and 6 <= cy["offset_s"] <= 8 and len(cy["box"]) == 4
    assert (tmp_path / "out.mp4").stat().st_size

    assert [group["id"] for group in invoke_json("strangers")] == [cy["id"]]
    invoke_command("name", cy["id"], "Cy")
    invoke_command("correct", ana["id"])
    assert [event["name"] for event in invoke_json("sightings", "--since", "1h")] == ["Cy", None]
    invoke_command("dismiss", ana["id"])
    invoke_command("rename", "Cy", "Cyril")
    invoke_command("merge", "Cyril", "Ben")
    invoke_command("remove-face", invoke_json("faces", "Ben", "--save", "faces")[0]["id"])
    assert invoke_json("rebuild")[0]["generation"] == 2
    invoke_command("backup", "copy")
    assert "--yes" in invoke_command("forget", "Ben", exit_code=2).stderr
    invoke_command("forget", "Ben", "--yes")
    assert invoke_json("people") == [{"name": "Ana", "faces": 1}]
    assert "--yes" in invoke_command("restore", "copy", exit_code=2).stderr
    invoke_command("restore", "copy", "--yes")
    (status,) = invoke_json("status")  # the restore erases Ben again, which refits the model
    assert (status["people"], status["generation"], status["features"]) == (1, 3, "gradients")
    assert status["calibration"]["rests_on"] in invoke_command("status").stdout


@pytest.mark.parametrize(("name", "flags"), RELEASED_FLAGS.items())
def test_command_accepts_its_released_flags(name, flags):
    accepted_flags = {flag for parameter in COMMANDS[name].params for flag in parameter.opts}
    assert accepted_flags >= {*flags.split(), *SHARED_FLAGS.split()}


@pytest.mark.parametrize("name", ["", *COMMANDS])
def test_help_has_an_example_and_no_python_types(name):
    help_text = invoke_command(*name.split(), "--help").stdout
    assert re.findall(r"<[^>]*>", help_text) == []
    assert f"stream-pca {name}" in help_text.split("Example" if name else "Start with")[1]


def test_help_imports_no_validation_database_or_numeric_library():
    assert not list_imported_modules("--help") & (SLOW_LIBRARIES | {"pydantic", "sqlalchemy"})


@pytest.mark.parametrize("name", ["people", "status", "sightings"])
def test_quick_command_imports_no_slow_library(enrolled_recognizer, name):
    assert not list_imported_modules(name) & SLOW_LIBRARIES


def test_shared_options_may_precede_or_follow_the_command(tmp_path):
    photo = save_image(tmp_path / "a.jpg", render_portrait(ANA))
    invoke_command("--data", "other", "--json", "enroll", "--name", "Ana", photo)
    assert invoke_json("people") == []
    assert invoke_json("people", "--data", "other") == invoke_json("--data=other", "people") != []


@pytest.mark.parametrize(
    "args",
    [
        ["run"],
        ["enroll", "a.jpg"],
        ["rename", "Nobody", "Somebody"],
        ["sightings", "--since", "soon"],
        ["status", "--config", "absent.yaml"],
        ["identify", "a.jpg", "--features", "magic"],
        ["correct", "99999999999999999999999"],
    ],
)
def test_usage_error_exits_with_2(args):
    result = invoke_command(*args, exit_code=2)
    assert result.stderr and not result.stdout


@pytest.mark.parametrize(
    ("args", "exit_code"),
    [
        (["run", "admin:hunter2@127.0.0.1/live"], 2),
        (["run", "door=rtsp:/admin:hunter2@127.0.0.1/live"], 2),
        (["run", "127.0.0.1/live?user=admin&password=hunter2"], 2),
        (["identify", "http://admin:hunter2@127.0.0.1/still.jpg"], 1),
        (["learn", "rtsp://admin:hunter2@127.0.0.1/live"], 1),
        (["enroll", "--name", "Ana", "rtsp://admin:hunter2@127.0.0.1/live"], 1),
        (["enroll", "rtsp://admin:hunter2@127.0.0.1/live"], 2),
    ],
)
def test_error_omits_the_password_of_a_misplaced_or_malformed_url(args, exit_code):
    output = invoke_command(*args, exit_code=exit_code).output
    assert "URL" in output and "hunter2" not in output


def test_store_directory_that_cannot_be_created_exits_with_1(tmp_path):
    (tmp_path / "file").touch()
    with start_command("people", "--data", "file/store") as process:
        _, stderr = process.communicate()
    assert process.returncode == 1
    assert stderr.startswith("error: ") and "file/store" in stderr and "Traceback" not in stderr


@pytest.mark.skipif(sys.platform != "linux", reason="requires /dev/full")
def test_write_error_on_stdout_is_reported():
    with Path("/dev/full").open("w") as device, start_command("status", stdout=device) as process:
        _, stderr = process.communicate()
    assert process.returncode != 0
    assert stderr.startswith("error: No space left") and "Traceback" not in stderr
