"""The Dask client: ordered task execution with backpressure, and error translation."""

import asyncio
import logging
import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from stream_pca.cluster.tasks import ResultT, SerializedTask, TaskResult, run_task
from stream_pca.errors import StreamPCAError, UsageError

PENDING_TASKS_PER_THREAD = 4
"""Results are consumed in order, so the other threads need queued tasks behind a slow one."""

MAX_PENDING_BYTES = 256_000_000
"""The scheduler keeps each task in memory until it completes, so that it can be retried."""


class ClusterError(StreamPCAError):
    """The cluster is unreachable or cannot run a task."""


@dataclass(frozen=True)
class ClusterTimeouts:
    """The time limits of a connection, in seconds."""

    connect_s: float = 5.0
    """For the scheduler's handshake, and then for a first worker."""
    worker_restart_s: float = 60.0
    """For a worker to return after a job has lost all of them."""
    initial_poll_s: float = 2.0
    """For a result, before the first check that the cluster still has workers."""


class DaskConnection:
    """A connected `distributed.Client`. Raises `ClusterError` if the cluster has no workers."""

    def __init__(self, client: Any, address: str, timeouts: ClusterTimeouts) -> None:
        self._client, self._address, self._timeouts = client, address, timeouts
        with self._translate_errors():
            self._wait_for_workers(timeouts.connect_s)

    def run_tasks(self, tasks: Iterable[SerializedTask[ResultT]]) -> Iterator[TaskResult[ResultT]]:
        """Yield the results of `tasks` in order. Read-ahead is bounded, and so is memory."""
        pending: deque[tuple[Any, int]] = deque()
        pending_bytes = 0
        for task in tasks:
            with self._translate_errors():
                future = self._client.submit(run_task, task, pure=False)
            pending.append((future, len(task.payload)))
            pending_bytes += len(task.payload)
            while len(pending) > PENDING_TASKS_PER_THREAD * self._thread_count or (
                pending_bytes > MAX_PENDING_BYTES
            ):
                future, payload_bytes = pending.popleft()
                pending_bytes -= payload_bytes
                yield self._wait_for_result(future)
        while pending:
            yield self._wait_for_result(pending.popleft()[0])

    def _wait_for_result(self, future: Any) -> TaskResult[Any]:
        result: TaskResult[Any] | None = None
        timeout_s = self._timeouts.initial_poll_s
        with self._translate_errors():
            while result is None:
                try:
                    result = future.result(timeout_s)
                except TimeoutError:
                    if future.status == "error":
                        future.result()
                    self._wait_for_workers(self._timeouts.worker_restart_s)
                    # The timeout may have interrupted the transfer of a large result.
                    timeout_s = min(2 * timeout_s, self._timeouts.worker_restart_s)
        # A path that is also missing on the client is an input error, which the caller reports.
        if path := next(filter(os.path.exists, result.missing_paths), None):
            raise ClusterError(
                f"{path} does not exist on the worker on {result.host}. "
                "Workers need the files at the same path, on a shared file system"
            )
        return result

    def _wait_for_workers(self, timeout_s: float) -> None:
        with suppress(TimeoutError):
            self._client.wait_for_workers(1, timeout_s)
        self._thread_count: int = sum(self._client.nthreads().values())
        if not self._thread_count:
            raise ClusterError(
                f"the cluster at {self._address} has no workers after {timeout_s:g} s. "
                f"Start one with: dask worker {self._address}"
            )

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        from distributed import KilledWorker

        try:
            yield
        except StreamPCAError:
            raise
        except KilledWorker as error:
            raise ClusterError(
                "several workers terminated while running the same task; they may need more memory"
            ) from error
        except Exception as error:  # Dask's errors have no common base class.
            is_disconnected = isinstance(error, CancelledError | ConnectionError)
            if is_disconnected or self._client.status != "running":
                raise ClusterError(f"lost the connection to {self._address}") from error
            raise ClusterError(f"the cluster failed: {type(error).__name__}: {error}") from error


@contextmanager
def open_connection(address: str, timeouts: ClusterTimeouts) -> Iterator[DaskConnection]:
    """Connect to the scheduler at `address`. See `connect` for the exceptions."""
    try:
        import dask
        from distributed import Client
    except ImportError:
        raise UsageError(
            'a cluster requires Dask: run pip install ".[cluster]" in the source directory'
        ) from None

    logging.getLogger("distributed.client").addFilter(_filter_cancellation_logs)
    # Tasks are large by design: data passed with `scatter`, as Dask advises, is lost with a worker.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
        try:
            with ThreadPoolExecutor(1) as executor:  # The caller's thread may run an event loop.
                executor.submit(asyncio.run, _probe_scheduler(address, timeouts.connect_s)).result()
            client = Client(address, timeout=timeouts.connect_s, set_as_default=False)  # type: ignore[no-untyped-call]
        except ValueError:
            raise UsageError(
                f"expected a scheduler address such as tcp://10.0.0.5:8786, got {address!r}"
            ) from None
        except Exception as error:  # The response of another kind of server can raise anything.
            raise ClusterError(f"no Dask scheduler responds at {address}") from error
        with client:
            yield DaskConnection(client, address, timeouts)


async def _probe_scheduler(address: str, timeout_s: float) -> None:
    """`Client(timeout=)` excludes the handshake, so a port that never responds would block it."""
    from distributed import Security
    from distributed.comm.core import connect

    options = Security().get_connection_args("client")  # type: ignore[no-untyped-call]
    async with asyncio.timeout(timeout_s):
        await (await connect(address, **options)).close()  # type: ignore[no-untyped-call]


def _filter_cancellation_logs(record: logging.LogRecord) -> bool:
    """Drop the traceback of closing a reconnecting client, which would obscure `ClusterError`."""
    return not (record.exc_info and record.exc_info[0] is asyncio.CancelledError)
