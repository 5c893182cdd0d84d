import gc
import os
import shutil
import time
from tempfile import TemporaryDirectory

import pytest

import stream_pca
from tests.caches import install_caches
from tests.hub import LocalHub, set_hub_endpoint
from tests.scenes import ANA, BEN, render_portraits
from tests.servers import broker, rtsp_server  # noqa: F401 (fixtures for every test)
from tests.shared_files import get_shared_path


def pytest_configure(config):
    """Hide the hub and the user's weights, so that a new store has gradient features.

    This precedes collection, because the hub client reads its variables at import. Subprocesses
    inherit them.
    """
    weights_directory = TemporaryDirectory()
    config.add_cleanup(weights_directory.cleanup)
    os.environ.update(HF_HUB_OFFLINE="1", STREAM_PCA_WEIGHTS=weights_directory.name)


def pytest_collection_finish():
    """Keep the garbage collector from scanning the imported modules again and again."""
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)


@pytest.fixture(scope="session", autouse=True)
def _share_caches():
    with pytest.MonkeyPatch.context() as monkeypatch:
        install_caches(monkeypatch)
        yield


@pytest.fixture(scope="session")
def data():
    """The directory of real faces and video."""
    return get_shared_path("data")


@pytest.fixture(scope="session")
def models():
    """The directory with YuNet and MobileFaceNet."""
    return get_shared_path("models")


@pytest.fixture(autouse=True)
def _isolate_environment(tmp_path, monkeypatch):
    """Keep each test away from the store and the settings of the user who runs it."""
    monkeypatch.setenv("STREAM_PCA_DATA", str(tmp_path / "store"))
    monkeypatch.delenv("STREAM_PCA_CONFIG", raising=False)
    monkeypatch.delenv("STREAM_PCA_TOKEN", raising=False)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A `LocalHub`, which this process and its subprocesses use with an empty weights directory."""
    monkeypatch.setenv("STREAM_PCA_WEIGHTS", str(tmp_path / "weights"))
    with LocalHub(tmp_path / "weights").run_server() as instance:
        set_hub_endpoint(instance.url, monkeypatch)
        yield instance


class ManualClock:
    def __init__(self):
        self.now = time.time()

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    """The clock of `recognizer`. Assign to `clock.now` to change the time."""
    return ManualClock()


def open_recognizer(directory=None, **options):
    settings = stream_pca.Settings(features="gradients")
    return stream_pca.Recognizer(directory, settings=settings, **options)


@pytest.fixture(scope="session")
def enrolled_store_template(tmp_path_factory):
    """A closed store with Ana and Ben. Copying it is much faster than enrolling them."""
    directory = tmp_path_factory.mktemp("enrolled-store")
    with open_recognizer(directory) as instance:
        instance.enroll("Ana", *render_portraits(ANA))
        instance.enroll("Ben", *render_portraits(BEN))
    return directory


@pytest.fixture
def recognizer(request, clock):
    """A `Recognizer` on the command's default store, which `enrolled_recognizer` populates."""
    if "enrolled_recognizer" in request.fixturenames:
        shutil.copytree(
            request.getfixturevalue("enrolled_store_template"), os.environ["STREAM_PCA_DATA"]
        )
    with open_recognizer(clock=clock) as instance:
        yield instance


@pytest.fixture
def enrolled_recognizer(enrolled_store_template, recognizer):
    """`recognizer`, with Ana and Ben enrolled."""
    return recognizer
