from stream_pca.synthetic import render_portrait
from tests.cli.invocation import invoke_command, invoke_json
from tests.scenes import CY, DEE, render_scene, save_image
from tests.streams import record_portraits


def test_search_prints_sightings_and_enrollment_offers_them(recognizer, tmp_path):
    (sighting,) = record_portraits(recognizer, CY, 1)
    photo = save_image(tmp_path / "cy.png", render_portrait(CY, 2))
    (match,) = invoke_json("search", photo)
    assert match.pop("similarity") > 0.5 and match == sighting.as_json()
    pair = save_image(tmp_path / "pair.png", render_scene(CY, DEE))
    assert invoke_json("search", pair, "--face", 2) == []
    invoke_command("search", pair, exit_code=1)
    assert invoke_json("enroll", "--name", "Cy", photo)[0]["earlier_sightings"] == [sighting.id]
    assert [each["name"] for each in invoke_json("earlier-sightings", "Cy")] == [None]
    invoke_command("earlier-sightings", "Cy", "--accept")
    assert [event.name for event in recognizer.sightings()] == ["Cy"]


def test_naming_and_dismissal_are_undone_by_group_id(recognizer):
    ids = [event.id for event in record_portraits(recognizer, CY, 1, 2)]
    groups = recognizer.strangers()
    for command, *arguments in (("name", "Cy"), ("dismiss",)):
        invoke_command(f"undo-{command}", ids[0], exit_code=2)
        invoke_command(command, ids[0], *arguments)
        assert invoke_json(f"undo-{command}", ids[0]) == [{"restored": ids}]
        assert (recognizer.strangers(), recognizer.people()) == (groups, [])
