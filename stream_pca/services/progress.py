"""Progress reporting for long operations."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias, TypeVar

T = TypeVar("T")

ProgressCallback: TypeAlias = Callable[[str, float, float], None]
"""Receives the description of a task, the completed amount and the total amount."""


def ignore_progress(description: str, completed: float, total: float) -> None:
    """The default `ProgressCallback`."""


_observer: ContextVar[ProgressCallback] = ContextVar("progress_observer", default=ignore_progress)


@contextmanager
def observe_progress(observer: ProgressCallback) -> Iterator[None]:
    """Report the progress of this thread's operations to `observer` too, until the block ends."""
    reset_token = _observer.set(observer)
    try:
        yield
    finally:
        _observer.reset(reset_token)


def add_progress_observer(progress: ProgressCallback) -> ProgressCallback:
    """Return a callback that reports to `progress`, and to the observer of the calling thread."""

    def report_progress(description: str, completed: float, total: float) -> None:
        progress(description, completed, total)
        _observer.get()(description, completed, total)

    return report_progress


def iterate_with_progress(
    progress: ProgressCallback, description: str, items: Iterable[T], total: int
) -> Iterator[T]:
    """Yield `items`, and report to `progress` how many of `total` have been produced."""
    progress(description, 0, total)
    for completed_count, item in enumerate(items, 1):
        progress(description, completed_count, total)
        yield item
