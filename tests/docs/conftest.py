import shutil

import pytest

from tests.docs.addresses import LocalServers
from tests.docs.workspace import create_workspace

SECRET_VARIABLES = (
    "DB_PASSWORD DOOR_PASSWORD FRIGATE_PASSWORD HOOK_TOKEN MQTT_PASSWORD NTFY_TOPIC TOKEN"
)


@pytest.fixture(scope="package")
def servers(tmp_path_factory):
    with LocalServers(tmp_path_factory.mktemp("servers")) as instance:
        yield instance


@pytest.fixture(scope="package")
def workspace_template(tmp_path_factory):
    directory = tmp_path_factory.mktemp("workspace")
    create_workspace(directory)
    return directory


@pytest.fixture
def workspace(workspace_template, tmp_path, monkeypatch):
    """The working directory, which holds the examples' files and the default store."""
    shutil.copytree(workspace_template, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(autouse=True)
def _set_variables(monkeypatch):
    for name in SECRET_VARIABLES.split():
        monkeypatch.setenv(name, "example-secret")
    for name in ("no_proxy", "NO_PROXY"):  # for curl and Apprise
        monkeypatch.setenv(name, "*")
