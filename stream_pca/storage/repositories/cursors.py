"""The named positions of the consumers of events and faces."""

from sqlalchemy import bindparam, select

from stream_pca.storage.repositories.base import Repository
from stream_pca.storage.schema import cursors

_POSITION = select(cursors.c.position).filter_by(name=bindparam("name"))


class CursorRepository(Repository):
    def get_position(self, name: str) -> int | None:
        """Return the position of the cursor `name`, or None if it was never set."""
        position: int | None = self._db.scalar(_POSITION, {"name": name})
        return position

    def set_position(self, name: str, position: int) -> None:
        self._replace_row(cursors, name=name, position=position)
