"""The cameras that were added through the API, the command or the library."""

from typing import Any

from sqlalchemy import Row, select

from stream_pca.records.sources import StoredSource
from stream_pca.storage.repositories.base import Repository
from stream_pca.storage.schema import stored_sources


class StoredSourceRepository(Repository):
    """Names are unique across hosts. SQLite has one host, named "", which owns every row."""

    def list_sources(self) -> list[StoredSource]:
        """Return the sources of all hosts, sorted by name."""
        sources = map(self._decode_row, self._db.execute(select(stored_sources)))
        return sorted(sources, key=lambda source: source.name)

    def find_source(self, name: str) -> StoredSource | None:
        row = self._db.execute(select(stored_sources).filter_by(name=name)).first()
        return None if row is None else self._decode_row(row)

    def add_source(self, source: StoredSource) -> None:
        """Insert `source` for this host."""
        self._db.execute(stored_sources.insert(), {**_encode_source(source), "host": self._host})

    def replace_source(self, name: str, source: StoredSource) -> None:
        """Overwrite the row `name`, which keeps its host."""
        update = stored_sources.update().filter_by(name=name)
        self._db.execute(update.values(**_encode_source(source)))

    def remove_source(self, name: str) -> None:
        self._db.execute(stored_sources.delete().filter_by(name=name))

    def has_imported_sources(self) -> bool:
        """Return whether a shared database has rows from the backup of an SQLite store."""
        query = select(stored_sources.c.name).filter_by(host="")
        return bool(self._host) and self._db.execute(query).first() is not None

    def claim_imported_sources(self) -> None:
        """Assign those rows to this host."""
        self._db.execute(stored_sources.update().filter_by(host="").values(host=self._host))

    def _decode_row(self, row: Row[Any]) -> StoredSource:
        is_local = self._host in ("", row.host)
        return StoredSource(row.name, row.url, row.options, row.revision, is_local)


def _encode_source(source: StoredSource) -> dict[str, Any]:
    return {
        "name": source.name,
        "url": source.url,
        "options": dict(source.options),
        "revision": source.revision,
    }
