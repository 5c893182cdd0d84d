"""Store formats: which one a database has, and the Alembic revisions that upgrade it.

Format N is the revision `format_N` in `versions/`. The column `state.format` is the only record of
a store's format, so there is no `alembic_version` table.
"""

import threading
from pathlib import Path

from sqlalchemy import Connection, inspect, select

from stream_pca.errors import StoreError
from stream_pca.storage.schema import STORE_FORMAT, state

# `alembic.op` is a global of the process, which is bound to one connection at a time.
_ALEMBIC_LOCK = threading.Lock()


def read_format(connection: Connection, location: Path | str) -> int | None:
    """Return the store's format, or None for a database without tables.

    Raises `StoreError` for a database of another program or of a newer release.
    """
    inspector = inspect(connection)
    if not (tables := inspector.get_table_names()):
        return None
    columns = inspector.get_columns("state") if "state" in tables else []
    has_format = "format" in (column["name"] for column in columns)
    stored_format = connection.scalar(select(state.c.format)) if has_format else None
    if not isinstance(stored_format, int) or stored_format < 1:
        raise StoreError(f"{location} is not a stream-pca store")
    if stored_format > STORE_FORMAT:
        raise StoreError(
            f"{location} has store format {stored_format}, from a newer stream-pca than this one, "
            f"which reads format {STORE_FORMAT}. Upgrade stream-pca; the store is unchanged"
        )
    return stored_format


def upgrade_schema(connection: Connection, from_format: int, to_format: int = STORE_FORMAT) -> None:
    """Run the revisions after `from_format` (0 for no tables) in the caller's transaction.

    DDL is transactional on both databases, so an interrupted upgrade changes nothing.
    """
    from alembic.migration import MigrationContext
    from alembic.operations import Operations
    from alembic.script import ScriptDirectory

    scripts = ScriptDirectory(Path(__file__).parent)
    with _ALEMBIC_LOCK, Operations.context(MigrationContext.configure(connection)):
        for next_format in range(from_format + 1, to_format + 1):
            scripts.get_revision(f"format_{next_format}").module.upgrade()
    connection.execute(state.update().values(format=to_format))
