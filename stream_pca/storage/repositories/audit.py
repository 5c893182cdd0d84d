"""The audit log."""

import re
import time
from collections.abc import Collection

from sqlalchemy import func, select

from stream_pca.records.access import Role
from stream_pca.records.audit import (
    AuditAction,
    AuditEntry,
    AuditFilter,
    AuditValue,
    get_current_actor,
)
from stream_pca.records.times import convert_to_timestamp
from stream_pca.storage.repositories.base import Repository, split_into_batches
from stream_pca.storage.schema import audit_log

_PATH_PATTERN = re.compile(r"[/\\]|\.\w*[A-Za-z]\w*$")
"""Matches a directory separator or a file extension."""


class AuditRepository(Repository):
    def record_action(
        self,
        action: AuditAction,
        *,
        person_id: int | None = None,
        source: str | None = None,
        token_name: str | None = None,
        **details: AuditValue,
    ) -> None:
        """Append an entry for the current actor. It is committed or rolled back with the change.

        Parameters
        ----------
        action : AuditAction
        person_id : int, optional
        source : str, optional
            The name of the affected source. A path or a URL is not stored.
        token_name : str, optional
            The name of the affected token.
        **details
            Ids, counts and flags.

        Raises
        ------
        TypeError
            If a value of `details` is text.
        """
        for key, value in details.items():
            items = value if isinstance(value, list | tuple) else [value]
            if any(isinstance(item, str) and not isinstance(item, Role) for item in items):
                raise TypeError(f"audit detail {key!r} must be an id, a count or a flag, got text")
        row = {
            "id": self.get_last_id() + 1,
            "time": time.time(),
            "actor": get_current_actor(),
            "action": action.value,
            "person_id": person_id,
            "source": None if source is None or _PATH_PATTERN.search(source) else source,
            "token_name": token_name,
            "details": details,
        }
        self._db.execute(audit_log.insert(), row)

    def get_last_id(self) -> int:
        return self._db.scalar(select(func.max(audit_log.c.id))) or 0

    def list_entries(self, entry_filter: AuditFilter, limit: int | None) -> list[AuditEntry]:
        """Return up to `limit` entries that match `entry_filter`, newest first."""
        columns = audit_log.c
        query = select(audit_log).order_by(columns.id.desc()).limit(limit)
        for column, value in (
            (columns.actor, entry_filter.actor),
            (columns.action, entry_filter.action),
            (columns.person_id, entry_filter.person_id),
        ):
            if value is not None:
                query = query.where(column == value)
        if entry_filter.since is not None:
            query = query.where(columns.time >= convert_to_timestamp(entry_filter.since))
        if entry_filter.until is not None:
            query = query.where(columns.time < convert_to_timestamp(entry_filter.until))
        if entry_filter.before_id is not None:
            query = query.where(columns.id < entry_filter.before_id)
        return [AuditEntry(**row._asdict()) for row in self._db.execute(query)]

    def find_expired(self, min_time: float, limit: int) -> list[int]:
        """Return the ids of up to `limit` entries that are older than `min_time`."""
        query = select(audit_log.c.id).where(audit_log.c.time < min_time).limit(limit)
        return list(self._db.scalars(query))

    def remove_entries(self, ids: Collection[int]) -> None:
        for batch in split_into_batches(list(ids)):
            self._db.execute(audit_log.delete().where(audit_log.c.id.in_(batch)))
