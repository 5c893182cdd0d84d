"""Caching of the queries that are too expensive to run for every request."""

import time
from collections.abc import Callable
from datetime import tzinfo
from math import inf
from threading import Lock
from typing import Generic, TypeVar

from stream_pca.recognizer import Recognizer
from stream_pca.schemas.http.model import FigureSchema
from stream_pca.services.status import ModelStatus, StatusService

MODEL_STATUS_TTL_S = 2.0

T = TypeVar("T")


class TtlCache(Generic[T]):
    """A cache of one value, which expires after `ttl_s`. Concurrent misses compute it once."""

    def __init__(self, ttl_s: float = inf) -> None:
        self._ttl_s = ttl_s
        self._lock = Lock()
        self._entry: tuple[object, T] | None = None
        self._expires_at_s = inf

    def get_or_compute(self, key: object, compute_value: Callable[[], T]) -> T:
        """Return the cached value if it is unexpired and has `key`, else `compute_value()`."""
        with self._lock:
            if not self._entry or self._entry[0] != key or time.monotonic() >= self._expires_at_s:
                self._entry = key, compute_value()
                self._expires_at_s = time.monotonic() + self._ttl_s
            return self._entry[1]


class QueryCache:
    """The model status and the figures, keyed by the store's version.

    Parameters
    ----------
    recognizer : Recognizer
    status_service : StatusService
    render_figures : callable
        Renders the figures. Its arguments are whether to use the dark theme, and the time zone.
    """

    def __init__(
        self,
        recognizer: Recognizer,
        status_service: StatusService,
        render_figures: Callable[[bool, tzinfo | None], list[FigureSchema]],
    ) -> None:
        self._recognizer, self._status_service = recognizer, status_service
        self._render_figures = render_figures
        self._model_status = TtlCache[ModelStatus](MODEL_STATUS_TTL_S)
        self._figures = {is_dark: TtlCache[list[FigureSchema]]() for is_dark in (False, True)}

    def get_model_status(self) -> ModelStatus:
        """Return the serving generation, the drift of each source and the number of people."""
        key = self._get_store_version()
        return self._model_status.get_or_compute(key, self._status_service.get_model_status)

    def list_figures(self, *, is_dark: bool, time_zone: tzinfo | None = None) -> list[FigureSchema]:
        """Return the figures, which are rendered again only if their data has changed."""
        status = self.get_model_status()
        drift = [
            (item.source, item.drifting, item.history[-1:]) for item in status.sources.values()
        ]
        # The figures contain names, which change with the gallery revision.
        key = status.generation, self._status_service.get_revision(), drift, time_zone
        return self._figures[is_dark].get_or_compute(
            key, lambda: self._render_figures(is_dark, time_zone)
        )

    def _get_store_version(self) -> tuple[int, int]:
        return self._recognizer.newest_event_id(), self._status_service.get_revision()
