"""Checks of a SQLite copy of the store: its structure, and what it lost since an older copy."""

import io
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from sqlalchemy import Connection, func, inspect, select

from stream_pca.errors import StoreError
from stream_pca.records.gallery import FaceRole
from stream_pca.storage import schema
from stream_pca.storage.backends import sqlite_files
from stream_pca.storage.codecs.vectors import VectorDecoder
from stream_pca.storage.errors import CorruptStoreError
from stream_pca.storage.migrations import read_format
from stream_pca.storage.repositories.base import IDS_PER_QUERY
from stream_pca.storage.schema import checkpoints, counters, embeddings, faces, state, tombstones

# A crop never changes, and cannot be computed again. Those of sightings expire within days.
_FIRST_CHANGED_CROP = f"""
    SELECT min(face.id) FROM main.faces AS face
    JOIN previous.faces AS old_face ON old_face.id = face.id AND old_face.visit = face.visit
    JOIN previous.crops AS old_crop ON old_crop.face_id = face.id
    LEFT JOIN main.crops AS crop ON crop.face_id = face.id
    WHERE face.role != '{FaceRole.SIGHTED}' AND crop.jpeg IS NOT old_crop.jpeg
"""


def verify_structure(file: Path, location: Path | str) -> None:
    """Raise `StoreError`, naming `location`, unless `file` is a store with intact pages."""
    try:
        with sqlite_files.begin_file_transaction(file, "ro") as connection:
            stored_format = read_format(connection, location)
            tables = inspect(connection).get_table_names()
            result = connection.exec_driver_sql("PRAGMA integrity_check(1)").scalar()
    except CorruptStoreError as error:
        raise StoreError(f"{location} is damaged: {error.cause}") from None
    if stored_format is None:
        raise StoreError(f"{location} is not a stream-pca store")
    if result != "ok":
        raise StoreError(f"{location} is damaged: it fails SQLite's integrity check")
    missing = schema.metadata.tables.keys() - set(tables)
    if stored_format == schema.STORE_FORMAT and missing:
        raise StoreError(f"{location} is damaged: it lacks the tables {', '.join(sorted(missing))}")


def find_regression(file: Path, previous_file: Path) -> str | None:
    """Describe what is intact in `previous_file` and not in `file`, a later copy of its store.

    Only the columns of format 1 are read, since `previous_file` is not upgraded.
    """
    try:
        verify_structure(previous_file, previous_file)
    except StoreError:
        return None
    with (
        sqlite_files.begin_file_transaction(file, "ro") as copy,
        sqlite_files.begin_file_transaction(previous_file, "ro") as previous,
    ):
        if _is_emptied(copy, previous):
            return "it has no enrolled or learned face, and nobody was forgotten"
        if (defects := _list_defects(copy)) and (new_defects := defects - _list_defects(previous)):
            return min(new_defects)
        previous_uri = sqlite_files.format_file_uri(previous_file, "ro")
        copy.exec_driver_sql("ATTACH ? AS previous", (previous_uri,))
        if face_id := copy.exec_driver_sql(_FIRST_CHANGED_CROP).scalar():
            return f"the crop of face {face_id} is damaged"
    return None


def _is_emptied(copy: Connection, previous: Connection) -> bool:
    permanent_face = select(faces.c.id).where(faces.c.role != FaceRole.SIGHTED).limit(1)
    if copy.scalar(permanent_face) or not previous.scalar(permanent_face):
        return False
    erasures = select(tombstones.c.digest, tombstones.c.time)
    return set(copy.execute(erasures)) <= set(previous.execute(erasures))


def _list_defects(connection: Connection) -> set[str]:
    defects = set()
    for table_name in schema.AUTOINCREMENT_TABLES:
        total = select(func.sum(counters.c.total)).where(counters.c.name.startswith(table_name))
        row_count = select(func.count()).select_from(schema.metadata.tables[table_name])
        if (connection.scalar(total) or 0) > connection.execute(row_count).scalar_one():
            defects.add(f"rows are missing from the table {table_name}")
    for name, arrays in connection.execute(select(checkpoints.c.name, checkpoints.c.arrays)):
        if not _is_valid_archive(arrays):
            defects.add(f"the checkpoint {name!r} is damaged")
    vectors = select(embeddings).where(embeddings.c.fingerprint == state.c.fingerprint)
    for rows in connection.execute(vectors).partitions(IDS_PER_QUERY):
        decoder = VectorDecoder()
        decoder.decode_rows(rows)
        defects |= {f"the vector of face {key} is damaged" for key in decoder.pop_suspects()}
    return defects


def _is_valid_archive(content: bytes) -> bool:
    try:
        return ZipFile(io.BytesIO(content)).testzip() is None
    except (BadZipFile, EOFError, RuntimeError, TypeError, ValueError):
        return False
