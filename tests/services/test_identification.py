"""`Recognizer.embed_faces` and `Recognizer.verify_faces`."""

import numpy as np
import pytest

from stream_pca import Recognizer, Settings
from stream_pca.errors import InputError
from stream_pca.synthetic import render_portrait
from tests.cli.invocation import invoke_json
from tests.scenes import ANA, BEN, render_scene, save_image
from tests.web.harness import encode_image, run_web_server


def test_embedded_faces_have_landmarks_in_image_coordinates(recognizer):
    faces = recognizer.embed_faces(image := render_scene(ANA, BEN))
    assert [face.box for face in faces] == [face.box for face in recognizer.identify(image)]
    assert len(faces) == 2 and recognizer.embed_faces(render_scene()) == []
    for face in faces:
        assert face.landmarks.shape == (5, 2) and 0 < face.quality <= 1
        assert np.all(abs((face.landmarks - face.box[:2]) / face.box[2:] - 0.5) < 0.5)
    ana, ben = sorted(faces, key=lambda face: face.box.x)
    (other_ana,) = recognizer.embed_faces(render_portrait(ANA))
    assert np.linalg.norm(ana.embedding) == pytest.approx(1, abs=1e-4)
    assert other_ana.embedding @ ana.embedding > other_ana.embedding @ ben.embedding


def test_precropped_face_has_no_landmarks():
    with Recognizer(cropped=True) as recognizer:
        assert recognizer.embed_faces(render_portrait(ANA))[0].landmarks is None


def test_verification_is_symmetric_and_stores_nothing(recognizer):
    ana, other_ana, ben = render_portrait(ANA), render_portrait(ANA, 1), render_portrait(BEN)
    mated, non_mated = recognizer.verify_faces(ana, other_ana), recognizer.verify_faces(ana, ben)
    assert mated and mated.score >= mated.threshold
    assert not non_mated and non_mated.score < non_mated.threshold
    assert recognizer.verify_faces(other_ana, ana).score == mated.score
    with recognizer.services.store.read() as tx:
        assert not tx.faces.get_last_id() and not recognizer.newest_event_id()
    with Recognizer(settings=Settings(matching={"false_name_rate": 1e-6})) as strict:
        assert strict.verify_faces(ana, ben).threshold > non_mated.threshold


def test_verification_names_the_image_without_a_face(recognizer):
    with pytest.raises(InputError, match="image 2"):
        recognizer.verify_faces(render_portrait(ANA), render_scene())


def test_command_and_route_return_the_same_verification(recognizer, tmp_path):
    paths = [save_image(tmp_path / f"{shot}.png", render_portrait(ANA, shot)) for shot in (0, 1)]
    (printed,) = invoke_json("verify", *paths)
    assert printed["is_match"] and printed["score"] == recognizer.verify_faces(*paths).score
    assert invoke_json("verify", paths[0], tmp_path / "absent.png", exit_code=1) == []
    files = [("file", path.read_bytes()) for path in paths]
    faceless = ("file", encode_image(render_scene()))
    with run_web_server(recognizer) as server:
        assert server.client.post("/api/verify", files=files).json() == printed
        assert server.client.post("/api/verify", files=files[:1]).status_code == 400
        assert server.client.post("/api/verify", files=[files[0], faceless]).status_code == 422
