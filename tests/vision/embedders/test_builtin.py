import cv2
import numpy as np
import pytest
from sklearn.preprocessing import normalize

from stream_pca.pretrained import load_pretrained_model
from stream_pca.synthetic import render_portrait
from stream_pca.vision.embedders.gradients import GradientEmbedder
from stream_pca.vision.embedders.pixels import PixelEmbedder
from tests.pretrained.scoring import embed_and_whiten
from tests.vision.scenes import (
    PIPELINE,
)

EXPECTED_SIGNATURES = {
    "gradients-b4c9084370dc": [34.199, 92.484, -21.69],
    "pixels-2": [-26.331, 13.29, -24.675],
}
"""Three projections of the embedding of a fixed image, for each fingerprint."""


@pytest.fixture(params=[GradientEmbedder, PixelEmbedder])
def embedder(request):
    return request.param()


def render_chip(person):
    return render_portrait(person)[44:156, 44:156]


def compute_signature(embedder):
    """The image depends on no other code of the project."""
    y, x = np.mgrid[:112, :112]
    gray = (128 + 60 * np.sin(x * x / 300 + y / 5) + 60 * np.cos(x * y / 200)).astype(np.uint8)
    vector = embedder.embed_faces([cv2.cvtColor(gray, cv2.COLOR_GRAY2BGR)])[0]
    return [
        float(vector @ np.cos(k * np.arange(embedder.spec.dimension) ** 1.5)) for k in (1, 2, 3)
    ]


def test_embeddings_are_pinned_to_the_fingerprint(embedder):
    """On failure, refit the pretrained model or change `PIXEL_SPEC.fingerprint`, and pin again."""
    assert compute_signature(embedder) == pytest.approx(
        EXPECTED_SIGNATURES[embedder.spec.fingerprint], abs=0.02
    )


@pytest.mark.parametrize("shape", [(112, 112), (112, 92), (1, 1), (3, 256), (256, 256)])
@pytest.mark.parametrize("levels", [(0, 1), (255, 256), (0, 256)])
def test_any_image_gives_a_float16_safe_embedding(embedder, shape, levels):
    vectors = embedder.embed_faces(
        [np.random.default_rng(0).integers(*levels, (*shape, 3), np.uint8)]
    )
    assert vectors.shape == (1, embedder.spec.dimension)
    assert vectors.dtype == np.float32
    assert np.abs(vectors.astype(np.float16) - vectors).max() < 0.01


def test_pixel_embedding_is_the_gray_levels():
    gray = np.random.default_rng(0).integers(0, 256, (64, 64), np.uint8)
    vector = PixelEmbedder().embed_faces([cv2.cvtColor(gray, cv2.COLOR_GRAY2BGR)])[0]
    np.testing.assert_allclose(vector, gray.ravel() / 255, atol=1e-6)


@pytest.mark.parametrize(
    ("transform", "min_score"),
    [
        (lambda chip: cv2.flip(chip, 1), 0.9999),
        (lambda chip: chip // 3, 0.97),
        (lambda chip: (chip * np.linspace(0.3, 1, 112)[:, None]).astype(np.uint8), 0.9),
        (lambda chip: cv2.GaussianBlur(chip, (0, 0), 1), 0.85),
    ],
    ids=["mirror", "dim", "side light", "blur"],
)
def test_gradient_embedding_is_robust(transform, min_score):
    original, transformed = embed_and_whiten([render_chip(0), transform(render_chip(0))])
    assert original @ transformed > min_score


def embed_subjects(paths):
    """Return the whitened embedding of each LFW photo's subject, or zeros for a miss."""
    rows = np.zeros((len(paths), len(load_pretrained_model().mean)), np.float32)
    for row, path in zip(rows, paths, strict=True):
        for face in PIPELINE.detect_faces(cv2.imread(str(path))[25:-25, 25:-25]):
            x, y, w, h = face.box
            if abs(complex(x + w / 2 - 100, y + h / 2 - 100)) < 30:
                row[:] = embed_and_whiten([face.chip])[0]
                break
    return rows


def test_gradient_embedding_identifies_real_people(data):
    """With two probes per person, and the pretrained PCA alone."""
    people = sorted(directory.name for directory in (data / "lfw/gallery").iterdir())
    gallery = [embed_subjects(sorted((data / "lfw/gallery" / name).iterdir())) for name in people]
    probes = [embed_subjects(sorted((data / "lfw/probes" / name).iterdir())[:2]) for name in people]
    scores = np.concatenate(probes) @ normalize(np.sum(gallery, axis=1)).T
    assert np.mean(scores.argmax(axis=1) == np.repeat(range(len(people)), 2)) >= 0.87


def test_impostor_tail_holds_for_other_people(data):
    rows = embed_subjects(sorted((data / "lfw/strangers").iterdir())[:150])
    scores = (rows @ rows.T)[np.triu_indices(len(rows), 1)]
    tail = load_pretrained_model().impostor_tail
    assert scores.std() == pytest.approx(tail.std, rel=0.1)
    one_percent = np.interp(0.01, tail.rates[::-1], tail.scores[::-1])
    assert 0.005 < np.mean(scores > one_percent) < 0.02
