"""Alert receivers: their filters, backlogs and failure counters."""

import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Row, false, func, or_, select

from stream_pca.records.names import fold_name
from stream_pca.records.receivers import FAILING_REJECTION_STREAK, IdRange, Receiver, ReceiverStatus
from stream_pca.storage.repositories.base import Repository, split_into_batches
from stream_pca.storage.repositories.cursors import CursorRepository
from stream_pca.storage.repositories.former_names import FormerNameRepository
from stream_pca.storage.schema import (
    IS_STATUS_EVENT,
    cursors,
    events,
    frigate_objects,
    people,
    receivers,
    source_leases,
)

log = logging.getLogger(__name__)

_RECEIVER_KEY = re.compile(r"(file|webhook|mqtt)-[0-9a-f]{12}")
_WITH_POSITION = (
    select(receivers, cursors.c.position)
    .join_from(receivers, cursors, receivers.c.key == cursors.c.name)
    .order_by(receivers.c.key)
)


class ReceiverRepository(Repository):
    """Holds counters and ids only. Nothing here contains the name of a person."""

    def register_receiver(self, receiver: Receiver, initial_position: int) -> None:
        """Mark `receiver` as configured. An existing cursor and counters are kept."""
        event_filter: dict[str, Any] = {"only": receiver.only, "sources": receiver.sources}
        if receiver.names:
            event_filter["person_ids"] = sorted(self.find_person_ids(receiver.names))
        values = {
            "host": self._host,
            "kind": receiver.kind,
            "label": receiver.label,
            "destination": receiver.destination,
            "filter": event_filter,
            "end_id": None,
        }
        update = receivers.update().filter_by(key=receiver.key).values(**values)
        if not self._db.execute(update).rowcount:
            self._db.execute(receivers.insert(), {"key": receiver.key, **values})
        cursor_repository = CursorRepository(self._db)
        if cursor_repository.get_position(receiver.key) is None:
            cursor_repository.set_position(receiver.key, initial_position)

    def find_person_ids(self, names: Iterable[str]) -> set[int]:
        """Return the people whom a `names` filter selects, without regard to case.

        A name that nobody has selects the person who last had it, before a rename or a merge.
        """
        person_ids: set[int] = set()
        for name in names:
            query = select(people.c.id).filter_by(name_key=fold_name(name))
            if current_ids := self._db.scalars(query).all():
                person_ids.update(current_ids)
            elif former_names := FormerNameRepository(self._db).find_by_name(name):
                person_ids.add(former_names[0].person_id)
        return person_ids

    def is_camera_recovery(self, source: str, event_id: int) -> bool:
        """Return whether the camera event of `source` before `event_id` reports a failure."""
        query = select(events.c.detail).where(IS_STATUS_EVENT, events.c.kind == "camera")
        # `source || ''` matches no index. That on the source would scan all of its sightings.
        query = query.where(events.c.source.concat("") == source, events.c.id < event_id)
        detail = self._db.scalar(query.order_by(events.c.id.desc()).limit(1))
        return detail is not None and not detail.get("healthy")

    def get_storage_time(self, event_id: int) -> float:
        """Return the time from which retention counts for an event and its images, or else 0."""
        return self._db.scalar(select(events.c.stored_at).filter_by(id=event_id)) or 0.0

    def list_frigate_cameras(self) -> Sequence[str]:
        """Return the sources of the sightings that came from Frigate."""
        query = select(events.c.source).join_from(frigate_objects, events).distinct()
        return self._db.scalars(query).all()

    def list_leased_sources(self) -> dict[str, bool]:
        """Return, for each source that a host watches, whether it is a camera."""
        rows = self._db.execute(select(*source_leases.c["source", "is_camera"]))
        return {row.source: row.is_camera for row in rows}

    def is_destination_shared(self, receiver: Receiver) -> bool:
        """Return whether another configured receiver, of any host, has the same destination."""
        query = select(func.count()).where(
            receivers.c.destination == receiver.destination,
            receivers.c.key != receiver.key,
            receivers.c.end_id.is_(None),
        )
        return bool(self._db.scalar(query))

    def get_summary_ranges(self, key: str) -> list[IdRange]:
        """Return the ranges of skipped events that no summary has reported yet."""
        ranges = self._db.scalar(select(receivers.c.summary_ranges).filter_by(key=key))
        return [IdRange(*pair) for pair in ranges or ()]

    def record_skipped_events(self, key: str, count: int, ranges: Sequence[IdRange]) -> None:
        """Add `count` to the total of skipped events, and replace the summary's `ranges`."""
        skipped_count = receivers.c.skipped_count + count
        self._update_receiver(key, skipped_count=skipped_count, summary_ranges=list(ranges))

    def list_local_receivers(self) -> list[Receiver]:
        """Return the configured receivers that this host was the last to register."""
        query = _WITH_POSITION.where(receivers.c.host == self._host, receivers.c.end_id.is_(None))
        return [
            Receiver(
                row.key,
                row.kind,
                row.label,
                row.destination,
                tuple(row.filter["only"]),
                tuple(row.filter["sources"]),
            )
            for row in self._db.execute(query)
        ]

    def list_unregistered_cursors(self) -> list[Receiver]:
        """Return the receivers that have only a cursor, as in a store migrated from format 1."""
        query = select(cursors.c.name).where(cursors.c.name.not_in(select(receivers.c.key)))
        matches = map(_RECEIVER_KEY.fullmatch, self._db.scalars(query))
        return [Receiver(match[0], match[1], match[0], "") for match in matches if match]

    def retire_receiver(self, key: str, end_id: int) -> None:
        """Mark a receiver as not configured. Events after `end_id` are not part of its backlog."""
        self._update_receiver(key, end_id=end_id, error=None, rejection_streak=0)

    def discard_backlog(self, key: str) -> None:
        """Retire a receiver with an empty backlog, so that `list_statuses` omits it."""
        self.retire_receiver(key, end_id=0)
        self._update_receiver(key, lost_count=0)

    def reset_receiver(self, receiver: Receiver, position: int) -> None:
        """Register `receiver` with zeroed counters, and move its cursor to `position`."""
        self._db.execute(receivers.delete().filter_by(key=receiver.key))
        CursorRepository(self._db).set_position(receiver.key, position)
        self.register_receiver(receiver, position)

    def transfer_backlog(self, old_key: str, new_key: str) -> None:
        """Give the cursor and the counters of `old_key` to `new_key`, which must be unused."""
        self._update_receiver(old_key, key=new_key, error=None, rejection_streak=0)
        self._db.execute(cursors.update().filter_by(name=old_key).values(name=new_key))

    def record_attempts(
        self,
        key: str,
        *,
        failures: int,
        rejections: int,
        delivered_at: float | None,
        error: str | None,
    ) -> None:
        """Add the counts to the totals. A delivery ends a rejection streak."""
        streak = rejections if delivered_at else receivers.c.rejection_streak + rejections
        self._update_receiver(
            key,
            failure_count=receivers.c.failure_count + failures,
            rejected_count=receivers.c.rejected_count + rejections,
            rejection_streak=streak,
            delivered_at=delivered_at or receivers.c.delivered_at,
            error=error,
        )

    def record_expired_events(self, event_ids: Sequence[int]) -> None:
        """Count and log the undelivered among `event_ids`. Call it before they are deleted."""
        for row in self._db.execute(_WITH_POSITION).all():
            batches = split_into_batches([key for key in event_ids if key > row.position])
            if count := sum(self._count_backlog(row, events.c.id.in_(ids)) for ids in batches):
                self._update_receiver(row.key, lost_count=receivers.c.lost_count + count)
                log.error("%s: %d alert(s) expired undelivered and are lost", row.label, count)

    def list_statuses(self, positions: Mapping[str, int] | None = None) -> list[ReceiverStatus]:
        """Return all configured receivers, and the others that have a backlog or a loss.

        `positions` holds, by key, cursor positions that may be ahead of the stored ones.
        """
        rows = self._db.execute(_WITH_POSITION).all()
        statuses = (self._build_status(row, (positions or {}).get(row.key, 0)) for row in rows)
        return [item for item in statuses if item.configured or item.backlog or item.lost_count]

    def _build_status(self, row: Row[Any], position: int) -> ReceiverStatus:
        error = row.error
        if error is None and row.rejection_streak >= FAILING_REJECTION_STREAK:
            error = f"the receiver rejected the last {row.rejection_streak} events"
        backlog = self._count_backlog(row, events.c.id > max(position, row.position))
        for after_id, end_id in row.summary_ranges:
            backlog += self._count_backlog(row, events.c.id > after_id, events.c.id <= end_id)
        return ReceiverStatus(
            key=row.key,
            kind=row.kind,
            label=row.label,
            configured=row.end_id is None,
            backlog=backlog,
            failure_count=row.failure_count,
            rejected_count=row.rejected_count,
            lost_count=row.lost_count,
            error=error,
            skipped_count=row.skipped_count,
            delivered_at=row.delivered_at,
        )

    def _count_backlog(self, row: Row[Any], *conditions: ColumnElement[bool]) -> int:
        """Count the events that meet `conditions` and pass the filter of `row`."""
        query = select(func.count()).where(*conditions)
        if row.end_id is not None:
            query = query.where(events.c.id <= row.end_id)
        if kinds := row.filter["only"]:
            query = query.where(or_(false(), *map(_build_kind_condition, kinds)))
        if sources := row.filter["sources"]:
            query = query.where(events.c.source.is_(None) | events.c.source.in_(sources))
        if (person_ids := row.filter.get("person_ids")) is not None:
            query = query.where(events.c.person_id.is_(None) | events.c.person_id.in_(person_ids))
        return self._db.scalar(query) or 0

    def _update_receiver(self, current_key: str, **values: Any) -> None:
        self._db.execute(receivers.update().filter_by(key=current_key).values(**values))


def _build_kind_condition(kind: str) -> ColumnElement[bool]:
    if kind == "known":
        return (events.c.kind == "sighting") & events.c.person_id.is_not(None)
    if kind == "strangers":
        return (events.c.kind == "sighting") & events.c.person_id.is_(None)
    return events.c.kind == kind
