import numpy as np

from stream_pca.vectors.drift.knn_detector import KnnResidualDetector


def test_batch_size_does_not_affect_the_result():
    whole, batched = KnnResidualDetector.create_empty(50), KnnResidualDetector.create_empty(50)
    vectors = np.random.default_rng(0).standard_normal((400, 50), np.float32)
    whole.update_statistics(vectors[:300])
    for batch in np.array_split(vectors[:300], 47):
        batched.update_statistics(batch)
    expected = whole.update_statistics(vectors[300:])
    assert (expected.drifting, bool(expected.threshold_ratios)) == (False, True)
    assert batched.update_statistics(vectors[300:]) == expected
