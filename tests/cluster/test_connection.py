import re
import socket
import sys
from pathlib import Path

import pytest

from stream_pca.cluster import ClusterError, ClusterTimeouts, connect
from stream_pca.errors import UsageError
from stream_pca.synthetic import render_portrait
from tests.cluster.conftest import start_local_cluster
from tests.scenes import ANA

TIMEOUTS = ClusterTimeouts(connect_s=1.0, worker_restart_s=0.3, initial_poll_s=0.1)


class TouchOnUnpickle:
    """As a task's result, this creates `path` only after the worker has checked for it."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("is_listening", [False, True])
def test_port_without_scheduler_raises_cluster_error(is_listening):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if is_listening:
            server.listen()
        address = f"tcp://127.0.0.1:{server.getsockname()[1]}"
        with pytest.raises(ClusterError, match=address), connect(address, timeouts=TIMEOUTS):
            pass


@pytest.mark.parametrize("address", ["", "127.0.0.1", "nonsense://127.0.0.1", "127.0.0.1:port"])
def test_malformed_address_raises_usage_error(address):
    with pytest.raises(UsageError, match=repr(address)), connect(address, timeouts=TIMEOUTS):
        pass


def test_missing_dask_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(UsageError, match=r"\.\[cluster\]"), connect(""):
        pass


def test_cluster_without_workers_names_the_command_that_starts_one():
    with (
        start_local_cluster(0) as cluster,
        pytest.raises(ClusterError, match=f"dask worker {cluster.scheduler_address}"),
        connect(cluster.scheduler_address, timeouts=TIMEOUTS),
    ):
        pass


@pytest.mark.parametrize("failed_part", ["workers", "scheduler"])
def test_cluster_failure_leaves_the_store_unchanged(enrolled_recognizer, failed_part):
    before = enrolled_recognizer.status()
    with (
        start_local_cluster(1, processes=False, protocol="tcp") as cluster,
        connect(address := cluster.scheduler_address, timeouts=TIMEOUTS) as backend,
    ):
        if failed_part == "scheduler":
            cluster.close()
        else:
            cluster.scale(0)
            cluster.sync(cluster._correct_state)
        with pytest.raises(ClusterError, match=address) as raised:
            enrolled_recognizer.rebuild(features="pixels", cluster=backend)
    assert ("dask worker" in str(raised.value)) == (failed_part == "workers")
    after = enrolled_recognizer.status()
    assert (after.pipeline_config, after.generation) == (before.pipeline_config, before.generation)
    assert enrolled_recognizer.identify(render_portrait(ANA, 1))[0].name == "Ana"
    assert enrolled_recognizer.rebuild().accepted


def test_path_that_is_missing_on_every_host_is_left_to_the_caller(backend, tmp_path):
    assert list(backend.map_items(str, [tmp_path / "a.jpg"])) == [str(tmp_path / "a.jpg")]


def test_path_that_is_missing_only_on_the_worker_raises_cluster_error(backend, tmp_path):
    path = tmp_path / "a.jpg"
    with pytest.raises(ClusterError, match=re.escape(str(path))):
        list(backend.map_items(TouchOnUnpickle, [path]))
