"""The degree of parallelism that is available to this process."""

import os
import sys


def count_usable_cores() -> int:
    """Return the number of cores in the process's CPU affinity mask, where there is one."""
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
