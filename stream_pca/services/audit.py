"""Reading the audit log. Each service appends its own entries, through `Transaction.audit`."""

import logging

from stream_pca.errors import StoreError, UsageError
from stream_pca.records.audit import AuditAction, AuditEntry, AuditFilter
from stream_pca.storage import Store

log = logging.getLogger(__name__)


class AuditService:
    """The audit log of one store."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def list_entries(self, entry_filter: AuditFilter, limit: int | None) -> list[AuditEntry]:
        """Return up to `limit` matches, newest first. Raises `UsageError` if it is negative."""
        if limit is not None and limit < 0:
            raise UsageError(f"limit must not be negative, got {limit}")
        with self._store.read() as tx:
            return tx.audit.list_entries(entry_filter, limit)


def try_record_action(
    store: Store, action: AuditAction, person_id: int | None = None, **details: int
) -> None:
    """Record an action that changes nothing. It must work on a full disk, so errors are logged."""
    try:
        with store.write() as tx:
            tx.audit.record_action(
                action, person_id=person_id, source=None, token_name=None, **details
            )
    except StoreError as error:
        log.warning("The action %s is missing from the audit log: %s", action, error)
