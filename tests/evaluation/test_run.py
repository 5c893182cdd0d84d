import numpy as np

from stream_pca import Recognizer, Settings
from stream_pca.evaluation.run import EvaluationRun
from stream_pca.evaluation.split import Diagnostics, load_dataset, split_dataset


def test_fitted_snapshot_equals_a_store_with_that_rank(dataset_directory, tmp_path):
    (split,) = split_dataset(load_dataset(dataset_directory, Diagnostics()), 0)
    settings = Settings(learning={"components": 4})
    with Recognizer(tmp_path / "a") as default, Recognizer(tmp_path / "b", settings) as low_rank:
        actual = EvaluationRun(default, split, Diagnostics()).fit_snapshot(4)
        expected = EvaluationRun(low_rank, split, Diagnostics()).snapshot
    np.testing.assert_allclose(actual.subspace.variances, expected.subspace.variances, rtol=1e-4)
