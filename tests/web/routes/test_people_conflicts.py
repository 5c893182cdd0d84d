"""Writes that carry the displayed state, the choice of a face, and canceled uploads."""

from base64 import b64decode
from contextlib import closing
from http.client import HTTPConnection
from threading import Event

import httpx
import pytest

from stream_pca.errors import UsageError
from stream_pca.records.images import Box
from stream_pca.synthetic import draw_person
from tests.scenes import ANA, CY, DEE, render_scene
from tests.servers import HOST, wait_until
from tests.web.harness import AUTH_HEADERS, encode_image, render_jpeg


def test_stale_writes_are_refused_and_change_nothing(server, enrolled_recognizer):
    ana, ben = enrolled_recognizer.people()
    face_id = enrolled_recognizer.faces("Ana")[0].id
    enrolled_recognizer.rename("Ana", "Anna")
    assert server.enroll("Ana", render_jpeg(ANA, 5), person_id=ana.id).status_code == 409
    enrolled_recognizer.enroll("Ana", render_jpeg(CY))  # another person has the displayed name
    people, entries = enrolled_recognizer.people(), enrolled_recognizer.list_audit_entries()

    stale = {"name": "Ana", "person_id": ana.id}
    changed = {"name": "Ben", "person_id": ben.id, "face_count": 2}
    responses = [
        server.enroll("Ana", render_jpeg(ANA, 5), person_id=ana.id),
        server.enroll("ben", render_jpeg(DEE), create_only=True),
        server.post_json("/api/people/rename", **stale, to="Eve"),
        server.post_json("/api/people/merge", **stale, into="Ben"),
        server.post_json("/api/people/merge", name="Ben", into="Ana", into_person_id=ana.id),
        server.post_json("/api/people/merge", **changed, into="Ana"),
        server.post_json("/api/people/erasure", **stale),
        server.post_json("/api/people/erasure", **changed),
        server.client.delete("/api/people", params=stale),
        server.client.delete(f"/api/faces/{face_id}", params={"person_id": ben.id}),
    ]
    assert [response.status_code for response in responses] == [409] * len(responses)
    assert enrolled_recognizer.people() == people
    assert enrolled_recognizer.list_audit_entries() == entries

    result = server.enroll("Anna", render_jpeg(ANA, 5), person_id=ana.id).json()
    assert (result["person_id"], result["added"]) == (ana.id, 1)
    current = {"name": "Anna", "person_id": ana.id, "face_count": 4}
    assert server.post_json("/api/people/erasure", **current).status_code == 200
    assert server.enroll("Anna", render_jpeg(ANA), person_id=ana.id).status_code == 409


def test_selected_face_is_reported_and_can_be_replaced(server, enrolled_recognizer):
    image = render_scene(CY, None, side_px=60)
    draw_person(image, DEE, Box(170, 50, 120, 120), 50)
    jpeg = encode_image(image)
    preview = server.client.post("/api/people/preview", content=jpeg).json()
    assert (preview["added"], server.list_names()) == (1, ["Ana", "Ben"])
    result = server.enroll("Cy", ("upload", jpeg), create_only=True).json()
    assert result["selections"] == preview["selections"]
    (selection,) = result["selections"]
    crops = [b64decode(choice["picture"].partition(",")[2]) for choice in selection["choices"]]

    def list_crops():
        return [enrolled_recognizer.face_jpeg(face.id) for face in enrolled_recognizer.faces("Cy")]

    assert (selection["face"], list_crops()) == (2, [crops[1]])
    replaced = server.enroll("Cy", jpeg, face=1, person_id=result["person_id"]).json()
    assert (replaced["selections"][0]["face"], list_crops()) == (1, [crops[0]])
    repeated = server.enroll("Cy", jpeg, face=1).json()
    assert (repeated["added"], repeated["known"], list_crops()) == (0, 1, [crops[0]])
    assert enrolled_recognizer.list_audit_entries()[0].action == "replace_face"


def test_client_that_disconnects_after_its_upload_enrolls_nothing(server, monkeypatch):
    recognizer, started_event, errors = server.daemon.recognizer, Event(), []
    enroll = recognizer.enroll

    def enroll_after_disconnect(*args, cancel_event, **options):
        started_event.set()
        cancel_event.wait(20)
        with pytest.raises(UsageError) as error:
            enroll(*args, cancel_event=cancel_event, **options)
        errors.append(error.value)
        raise error.value

    monkeypatch.setattr(recognizer, "enroll", enroll_after_disconnect)
    with closing(HTTPConnection(HOST, httpx.URL(server.info.url).port, timeout=20)) as connection:
        connection.request("POST", "/api/people?name=Cy", render_jpeg(CY), AUTH_HEADERS)
        assert started_event.wait(20)
    wait_until(lambda: errors)
    assert server.list_names() == ["Ana", "Ben"]


def test_one_face_of_each_file_is_selected_in_one_request(server, enrolled_recognizer):
    jpegs = [encode_image(render_scene(CY, DEE)), encode_image(render_scene(DEE, CY, shot=51))]
    for params in (
        {"faces": [1]},
        {"faces": [1, 0]},
        {"faces": [1, 3]},
        {"faces": [1, 2], "face": 1},
    ):
        assert server.enroll("Cy", *jpegs, **params).status_code == 400
    assert server.list_names() == ["Ana", "Ben"]
    result = server.enroll("Cy", jpegs[0], *jpegs, faces=[1, 1, 1]).json()
    assert (result["added"], result["known"]) == (2, 1)
    result = server.enroll("Cy", *jpegs, faces=[1, 2]).json()
    assert (result["added"], result["known"]) == (1, 1)
    assert [selection["face"] for selection in result["selections"]] == [1, 2]
    assert len(enrolled_recognizer.faces("Cy")) == 2
    assert server.identify_names(render_jpeg(DEE)) == [None]
