import re

import numpy as np
import pytest

from stream_pca import Recognizer
from stream_pca.report import write_report
from stream_pca.services.inspection import MAX_PERSON_COUNT
from tests.report.sections import FAIL_ON_WARNINGS, render_sections_by_id
from tests.scenes import ANA, BEN, render_portraits

pytestmark = FAIL_ON_WARNINGS


@pytest.mark.parametrize("features", ["gradients", "pixels"])
def test_store_with_zero_one_and_two_faces(tmp_path, features):
    with Recognizer(features=features) as recognizer:
        write_report(recognizer, tmp_path / "empty.html")
        assert "Nobody is enrolled yet" in (tmp_path / "empty.html").read_text()
        for person in (ANA, BEN):
            recognizer.enroll(str(person), *render_portraits(person, [0]))
            recognizer.rebuild()
            sections = render_sections_by_id(recognizer.inspect(), dark=True)
            assert sections["eigenfaces"].images
            captions = " ".join(section.caption for section in sections.values())
            assert not re.search(r"\b(nan|inf|None)\b", captions)
        assert ("built-in" in sections["history"].caption) == (features == "gradients")


def test_store_with_zero_variance():
    with Recognizer(features="pixels", cropped=True) as recognizer:
        recognizer.learn(*(np.full((height, 20), 90, np.uint8) for height in range(20, 60)))
        assert "no components" in render_sections_by_id(recognizer.inspect())["scree"].caption


def test_gallery_caption_counts_the_omitted_people(sections):
    assert f"{MAX_PERSON_COUNT} of 16 people" in sections["gallery"].caption
