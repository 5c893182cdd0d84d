"""The status code and the body of each kind of error."""

from tests.scenes import ANA
from tests.web.harness import render_jpeg


def test_every_error_has_one_shape_and_names_its_cause(server):
    get, post = server.client.get, server.client.post
    json_headers = {"Content-Type": "application/json"}
    form_headers = {"Content-Type": "multipart/form-data; boundary=b"}
    lone_surrogate = rb'{"name": "Ana", "to": "\ud800"}'
    for response, expected_status, expected_text in [
        (post("/api/identify"), 400, "empty"),
        (post("/api/identify", content=render_jpeg(ANA)[:900]), 422, "cut off"),
        (post("/api/identify", files={"photo": b"x"}), 400, "no field 'file'"),
        (post("/api/identify", files=[("file", b"x")] * 2), 400, "2 files"),
        (post("/api/identify", content=b"malformed", headers=form_headers), 400, ""),
        (get("/api/faces?name=Anna"), 404, "'Ana'"),
        (get("/api/sightings?since=2027"), 422, "'2027'"),
        (get("/api/sightings?person=Ana"), 422, "query.person"),
        (get("/api/sightings?since=0001-01-01T00:00:00%2B23:00"), 422, "query.since"),
        (get(f"/api/sightings/{2**70}/picture"), 422, "path.sighting_id"),
        (post("/api/people/rename", json={"name": "Ana", "to": "Ben"}), 400, "merge"),
        (post("/api/people/rename", json={"name": "Ana", "to": "a\nb"}), 400, r"'a\nb'"),
        (post("/api/people/rename", content=lone_surrogate, headers=json_headers), 422, "body.to"),
        (post("/api/people/rename", content=b"{", headers=json_headers), 422, "JSON"),
        (get("/api/live/picture?source=door"), 404, "source='door'"),
        (get("/api/unknown"), 404, "Not Found"),
        (server.client.put("/api/people"), 405, "Not Allowed"),
    ]:
        body = response.json()
        assert (response.status_code, list(body)) == (expected_status, ["error"]), body
        assert expected_text in body["error"]
    assert server.list_names() == ["Ana", "Ben"]
