"""The stored templates and index of a gallery, in parts that each cover a range of person ids.

Deleting a person, or a face of one, deletes the parts that cover the person in the same
transaction. A stored part therefore lacks only additions, renames and repairs.
"""

from dataclasses import asdict, dataclass

from sqlalchemy import Connection, func, select

from stream_pca.storage.codecs.arrays import Arrays, decode_arrays
from stream_pca.storage.repositories.base import Repository
from stream_pca.storage.schema import gallery_chunks, gallery_parts, people, state

CHUNK_BYTES = 2**23
"""Far below the limit of 1 GB that both databases have for one value."""


@dataclass(frozen=True)
class GalleryPart:
    """The description of a stored set of arrays."""

    key: str
    """Identifies the generation and the format. Parts with different keys are unrelated."""
    name: str
    first_person_id: int
    last_person_id: int
    person_count: int
    """The number of people in that range of ids when the arrays were computed."""
    revision: int
    """The arrays include all changes to the gallery up to this revision."""

    @property
    def id(self) -> str:
        return f"{self.key}/{self.name}"


class GalleryPartRepository(Repository):
    def __init__(self, db: Connection, chunk_bytes: int = CHUNK_BYTES) -> None:
        super().__init__(db)
        self._chunk_bytes = chunk_bytes

    def list_parts(self, key: str) -> dict[str, GalleryPart]:
        """Return the parts of `key` by name, except those with an impossible revision."""
        revision = gallery_parts.c.revision
        is_valid = revision.between(0, select(state.c.revision).scalar_subquery())
        columns = (column for column in gallery_parts.c if column.name != "id")
        rows = self._db.execute(select(*columns).where(gallery_parts.c.key == key, is_valid))
        return {row.name: GalleryPart(**row._asdict()) for row in rows}

    def load_arrays(self, part: GalleryPart) -> Arrays:
        """Raises `StoreError` if a chunk of `part` is damaged or missing."""
        query = select(gallery_chunks.c.content).filter_by(part_id=part.id)
        chunks = self._db.scalars(query.order_by(gallery_chunks.c.position)).all()
        return decode_arrays(chunks, f"the gallery part {part.name!r}")

    def save_part(self, part: GalleryPart, content: bytes) -> bool:
        """Create or replace `part`. `content` is the result of `encode_arrays`.

        Returns False, and stores nothing, if one of its people was changed or deleted after
        `part.revision`, because `content` could then restore deleted data.
        """
        is_covered = people.c.id.between(part.first_person_id, part.last_person_id)
        count_query = select(func.count()).where(is_covered, people.c.revision <= part.revision)
        if self._db.scalar(count_query) != part.person_count:
            return False
        self._replace_row(gallery_parts, id=part.id, **asdict(part))
        for position, start in enumerate(range(0, len(content), self._chunk_bytes)):
            chunk = content[start : start + self._chunk_bytes]
            row = {"part_id": part.id, "position": position, "content": chunk}
            self._db.execute(gallery_chunks.insert(), row)
        return True

    def advance_revisions(self) -> None:
        """Assign the current revision to each part whose people have not changed."""
        first_id, last_id = gallery_parts.c["first_person_id", "last_person_id"]
        is_changed = people.c.revision > gallery_parts.c.revision
        changes = select(people.c.id).where(people.c.id.between(first_id, last_id), is_changed)
        revision = select(state.c.revision).scalar_subquery()
        update = gallery_parts.update().where(gallery_parts.c.revision.between(0, revision))
        self._db.execute(update.where(~changes.exists()).values(revision=revision))

    def remove_other_keys(self, key: str) -> None:
        self._db.execute(gallery_parts.delete().where(gallery_parts.c.key != key))
