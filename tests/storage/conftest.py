import itertools
import shutil
from contextlib import closing

import pytest

from tests.postgres import postgres  # noqa: F401 (a fixture)
from tests.storage.stores import StoreLocation


@pytest.fixture
def create_location(request, tmp_path):
    """A function that returns a new, empty location for the backend "sqlite" or "postgres"."""
    indexes = itertools.count()

    def create_empty_location(backend):
        name = f"store{next(indexes)}"
        server = request.getfixturevalue("postgres") if backend == "postgres" else None
        return StoreLocation(tmp_path / name, server and server.new_database(name))

    return create_empty_location


@pytest.fixture(scope="session")
def sqlite_template(tmp_path_factory):
    """The directory of an empty store."""
    directory = tmp_path_factory.mktemp("template")
    StoreLocation(directory).open_store().close()
    return directory


@pytest.fixture(scope="session")
def postgres_template(postgres, tmp_path_factory):  # noqa: F811
    """The name of a database that contains an empty store."""
    url = postgres.new_database("empty_store")
    StoreLocation(tmp_path_factory.mktemp("template"), url).open_store().close()
    return "empty_store"


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, create_location, tmp_path):
    """Empty or, for a test that uses `store`, a copy of a template, which is quicker to open."""
    if "store" not in request.fixturenames:
        return create_location(request.param)
    template, directory = request.getfixturevalue(f"{request.param}_template"), tmp_path / "copy"
    if request.param == "sqlite":
        return StoreLocation(shutil.copytree(template, directory))
    server = request.getfixturevalue("postgres")
    return StoreLocation(directory, server.new_database("store_copy", template))


@pytest.fixture
def store(location):
    with closing(location.open_store()) as instance:
        yield instance
