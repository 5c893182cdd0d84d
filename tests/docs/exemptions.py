"""The commands and files in the manual that the tests validate, but never execute or load."""

REASON_BY_COMMAND_PREFIX = {
    "python3 -m venv ": "installs packages",
    "pip install ": "installs packages",
    "make test": "runs this suite",
    "make lint": "runs in CI",
    ".ci/run": "runs this suite",
    "useradd ": "changes the system",
    "install -": "changes the system",
    "cp config/stream-pca.service ": "needs systemd",
    "sudo -u ": "needs a system user",
    "docker compose ": "needs Docker",
    "dask scheduler ": "needs a cluster of hosts; the tests use a local one",
    "dask worker ": "needs a cluster of hosts; the tests use a local one",
    "stream-pca demo --serve": "opens a browser; tests/demo runs it",
    ".venv/bin/pytest ": "is part of this suite",
    "python tools/accuracy.py ": "needs real faces",
    "python -m tools.bench": "is a benchmark",
    "python -m tools.drift_trials ": "is a benchmark",
    "python -m tools.make_reference": "writes to the repository; test_reference.py calls it",
    "python -m tools.make_screenshots": "writes to the repository",
}

FOREIGN_YAML_FILES = {"prometheus.yml", "configuration.yaml"}
"""The files of Prometheus and Home Assistant. Every other YAML block holds settings."""


def is_exempt(command):
    return command.startswith(tuple(REASON_BY_COMMAND_PREFIX))
