"""The Prometheus metrics."""

from unittest.mock import Mock

import pytest

from stream_pca.errors import StoreError
from tests.scenes import ANA, BEN, CY, render_scene, save_image
from tests.web.harness import record_sighting, run_web_server


def test_metrics_are_served_while_the_store_is_unavailable(server, monkeypatch):
    assert server.scrape_metrics()["store_up",] == 1
    failing_read = Mock(side_effect=StoreError("cannot use the store"))
    monkeypatch.setattr(server.daemon.recognizer.services.store, "read", failing_read)
    assert server.scrape_metrics() == {("store_up",): 0, ("sightings_lost_total",): 0}
    response = server.client.get("/api/people")
    assert (response.status_code, response.json()) == (503, {"error": "cannot use the store"})


def test_counters_start_at_zero_and_labels_have_no_names(enrolled_recognizer, clock, tmp_path):
    source = 'say "hi"\\'
    record_sighting(enrolled_recognizer, ANA)
    with run_web_server(enrolled_recognizer) as server:
        record_sighting(enrolled_recognizer, BEN, source=source)
        record_sighting(enrolled_recognizer, CY, source=source)
        list(enrolled_recognizer.watch(save_image(tmp_path / "Ana.jpg", render_scene(ANA))))
        clock.now += 90
        server.scrape_metrics()  # a second scrape must not count a sighting again
        metrics = server.scrape_metrics()
        spectrum = enrolled_recognizer.drift().history[-1].spectrum
    assert {key[1:]: value for key, value in metrics.items() if key[0] == "sightings_total"} == {
        ("known", source): 1,
        (source, "stranger"): 1,
        ("(files)", "known"): 1,
    }
    generation_time = enrolled_recognizer.status().generation.created_at
    assert metrics["generation_age_seconds",] == pytest.approx(clock.now - generation_time)
    assert metrics["explained_variance_ratio",] == spectrum.explained_variance
    assert (metrics["noise_edge",], metrics["people",]) == (spectrum.noise_edge, 2)
