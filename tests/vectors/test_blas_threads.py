import numpy as np
import pytest
import scipy.linalg  # noqa: F401 (loads the second BLAS library)
from threadpoolctl import ThreadpoolController

from stream_pca import VectorStream
from stream_pca.errors import UsageError
from stream_pca.vectors.blas_threads import limit_blas_threads


@pytest.fixture
def pools():
    """The BLAS libraries, with two threads each."""
    pools = ThreadpoolController().select(threading_layer="pthreads")
    with pools.limit(limits=2):
        yield pools


def get_thread_counts(pools):
    return {pool["num_threads"] for pool in pools.info()}


def test_limit_lasts_until_the_last_overlapping_block_ends(pools):
    first_block = limit_blas_threads()
    first_block.__enter__()
    with limit_blas_threads():
        first_block.__exit__(None, None, None)
        assert get_thread_counts(pools) == {1}
    assert get_thread_counts(pools) == {2}


def test_stream_limits_the_threads_only_during_a_change_even_if_it_fails(pools):
    thread_counts = set()

    class ObservedRows:
        def __array__(self, dtype=None, copy=None):
            thread_counts.update(get_thread_counts(pools))
            return np.ones((2, 4), np.float32)

    with pytest.raises(UsageError):
        VectorStream().partial_fit(ObservedRows()).add_vectors([1], ObservedRows())
    assert (thread_counts, get_thread_counts(pools)) == ({1}, {2})
