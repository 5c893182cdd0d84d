from stream_pca.synthetic import render_portrait
from tests.cli.invocation import invoke_command
from tests.scenes import ANA, BEN, CY, parse_json_lines, render_portraits, render_scene, save_image


def test_enroll_suggests_the_face_option_for_an_ambiguous_photo(tmp_path):
    save_image(tmp_path / "two.jpg", render_scene(ANA, BEN))
    assert "--face N" in invoke_command("enroll", "--name", "Ben", "two.jpg", exit_code=1).stderr
    invoke_command("enroll", "--name", "Ben", "two.jpg", "--face", 2)


def test_forget_prints_counts_before_and_after(enrolled_recognizer):
    list(enrolled_recognizer.watch(render_portrait(CY, 5), source="door"))
    enrolled_recognizer.enroll("Cy", *render_portraits(CY))
    assert "1 sighting of strangers" in invoke_command("forget", "cy", exit_code=2).stderr
    result = invoke_command("forget", "cy", "--yes", "--json")
    assert "1 drift reference" in result.stderr
    (summary,) = parse_json_lines(result.stdout)
    expected = {"forgotten": "cy", "faces": 3, "stranger_sightings": 1, "drift_references": 1}
    assert summary.items() >= expected.items()
    text = invoke_command("forget", "Ana", "--yes").stdout
    assert "3 enrolled faces" in text and " 0 " not in text
