import numpy as np

from stream_pca import Recognizer
from tests.onnx_graphs import write_tiny_embedder
from tests.report.sections import (
    FAIL_ON_WARNINGS,
    correlate_images,
    extract_rasters,
    render_sections_by_id,
)
from tests.scenes import ANA, BEN, render_portraits

pytestmark = FAIL_ON_WARNINGS


def test_eigenimages_are_the_planted_patterns(sections, patterns):
    mean, *components = extract_rasters(sections["eigenfaces"].images[0])
    assert len(components) == 15
    assert abs(mean.mean() - 128) < 2
    for component, pattern in zip(components, patterns, strict=False):
        assert abs(correlate_images(component, pattern)) > 0.95


def test_reconstruction_converges_to_the_original(sections):
    images = sections["rebuilt"].images
    assert [int(image.label.split()[0]) for image in images] == [1, 5, 10, 25, 50, 100, 200]
    correlations = [correlate_images(*extract_rasters(image)[:2]) for image in images]
    assert correlations == sorted(correlations)
    assert correlations[-1] > 0.99


def test_neural_store_gets_eigenfaces_of_its_pixels(tmp_path):
    with Recognizer(cropped=True, embedder=write_tiny_embedder(tmp_path)) as recognizer:
        recognizer.enroll("Ana", *render_portraits(ANA), *render_portraits(BEN))
        recognizer.rebuild()
        sections = render_sections_by_id(recognizer.inspect())
    assert len(extract_rasters(sections["eigenfaces"].images[0])) == 6
    assert sections["gallery"].images


def test_eigenimages_of_real_images_match_the_svd(data):
    cats = np.load(data / "cats.npy").reshape(-1, 64, 64)
    cats = (cats * (255 / cats.max())).astype(np.uint8)
    with Recognizer(cropped=True) as recognizer:
        recognizer.learn(*cats)
        sections = render_sections_by_id(recognizer.inspect())
    mean, first_component, *_ = extract_rasters(sections["eigenfaces"].images[0])
    centered = cats.reshape(len(cats), -1) - cats.mean(axis=0).ravel()
    expected_component = np.linalg.svd(centered, full_matrices=False)[2][0].reshape(64, 64)
    assert correlate_images(mean, cats.mean(axis=0)) > 0.98
    assert abs(correlate_images(first_component, expected_component)) > 0.95
