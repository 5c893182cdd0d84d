"""A small tmpfs that a test can fill to 0 bytes free."""

import errno
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

DISK_SIZE_MB = 64


class SmallDisk:
    """`path` is a directory on the file system, owned by the current user."""

    def __init__(self, path):
        self.path = path
        self._filler = path / "filler"

    def fill(self):
        """Use every free byte. A repeated call uses the space that was freed since."""
        with self._filler.open("ab", buffering=0) as filler:
            try:
                while True:
                    filler.write(bytes(1 << 20))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise
        assert shutil.disk_usage(self.path).free == 0

    def free(self):
        """Release the space that `fill` allocated."""
        self._filler.unlink()


@pytest.fixture
def small_disk():
    """An empty `SmallDisk`. Mounting needs root; without it the test skips, or fails in CI."""
    with tempfile.TemporaryDirectory(prefix="stream-pca-disk-") as mount_point:
        options = f"size={DISK_SIZE_MB}m,mode=0700"
        command = ["mount", "-t", "tmpfs", "-o", options, "tmpfs", mount_point]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode:
            reason = f"cannot mount a tmpfs: {result.stderr.strip()}"
            (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
        try:
            yield SmallDisk(Path(mount_point))
        finally:
            subprocess.run(["umount", "--lazy", mount_point], check=True)
