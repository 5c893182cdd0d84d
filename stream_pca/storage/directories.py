"""The data directory of a host, and scratch directories for a temporary copy of the store."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from stream_pca.errors import StoreError
from stream_pca.storage.locks import acquire_file_lock

STORE_FILE_NAME = "store.sqlite"

_SCRATCH_PREFIX = ".stream-pca-"
_SCRATCH_LOCK = "scratch"

# `read` returns when the parent writes a line or exits, so this also runs after SIGKILL. A service
# manager sends SIGTERM to every process of the unit.
_WATCHDOG_SCRIPT = """
import os, shutil, signal, sys
for number in signal.Signals:
    if number.name in ("SIGHUP", "SIGINT", "SIGTERM", "SIGBREAK"):
        signal.signal(number, signal.SIG_IGN)
os.write(1, b"\\n")
os.read(0, 1)
shutil.rmtree(sys.argv[1], ignore_errors=True)
"""


def create_private_directory(directory: Path) -> None:
    """Create `directory` with mode 0700. A non-empty directory keeps its mode."""
    directory.mkdir(parents=True, exist_ok=True)
    if not any(directory.iterdir()):
        directory.chmod(0o700)


@contextmanager
def create_scratch_directory(parent: Path) -> Iterator[Path]:
    """Yield a new directory in `parent`. A watchdog process removes it, even after a crash."""
    remove_stale_directories(parent)
    directory = Path(tempfile.mkdtemp(prefix=_SCRATCH_PREFIX, dir=parent))
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, directory, ignore_errors=True)
        watchdog = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _WATCHDOG_SCRIPT, directory],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        stack.callback(watchdog.communicate, b"\n")
        assert watchdog.stdout
        watchdog.stdout.readline()  # The watchdog writes this line once it ignores the signals.
        stack.enter_context(acquire_file_lock(directory, _SCRATCH_LOCK, wait=True))
        yield directory


def remove_stale_directories(parent: Path) -> None:
    """Remove the scratch directories that a power loss left in `parent`. Active ones are locked."""
    for file in list(parent.glob(f"{_SCRATCH_PREFIX}{'?' * 8}/{STORE_FILE_NAME}")):
        with suppress(StoreError):
            with acquire_file_lock(file.parent, _SCRATCH_LOCK, wait=False):
                pass  # Windows cannot delete the lock file while it is open.
            shutil.rmtree(file.parent, ignore_errors=True)
