"""Named tokens and the audit log."""

from typing import Annotated

from fastapi import APIRouter, Query

from stream_pca.records.access import Role
from stream_pca.schemas.access import AuditEntrySchema, CreatedTokenSchema, TokenSchema
from stream_pca.schemas.http.access import AuditQuery, TokenName, TokenRequest
from stream_pca.schemas.http.requests import IsoDateTime
from stream_pca.web.dependencies import RecognizerDep
from stream_pca.web.roles import require_role

router = APIRouter(prefix="/api", tags=["access"])


@router.get("/tokens", operation_id="list_tokens")
@require_role(Role.ADMIN)
def list_tokens(recognizer: RecognizerDep) -> list[TokenSchema]:
    """List the named tokens, sorted by name. The primary token is not among them."""
    return [TokenSchema.from_record(token) for token in recognizer.list_tokens()]


@router.post("/tokens", operation_id="create_token")
@require_role(Role.ADMIN)
def create_token(recognizer: RecognizerDep, body: TokenRequest) -> CreatedTokenSchema:
    """Create a token. Only this response contains its secret."""
    return CreatedTokenSchema.from_record(recognizer.create_token(body.name, body.role))


@router.delete("/tokens", operation_id="revoke_token", status_code=204)
@require_role(Role.ADMIN)
def revoke_token(
    recognizer: RecognizerDep,
    name: TokenName,
    created_at: Annotated[
        IsoDateTime | None, Query(description="If the token's differs, the status is 409")
    ] = None,
) -> None:
    """Revoke a token, and end its session keys and open streams."""
    recognizer.revoke_token(
        name, expected_created_at=created_at.timestamp() if created_at else None
    )


@router.get("/audit", operation_id="list_audit_entries")
@require_role(Role.ADMIN)
def list_audit_entries(
    recognizer: RecognizerDep, query: Annotated[AuditQuery, Query()]
) -> list[AuditEntrySchema]:
    """List who changed, erased, exported or searched what, newest first."""
    entries = recognizer.list_audit_entries(query.to_filter(), limit=query.limit)
    return [AuditEntrySchema.from_record(entry) for entry in entries]
