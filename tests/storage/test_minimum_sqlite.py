"""The storage tests pass on the oldest supported SQLite library, which `.ci/run` installs."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

CACHE_DIRECTORY = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
LIBRARY = CACHE_DIRECTORY / "stream-pca/sqlite-3.34/lib/libsqlite3.so.0"
TEST_PATHS = [
    "repositories",
    "test_migrations.py::test_upgraded_store_has_the_schema_of_a_new_store",
    "test_migrations.py::test_restore_upgrades_a_copy_and_leaves_none",
]

# `_sqlite3` links to the library that is already loaded. Binding is lazy, because the module may
# have been compiled against a newer library, whose additional functions nothing here calls.
RUN_TESTS_SCRIPT = """
import ctypes, os, sys
ctypes.CDLL(sys.argv[1])
sys.setdlopenflags(os.RTLD_LAZY)
import pytest, sqlite3
assert sqlite3.sqlite_version_info[:2] == (3, 34), sqlite3.sqlite_version
sys.exit(pytest.main(sys.argv[2:]))
"""


def test_queries_and_migrations_work_on_sqlite_3_34(pytestconfig, tmp_path):
    if not LIBRARY.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{LIBRARY} is not installed")
    options = ["-xq", "-k", "not postgres", "-p", "no:cacheprovider", f"--basetemp={tmp_path}"]
    paths = [Path(__file__).with_name(name) for name in TEST_PATHS]
    command = [sys.executable, "-c", RUN_TESTS_SCRIPT, LIBRARY, *options, *paths]
    process = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
