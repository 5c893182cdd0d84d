import csv
import io
import json
import stat
from zipfile import ZipFile

import pytest

from stream_pca.errors import NotFoundError, UsageError
from stream_pca.records.audit import use_actor
from stream_pca.services.export.archive import write_private_file
from stream_pca.services.retention.clock_rules import DAY_S
from tests.cli.invocation import invoke_json
from tests.scenes import ANA, BEN, CY, render_scene, save_image
from tests.streams import ManualCamera
from tests.web.harness import run_web_server


def read_archive(file):
    with ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_export_holds_all_of_the_person_and_no_other_name(enrolled_recognizer, tmp_path, clock):
    recognizer, path = enrolled_recognizer, tmp_path / "ana.zip"
    recognizer.rename("Ben", "Björn Vik")
    with use_actor("token:Ben"):
        recognizer.rename("Ana", "=Anna")
    photo = save_image(tmp_path / "Ana with bjorn_vik and BEN.png", render_scene(ANA, BEN))
    (own,) = (each for each in recognizer.watch(photo, source="@door") if each.name == "=Anna")
    (wrong,) = recognizer.watch(render_scene(ANA, shot=51))
    recognizer.correct(wrong.id)
    ManualCamera(recognizer).play_segments((1, BEN, CY), (4,))

    recognizer.export_person("=anna", path)

    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    members = read_archive(path)
    documents = {name: json.loads(text) for name, text in members.items() if name.endswith(".json")}
    person = documents["person.json"]
    assert (person["name"], person["former_names"]) == ("=Anna", ["Ana"])
    assert [members[each["image"]] for each in documents["faces.json"]] == [
        recognizer.face_jpeg(face.id) for face in recognizer.faces("=Anna")
    ]
    (sighting,), (scene,) = documents["sightings.json"], documents["scenes.json"]
    assert sighting["file"].endswith("Ana with [other person] and [other person].png")
    assert members[sighting["faces"][0]["image"]] == recognizer.sighting_jpeg(own.id)
    assert members[scene["image"]] == recognizer.get_scene_jpeg(own.id)
    assert scene["sighting_ids"] == [own.id]
    faces = [*documents["faces.json"], *sighting["faces"], *scene["faces"]]
    dimension = len(recognizer.embed_faces(photo)[0].embedding)
    assert {len(each["embedding"]) for each in faces} == {dimension}
    (row,) = csv.DictReader(io.StringIO(members["sightings.csv"].decode("utf-8-sig")))
    assert (row["id"], row["name"], row["source"]) == (str(own.id), "'=Anna", "'@door")
    assert len(documents["corrections.json"]) == 1
    actions = [each["action"] for each in documents["audit.json"]]
    assert {"export", "rename", "enroll"} <= set(actions)
    assert sum(name.endswith(".jpg") for name in members) == len(documents["faces.json"]) + 2
    for name, content in members.items():
        if not name.endswith(".jpg"):
            assert not any(word in content.decode().lower() for word in ("ben", "vik")), name

    clock.now += 8 * DAY_S
    recognizer.export_person("=Anna", path)
    assert {name.split("/")[0] for name in read_archive(path) if name.endswith(".jpg")} == {"faces"}


def test_export_refuses_bad_arguments_and_writes_nothing(enrolled_recognizer, tmp_path):
    directory, store_file = tmp_path / "output", enrolled_recognizer.services.store.file
    directory.mkdir()
    (directory / "notes.txt").write_text("notes")
    for path in (directory, directory / "notes.txt", directory / "absent" / "a.zip", store_file):
        with pytest.raises(UsageError):
            enrolled_recognizer.export_person("Ana", path)
    with pytest.raises(NotFoundError):
        enrolled_recognizer.export_person("Zoe", directory / "zoe.zip")
    assert {each.name: each.read_text() for each in directory.iterdir()} == {"notes.txt": "notes"}


def test_export_that_fails_keeps_the_previous_file(enrolled_recognizer, tmp_path):
    path = tmp_path / "output" / "ana.zip"
    path.parent.mkdir()
    path.write_bytes(b"previous")
    chunks = enrolled_recognizer.stream_person_export("Ana")
    enrolled_recognizer.merge("Ana", "Ben")
    with pytest.raises(NotFoundError):
        write_private_file(path, chunks)
    assert [each.read_bytes() for each in path.parent.iterdir()] == [b"previous"]


def test_command_and_route_return_the_same_files(enrolled_recognizer, tmp_path):
    (sighting,) = enrolled_recognizer.watch(render_scene(ANA))
    path = tmp_path / "ana.zip"
    assert invoke_json("export", "Ana", path) == [{"exported": "Ana", "file": str(path)}]
    with run_web_server(enrolled_recognizer) as server:
        response = server.client.get("/api/people/export", params={"name": "Ana"})
        members = read_archive(io.BytesIO(response.content))
        assert members.keys() == read_archive(path).keys()
        scene_response = server.client.get(f"/api/sightings/{sighting.id}/scene")
        assert scene_response.content == members["scenes/1.jpg"]
        for params, status in (({"name": "Zoe"}, 404), ({"name": "Ana", "person_id": 2}, 409)):
            assert server.client.get("/api/people/export", params=params).status_code == status
