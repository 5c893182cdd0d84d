"""Invariants of a SQLite store, which the soak test and the fault injection both verify."""

import sqlite3
import subprocess
from collections.abc import Collection
from contextlib import closing
from pathlib import Path
from typing import Any

VIOLATION_QUERIES = {
    "integrity check": "SELECT * FROM pragma_integrity_check WHERE integrity_check != 'ok'",
    "foreign key check": "SELECT * FROM pragma_foreign_key_check",
    "counter differs from its rows": """
        SELECT name FROM (
            SELECT name, total FROM tallies
            UNION ALL SELECT 'people', -count(*) FROM people
            UNION ALL SELECT 'events/' || kind, -count(*) FROM events GROUP BY kind
            UNION ALL SELECT 'faces/' || role, -count(*) FROM faces GROUP BY role
            UNION ALL SELECT 'bytes/' || role, -sum(size) FROM faces GROUP BY role
        ) GROUP BY name HAVING sum(total) != 0
    """,
    "end_time is before time": "SELECT id FROM events WHERE end_time < time",
    "only one of stranger_id and visit_number is set": """
        SELECT id FROM events WHERE (stranger_id IS NULL) != (visit_number IS NULL)
    """,
    "face lacks its crop or embedding": """
        SELECT id FROM faces
        WHERE id NOT IN (SELECT face_id FROM crops) OR id NOT IN (SELECT face_id FROM features)
    """,
    "sighted face was skipped by the binary codes": """
        SELECT id FROM faces WHERE role = 'seen' AND id < (SELECT max(face_id) FROM face_codes)
            AND id NOT IN (SELECT face_id FROM face_codes)
    """,
    "scene lacks its sighting or its faces": """
        SELECT event_id FROM scenes WHERE key NOT IN (SELECT scene_key FROM sighting_scenes)
            OR key NOT IN (SELECT scene_key FROM scene_faces)
    """,
    "scene shows a forgotten person": """
        SELECT person_id FROM scene_faces
        WHERE person_id IS NOT NULL AND person_id NOT IN (SELECT id FROM people)
            AND person_id NOT IN (SELECT former_person_id FROM former_names)
    """,
    "sighting of a file lacks its position": """
        SELECT id FROM events WHERE json_extract(detail, '$.file') IS NOT NULL
            AND id NOT IN (SELECT event_id FROM file_sightings WHERE event_id IS NOT NULL)
    """,
}


def query_store(directory: Path, statement: str) -> list[tuple[Any, ...]]:
    """Return the rows of `statement` from the store in `directory`."""
    with closing(sqlite3.connect(directory / "store.sqlite", timeout=60)) as connection:
        return connection.execute(statement).fetchall()


def verify_invariants(directory: Path) -> None:
    """Raise `AssertionError` if one of `VIOLATION_QUERIES` returns a row."""
    for description, statement in VIOLATION_QUERIES.items():
        rows = query_store(directory, statement)
        assert not rows, f"{description}: {len(rows)} rows, starting with {rows[:5]}"


def verify_names_erased(directory: Path, names: Collection[str]) -> None:
    """Raise `AssertionError` if a file in `directory` contains one of `names`.

    A subprocess reads the files, since closing one here would release this process's SQLite locks.
    """
    if names:
        command = ["grep", "-rlaF", "\n".join(names), directory]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        assert result.returncode == 1, f"{names} occur in {result.stdout}{result.stderr}"
