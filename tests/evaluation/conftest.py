import pytest

from stream_pca.synthetic import render_portrait
from tests.scenes import save_image

PHOTO_COUNTS = (4, 4, 3, 2, 1, 1)


@pytest.fixture(scope="package")
def dataset_directory(tmp_path_factory):
    """One subdirectory for each of `PHOTO_COUNTS`."""
    directory = tmp_path_factory.mktemp("people")
    for person, photo_count in enumerate(PHOTO_COUNTS, 1):
        for shot in range(photo_count):
            save_image(directory / f"person {person}/{shot}.jpg", render_portrait(person, shot))
    return directory
