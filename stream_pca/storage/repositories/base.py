"""The base class of the repositories."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any, TypeVar

from sqlalchemy import (
    Column,
    ColumnElement,
    Connection,
    Delete,
    Executable,
    Insert,
    Select,
    Table,
    bindparam,
    func,
    select,
)

from stream_pca.records.retention import ExpiryCutoff
from stream_pca.storage.schema import counters, events, faces, gallery_parts

T = TypeVar("T")

IDS_PER_QUERY = 500
"""Well below either database's limit on the parameters of one statement."""

LAST_FACE_ID = select(func.max(faces.c.id))
UPDATE_SIGHTING = events.update().where(events.c.id == bindparam("sighting_id"))

_COUNTER = select(counters.c.total).where(counters.c.name == bindparam("counter"))
_ADD_TO_COUNTER = (
    counters.update()
    .where(counters.c.name == bindparam("counter"))
    .values(total=counters.c.total + bindparam("delta"))
)


class Repository:
    """Runs queries in the transaction of `db`. `host` selects the rows of this data directory.

    No statement uses RETURNING, which SQLite 3.34 lacks. A SELECT before the write finds the same
    rows, because both backends serialize write transactions.

    A statement that the daemon polls, or runs for each sighting, is a module constant with bound
    parameters. Constructing a statement and its cache key takes longer than executing it.
    """

    def __init__(self, db: Connection, host: str = "") -> None:
        self._db, self._host = db, host

    def _select_by_keys(self, query: Executable, keys: Sequence[Any]) -> Iterator[Any]:
        """Yield the rows of `query`, which has the condition `is_among_keys`, for all `keys`."""
        for batch in split_into_batches(keys):
            yield from self._db.execute(query, {"keys": batch}).all()

    def _replace_row(self, table: Table, **values: Any) -> None:
        self._replace_rows(table, [values])

    def _replace_rows(self, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
        """Insert `rows`, after deleting any row with the same primary key as one of them."""
        if rows:
            keys = [{each.name: row[each.name] for each in table.primary_key} for row in rows]
            self._db.execute(_build_delete(table), keys)
            self._insert_rows(table, rows)

    def _insert_rows(self, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
        if rows:  # An empty list would insert one row of defaults.
            self._db.execute(_build_insert(table), rows)

    def _insert_row(self, table: Table, **values: Any) -> int:
        """Insert a row and return its id."""
        primary_key = self._db.execute(_build_insert(table), values).inserted_primary_key
        assert primary_key
        return int(primary_key[0])

    def _read_counter(self, name: str) -> int:
        return self._db.scalar(_COUNTER, {"counter": name}) or 0

    def _update_counters(self, deltas: Mapping[str, int]) -> None:
        for name, delta in deltas.items():
            if not self._db.execute(_ADD_TO_COUNTER, {"counter": name, "delta": delta}).rowcount:
                self._insert_rows(counters, [{"name": name, "total": delta}])

    def _find_expired(
        self, id_query: Select[Any], timestamp: Column[float], cutoff: ExpiryCutoff, limit: int
    ) -> list[int]:
        """Return up to `limit` ids. Each condition has its own query, so that it uses an index."""
        for condition in (
            timestamp < cutoff.min_time,
            timestamp > cutoff.max_time,
            timestamp.table.c.id <= cutoff.after_id,
        ):
            if ids := list(self._db.scalars(id_query.where(condition).limit(limit))):
                return ids
        return []

    # Faces and events are deleted only by these methods. A cascade would not update the counters.

    def _delete_faces(self, *conditions: ColumnElement[bool]) -> None:
        deltas: Counter[str] = Counter()
        person_ids = set()
        query = select(*faces.c["role", "size", "person_id"]).where(*conditions)
        for role, size, person_id in self._db.execute(query):
            deltas[f"faces/{role}"] -= 1
            deltas[f"bytes/{role}"] -= size
            person_ids.add(person_id)
        if deltas:
            self._db.execute(faces.delete().where(*conditions))
        self._update_counters(deltas)
        for person_id in person_ids - {None}:
            self._delete_gallery_parts(person_id)

    def _delete_gallery_parts(self, person_id: int) -> None:
        """Delete the stored templates and index that cover `person_id`."""
        first_id, last_id = gallery_parts.c["first_person_id", "last_person_id"]
        self._db.execute(gallery_parts.delete().where(first_id <= person_id, last_id >= person_id))

    def _delete_events(self, condition: ColumnElement[bool]) -> None:
        self._delete_faces(faces.c.event_id.in_(select(events.c.id).where(condition)))
        kinds = Counter(self._db.scalars(select(events.c.kind).where(condition)))
        self._db.execute(events.delete().where(condition))
        self._update_counters({f"events/{kind}": -count for kind, count in kinds.items()})


def is_among_keys(column: ColumnElement[Any]) -> ColumnElement[bool]:
    """Return the condition whose parameter `Repository._select_by_keys` binds."""
    return column.in_(bindparam("keys", expanding=True))


@cache
def _build_insert(table: Table) -> Insert:
    return table.insert()


@cache
def _build_delete(table: Table) -> Delete:
    return table.delete().where(*(column == bindparam(column.name) for column in table.primary_key))


def split_into_batches(ids: Sequence[T]) -> Iterator[Sequence[T]]:
    """Yield consecutive slices of `ids` with at most `IDS_PER_QUERY` items."""
    for start in range(0, len(ids), IDS_PER_QUERY):
        yield ids[start : start + IDS_PER_QUERY]
