"""The threads that process the frames of all live sources."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import count
from queue import PriorityQueue

URGENCY_ADVANCE_S = 1.0
"""An urgent task overtakes those that were submitted up to this long before it. The bound keeps
the other sources from starving."""


class FramePool:
    """Runs tasks on `thread_count` threads, in order of submission and urgency. Thread-safe.

    With one thread per source, the sources would compete for the cores, and every frame would be
    stale before its decision.
    """

    def __init__(self, thread_count: int) -> None:
        self._executor = ThreadPoolExecutor(thread_count, "frames")
        self._tasks = PriorityQueue[tuple[float, int, Callable[[], None], Future[None]]]()
        self._sequence_numbers = count()

    def run_task(self, task: Callable[[], None], *, is_urgent: bool = False) -> None:
        """Block until `task` has run, and raise its exception if it has one."""
        rank_s, future = time.monotonic() - is_urgent * URGENCY_ADVANCE_S, Future[None]()
        self._tasks.put((rank_s, next(self._sequence_numbers), task, future))
        self._executor.submit(self._run_first_task)
        future.result()

    def close(self) -> None:
        """Release the threads once the submitted tasks have run."""
        self._executor.shutdown(wait=False)

    def _run_first_task(self) -> None:
        *_, task, future = self._tasks.get_nowait()
        try:
            task()
        except BaseException as error:
            future.set_exception(error)
        else:
            future.set_result(None)
