"""The serialization of a task for a worker, and its execution there."""

import io
import os
import pickle
import socket
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, Generic, TypeVar

from stream_pca.errors import UsageError

ItemT = TypeVar("ItemT")
ResultT = TypeVar("ResultT")


@dataclass(frozen=True)
class TaskResult(Generic[ResultT]):
    """A worker's results for the items of one task."""

    values: list[ResultT]
    duration_s: float
    host: str
    missing_paths: list[str]
    """The task's paths that do not exist on `host`."""


@dataclass(frozen=True)
class SerializedTask(Generic[ResultT]):
    """A function with its items. The scheduler unpickles every task, so `payload` is kept as
    opaque bytes; otherwise the scheduler would load the networks too."""

    payload: bytes
    paths: list[str]
    package_version: str


def serialize_task(
    function: Callable[[ItemT], ResultT], items: Sequence[ItemT]
) -> SerializedTask[ResultT]:
    """Pickle `function` and `items`, with every `Path` in them made absolute."""
    buffer = io.BytesIO()
    pickler = _AbsolutePathPickler(buffer)
    pickler.dump((function, items))
    return SerializedTask(buffer.getvalue(), pickler.paths, _get_package_version())


def run_task(task: SerializedTask[ResultT]) -> TaskResult[ResultT]:
    """Run `task` on a worker. Raises `UsageError` if the package versions differ."""
    host = socket.gethostname()
    if task.package_version != _get_package_version():
        raise UsageError(
            f"the worker on {host} has stream-pca {_get_package_version()}, "
            f"expected {task.package_version}"
        )
    function, items = pickle.loads(task.payload)
    start_s = time.perf_counter()
    values = [function(item) for item in items]
    missing = [path for path in task.paths if not os.path.exists(path)]  # noqa: PTH110 (never raises)
    return TaskResult(values, time.perf_counter() - start_s, host, missing)


class _AbsolutePathPickler(pickle.Pickler):
    """Records each path and makes it absolute, since a worker has its own working directory."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self.paths: list[str] = []

    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, Path):
            return NotImplemented
        self.paths.append(path := str(value.absolute()))
        return Path, (path,)


@cache
def _get_package_version() -> str:
    return version("stream-pca")
