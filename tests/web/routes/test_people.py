"""Identification, enrollment and erasure over HTTP."""

from base64 import b64decode

import numpy as np
import pytest

from stream_pca.vision.jpeg import decode_jpeg
from tests.scenes import ANA, BEN, CY, DEE, render_scene, write_clip
from tests.web.harness import SPECIAL_CHARACTER_NAME, encode_image, record_sighting, render_jpeg


def test_identify_accepts_a_form_or_a_raw_body(server, enrolled_recognizer, tmp_path):
    (path := tmp_path / "two.jpg").write_bytes(jpeg := encode_image(render_scene(ANA, CY)))
    faces = [
        {"box": list(face.box), "name": face.name, "nearest": face.nearest, "score": face.score}
        for face in enrolled_recognizer.identify(path)
    ]
    assert {face["name"] for face in faces} == {"Ana", None}
    response = server.client.post("/api/identify", files={"file": ("../é.jpg", jpeg)})
    assert response.json() == {"file": "../é.jpg", "error": None, "faces": faces}
    for content_type in "image/jpeg", "application/x-www-form-urlencoded":  # curl's default
        headers = {"Content-Type": content_type}
        response = server.client.post("/api/identify", content=jpeg, headers=headers)
        assert response.json() == {"file": "upload", "error": None, "faces": faces}
    assert server.get_json("/api/sightings") == []


@pytest.mark.parametrize("name", [SPECIAL_CHARACTER_NAME, ".."])
def test_person_lifecycle_from_enrollment_to_erasure(server, enrolled_recognizer, name):
    files = [("a.jpg", render_jpeg(CY, shot)) for shot in (0, 1, 2, 2)]
    blank_jpeg = encode_image(np.zeros((200, 200, 3), np.uint8))
    result = server.enroll(name, *files, ("wall.jpg", blank_jpeg)).json()
    assert (result["name"], result["added"], result["known"]) == (name, 3, 1)
    rejection = {"file": "wall.jpg", "message": "no face was found in it", "choices": []}
    assert result["refused"] == [rejection]
    assert server.identify_names(render_jpeg(CY, 9)) == [name]

    first_face, *other_faces = server.get_json("/api/faces", name=name)
    face_path = f"/api/faces/{first_face['id']}"
    expected_jpeg = enrolled_recognizer.face_jpeg(first_face["id"])
    assert server.client.get(f"{face_path}/picture").content == expected_jpeg
    assert server.client.delete(face_path).status_code == 204
    assert server.client.get(f"{face_path}/picture").status_code == 404
    best_face = max(other_faces, key=lambda face: face["quality"])
    response = server.client.get("/api/people/picture", params={"name": name})
    assert response.content == enrolled_recognizer.face_jpeg(best_face["id"])

    server.post_json("/api/people/rename", name=name, to=f"{name}/").raise_for_status()
    server.enroll(name, render_jpeg(CY, 3)).raise_for_status()
    server.post_json("/api/people/merge", name=f"{name}/", into=name).raise_for_status()
    face_counts = {person["name"]: person["faces"] for person in server.get_json("/api/people")}
    assert face_counts == {"Ana": 3, "Ben": 3, name: 3}

    server.client.delete("/api/people", params={"name": name}).raise_for_status()
    assert server.list_names() == ["Ana", "Ben"]
    assert server.identify_names(render_jpeg(CY, 9)) == [None]


@pytest.mark.parametrize("media_kind", ["photo", "video"])
def test_each_choice_has_the_crop_of_its_face(server, enrolled_recognizer, tmp_path, media_kind):
    if media_kind == "photo":
        content = encode_image(render_scene(ANA, DEE))
    else:
        content = write_clip(tmp_path / "two.mp4", (2, ANA, DEE)).read_bytes()
    (rejection,) = server.enroll("Dee", content).json()["refused"]
    choices = rejection["choices"]
    crops = [decode_jpeg(b64decode(choice["picture"].partition(",")[2])) for choice in choices]
    assert [enrolled_recognizer.identify(crop)[0].name for crop in crops] == ["Ana", None]
    assert server.enroll("Dee", content, face=choices[1]["face"]).json()["added"]
    assert server.identify_names(render_jpeg(DEE)) == ["Dee"]


def test_erasure_counts_equal_the_preview(server, enrolled_recognizer):
    record_sighting(enrolled_recognizer, BEN)
    preview = server.get_json("/api/people/erasure", name="ben")
    assert (preview["name"], preview["faces"], preview["sightings"]) == ("Ben", 3, 1)
    assert server.post_json("/api/people/erasure", name="ben").json() == preview
    assert server.post_json("/api/people/erasure", name="ben").status_code == 404
    assert server.list_names() == ["Ana"]
