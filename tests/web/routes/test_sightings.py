"""The sighting log, stranger groups and non-faces over HTTP."""

from datetime import UTC, datetime

from tests.scenes import ANA, BEN, CY, DEE
from tests.web.harness import record_sighting, render_jpeg


def test_sightings_are_filtered_and_paginated(server, enrolled_recognizer, clock):
    ids, times = [], []
    for person, source in (ANA, "door"), (CY, "door"), (ANA, "a/b"), (BEN, "a/b"):
        ids.append(record_sighting(enrolled_recognizer, person, source=source))
        times.append(datetime.fromtimestamp(clock.now - 1, UTC))
        clock.now += 60

    def query_indices(**params):
        return [ids.index(item["id"]) for item in server.get_json("/api/sightings", **params)]

    expected = [event.as_json() for event in enrolled_recognizer.sightings()]
    assert server.get_json("/api/sightings") == expected
    assert query_indices(name="Ana") == [2, 0]
    assert query_indices(strangers=True) == [1]
    assert query_indices(source="a/b") == [3, 2]
    local_time = times[3].astimezone().replace(tzinfo=None)
    assert query_indices(since=times[1].isoformat(), until=local_time.isoformat()) == [2, 1]
    assert query_indices(limit=3) == [3, 2, 1]
    assert query_indices(limit=3, before_id=ids[1]) == [0]
    assert server.get_json("/api/sources") == ["a/b", "door"]
    response = server.client.get(f"/api/sightings/{ids[0]}/picture")
    assert response.content == enrolled_recognizer.sighting_jpeg(ids[0])


def test_each_change_is_visible_in_the_groups(server, enrolled_recognizer):
    def list_groups():
        return [sorted(group["sightings"]) for group in server.get_json("/api/strangers")]

    assert list_groups() == []
    cy_ids = [record_sighting(enrolled_recognizer, CY, shot) for shot in (20, 21, 22)]
    dee_id = record_sighting(enrolled_recognizer, DEE)
    assert list_groups() == [cy_ids, [dee_id]]
    response = server.post_json("/api/sightings/assign", name="Cy", sightings=cy_ids[:2])
    assert response.json()["added"] == 2
    assert sorted(list_groups()) == [[cy_ids[2]], [dee_id]]
    server.post_json("/api/sightings/dismiss", sightings=[cy_ids[2]]).raise_for_status()
    assert list_groups() == [[dee_id]]
    response = server.post_json("/api/sightings/dismiss", sightings=[dee_id], not_a_face=True)
    assert response.status_code == 204
    assert [item["name"] for item in server.get_json("/api/sightings")] == [None, "Cy", "Cy"]

    ben_id = record_sighting(enrolled_recognizer, BEN)
    assert list_groups() == []
    response = server.post_json(f"/api/sightings/{ben_id}/correct")
    result = response.json()
    assert result.pop("message")
    assert result == {"corrected": ben_id, "learned": True, "effect": "limited"}
    assert list_groups() == [[ben_id]]
    assert server.identify_names(render_jpeg(BEN, 20)) == [None]


def test_non_face_is_listed_and_can_be_undone(server, enrolled_recognizer):
    sighting_id = record_sighting(enrolled_recognizer, CY)
    jpeg = enrolled_recognizer.sighting_jpeg(sighting_id)
    server.post_json("/api/sightings/dismiss", sightings=[sighting_id], not_a_face=True)
    assert server.get_json("/api/strangers") == []
    (non_face,) = server.get_json("/api/non-faces")
    path = f"/api/non-faces/{non_face['id']}"
    assert server.client.get(f"{path}/picture").content == jpeg
    assert [server.client.delete(path).status_code for _ in range(2)] == [204, 404]
    assert [group["sightings"] for group in server.get_json("/api/strangers")] == [[sighting_id]]
