"""The entries of the audit log, and the actor to whom new entries are attributed."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import TypeAlias

from stream_pca.records.access import Role

LIBRARY_ACTOR, COMMAND_ACTOR, DAEMON_ACTOR = "library", "command", "daemon"

AuditValue: TypeAlias = int | float | bool | Sequence[int] | Role | None
"""Ids, counts, flags and roles. Text is excluded, because `forget` could not find a name in it."""

_current_actor = ContextVar("stream_pca_actor", default=LIBRARY_ACTOR)


class AuditAction(StrEnum):
    """What an actor did. The values are stored, and appear in JSON."""

    ENROLL = "enroll"
    REMOVE_FACE = "remove_face"
    REPLACE_FACE = "replace_face"
    RENAME = "rename"
    MERGE = "merge"
    FORGET = "forget"
    ASSIGN = "assign"
    UNDO_ASSIGN = "undo_assign"
    CORRECT = "correct"
    DISMISS = "dismiss"
    UNDO_DISMISS = "undo_dismiss"
    UNDO_NON_FACE = "undo_non_face"
    SEARCH = "search"
    EXPORT = "export"
    EXPORT_SIGHTINGS = "export_sightings"
    EXPORT_ATTENDANCE = "export_attendance"
    LEARN = "learn"
    REBUILD = "rebuild"
    CONVERT = "convert"
    ACCEPT_DRIFT = "accept_drift"
    BACKUP = "backup"
    RESTORE = "restore"
    SET_RETENTION = "set_retention"
    CREATE_TOKEN = "create_token"
    REVOKE_TOKEN = "revoke_token"
    SIGN_OUT = "sign_out"
    ADD_SOURCE = "add_source"
    UPDATE_SOURCE = "update_source"
    REMOVE_SOURCE = "remove_source"
    TEST_SOURCE = "test_source"
    ADD_RECEIVER = "add_receiver"
    REMOVE_RECEIVER = "remove_receiver"
    TEST_ALERT = "test_alert"


@dataclass(frozen=True)
class AuditEntry:
    """One action. It identifies people by id only, so it can outlive their erasure."""

    id: int
    time: float
    """Seconds since the epoch, by the system clock."""
    actor: str
    """One of "library", "command", "daemon", "token" for the primary token, or "token:NAME"."""
    action: str
    """A value of `AuditAction`."""
    person_id: int | None
    source: str | None
    """The name of the affected source. None if it is a path, or named a forgotten person."""
    token_name: str | None
    """The token that was created or revoked."""
    details: Mapping[str, AuditValue]


@dataclass(frozen=True)
class AuditFilter:
    """Selects audit entries. A field that is None selects all."""

    actor: str | None = None
    action: AuditAction | None = None
    person_id: int | None = None
    since: datetime | None = None
    """Inclusive."""
    until: datetime | None = None
    """Exclusive."""
    before_id: int | None = None
    """The last id of the previous page."""


def get_current_actor() -> str:
    """Return the actor of the innermost `use_actor` block, or `LIBRARY_ACTOR`."""
    return _current_actor.get()


@contextmanager
def use_actor(actor: str) -> Iterator[None]:
    """Attribute the audit entries of this thread or task to `actor`, until the block ends."""
    reset_token = _current_actor.set(actor)
    try:
        yield
    finally:
        _current_actor.reset(reset_token)
