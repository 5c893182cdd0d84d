"""Digests that identify forgotten people, their files and their faces, and contain no name."""

from collections.abc import Iterable, Mapping, Sequence

from sqlalchemy import select

from stream_pca.records.gallery import FaceRole
from stream_pca.records.names import fold_name
from stream_pca.storage.repositories.base import Repository, is_among_keys
from stream_pca.storage.repositories.processed_files import hash_text
from stream_pca.storage.schema import faces, tombstones

# No name contains a NUL, so the three kinds of digest cannot collide.


def hash_exact_name(name: str) -> bytes:
    """Format 1 stored this digest, and the content hashes of the enrolled files."""
    return hash_text(name)


def hash_caseless_name(name: str) -> bytes:
    return hash_text(f"name\0{fold_name(name)}")


def hash_person_id(store_id: str, person_id: int) -> bytes:
    return hash_text(f"person\0{store_id}\0{person_id}")


class TombstoneRepository(Repository):
    def add_tombstones(self, times: Mapping[bytes, float]) -> None:
        """Store each digest with the time of its erasure, replacing an earlier time."""
        for digest, time in times.items():
            self._replace_row(tombstones, digest=digest, time=time)

    def list_tombstones(self) -> dict[bytes, float]:
        return {row.digest: row.time for row in self._db.execute(select(tombstones))}

    def get_erasure_time(self, digests: Iterable[bytes]) -> float | None:
        """Return the latest time of any of `digests`, or None if none is stored."""
        query = select(tombstones.c.time).where(tombstones.c.digest.in_(list(digests)))
        return max(self._db.scalars(query), default=None)

    def find_face_ids(self, group_ids: Sequence[bytes]) -> list[int]:
        """Return the faces that have one of `group_ids` and are not enrolled."""
        query = select(faces.c.id).where(faces.c.role != FaceRole.ENROLLED)
        rows = self._select_by_keys(query.where(is_among_keys(faces.c.visit)), group_ids)
        return [row.id for row in rows]

    def get_name_erasure_time(self, name: str) -> float | None:
        """Return when a person with `name`, in any case, was last forgotten."""
        # Format 1 hashed only the stored spelling, so the common spellings are tested too.
        spellings = {name, name.lower(), name.upper(), name.title(), name.capitalize()}
        return self.get_erasure_time([hash_caseless_name(name), *map(hash_exact_name, spellings)])
