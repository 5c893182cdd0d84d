"""Runs the conversion to neural features in the background, and keeps its progress."""

from collections.abc import Callable
from threading import Lock
from typing import Literal

from stream_pca.daemon.loops import log_failure, start_thread
from stream_pca.errors import ConflictError, StreamPCAError
from stream_pca.records.audit import get_current_actor, use_actor
from stream_pca.schemas.events import RebuildEvent
from stream_pca.schemas.http.system import ConversionResponse
from stream_pca.services.progress import observe_progress


class ConversionJob:
    """At most one running call of `convert_store`, and the outcome of the last. Thread-safe.

    The process may exit during the call, because a conversion takes effect in one transaction.
    """

    def __init__(self, convert_store: Callable[[], RebuildEvent]) -> None:
        self._convert_store, self._lock = convert_store, Lock()
        self._status = ConversionResponse(state="idle")

    def get_status(self) -> ConversionResponse:
        return self._status

    def start_conversion(self) -> ConversionResponse:
        """Start a thread for the current actor. Raises `ConflictError` if one is running."""
        with self._lock:
            if self._status.state == "running":
                raise ConflictError("a conversion is already running")
            status = self._status = ConversionResponse(state="running")
        actor = get_current_actor()
        start_thread("conversion", lambda: self._run_conversion(actor))
        return status

    def _run_conversion(self, actor: str) -> None:
        try:
            with use_actor(actor), observe_progress(self._record_progress):
                event = self._convert_store()
            error_message = None if event.accepted else event.message
        except Exception as error:
            log_failure("conversion", error)
            is_expected = isinstance(error, StreamPCAError)
            error_message = str(error) if is_expected else "internal error; see the server's log"
        state: Literal["completed", "failed"] = "completed" if error_message is None else "failed"
        self._status = ConversionResponse(state=state, error=error_message)

    def _record_progress(self, step: str, completed: float, total: float) -> None:
        fraction = min(completed / total, 1.0) if total > 0 else None
        self._status = ConversionResponse(state="running", step=step, step_fraction=fraction)
