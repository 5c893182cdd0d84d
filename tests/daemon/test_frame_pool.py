from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from threading import Event
from types import SimpleNamespace

import pytest

from stream_pca.daemon import frame_pool
from stream_pca.daemon.frame_pool import URGENCY_ADVANCE_S, FramePool
from tests.servers import wait_until


def test_urgent_task_overtakes_only_the_recent_tasks(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 0.0)
    monkeypatch.setattr(frame_pool, "time", clock)
    order, started, released = [], Event(), Event()
    submissions = [("old", 0, False), ("recent", 2, False), ("urgent", 2.5, True)]
    submissions += [("also urgent", 2.5, True), ("last", 2.5, False)]
    with closing(FramePool(thread_count=1)) as pool, ThreadPoolExecutor(6) as sources:
        sources.submit(pool.run_task, lambda: (started.set(), released.wait(20)))
        assert started.wait(20)
        for count, (name, advances, is_urgent) in enumerate(submissions, 1):
            clock.monotonic = partial(float, advances * URGENCY_ADVANCE_S)
            sources.submit(pool.run_task, partial(order.append, name), is_urgent=is_urgent)
            wait_until(lambda count=count: pool._tasks.qsize() == count)
        released.set()
    assert order == ["old", "urgent", "also urgent", "recent", "last"]


def test_exception_reaches_its_caller_and_the_pool_continues():
    results = []
    with closing(FramePool(thread_count=1)) as pool:
        with pytest.raises(ZeroDivisionError):
            pool.run_task(lambda: 1 / 0)
        pool.run_task(partial(results.append, "next"))
    assert results == ["next"]
