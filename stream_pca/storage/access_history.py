"""Carries tokens, stored receivers and the audit log over a restore, so that none rolls back."""

import secrets
from contextlib import suppress
from typing import Any

from sqlalchemy import Connection, Table, select

from stream_pca.errors import StoreError
from stream_pca.records.audit import AuditAction
from stream_pca.storage.repositories.audit import AuditRepository
from stream_pca.storage.restore import StagedRestore
from stream_pca.storage.schema import (
    access_tokens,
    audit_log,
    revoked_sessions,
    state,
    stored_receivers,
)
from stream_pca.storage.store import Store


def transfer_access_history(restore: StagedRestore, forgotten_count: int) -> int:
    """Give the staged store the tokens and the audit entries of the store that it replaces.

    A backup cannot know of later revocations, so its own tokens are never restored, and all
    session keys end. If the replaced store is the backup's, its stored receivers are kept too, so
    that a removed one gets no further alert. An entry with `forgotten_count` is appended.

    Returns
    -------
    int
        The number of the backup's tokens that may have been valid, and must be created again.
    """
    tokens = _read_intact_rows(restore.replaced_store, access_tokens)
    entries = _read_intact_rows(restore.replaced_store, audit_log)
    receivers = _read_intact_rows(restore.replaced_store, stored_receivers)
    with restore.staged_store.backend.begin_transaction(write=True) as connection:
        backup_token_ids = set(connection.scalars(select(access_tokens.c.id)))
        _replace_rows(connection, access_tokens, tokens or [])
        connection.execute(revoked_sessions.delete())
        connection.execute(state.update().values(session_salt=secrets.token_hex(16)))
        if restore.has_history and receivers is not None:
            _replace_rows(connection, stored_receivers, receivers)
        if entries:
            _merge_entries(connection, entries, has_same_person_ids=restore.has_history)
        dropped_ids = backup_token_ids - {token["id"] for token in tokens or []}
        dropped_count = 0 if restore.has_history and tokens is not None else len(dropped_ids)
        AuditRepository(connection).record_action(
            AuditAction.RESTORE,
            forgotten_count=forgotten_count,
            dropped_token_count=dropped_count,
            has_history=restore.has_history,
        )
    return dropped_count


def _read_intact_rows(store: Store | None, table: Table) -> list[dict[str, Any]] | None:
    """Return None if `store` or `table` is unreadable."""
    if store:
        with suppress(StoreError), store.backend.begin_transaction(write=False) as connection:
            return _read_rows(connection, table)
    return None


def _read_rows(connection: Connection, table: Table) -> list[dict[str, Any]]:
    return [row._asdict() for row in connection.execute(select(table).order_by(*table.primary_key))]


def _replace_rows(connection: Connection, table: Table, rows: list[dict[str, Any]]) -> None:
    connection.execute(table.delete())
    if rows:
        connection.execute(table.insert(), rows)


def _merge_entries(
    connection: Connection, entries: list[dict[str, Any]], *, has_same_person_ids: bool
) -> None:
    """Store the union of `entries` and the backup's. It is renumbered if the backup adds any."""
    backup_entries = {
        (row["time"], row["action"]): row for row in _read_rows(connection, audit_log)
    }
    for entry in entries:
        is_in_backup = backup_entries.pop((entry["time"], entry["action"]), None) is not None
        if not (is_in_backup or has_same_person_ids or entry["person_id"] is None):
            entry["details"]["replaced_store_person_id"] = entry["person_id"]
            entry["person_id"] = None
    if backup_entries:
        merged = sorted([*backup_entries.values(), *entries], key=lambda entry: entry["time"])
        entries = [entry | {"id": entry_id} for entry_id, entry in enumerate(merged, 1)]
    _replace_rows(connection, audit_log, entries)
