"""An object pool for OpenCV detectors, which keep state during a call."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from queue import Empty, SimpleQueue
from typing import Generic, TypeVar

T = TypeVar("T")


class ObjectPool(Generic[T]):
    """Gives each concurrent caller its own instance, created by `factory` on demand."""

    def __init__(self, factory: Callable[[], T]) -> None:
        self._factory = factory
        self._idle: SimpleQueue[T] = SimpleQueue()

    @contextmanager
    def acquire_instance(self) -> Iterator[T]:
        """Yield an instance for exclusive use. It is discarded if the block raises."""
        try:
            instance = self._idle.get_nowait()
        except Empty:
            instance = self._factory()
        yield instance
        self._idle.put(instance)
