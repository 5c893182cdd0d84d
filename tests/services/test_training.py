"""Rebuilds, the regression gate, and the deferral of automatic rebuilds."""

import numpy as np
import pytest

from stream_pca import Daemon, Recognizer, Settings
from stream_pca.services.compute import LocalBackend
from stream_pca.services.model.fitting import SubspaceFitter
from stream_pca.services.model.generations import create_initial_subspace
from stream_pca.services.progress import ignore_progress
from stream_pca.subspace import Subspace
from stream_pca.synthetic import render_portrait
from tests.scenes import ANA, BEN, CY, DEE, render_portraits, render_scene, save_image


class CorruptingBackend(LocalBackend):
    """Moves the mean of each fitted subspace far away from the faces."""

    def fit_subspace(self, *args, **options):
        arrays = super().fit_subspace(*args, **options).to_arrays()
        offset = 100 * np.random.default_rng(0).random(len(arrays["centre"]))
        return Subspace.from_arrays(arrays | {"centre": arrays["centre"] + offset})


def identify_names(recognizer, *people):
    return [recognizer.identify(render_portrait(person, 9))[0].name for person in people]


def render_strangers(count):
    return [render_portrait(person) for person in range(100, 100 + count)]


def run_before_swap(monkeypatch, recognizer, callback):
    """Run `callback` after a rebuild has reprojected the gallery, and before it commits."""
    cache = recognizer.services.model_cache
    swap_snapshot = cache.swap_snapshot

    def run_callback_and_swap(*args):
        callback()
        return swap_snapshot(*args)

    monkeypatch.setattr(cache, "swap_snapshot", run_callback_and_swap)


def test_learn_appends_a_generation_to_the_history(enrolled_recognizer):
    initial_count = enrolled_recognizer.status().generation.spectrum.samples
    result = enrolled_recognizer.learn(*render_strangers(12), render_scene())
    assert (result.added, len(result.hints), result.refused) == (12, 1, ())
    assert enrolled_recognizer.learn(*render_strangers(12)).known == 12
    first, second = enrolled_recognizer.drift().history
    assert second.spectrum.samples == initial_count + 12 + 6
    assert first.rotation_deg is None and 0 < second.rotation_deg < 45
    assert second.threshold == enrolled_recognizer.status().calibration.threshold
    assert identify_names(enrolled_recognizer, ANA, BEN, CY) == ["Ana", "Ben", None]


def test_rebuild_after_faces_triggers_a_rebuild():
    with Recognizer(settings=Settings(learning={"rebuild_after_faces": 5})) as recognizer:
        recognizer.enroll("Ana", *render_portraits(ANA))
        assert (recognizer.status().generation.id, recognizer.status().waiting) == (1, 3)
        for photo in render_strangers(2):
            list(recognizer.watch(photo))
        assert (recognizer.status().generation.id, recognizer.status().waiting) == (2, 0)


def test_total_weight_of_a_repeated_stranger_is_below_two(enrolled_recognizer):
    enrolled_recognizer.rebuild()
    initial_weight = enrolled_recognizer.inspect().subspace.total_weight
    enrolled_recognizer.learn(*render_portraits(CY, range(20)))
    assert 0.9 < enrolled_recognizer.inspect().subspace.total_weight - initial_weight < 2


def test_refit_does_not_depend_on_the_batch_size(enrolled_recognizer):
    enrolled_recognizer.learn(*render_strangers(15))
    services = enrolled_recognizer.services
    serving = services.model_cache.get_snapshot()
    fitter = SubspaceFitter(
        services.store,
        services.settings.learning,
        services.retention,
        services.backend,
        ignore_progress,
        batch_size=4,
    )
    initial = create_initial_subspace(serving.spec)
    actual = fitter.fit_subspace(
        initial, serving.spec.fingerprint, 0, serving.generation.last_face_id
    )
    assert actual.n_samples == serving.subspace.n_samples
    np.testing.assert_allclose(actual.variances[:20], serving.subspace.variances[:20], rtol=1e-2)


@pytest.mark.parametrize("features", [None, "pixels"])
def test_gallery_changes_during_a_rebuild_are_kept(enrolled_recognizer, monkeypatch, features):
    def change_gallery():
        with Recognizer() as other:
            other.enroll("Cy", *render_portraits(CY))
            other.enroll("Ana", *render_portraits(ANA, [4]))
            other.rename("Ben", "Benjamin")

    run_before_swap(monkeypatch, enrolled_recognizer, change_gallery)
    assert enrolled_recognizer.rebuild(features=features).accepted
    results = [enrolled_recognizer.identify(render_portrait(key, 9)) for key in (ANA, BEN, CY)]
    assert [faces[0].nearest for faces in results] == ["Ana", "Benjamin", "Cy"]


def test_regression_gate_rejects_a_corrupt_subspace_and_accepts_the_next(recognizer):
    for person in range(20, 32):
        recognizer.enroll(str(person), *render_portraits(person))
    event = recognizer.rebuild(cluster=CorruptingBackend())
    assert (event.accepted, event.generation) == (False, 1)
    assert recognizer.events(0) == [event]
    assert identify_names(recognizer, 20) == ["20"]
    assert recognizer.rebuild().accepted


@pytest.mark.parametrize("features", [None, "pixels"])
def test_failed_rebuild_leaves_the_store_unchanged(enrolled_recognizer, monkeypatch, features):
    expected = enrolled_recognizer.status()
    run_before_swap(monkeypatch, enrolled_recognizer, lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        enrolled_recognizer.rebuild(features=features)
    with Recognizer() as reopened:
        assert reopened.status().generation == expected.generation
        assert reopened.status().size_bytes <= expected.size_bytes * 1.01
        assert identify_names(reopened, ANA, BEN, DEE) == ["Ana", "Ben", None]


def test_due_rebuild_waits_for_the_end_of_the_deferral(enrolled_recognizer):
    with Recognizer(settings=Settings(learning={"rebuild_after_faces": 1})) as other:
        with enrolled_recognizer.services.training.defer_rebuilds():
            other.catch_up()
            assert enrolled_recognizer.status().generation.id == 1
        other.catch_up()
    assert enrolled_recognizer.status().generation.id == 2


def test_finite_run_uses_one_generation_and_rebuilds_at_its_end(enrolled_recognizer, tmp_path):
    for person in (ANA, CY, DEE, BEN):
        save_image(tmp_path / f"input/{person}.png", render_scene(person))
    settings = Settings(learning={"rebuild_after_faces": 1})
    with Recognizer(settings=settings) as other:

        def run_maintenance(*_):
            other.catch_up()  # as a concurrent `serve` may, at any time

        with (
            Recognizer(settings=settings, progress=run_maintenance) as recognizer,
            Daemon(recognizer, [tmp_path / "input"], once=True) as daemon,
        ):
            events = list(daemon.events())
    assert [event.kind for event in events] == ["sighting"] * 4 + ["rebuild"]
    assert [event.generation for event in events] == [1, 1, 1, 1, 2]
