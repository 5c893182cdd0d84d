from stream_pca.synthetic import render_portrait
from tests.cli.invocation import invoke_command, invoke_json
from tests.scenes import save_image


def test_drift_before_and_after_learning(tmp_path):
    assert invoke_json("drift")[0]["samples"] == 0
    for person in range(12):
        save_image(tmp_path / f"in/{person}.png", render_portrait(person))
    invoke_command("learn", "in", "--features", "pixels", "--cropped")
    invoke_command("run", "in", "--once")
    (drift,) = invoke_json("drift")
    assert drift["samples"] >= 12 and drift["components"] >= 11 and drift["noise_edge"] > 0
    assert [(source["source"], source["drifting"]) for source in drift["sources"]] == [("in", None)]
    assert "Marchenko-Pastur" in invoke_command("drift").stdout
    suggestion = invoke_command("drift", "--accept", "inn", exit_code=2).stderr
    assert "'in'" in suggestion
