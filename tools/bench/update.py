"""Mean CPU time of `StreamingPCA.partial_fit` against that of `IncrementalPCA`.

The two alternate on the same batches, after the same initial batch. `StreamingPCA` computes
`components_` lazily, so its time includes one final read, or one per update where a row says so.
"""

import time
from statistics import mean

import numpy as np
from numpy.typing import DTypeLike, NDArray
from sklearn.decomposition import IncrementalPCA

from stream_pca import StreamingPCA
from tools.bench.timing import BenchmarkConfig, print_speedup

# (n_features, rank, batch_size)
FACE_SHAPES = [(4096, 150, batch_size) for batch_size in (1, 16, 64, 256, 1000)]
OTHER_SHAPES = [
    *[(n_features, 150, size) for n_features in (3000, 16384) for size in (1, 64, 1000)],
    (1000, 150, 1000),
    (500, 50, 5000),
    (50, 10, 20000),
    (100, 100, 1),
    (10, 3, 1),
    (2, 1, 100000),
]
MIN_UPDATES, MAX_UPDATES = 3, 200
TIME_BUDGET_S = 2.0


def time_updates(
    n_features: int, rank: int, batch_size: int, dtype: DTypeLike, read_each_update: bool = False
) -> tuple[float, float, float]:
    """Return the seconds per update of scikit-learn and stream-pca, and the variances' error."""
    rng = np.random.default_rng(0)

    def generate_batch(row_count: int) -> NDArray[np.floating]:
        # The variances decay as 1 / i, similar to those of faces.
        noise = rng.standard_normal((row_count, n_features))
        return (1 + noise / np.sqrt(np.arange(1, n_features + 1))).astype(dtype)

    initial_batch = generate_batch(2 * rank)
    # With float32 the reference would round its first update, which would distort the error.
    reference = IncrementalPCA(rank).partial_fit(initial_batch.astype(np.float64))
    streaming = StreamingPCA(rank).partial_fit(initial_batch)
    reference_s: list[float] = []
    streaming_s: list[float] = []
    while len(streaming_s) < MIN_UPDATES or (
        len(streaming_s) < MAX_UPDATES and sum(reference_s) < TIME_BUDGET_S
    ):
        batch = generate_batch(batch_size)
        for model, durations_s in ((reference, reference_s), (streaming, streaming_s)):
            start_s = time.process_time()
            model.partial_fit(batch)
            assert not read_each_update or len(model.components_)
            durations_s.append(time.process_time() - start_s)
    start_s = time.process_time()
    assert len(streaming.components_)
    streaming_s[-1] += time.process_time() - start_s
    error = np.abs(streaming.explained_variance_ / reference.explained_variance_ - 1).max()
    return mean(reference_s), mean(streaming_s), float(error)


def benchmark_partial_fit(_config: BenchmarkConfig) -> None:
    cases = [(*shape, "float32") for shape in FACE_SHAPES + OTHER_SHAPES]
    cases += [(*shape, "float64") for shape in FACE_SHAPES]
    for n_features, rank, batch_size, dtype in cases:
        reference_s, streaming_s, error = time_updates(n_features, rank, batch_size, dtype)
        assert error < (1e-4 if dtype == "float32" else 1e-8), f"variances differ by {error:.0e}"
        label = f"`partial_fit`, {batch_size:,} x {n_features:,} in {dtype}, k = {rank}"
        print_speedup(label, streaming_s, "scikit-learn", reference_s)
    for size in (1, 48, 900):
        reference_s, streaming_s, _ = time_updates(
            3600, 140, size, "float32", read_each_update=True
        )
        label = f"`partial_fit`, {size} x 3,600 in float32, reading `components_` each time"
        print_speedup(label, streaming_s, "scikit-learn", reference_s)
