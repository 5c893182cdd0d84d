"""The requests for named tokens and for the audit log."""

from typing import Annotated

from pydantic import Field

from stream_pca.records.access import Role
from stream_pca.records.audit import AuditAction, AuditFilter
from stream_pca.records.names import MAX_NAME_LENGTH
from stream_pca.schemas.base import InputSchema
from stream_pca.schemas.http.requests import IsoDateTime, RowId

TokenName = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH, examples=["reception"])]


class TokenRequest(InputSchema):
    name: TokenName
    role: Role


class AuditQuery(InputSchema):
    """A filter and a page size for the audit log."""

    actor: str | None = None
    action: AuditAction | None = None
    person_id: RowId | None = None
    since: IsoDateTime | None = None
    until: IsoDateTime | None = None
    before_id: RowId | None = Field(None, description="The last id of the previous page")
    limit: int = Field(100, ge=1, le=1000)

    def to_filter(self) -> AuditFilter:
        return AuditFilter(
            self.actor, self.action, self.person_id, self.since, self.until, self.before_id
        )
