"""FAISS indexes that are trained once and tuned to a recall: the peers of `VectorStream`."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from math import isqrt

import faiss
import numpy as np
from numpy.typing import NDArray

K = 10
SAMPLES_PER_LIST = 40
EFFORTS = sorted({round(1.3**exponent) for exponent in range(29)})
REFINE_FACTORS = (4, 12, 40, 120)
MIN_RECALL_GAIN = 0.0005
"""If more probes gain less recall, the refinement factor is the limit."""

Search = Callable[[NDArray[np.float32]], NDArray[np.int64]]


@dataclass(frozen=True)
class Workload:
    """Queries, and the ids of their exact neighbors."""

    queries: NDArray[np.float32]
    neighbors: NDArray[np.int64]

    def measure_recall(self, search: Search) -> float:
        ids = search(self.queries)
        return float((self.neighbors[:, :, None] == ids[:, None]).any(axis=2).mean())

    def time_queries(self, search: Search, budget_s: float = 0.1) -> float:
        """Return the mean processor time of single queries, over at least ten."""
        search(self.queries[-1:])
        start_s = time.process_time()
        for count, query in enumerate(self.queries[:, None], 1):
            search(query)
            if count % 10 == 0 and time.process_time() - start_s > budget_s:
                break
        return (time.process_time() - start_s) / count


def list_peer_names(row_count: int, dimension: int, *, include_graph: bool) -> list[str]:
    """Return the `index_factory` strings to compare with."""
    list_counts = [factor * isqrt(row_count) for factor in ((1, 3) if include_graph else (1,))]
    names = [f"IVF{list_count},Flat" for list_count in list_counts]
    names.append(f"IVF{list_counts[-1]},PQ{dimension // 4}x4fsr,RFlat")
    return [*names, "HNSW32"] if include_graph else names


def split_batches(vectors: NDArray[np.float32]) -> list[NDArray[np.float32]]:
    """Split a stream into batches of 1,000 rows, or of 10,000 from half a million rows on."""
    batch_size = 1000 if len(vectors) < 500_000 else 10_000
    return np.split(vectors, range(batch_size, len(vectors), batch_size))


class Peer:
    """An index that is trained on the first vectors of the stream, and then only added to."""

    def __init__(self, name: str, vectors: NDArray[np.float32]) -> None:
        self.name, start_s = name, time.process_time()
        self.index = faiss.index_factory(vectors.shape[1], name, faiss.METRIC_INNER_PRODUCT)
        if inverted_file := faiss.try_extract_index_ivf(self.index):
            inverted_file.cp.min_points_per_centroid = 1
            self.index.train(vectors[: SAMPLES_PER_LIST * inverted_file.nlist])
        self.add_batches(vectors)
        self.build_s = time.process_time() - start_s

    def add_batches(self, vectors: NDArray[np.float32]) -> None:
        for batch in split_batches(vectors):
            self.index.add(batch)

    def tune_search(self, workload: Workload, recall: float) -> Search | None:
        """Return the fastest setting that reaches `recall` on the very queries that are timed."""
        searches = []
        for factor in REFINE_FACTORS if "RFlat" in self.name else (1,):
            previous = -1.0
            for effort in EFFORTS:
                search = self._create_search(effort, factor)
                if (measured := workload.measure_recall(search)) >= recall:
                    searches.append(search)
                    break
                if "RFlat" in self.name and effort > 8 and measured - previous < MIN_RECALL_GAIN:
                    break
                previous = measured
        return min(searches, key=workload.time_queries, default=None)

    def _create_search(self, effort: int, refine_factor: int) -> Search:
        if "HNSW" in self.name:
            parameters = faiss.SearchParametersHNSW(efSearch=effort)
        else:
            parameters = faiss.SearchParametersIVF(nprobe=effort)
        if "RFlat" in self.name:
            parameters = faiss.IndexRefineSearchParameters(
                k_factor=refine_factor, base_index_params=parameters
            )
        return lambda queries: self.index.search(queries, K, params=parameters)[1]
