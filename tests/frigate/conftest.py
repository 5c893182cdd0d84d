import pytest

from tests.frigate.stand_in import FrigateStandIn
from tests.servers import run_http_server


@pytest.fixture
def frigate():
    """A `FrigateStandIn` on its open port, at `frigate.url`."""
    stand_in = FrigateStandIn()
    with run_http_server(stand_in.handle_request) as stand_in.url:
        yield stand_in
        stand_in.is_responding.set()
