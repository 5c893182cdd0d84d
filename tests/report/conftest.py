import numpy as np
import pytest

from stream_pca import Recognizer
from tests.report.sections import render_sections_by_id


@pytest.fixture(scope="package")
def patterns():
    """The three planted components, strongest first."""
    x, y = np.meshgrid(*[np.linspace(0, 2 * np.pi, 64)] * 2)
    return np.array([30 * np.sin(x), 15 * np.cos(2 * y), 8 * np.sin(3 * x + y)])


@pytest.fixture(scope="package")
def inspection(patterns, tmp_path_factory):
    """A pixel store of 240 images in 16 classes. Each is a mixture of `patterns` plus noise."""
    rng = np.random.default_rng(0)
    images = 128 + np.tensordot(rng.uniform(-1.5, 1.5, (240, 3)), patterns, 1)
    images = (images + rng.normal(0, 5, images.shape)).astype(np.uint8)
    directory = tmp_path_factory.mktemp("textures")
    with Recognizer(directory, features="pixels", cropped=True) as recognizer:
        for index, batch in enumerate(np.split(images, 16)):
            recognizer.enroll(f"class {index}", *batch)
        recognizer.rebuild()
        return recognizer.inspect()


@pytest.fixture(scope="package")
def sections(inspection):
    return render_sections_by_id(inspection)
