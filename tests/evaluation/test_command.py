"""`stream-pca evaluate`, including the sweep plot."""

import json
import shutil

import numpy as np
from PIL import Image
from typer.testing import CliRunner

from stream_pca.cli.app import app


def invoke_evaluate(*args):
    return CliRunner().invoke(app, ["evaluate", *map(str, args)])


def test_command_prints_rates_and_writes_the_plot(dataset_directory, tmp_path):
    result = invoke_evaluate(dataset_directory, "--plot", tmp_path / "sweep.png")
    assert result.exit_code == 0, result.output
    assert all(word in result.stdout for word in ("Rank-1", "DIR", "FPIR", "Missed", "validation"))
    with Image.open(tmp_path / "sweep.png") as image:
        assert np.asarray(image).std() > 5
    assert not (tmp_path / "store").exists()


def test_unreadable_file_gives_json_and_exit_code_1(dataset_directory, tmp_path):
    directory = shutil.copytree(dataset_directory, tmp_path / "people")
    (directory / "person 1/bad.jpg").write_text("not an image")
    result = invoke_evaluate(directory, "--json", "--features", "pixels", "--cropped", "--seed", 3)
    output = json.loads(result.stdout)
    assert result.exit_code == 1 and "bad.jpg" in result.stderr
    assert (output["features"], output["cropped"], output["seed"]) == ("pixels", True, 3)
    assert output["rank1"]["low"] <= output["rank1"]["value"] <= output["rank1"]["high"]


def test_invalid_arguments_give_exit_code_2_and_name_the_value(dataset_directory, tmp_path):
    for args, expected_text in [
        ([tmp_path / "absent"], str(tmp_path / "absent")),
        ([tmp_path], "got 0 and 0"),
        ([dataset_directory, "--plot", tmp_path / "sweep.txt"], "sweep.txt"),
        ([dataset_directory, "--plot", tmp_path / "absent/sweep.png"], str(tmp_path / "absent")),
    ]:
        result = invoke_evaluate(*args)
        assert result.exit_code == 2 and expected_text in result.stderr
