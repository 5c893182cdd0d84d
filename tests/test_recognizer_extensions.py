"""A user's detector and embedder, through `Recognizer`."""

import pytest

from stream_pca import Recognizer, StreamPCAError
from stream_pca.errors import ModelError, UsageError
from tests.scenes import ANA, BEN, CY, render_portraits, render_scene, write_clip
from tests.vision.extensions import HaarDetector, ThumbnailEmbedder


def open_with_extensions():
    return Recognizer(detector=HaarDetector(), embedder=ThumbnailEmbedder())


def list_nearest_names(recognizer):
    faces = recognizer.identify(render_scene(ANA, BEN))
    return [face.nearest for face in sorted(faces, key=lambda face: face.box.x)]


@pytest.fixture
def extended_store():
    with open_with_extensions() as recognizer:
        recognizer.enroll("Ana", *render_portraits(ANA))
        recognizer.enroll("Ben", *render_portraits(BEN))


def test_extensions_identify_photos_and_track_video(extended_store, tmp_path):
    with open_with_extensions() as recognizer:
        assert list_nearest_names(recognizer) == ["Ana", "Ben"]
        clip = write_clip(tmp_path / "clip.mp4", (2, ANA, CY))
        assert {sighting.name for sighting in recognizer.watch(clip)} == {"Ana", None}


def test_store_opened_without_its_extensions_is_not_converted(extended_store):
    with Recognizer() as recognizer:
        with pytest.raises(ModelError):
            recognizer.identify(render_scene(ANA))
        assert recognizer.status().generation.fingerprint.startswith("thumbnail-1+")
        assert recognizer.forget("Ben").faces == 3
    with open_with_extensions() as recognizer:
        assert list_nearest_names(recognizer) == ["Ana", "Ana"]


def test_rebuild_converts_to_an_extension_and_back(enrolled_recognizer):
    with pytest.raises(UsageError):
        open_with_extensions()
    assert enrolled_recognizer.rebuild(embedder=ThumbnailEmbedder()).accepted
    assert enrolled_recognizer.status().generation.fingerprint.startswith("thumbnail-1+")
    assert list_nearest_names(enrolled_recognizer) == ["Ana", "Ben"]
    assert enrolled_recognizer.rebuild(features="gradients").accepted
    assert list_nearest_names(enrolled_recognizer) == ["Ana", "Ben"]


@pytest.mark.parametrize("keyword", ["detector", "embedder"])
@pytest.mark.parametrize("value", [object(), 7, HaarDetector, "no-such-plugin"])
def test_wrong_object_is_refused(keyword, value):
    with pytest.raises(StreamPCAError):
        Recognizer(**{keyword: value})
    with Recognizer() as recognizer:
        assert recognizer.status().generation is None
