"""The model and its drift over HTTP."""

from dataclasses import asdict

from tests.web.harness import store_blur_alarm


def test_accepting_drift_and_rebuilding_update_the_model(server, enrolled_recognizer):
    store_blur_alarm(enrolled_recognizer, "a/b")
    (source,) = server.get_json("/api/model")["sources"]
    assert (source["source"], source["drifting"], source["cause"]) == ("a/b", True, "blurrier")
    (status,) = enrolled_recognizer.drift().sources
    assert (source["reference_faces"], source["embedding"]) == (500, asdict(status.embedding))
    server.post_json("/api/model/accept", source="a/b").raise_for_status()
    assert server.post_json("/api/model/rebuild").json()["accepted"]
    model = server.get_json("/api/model")
    assert (model["generation"], model["sources"][0]["drifting"]) == (2, None)
    assert model["noise_edge"] == enrolled_recognizer.drift().history[-1].spectrum.noise_edge
    event_kinds = [event["event"] for event in server.get_json("/api/events")]
    assert event_kinds == ["drift", "drift", "rebuild"]


def test_accepting_another_alarm_than_the_active_one_is_a_conflict(server, enrolled_recognizer):
    store_blur_alarm(enrolled_recognizer, "door")
    (status,) = server.get_json("/api/model")["sources"]
    status_codes = [
        server.post_json("/api/model/accept", source="door", since=since).status_code
        for since in ("2020-01-01T00:00:00Z", status["since"], status["since"])
    ]
    assert status_codes == [409, 204, 409]


def test_accepting_drift_rejects_a_time_that_is_not_text(server):
    for since in ({}, 2027):
        response = server.post_json("/api/model/accept", source="door", since=since)
        assert response.status_code == 422


def test_figures_reject_an_unknown_time_zone(server):
    response = server.client.get("/api/model/figures", params={"time_zone": "Nowhere/Land"})
    assert response.status_code == 400
