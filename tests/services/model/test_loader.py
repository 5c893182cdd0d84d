"""The stored pipeline configuration, and conversion between embedders."""

import sqlite3
from contextlib import closing

import pytest

from stream_pca import Recognizer, Settings
from stream_pca.errors import ModelError, UsageError
from stream_pca.synthetic import render_portrait
from tests.onnx_graphs import write_tiny_detector, write_tiny_embedder
from tests.scenes import ANA, BEN, CY, DEE, render_portraits, render_scene
from tests.services.test_training import identify_names
from tests.vision.scenes import select_detectable_people


def test_store_converts_from_its_crops_and_back(enrolled_recognizer, tmp_path):
    (sighting,) = enrolled_recognizer.watch(render_portrait(CY))
    with Recognizer() as other:
        identify_names(other, ANA)
        enrolled_recognizer.rebuild(features="pixels")
        assert other.identify(render_portrait(ANA, 9))[0].nearest == "Ana"
        assert other.status().pipeline_config.features == "pixels"
        with pytest.raises(ModelError):
            other.rebuild(embedder=tmp_path / "absent.onnx", detector=tmp_path / "absent.onnx")
    enrolled_recognizer.rebuild(features="gradients")
    enrolled_recognizer.assign("Cy", [sighting.id])
    assert identify_names(enrolled_recognizer, ANA, BEN, CY, DEE) == ["Ana", "Ben", "Cy", None]


def test_store_with_faces_keeps_its_pipeline_config(caplog):
    Recognizer(features="gradients").close()  # without faces, the configuration may still change
    with Recognizer(features="pixels", cropped=True) as recognizer:
        recognizer.enroll("Ana", render_portrait(ANA))
        expected = recognizer.status().pipeline_config
        with pytest.raises(UsageError, match="cropped=False"):
            recognizer.rebuild(cropped=False)
    with pytest.raises(UsageError, match="rebuild"):
        Recognizer(features="gradients")
    with Recognizer(settings=Settings(features="gradients")) as recognizer:
        assert recognizer.identify(render_scene())[0].box == (0, 0, 320, 240)
        assert recognizer.status().pipeline_config == expected
    assert [(record.levelname, record.args) for record in caplog.records] == [
        ("WARNING", (expected,))
    ]


def test_store_with_an_obsolete_fingerprint_is_reembedded():
    with Recognizer(features="pixels") as recognizer:
        recognizer.enroll("Ana", *render_portraits(ANA))
        fingerprint = recognizer.status().generation.fingerprint
        store_file = recognizer.services.store.file
    with closing(sqlite3.connect(store_file)) as connection, connection:
        connection.execute("UPDATE state SET fingerprint = 'obsolete'")
        connection.execute("UPDATE features SET fingerprint = 'obsolete'")
        connection.execute(
            "UPDATE generations SET summary = replace(summary, ?, 'obsolete')", [fingerprint]
        )
    with Recognizer() as recognizer:
        assert recognizer.status().generation.fingerprint == "obsolete"
        assert recognizer.identify(render_portrait(ANA, 9))[0].nearest == "Ana"
        assert recognizer.status().generation.fingerprint == fingerprint


def test_conversion_to_neural_features_needs_no_new_enrollment(recognizer, tmp_path):
    ana, ben, stranger = select_detectable_people()[:3]
    recognizer.enroll("Ana", *render_portraits(ana))
    recognizer.enroll("Ben", *render_portraits(ben))
    detector, embedder = write_tiny_detector(tmp_path), write_tiny_embedder(tmp_path)
    assert recognizer.rebuild(features="neural", detector=detector, embedder=embedder).accepted
    with Recognizer() as reopened:
        assert reopened.status().pipeline_config.features == "neural"
        assert identify_names(reopened, ana, ben, stranger) == ["Ana", "Ben", None]
    moved_embedder = embedder.rename(tmp_path / "moved.onnx")
    with Recognizer() as reopened:
        with pytest.raises(ModelError, match=embedder.name):
            identify_names(reopened, ana)
        reopened.rebuild(embedder=moved_embedder)
        assert identify_names(reopened, ana) == ["Ana"]
