import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from stream_pca.report import spectra
from stream_pca.report.figures import LIGHT_THEME
from stream_pca.subspace import spectrum
from tests.report.sections import FAIL_ON_WARNINGS

pytestmark = FAIL_ON_WARNINGS


def test_captions_report_the_planted_rank(inspection, sections):
    assert "the 3 in blue" in sections["scree"].caption
    expected_rank = spectrum.components_for(inspection.subspace, 0.95)
    assert f"takes {expected_rank} " in sections["cumulative"].caption
    assert "3 components lie clearly beyond" in sections["noise"].caption


def test_noise_edge_and_permutation_test_use_the_sample_and_not_the_model(inspection):
    noise = np.random.default_rng(1).standard_normal((100, 400)).astype(np.float32)
    *_, section = spectra.render_sections(replace(inspection, embeddings=noise), LIGHT_THEME)
    assert f"end at {spectrum.noise_edge(noise).edge:.3g}; 0 components" in section.caption
    assert "leaves 0 above chance" in section.caption


def test_rendering_is_thread_safe(inspection):
    small_inspection = replace(inspection, embeddings=inspection.embeddings[:40])

    def render_svgs(_):
        sections = spectra.render_sections(small_inspection, LIGHT_THEME)
        # The ids of clip paths and markers are random.
        return [re.sub(rb"\b[mp][0-9a-f]{10}\b", b"", each.images[0].data) for each in sections]

    with ThreadPoolExecutor(3) as executor:
        assert list(executor.map(render_svgs, range(3))) == [render_svgs(0)] * 3
