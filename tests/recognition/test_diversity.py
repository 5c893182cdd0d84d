import numpy as np
import pytest

from stream_pca.recognition.diversity import select_diverse_samples
from stream_pca.records.gallery import FaceSample

# Two near-duplicates of high quality, and two distinct samples of lower quality.
SAMPLES = [
    FaceSample(b"group", np.float32(embedding), "test", b"", quality, True)
    for embedding, quality in [
        ([0, 1, 0], 0.5),
        ([1, 0, 0], 0.9),
        ([1, 0.01, 0], 0.8),
        ([0, 0, 1], 0.4),
    ]
]


@pytest.mark.parametrize(
    ("count", "expected_indices"), [(1, [1]), (2, [0, 1]), (3, [0, 1, 3]), (9, [0, 1, 2, 3])]
)
def test_the_best_sample_is_selected_first_and_its_duplicate_last(count, expected_indices):
    assert select_diverse_samples(SAMPLES, count) == [SAMPLES[i] for i in expected_indices]
