"""Reloading of the settings file on SIGHUP."""

import logging
import signal
import sys
from pathlib import Path
from queue import SimpleQueue
from typing import TYPE_CHECKING, Self

from stream_pca.errors import StreamPCAError, UsageError

if TYPE_CHECKING:
    from stream_pca.daemon import Daemon

log = logging.getLogger(__name__)


class SignalReloader:
    """A context manager that queues each SIGHUP, so that one during startup is not lost."""

    def __init__(self, config_path: Path | None) -> None:
        self._config_path = config_path
        # False ends the thread. `SimpleQueue.put` is reentrant, as a signal handler requires.
        self._requests: SimpleQueue[bool] = SimpleQueue()

    def __enter__(self) -> Self:
        if sys.platform != "win32":
            self._previous = signal.signal(signal.SIGHUP, lambda *_: self._requests.put(True))
        return self

    def __exit__(self, *_: object) -> None:
        self._requests.put(False)
        if sys.platform != "win32":
            signal.signal(signal.SIGHUP, self._previous)

    def start(self, daemon: "Daemon") -> None:
        """Apply the queued and the later requests to `daemon`, in a thread."""
        from stream_pca.daemon.loops import start_thread

        def process_requests() -> None:
            while self._requests.get():
                self._reload_settings(daemon)

        start_thread("reload", process_requests)

    def _reload_settings(self, daemon: "Daemon") -> None:
        from stream_pca.settings import load_settings

        try:
            if self._config_path is None:
                raise UsageError("the command was started without --config")
            daemon.reload_settings(load_settings(self._config_path))
        except Exception as error:
            traceback = None if isinstance(error, StreamPCAError) else error
            log.error("The settings were not reloaded: %s", error, exc_info=traceback)
