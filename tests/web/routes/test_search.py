from tests.scenes import ANA, CY, DEE, render_scene
from tests.web.harness import encode_image, record_sighting, render_jpeg


def test_search_and_earlier_sightings(server, enrolled_recognizer):
    sighting_id = record_sighting(enrolled_recognizer, CY, 50)

    def post_search(image, **params):
        return server.client.post("/api/search", params=params, content=encode_image(image))

    choice = post_search(render_scene(DEE, CY)).json()
    assert ([face["face"] for face in choice["faces"]], choice["face"]) == ([1, 2], None)
    (match,) = post_search(render_scene(DEE, CY), face=2).json()["sightings"]
    assert (match["id"], match["visit_number"]) == (sighting_id, 1) and match["similarity"] > 0.5
    assert post_search(render_scene(None)).status_code == 422
    result = server.enroll("Cy", render_jpeg(CY)).json()
    assert result["earlier_sightings"] == [sighting_id]
    earlier = server.get_json("/api/sightings/earlier", person_id=result["person_id"])
    assert [each["id"] for each in earlier] == [sighting_id]


def test_stale_writes_get_409_and_undo_restores_the_group(server, enrolled_recognizer):
    named_id, stranger_id = (record_sighting(enrolled_recognizer, each) for each in (ANA, CY))
    groups = server.get_json("/api/strangers")
    body = {"sightings": [stranger_id], "expected": {"stranger_id": stranger_id}}
    statuses = [server.post_json("/api/sightings/dismiss", **body).status_code for _ in range(2)]
    assert statuses == [204, 409]
    assert server.post_json("/api/sightings/dismiss/undo", sightings=[stranger_id]).is_success
    person_id = server.post_json("/api/sightings/assign", name="Cy", **body).json()["person_id"]
    assert server.post_json("/api/sightings/assign", name="Dee", **body).status_code == 409
    path = f"/api/sightings/{named_id}/correct"
    assert server.post_json(path, expected={"person_id": person_id}).status_code == 409
    assert [e["id"] for e in server.get_json("/api/sightings", person_id=person_id)] == [
        stranger_id
    ]
    server.post_json("/api/sightings/assign/undo", person_id=person_id, sightings=[stranger_id])
    assert server.get_json("/api/strangers") == groups
    assert server.client.get("/api/sightings", params={"person_id": person_id}).status_code == 404
    assert server.client.post(path).json()["effect"] == "limited"
