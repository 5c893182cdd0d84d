import pytest

from stream_pca.evaluation.probes import Probe, ProbeExtractor
from stream_pca.services.inputs import MediaInput
from tests.scenes import ANA, BEN, CY, render_scene, save_image, write_clip


def match_probe(recognizer, path):
    snapshot, pipeline = recognizer.services.model_loader.ensure_model_loaded()
    result = ProbeExtractor(pipeline).extract_faces(MediaInput.from_path(path))
    return Probe.from_candidates("", result.candidates).match_subject(snapshot.matcher)


@pytest.mark.parametrize("person", [ANA, CY])
def test_photo_probe_matches_identify(enrolled_recognizer, tmp_path, person):
    path = save_image(tmp_path / "photo.png", render_scene(BEN, person, None))
    (central,) = (face for face in enrolled_recognizer.identify(path) if face.box.x > 160)
    match = match_probe(enrolled_recognizer, path)
    assert (match.name, match.nearest_name) == (central.name, central.nearest)
    assert match.score == pytest.approx(central.score, abs=1e-5)


def test_clip_probe_matches_watch(enrolled_recognizer, tmp_path):
    """The clip is short, because `watch` observes a track less often once it is decided."""
    path = write_clip(tmp_path / "clip.mp4", (0.4, ANA))
    (sighting,) = enrolled_recognizer.watch(path)
    match = match_probe(enrolled_recognizer, path)
    assert match.name == sighting.name == "Ana"
    assert match.score == pytest.approx(sighting.score, abs=1e-4)
