"""A temporary limit on the threads of the BLAS libraries."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock
from typing import Any

_lock, _active_limit, _block_count = Lock(), ExitStack(), 0


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Run BLAS on one thread in the whole process, until the last of the overlapping blocks ends.

    NumPy and SciPy each bundle an OpenBLAS whose idle threads spin. With their default thread
    counts, a series of small operations is several times as slow if the cores are busy.
    """
    global _block_count
    with _lock:
        if not _block_count:
            _active_limit.enter_context(_find_thread_pools().limit(limits=1))
        _block_count += 1
    try:
        yield
    finally:
        with _lock:
            _block_count -= 1
            if not _block_count:
                _active_limit.close()


@cache
def _find_thread_pools() -> Any:
    """Exclude OpenMP builds, such as that of FAISS, because their limit is per thread."""
    import scipy.linalg  # noqa: F401 (only loaded libraries are found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(threading_layer="pthreads")
