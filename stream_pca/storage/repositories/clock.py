"""The recorded clock readings, and the repair of timestamps that a wrong clock wrote."""

from collections import defaultdict

from sqlalchemy import Column, ColumnElement, case, func, select

from stream_pca.records.gallery import FaceRole
from stream_pca.records.retention import ClockReading, ClockRollback, ClockState
from stream_pca.storage.repositories.base import Repository
from stream_pca.storage.schema import (
    audit_log,
    clock_readings,
    events,
    faces,
    processed_files,
    scenes,
    tombstones,
)


class ClockRepository(Repository):
    """Reads and writes `clock_readings`, and the timestamp columns of the other tables."""

    def load_state(self) -> ClockState | None:
        """Return None if the store has no reading."""
        readings = defaultdict(list)
        for row in self._db.execute(select(clock_readings).order_by(clock_readings.c.time)):
            readings[row.kind].append(ClockReading(row.time, row.last_event_id, row.last_face_id))
        if not readings:
            return None
        rollback = None
        if readings["rollback_from"]:
            rollback = ClockRollback(readings["rollback_from"][0], readings["rollback_to"][0])
        return ClockState(readings["trusted"][0], tuple(readings["pending"]), rollback)

    def save_state(self, state: ClockState) -> None:
        readings = [("trusted", state.trusted), *(("pending", item) for item in state.pending)]
        if state.rollback:
            readings.append(("rollback_from", state.rollback.before))
            readings.append(("rollback_to", state.rollback.after))
        rows = [
            {
                "kind": kind,
                "time": reading.time,
                "last_event_id": reading.last_event_id,
                "last_face_id": reading.last_face_id,
            }
            for kind, reading in readings
        ]
        self._db.execute(clock_readings.delete())
        self._db.execute(clock_readings.insert(), rows)

    def find_last_write(self, min_time: float, max_time: float) -> ClockReading | None:
        """Return the last event, by id, with a timestamp in the range, or else the last face."""
        event, face = (
            self._db.execute(
                select(column.table.c.id, column.label("time"))
                .where(column.between(min_time, max_time))
                .order_by(column.table.c.id.desc())
                .limit(1)
            ).first()
            for column in (events.c.stored_at, faces.c.added_at)
        )
        if (last_row := event or face) is None:
            return None
        return ClockReading(last_row.time, event.id if event else 0, face.id if face else 0)

    def find_writes_after(self, min_time: float) -> ClockReading | None:
        """Return the highest timestamp and ids of the events and sighted faces after `min_time`."""
        event_query = select(func.max(events.c.stored_at), func.max(events.c.id))
        event_query = event_query.where(events.c.stored_at > min_time)
        face_query = select(func.max(faces.c.added_at), func.max(faces.c.id))
        face_query = face_query.where(faces.c.role == FaceRole.SIGHTED, faces.c.added_at > min_time)
        event_time, event_id = self._db.execute(event_query).one()
        face_time, face_id = self._db.execute(face_query).one()
        if event_id is None and face_id is None:
            return None
        return ClockReading(max(event_time or 0, face_time or 0), event_id or 0, face_id or 0)

    def find_latest_timestamp(
        self, since: ClockReading, min_time: float, max_time: float
    ) -> float | None:
        """Return the highest timestamp in the range among the rows added after `since`."""
        timestamps = (
            self._db.scalar(select(func.max(column + 0)).where(condition))
            for column, condition in _select_rows(since, min_time, max_time)
        )
        return max((time for time in timestamps if time is not None), default=None)

    def shift_timestamps(
        self, since: ClockReading, min_time: float, max_time: float, offset_s: float, floor: float
    ) -> None:
        """Add `offset_s` to the timestamps in the range of the rows added after `since`.

        A result below `floor` is replaced by `floor`. An event's `time` and `end_time` move only if
        `time` equals `stored_at`: any other time is a capture time, which the clock did not write.
        """
        for column, condition in _select_rows(since, min_time, max_time):
            shifted = case((column + offset_s < floor, floor), else_=column + offset_s)
            values: dict[Column[float], ColumnElement[float]] = {column: shifted}
            if column.table is events:
                is_clock_time, duration_s = events.c.time == column, events.c.end_time - column
                for name, value in (("time", shifted), ("end_time", shifted + duration_s)):
                    values[events.c[name]] = case((is_clock_time, value), else_=events.c[name])
            self._db.execute(column.table.update().where(condition).values(values))

    def reset_missing_timestamps(self, min_time: float, max_time: float, now: float) -> None:
        """Set to `now` each `missing_since` of a processed file that is outside the range."""
        self._reset_timestamps(processed_files.c.missing_since, min_time, max_time, now)

    def reset_tombstone_timestamps(self, min_time: float, max_time: float, now: float) -> None:
        """Set to `now` each time of an erasure that is outside the range."""
        self._reset_timestamps(tombstones.c.time, min_time, max_time, now)

    def reset_audit_timestamps(self, min_time: float, now: float) -> None:
        """Set to `now` the time of each audit entry before `min_time`, so that it is retained."""
        self._db.execute(audit_log.update().where(audit_log.c.time < min_time).values(time=now))

    def _reset_timestamps(
        self, column: Column[float], min_time: float, max_time: float, now: float
    ) -> None:
        update = column.table.update().where(~column.between(min_time, max_time))
        self._db.execute(update.values({column: now}))


def _select_rows(
    since: ClockReading, min_time: float, max_time: float
) -> list[tuple[Column[float], ColumnElement[bool]]]:
    """Return the timestamp column and the row condition for events, faces and scenes."""
    # `column + 0` matches no index, so the planner scans only the new rows, by primary key.
    return [
        (column, (id_column > last_id) & (column + 0).between(min_time, max_time))
        for column, id_column, last_id in (
            (events.c.stored_at, events.c.id, since.last_event_id),
            (faces.c.added_at, faces.c.id, since.last_face_id),
            (scenes.c.stored_at, scenes.c.event_id, since.last_event_id),
        )
    ]
