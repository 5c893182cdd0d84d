from dataclasses import replace

import numpy as np

from stream_pca.records.drift import DriftWindow, EmbeddingSpectrum, SourceDrift
from stream_pca.report import source_drift
from stream_pca.report.figures import LIGHT_THEME
from tests.report.sections import FAIL_ON_WARNINGS, extract_rasters

pytestmark = FAIL_ON_WARNINGS


def test_every_source_is_plotted_listed_or_counted(inspection):
    stable = (DriftWindow(0, {"blur": 0.4, "grain": 0.2}, False),)
    drifting = (*stable, DriftWindow(1, {"blur": 2.0, "grain": 0.2}, True))
    spectrum = EmbeddingSpectrum(0.61, 0.73, 0.0125, 9, 2)
    sources = (
        SourceDrift("$^문", True, 100, 100, "Check the focus.", "blurrier", 1.0, history=drifting),
        SourceDrift("hall", False, 100, 100, None, history=stable, embedding=spectrum),
        SourceDrift("attic", False, 100, 100, None),
        *(SourceDrift(f"new {index}", None, 7, 500, None) for index in range(100)),
    )
    changes = {"$^문": np.full((56, 56), np.log(1.3), np.float32), "hall": None}
    drift = replace(inspection.drift, sources=sources)
    inspection = replace(inspection, drift=drift, illumination_changes=changes)
    door, hall, others = source_drift.render_sections(inspection, LIGHT_THEME)
    assert door.title == "Drift at $^문: blurrier"
    assert "up to 30%" in door.caption and door.caption.endswith("Check the focus.")
    assert [len(extract_rasters(section.images[0])) for section in (door, hall)] == [1, 0]
    assert "highest is at 40%" in hall.caption
    assert all(text in hall.caption for text in ("61%", "73%", "0.0125", "9 components, 2 new"))
    assert others.caption.startswith("attic is steady. new 0 is learning what is normal (7 of 500")
    assert others.caption.endswith("61 more.")
