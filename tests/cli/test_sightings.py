import csv
import io
from pathlib import Path

import pytest
from typer.testing import CliRunner

from stream_pca.cli.app import app
from stream_pca.synthetic import render_portrait
from tests.cli.invocation import invoke_command, invoke_json
from tests.scenes import ANA, CY, render_portraits
from tests.web.harness import record_sighting, store_unclear_sighting


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@A1", 'a,"b"', "[red]x[/red]"])
def test_name_is_not_interpreted_as_a_formula_or_markup(recognizer, name):
    recognizer.enroll(name, *render_portraits(ANA))
    list(recognizer.watch(render_portrait(ANA, 5)))
    (row,) = csv.DictReader(io.StringIO(invoke_command("sightings", "--csv").stdout))
    assert row["name"] == ("'" + name if name[0] in "=+-@" else name)
    assert name in invoke_command("people").stdout
    assert name in invoke_command("sightings").stdout


@pytest.mark.parametrize("command", ["sightings", "attendance"])
def test_csv_is_utf8_if_stdout_has_another_encoding(recognizer, command):
    recognizer.enroll("李明", *render_portraits(ANA))
    list(recognizer.watch(render_portrait(ANA, 5)))
    result = CliRunner(charset="cp1252").invoke(app, [command, "--csv"], catch_exceptions=False)
    (row,) = csv.DictReader(io.StringIO(result.stdout_bytes.decode("utf-8")))
    assert row["name"] == "李明"


def test_non_face_is_listed_saved_and_undone(enrolled_recognizer):
    (sighting,) = enrolled_recognizer.watch(render_portrait(CY), source="door")
    jpeg = enrolled_recognizer.sighting_jpeg(sighting.id)
    invoke_command("dismiss", sighting.id, "--not-a-face")
    (non_face,) = invoke_json("non-faces", "--save", "images")
    assert Path(f"images/{non_face['id']}.jpg").read_bytes() == jpeg
    assert invoke_json("undo-non-face", non_face["id"])[0]["restored_sightings"] == 1
    assert [event["id"] for event in invoke_json("sightings")] == [sighting.id]


def test_unclear_sighting_is_marked_in_text_and_csv(recognizer):
    record_sighting(recognizer, CY)
    store_unclear_sighting(recognizer)
    _, *lines = invoke_command("sightings").stdout.splitlines()
    assert ["unclear" in line for line in lines] == [True, False]
    rows = csv.reader(io.StringIO(invoke_command("sightings", "--csv").stdout))
    assert [row[-1] for row in rows] == ["unclear", "True", "False"]


def test_unknown_source_suggests_the_closest_name(recognizer):
    list(recognizer.watch(render_portrait(CY), source="recordings/"))
    assert "'recordings/'" in invoke_command("sightings", "--source", "recordings").stderr
    result = invoke_command("sightings", "--source", "recordings/", "--until", "2000-01-01")
    assert "recordings" not in result.stderr


def test_time_option_accepts_relative_days_and_ages(recognizer):
    list(recognizer.watch(render_portrait(CY)))
    assert len(invoke_json("sightings", "--since", "yesterday")) == 1
    assert len(invoke_json("sightings", "--since", "2h ago")) == 1
    assert invoke_json("sightings", "--until", "yesterday") == []
    assert invoke_json("sightings", "--since", "0s", "--until", "today") == []
