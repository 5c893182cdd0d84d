import pytest

from stream_pca.cluster import connect

distributed = pytest.importorskip("distributed")


def start_local_cluster(worker_count, **options):
    return distributed.LocalCluster(
        n_workers=worker_count,
        threads_per_worker=1,
        host="127.0.0.1",
        scheduler_port=0,
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        **options,
    )


@pytest.fixture(scope="package")
def scheduler_address():
    """The address of a cluster with two worker processes."""
    with start_local_cluster(2) as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def backend(scheduler_address):
    with connect(scheduler_address) as dask_backend:
        yield dask_backend
