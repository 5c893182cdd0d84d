import pytest

from stream_pca import Daemon
from tests.web.harness import run_web_server


@pytest.fixture
def server(enrolled_recognizer):
    """A `WebServer` on the store in which Ana and Ben are enrolled."""
    with run_web_server(enrolled_recognizer) as instance:
        yield instance


@pytest.fixture
def daemon(recognizer):
    """A running `Daemon` without sources, on an empty store."""
    with Daemon(recognizer, []) as instance:
        yield instance
