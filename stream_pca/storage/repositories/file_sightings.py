"""The positions of sightings in their files, by which a file that is run again is stored once."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Row, func, select

from stream_pca.records.capture import CaptureTime, FileSighting, TimeSource
from stream_pca.storage.repositories.base import Repository, split_into_batches
from stream_pca.storage.schema import events, file_sightings

_COLUMNS = file_sightings.c


class FileSightingRepository(Repository):
    """A row expires with its sighting. Once its sighting is erased, it stays as a tombstone."""

    def save_position(self, content_key: bytes, position: FileSighting) -> None:
        """Insert `position`, or replace the row with its `group_id`."""
        self._replace_row(
            file_sightings,
            visit=position.group_id,
            content_hash=content_key,
            event_id=position.event_id,
            capture_time=position.capture.time,
            time_source=position.capture.source.value,
            start_s=position.start_s,
            end_s=position.end_s,
            offset_s=position.offset_s,
            box=position.box,
            was_named=position.was_named,
        )

    def list_content_keys(self, min_key: bytes, max_key: bytes) -> Sequence[bytes]:
        """Return the stored keys from `min_key` to `max_key`, in ascending order."""
        key = _COLUMNS.content_hash
        query = select(key).where(key.between(min_key, max_key)).distinct().order_by(key)
        return self._db.scalars(query).all()

    def list_positions(self, content_key: bytes, min_s: float, max_s: float) -> list[FileSighting]:
        """Return the rows of a file that overlap the offsets from `min_s` to `max_s`."""
        query = select(file_sightings).filter_by(content_hash=content_key)
        query = query.where(_COLUMNS.end_s >= min_s, _COLUMNS.start_s <= max_s)
        return list(map(_decode_position, self._db.execute(query)))

    def count_positions(self) -> int:
        """Count the rows that are not tombstones."""
        return self._db.execute(select(func.count(_COLUMNS.event_id))).scalar_one()

    def move_positions(self, from_id: int, into_id: int) -> None:
        """Make the rows of the sighting `from_id` refer to the sighting `into_id`."""
        update = file_sightings.update().filter_by(event_id=from_id)
        self._db.execute(update.values(event_id=into_id))

    def create_tombstones(self, sighting_ids: Sequence[int]) -> None:
        """Detach the rows of sightings that are about to be erased.

        A tombstone keeps the offsets of the whole visit, and no time of day.
        """
        end_time = select(events.c.end_time).filter_by(id=_COLUMNS.event_id).scalar_subquery()
        update = file_sightings.update().values(
            event_id=None,
            end_s=end_time - _COLUMNS.capture_time,
            capture_time=0,
            time_source=TimeSource.PROCESSED.value,
            was_named=False,
        )
        for batch in split_into_batches(sighting_ids):
            self._db.execute(update.where(_COLUMNS.event_id.in_(batch)))

    def list_tombstones(self) -> list[tuple[bytes, FileSighting]]:
        """Return the arguments with which `save_position` stores each tombstone again."""
        rows = self._db.execute(select(file_sightings).filter_by(event_id=None))
        return [(row.content_hash, _decode_position(row)) for row in rows]

    def find_erased_end(self, content_key: bytes) -> float | None:
        """Return the offset at which the last erased sighting of a file ends, if it has one."""
        # `event_id + 0` matches no index, so that the index on `content_hash` is used.
        is_erased = (_COLUMNS.event_id + 0).is_(None)
        query = select(func.max(_COLUMNS.end_s)).filter_by(content_hash=content_key)
        end_s: float | None = self._db.scalar(query.where(is_erased))
        return end_s


def _decode_position(row: Row[Any]) -> FileSighting:
    capture = CaptureTime(row.capture_time, TimeSource(row.time_source))
    offsets = row.start_s, row.end_s, row.offset_s
    return FileSighting(row.visit, capture, *offsets, tuple(row.box), row.was_named, row.event_id)
