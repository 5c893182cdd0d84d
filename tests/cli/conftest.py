import pytest


@pytest.fixture(autouse=True)
def _change_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
