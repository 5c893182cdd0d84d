"""Translation of database and file system errors to `StoreError`."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy.exc import DBAPIError

from stream_pca.errors import StoreError


class CorruptStoreError(StoreError):
    """A SQLite file is truncated or its pages are damaged."""

    def __init__(self, file: Path | str, cause: str) -> None:
        super().__init__(file, cause)
        self.file, self.cause = file, cause

    def __str__(self) -> str:
        return f"cannot use {self.file}: {self.cause}. The file is damaged; restore a backup"


@contextmanager
def translate_errors(location: Path | str) -> Iterator[None]:
    """Raise driver errors and `OSError` as a `StoreError` that names `location` and no SQL."""
    try:
        yield
    except (DBAPIError, sqlite3.Error) as error:
        driver_error = error.orig if isinstance(error, DBAPIError) else error
        # The further lines of a server's message quote the statement, and values such as names.
        cause = str(driver_error).partition("\n")[0]
        error_code = getattr(driver_error, "sqlite_errorcode", 0)
        if error_code == sqlite3.SQLITE_IOERR_SHMSIZE:  # SQLite's text is only "disk I/O error"
            cause = "the disk is full"
        if error_code & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise CorruptStoreError(location, cause) from None
        raise StoreError(f"cannot use {location}: {cause}") from None
    except OSError as error:
        raise StoreError(f"cannot use {location}: {error.strerror or error}") from error
