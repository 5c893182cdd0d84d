import json
import signal
import socket

import httpx
import pytest

from stream_pca import Recognizer
from stream_pca.demo import SOURCE_NAME, create_output_directory, open_recognizer, run_scenario
from stream_pca.demo.scene import CLEO
from stream_pca.errors import StreamPCAError, UsageError
from stream_pca.sources import open_media
from tests.cli.invocation import invoke_command
from tests.contracts.snapshots import assert_matches, load_snapshot
from tests.scenes import render_portraits, start_command


def test_demo_runs_the_scenario_and_serves_the_live_scene(tmp_path):
    config_path = tmp_path / "config.yaml"
    config_path.write_text("features: invalid, so loading this file would fail")
    user_token = "user" * 8
    env = {"STREAM_PCA_CONFIG": str(config_path), "STREAM_PCA_TOKEN": user_token, "BROWSER": "true"}
    args = ("demo", "--serve", "--json", "--data", "user-store")
    with start_command(*args, env=env, cwd=tmp_path) as process:
        try:
            lines, steps = map(json.loads, process.stdout), []
            for step in lines:
                steps.append(step)
                if step["step"] == "serve":
                    break
            assert steps[-1]["step"] == "serve", process.stderr.read()

            demo_token = steps[-1]["sign_in_url"].partition("#token=")[2]
            with httpx.Client(base_url=steps[-1]["url"], trust_env=False) as client:
                responses = [
                    client.get("/api/people", headers={"Authorization": f"Bearer {token}"})
                    for token in (demo_token, user_token)
                ]
            assert [response.status_code for response in responses] == [200, 401]
            assert "Cleo" in responses[0].text
            sighting = next(line for line in lines if line["event"] == "sighting")
            assert sighting["source"] == SOURCE_NAME and sighting["name"] in {"Ana", "Ben"}
        finally:
            process.send_signal(signal.SIGINT)
        assert process.wait(20) == 0

    # The steps and keys are those of release 0.1.0. Scores vary, since the demo encodes its video.
    released_steps = load_snapshot("commands.json")["demo"]["lines"]
    for step, expected in zip(steps[:-1], released_steps, strict=True):
        assert_matches(step, expected, expected.keys() - {"step", "name", "event"})

    steps_by_name = {step["step"]: step for step in steps}
    assert "synthetic" in steps_by_name["start"]["message"]
    names = [step["name"] for step in steps if step["step"] == "sighting"]
    assert names == ["Ana", "Ben", None, "Cleo"]
    assert steps_by_name["drift"].items() >= {"cause": "blurrier", "drifting": True}.items()
    report = (tmp_path / steps_by_name["report"]["report"]).read_text("utf-8")
    assert f"Drift at {SOURCE_NAME}: blurrier" in report
    with open_media(tmp_path / steps_by_name["video"]["video"]) as video:
        assert video.duration_s > 10
    with Recognizer(tmp_path / steps_by_name["end"]["store"]) as recognizer:
        assert recognizer.drift().sources[0].drifting
    assert {path.name for path in tmp_path.iterdir()} == {"config.yaml", "stream-pca-demo"}


def test_unusable_listen_address_fails_before_the_demo_runs(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        busy_address = f"127.0.0.1:{listener.getsockname()[1]}"
        for address, exit_code in (("malformed", 2), (busy_address, 1)):
            args = ("demo", "--folder", tmp_path, "--listen", address)
            assert invoke_command(*args, exit_code=exit_code).stdout == ""
    assert list(tmp_path.iterdir()) == []


def test_step_with_an_unexpected_outcome_raises_instead_of_yielding(tmp_path):
    step_names = []
    with open_recognizer(tmp_path) as recognizer:
        recognizer.enroll("Other", *render_portraits(CLEO))  # the scenario expects a stranger
        with pytest.raises(StreamPCAError, match="Other"):
            step_names.extend(step.name for step in run_scenario(recognizer, tmp_path))
    assert step_names == ["start", "enroll", "enroll", "watch", "sighting", "sighting"]


def test_each_run_creates_a_new_directory(tmp_path):
    (create_output_directory(tmp_path) / "report.html").write_text("original")
    (tmp_path / "stream-pca-demo-2").write_text("a file")
    assert create_output_directory(tmp_path) == tmp_path / "stream-pca-demo-3"
    assert (tmp_path / "stream-pca-demo/report.html").read_text() == "original"
    with pytest.raises(UsageError, match="--folder"):
        create_output_directory(tmp_path / "stream-pca-demo-2")
