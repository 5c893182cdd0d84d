"""The JSON of named tokens and of audit entries."""

from collections.abc import Sequence
from typing import Self

from pydantic import Field

from stream_pca.records.access import AccessToken, CreatedToken, Role
from stream_pca.records.audit import AuditEntry
from stream_pca.schemas.base import OutputSchema
from stream_pca.schemas.events import Timestamp


class TokenSchema(OutputSchema):
    """A named token, without its secret."""

    name: str
    role: Role
    created_at: Timestamp

    @classmethod
    def from_record(cls, token: AccessToken) -> Self:
        return cls(name=token.name, role=token.role, created_at=token.created_at)


class CreatedTokenSchema(OutputSchema):
    """A new token."""

    name: str
    role: Role
    created_at: Timestamp
    token: str = Field(repr=False, description="The secret. It cannot be retrieved again")

    @classmethod
    def from_record(cls, token: CreatedToken) -> Self:
        return cls(name=token.name, role=token.role, created_at=token.created_at, token=token.token)


class RevokedTokenOutput(OutputSchema):
    revoked: str


class AuditEntrySchema(OutputSchema):
    """One action. People are identified by id only."""

    id: int
    time: Timestamp
    actor: str = Field(description="library, command, daemon, token (the primary), or token:NAME")
    action: str
    person_id: int | None
    source: str | None
    token_name: str | None = Field(description="The token that was created or revoked")
    details: dict[str, bool | int | float | Sequence[int] | Role | None]

    @classmethod
    def from_record(cls, entry: AuditEntry) -> Self:
        return cls(
            id=entry.id,
            time=entry.time,
            actor=entry.actor,
            action=entry.action,
            person_id=entry.person_id,
            source=entry.source,
            token_name=entry.token_name,
            details=dict(entry.details),
        )
