"""Notifies this process of its own commits that change the gallery or the generation."""

from threading import Lock

from sqlalchemy import Connection, func, select

from stream_pca.storage.schema import generations, state

_MODEL_VERSION = select(state.c.revision, select(func.max(generations.c.id)).scalar_subquery())


class ChangeCounter:
    """A counter that any thread may increment. Reading `value` needs no lock and no query."""

    def __init__(self) -> None:
        self._lock = Lock()
        self.value = 0

    def increment(self) -> None:
        with self._lock:
            self.value += 1


model_changes = ChangeCounter()
"""Counts the commits that changed `read_model_version`. All stores of the process share it, because
several `Store` objects may be open on one database. A change to another database costs a reader one
unnecessary refresh."""


def read_model_version(connection: Connection) -> tuple[int, int | None]:
    """Return the gallery revision and the id of the serving generation."""
    revision, generation_id = connection.execute(_MODEL_VERSION).one()
    return revision, generation_id
