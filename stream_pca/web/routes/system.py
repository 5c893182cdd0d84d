"""Sessions, limits, metrics and health."""

from fastapi import APIRouter, Request, Response
from prometheus_client import generate_latest

from stream_pca.errors import UsageError
from stream_pca.records.access import Role
from stream_pca.schemas.http.system import (
    CallerResponse,
    HealthResponse,
    LimitsResponse,
    SessionResponse,
)
from stream_pca.web.auth import parse_bearer_credential
from stream_pca.web.dependencies import (
    AuthenticatorDep,
    CallerDep,
    HealthCheckerDep,
    MaxUploadBytesDep,
    MetricsCollectorDep,
)
from stream_pca.web.errors import create_unauthorized_error
from stream_pca.web.roles import require_role

router, public_router = APIRouter(tags=["system"]), APIRouter(tags=["system"])

PROMETHEUS_MEDIA_TYPE = "text/plain; version=0.0.4"


@router.post("/api/session", operation_id="sign_in")
@require_role(Role.VIEWER)
def create_session(authenticator: AuthenticatorDep, caller: CallerDep) -> SessionResponse:
    """Exchange a token for an expiring key, so that a browser does not store the token."""
    if caller.expires_at is not None:
        raise create_unauthorized_error("creating a session requires the token, not a session key")
    key, expires_at = authenticator.create_session(caller)
    return SessionResponse(key=key, expires=expires_at, role=caller.role)


@router.get("/api/session", operation_id="describe_caller")
@require_role(Role.VIEWER)
async def describe_caller(caller: CallerDep) -> CallerResponse:
    """Return the role of the request's token or session key."""
    return CallerResponse(role=caller.role, token_name=caller.token_name, expires=caller.expires_at)


@router.delete("/api/session", operation_id="sign_out", status_code=204)
@require_role(Role.VIEWER)
def delete_session(authenticator: AuthenticatorDep, caller: CallerDep, request: Request) -> None:
    """End the request's session key, with its copies and its open streams."""
    if caller.expires_at is None:
        raise UsageError("signing out requires a session key; to end a token, revoke it")
    authenticator.revoke_session(parse_bearer_credential(request.headers))


@router.get("/api/limits", operation_id="limits")
@require_role(Role.VIEWER)
async def get_limits(max_upload_bytes: MaxUploadBytesDep) -> LimitsResponse:
    """Return the maximum size of a request body."""
    return LimitsResponse(max_upload_bytes=max_upload_bytes)


@router.get(
    "/metrics",
    operation_id="metrics",
    response_class=Response,
    responses={200: {"content": {"text/plain": {}}}},
)
@require_role(Role.VIEWER)
def collect_metrics(collector: MetricsCollectorDep) -> Response:
    """Return the metrics in the Prometheus text format."""
    return Response(generate_latest(collector), media_type=PROMETHEUS_MEDIA_TYPE)


@public_router.get(
    "/healthz",
    operation_id="health",
    responses={503: {"model": HealthResponse, "description": "The daemon is not operational"}},
)
async def check_health(checker: HealthCheckerDep, response: Response) -> HealthResponse:
    """Report whether frames are arriving and the store is writable. No token is required."""
    health = await checker.check_health()
    response.status_code = 200 if health.is_operational else 503
    return health
