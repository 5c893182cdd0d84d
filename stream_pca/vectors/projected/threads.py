"""The thread count of FAISS."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def limit_faiss_threads() -> Iterator[None]:
    """Run FAISS in the calling thread only. The OpenMP setting is per thread.

    On a busy machine, an OpenMP barrier costs a hundred times as much as a query.
    """
    import faiss

    thread_count = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        yield
    finally:
        faiss.omp_set_num_threads(thread_count)
