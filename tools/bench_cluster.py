"""Time `learn` and a refit in one process, on one Dask worker, and on two.

    python tools/bench_cluster.py [--photos N] [--faces N]

`learn` ingests synthetic photos into a new store. The refit uses random rows with the dimension of
the gradient embedder, in the batch size of a rebuild. Each worker is a warmed-up, single-threaded
process on 127.0.0.1. The client and the scheduler share the same cores. Times are wall-clock.
"""

import argparse
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from distributed import LocalCluster
from threadpoolctl import threadpool_limits

from stream_pca import Recognizer, Settings
from stream_pca.cluster import connect
from stream_pca.pretrained import load_pretrained_model
from stream_pca.services.compute import ComputeBackend, LocalBackend, TrainingBatch
from stream_pca.services.model.fitting import SubspaceFitter
from stream_pca.subspace import Subspace
from stream_pca.synthetic import render_portrait

WARM_UP_PHOTO_COUNT = 12


@contextmanager
def start_backend(worker_count: int) -> Iterator[ComputeBackend]:
    if not worker_count:
        yield LocalBackend()
        return
    with (
        LocalCluster(
            n_workers=worker_count,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            env={"OPENCV_FOR_THREADS_NUM": "1"},
        ) as cluster,
        connect(cluster.scheduler_address) as backend,
    ):
        yield backend


def time_learning(backend: ComputeBackend, photos: list[Path]) -> str:
    with (
        TemporaryDirectory() as directory,
        Recognizer(directory, features="gradients") as recognizer,
    ):
        recognizer.learn(*photos[:WARM_UP_PHOTO_COUNT], cluster=backend)
        start_s = time.perf_counter()
        result = recognizer.learn(*photos[WARM_UP_PHOTO_COUNT:], cluster=backend)
        return f"{time.perf_counter() - start_s:.1f} | {result.added}"


def time_refit(backend: ComputeBackend, batches: list[TrainingBatch]) -> str:
    rank, half_life = Settings().learning.components, Settings().learning.half_life
    empty = Subspace.create_empty(batches[0].embeddings.shape[1])
    start_s = time.perf_counter()
    subspace = backend.fit_subspace(empty, batches, rank=rank, half_life=half_life)
    explained = subspace.variances.sum() / subspace.total_variance
    return f"{time.perf_counter() - start_s:.1f} | {subspace.n_samples} | {explained:.4f}"


def generate_batches(face_count: int) -> list[TrainingBatch]:
    """Return random batches whose variances decay as 1 / i, similar to those of faces."""
    rng, dimension = np.random.default_rng(0), len(load_pretrained_model().mean)
    stds, size = np.arange(1, dimension + 1, dtype=np.float32) ** -0.5, SubspaceFitter.batch_size
    return [
        TrainingBatch(
            rng.standard_normal((n, dimension), np.float32) * stds, [1.0] * n, [*range(n)]
        )
        for n in (min(size, face_count - start) for start in range(0, face_count, size))
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description="Time one Dask worker against two.")
    parser.add_argument("--photos", type=int, default=300, help="to learn from (default 300)")
    parser.add_argument("--faces", type=int, default=9216, help="to refit on (default 9216)")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    with TemporaryDirectory() as directory, threadpool_limits(1):
        photos = [Path(directory, f"{i}.jpg") for i in range(WARM_UP_PHOTO_COUNT + options.photos)]
        for person, photo in enumerate(photos):
            cv2.imwrite(str(photo), render_portrait(person, 0))
        batches = generate_batches(options.faces)
        print("| Where | learn, s | Faces found | Refit, s | Samples | Explained variance |")
        print("|---|---|---|---|---|---|")
        for worker_count, label in enumerate(("One process", "One worker", "Two workers")):
            with start_backend(worker_count) as backend:
                cells = label, time_learning(backend, photos), time_refit(backend, batches)
                print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
