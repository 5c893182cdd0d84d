"""`VectorStream` against FAISS: single queries, building, and a shift of the distribution.

Each index receives the stream in batches. The shift then appends half as many vectors again, under
a random rotation, and rotates the queries likewise. All times are processor time.
"""

import copy
import time
from statistics import median

import faiss
import numpy as np
from numpy.typing import NDArray

from stream_pca.vectors.stream import VectorStream
from tools.bench.faiss_peers import K, Peer, Search, Workload, list_peer_names, split_batches
from tools.bench.timing import BenchmarkConfig, print_row, print_speedup

DIMENSION, TOPIC_COUNT, QUERY_COUNT = 384, 1000, 350
MIN_RECALL, ROUND_COUNT = 0.95, 3


def benchmark_vector_stream(config: BenchmarkConfig) -> None:
    compare_indexes("100,000 topics", generate_vectors(100_000), include_graph=True)
    if config.embeddings:
        compare_indexes("Text", np.load(config.embeddings), include_graph=True)


def benchmark_unclustered_vectors(_config: BenchmarkConfig) -> None:
    for label, exponent in (("100,000 unclustered", 1.0), ("100,000 isotropic", 0.0)):
        queries, vectors = np.split(generate_vectors(100_000, exponent, 0.0), [QUERY_COUNT])
        stream = VectorStream()
        add_batches(stream, vectors)
        compare_with_flat(label, create_search(stream), queries, [vectors])


def benchmark_million_vectors(_config: BenchmarkConfig) -> None:
    compare_indexes("1,000,000 topics", generate_vectors(1_000_000), include_graph=False)


def generate_vectors(
    count: int, exponent: float = 0.5, topic_scale: float = 1.0
) -> NDArray[np.float32]:
    """Return `QUERY_COUNT + count` unit vectors: a Gaussian topic center plus Gaussian noise.

    In a random basis, the variance of both terms along axis i is i ** -exponent. By default the
    centers have half of the variance, and 95% of it takes about 350 of the 384 components.
    """
    rng = np.random.default_rng(0)
    scales = np.arange(1, DIMENSION + 1, dtype=np.float32) ** (-exponent / 2)
    mixing = scales[:, None] * generate_rotation(DIMENSION, seed=1)
    centers = topic_scale * rng.standard_normal((TOPIC_COUNT, DIMENSION), np.float32)
    vectors = rng.standard_normal((QUERY_COUNT + count, DIMENSION), np.float32)
    for block in np.array_split(vectors, 100):
        block[:] = (block + centers[rng.integers(TOPIC_COUNT, size=len(block))]) @ mixing
    faiss.normalize_L2(vectors)
    return vectors


def generate_rotation(dimension: int, seed: int) -> NDArray[np.float32]:
    gaussian = np.random.default_rng(seed).standard_normal((dimension, dimension))
    return np.linalg.qr(gaussian).Q.astype(np.float32)


def compare_indexes(label: str, data: NDArray[np.float32], *, include_graph: bool) -> None:
    queries, vectors = np.split(data, [QUERY_COUNT])
    rotation = generate_rotation(data.shape[1], seed=2)
    shifted_vectors = vectors[: len(vectors) // 2] @ rotation
    stream = VectorStream()
    build_s = add_batches(stream, vectors)
    search = create_search(copy.copy(stream))  # The copy keeps this version of the index.
    workload = compare_with_flat(label, search, queries, [vectors])
    shift_s, shifted_search = add_batches(stream, shifted_vectors), create_search(stream)
    shifted_label, blocks = f"{label}, shifted", [vectors, shifted_vectors]
    shifted_workload = compare_with_flat(shifted_label, shifted_search, queries @ rotation, blocks)
    print_row(f"{shifted_label}: adding", f"{shift_s:.3g} s")

    for name in list_peer_names(*vectors.shape, include_graph=include_graph):
        peer = Peer(name, vectors)
        print_speedup(f"{label}: building", build_s, name, peer.build_s)
        same_recall_search = peer.tune_search(workload, workload.measure_recall(search))
        compare_queries(label, workload, search, f"{name} at our recall", same_recall_search)
        tuned_search = peer.tune_search(workload, MIN_RECALL)
        compare_queries(label, workload, search, f"{name} at {MIN_RECALL}", tuned_search)
        if "IVF" in name:  # A graph has no training that could become stale.
            peer.add_batches(shifted_vectors)
            compare_queries(shifted_label, shifted_workload, shifted_search, name, tuned_search)
        del peer, same_recall_search, tuned_search  # One peer in memory at a time.


def add_batches(stream: VectorStream, vectors: NDArray[np.float32]) -> float:
    """Add `vectors` under consecutive ids, and return the processor time."""
    start_s = time.process_time()
    for batch in split_batches(vectors):
        stream.add_vectors(len(stream) + np.arange(len(batch)), batch)
    return time.process_time() - start_s


def create_search(stream: VectorStream) -> Search:
    return lambda queries: stream.search_neighbors(queries, K)[1]


def compare_with_flat(
    label: str, search: Search, queries: NDArray[np.float32], blocks: list[NDArray[np.float32]]
) -> Workload:
    flat = faiss.IndexFlatIP(queries.shape[1])
    for block in blocks:
        flat.add(block)
    workload = Workload(queries, flat.search(queries, K)[1])
    durations_s = time_interleaved(workload, search, lambda query: flat.search(query, K)[1])
    recall = workload.measure_recall(search)
    print_speedup(f"{label}: query, recall {recall:.3f}", durations_s[0], "Flat", durations_s[1])
    return workload


def compare_queries(
    label: str, workload: Workload, search: Search, peer_label: str, peer_search: Search | None
) -> None:
    if peer_search is None:
        print_row(f"{label}: query", "", peer_label, "recall not reached")
        return
    duration_s, peer_s = time_interleaved(workload, search, peer_search)
    peer_label += f", recall {workload.measure_recall(peer_search):.3f}"
    print_speedup(f"{label}: query", duration_s, peer_label, peer_s)


def time_interleaved(workload: Workload, *searches: Search) -> list[float]:
    rounds = [[workload.time_queries(search) for search in searches] for _ in range(ROUND_COUNT)]
    return [median(durations_s) for durations_s in zip(*rounds, strict=True)]
