"""Drift updates beside training, conversion and erasure."""

import numpy as np
import pytest

from stream_pca import Recognizer
from stream_pca.recognition.camera_faults.descriptor import DESCRIPTOR_DIMENSION
from stream_pca.recognition.camera_faults.monitor import CameraFaultMonitor
from stream_pca.services.drift.monitors import load_monitor, save_monitor
from stream_pca.storage.locks import LEARNER_LOCK
from stream_pca.synthetic import render_portrait
from tests.scenes import ANA, BEN


@pytest.fixture
def lagging_recognizer(enrolled_recognizer):
    """Has one sighting each of Ana and Ben at "door", which no monitor has processed."""
    with enrolled_recognizer.services.store.acquire_lock("drift", wait=True):
        for person in (ANA, BEN):
            list(enrolled_recognizer.watch(render_portrait(person, 5), source="door"))
    assert count_monitored_faces(enrolled_recognizer) == {}
    return enrolled_recognizer


def count_monitored_faces(recognizer):
    sources = recognizer.services.drift.get_summary().sources
    return {status.source: status.faces for status in sources}


def update_monitors_around(recognizer, monkeypatch, callback):
    """Update the monitors, and run `callback` between the first batch's read and its write."""
    store = recognizer.services.store
    write = store.write

    def run_callback_and_write():
        monkeypatch.setattr(store, "write", write)
        callback()
        return write()

    monkeypatch.setattr(store, "write", run_callback_and_write)
    recognizer.services.drift.update_monitors()


def test_monitors_update_while_the_learner_lock_is_held(lagging_recognizer):
    with lagging_recognizer.services.store.acquire_lock(LEARNER_LOCK, wait=True):
        lagging_recognizer.catch_up()
    assert count_monitored_faces(lagging_recognizer) == {"door": 2}


def test_update_that_overlaps_an_erasure_omits_the_erased_person(lagging_recognizer, monkeypatch):
    with Recognizer() as other:
        update_monitors_around(lagging_recognizer, monkeypatch, lambda: other.forget("Ana"))
    assert count_monitored_faces(lagging_recognizer) == {"door": 1}


def test_update_that_overlaps_a_conversion_uses_the_new_embeddings(lagging_recognizer, monkeypatch):
    with Recognizer() as other:
        update_monitors_around(
            lagging_recognizer, monkeypatch, lambda: other.rebuild(features="pixels")
        )
    services = lagging_recognizer.services
    with services.store.read() as tx:
        monitor = load_monitor(tx, "door")
    assert monitor.embedding_dimension == services.model_cache.refresh().spec.dimension
    assert count_monitored_faces(lagging_recognizer) == {"door": 2}


def test_rebuild_keeps_the_reference_and_a_conversion_resets_it(enrolled_recognizer):
    services, rng, monitor = (
        enrolled_recognizer.services,
        np.random.default_rng(0),
        CameraFaultMonitor(),
    )
    list(enrolled_recognizer.watch(render_portrait(ANA, 5), source="door"))
    monitor.embedding_dimension = services.model_cache.refresh().spec.dimension
    for descriptor in rng.standard_normal((150, DESCRIPTOR_DIMENSION), np.float32) / 20:
        monitor.observe_descriptor(descriptor, 0)
    with services.store.write() as tx:
        save_monitor(tx, "door", monitor)
    expected = monitor.get_status("door")
    assert expected.drifting is False and expected.embedding.noise_edge > 0

    assert enrolled_recognizer.rebuild().accepted
    assert enrolled_recognizer.drift().sources == (expected,)
    assert enrolled_recognizer.rebuild(features="pixels").accepted
    assert enrolled_recognizer.drift().sources == ()
