"""Authentication, roles, the body size limit and the security headers of every request."""

import asyncio
import logging

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from stream_pca.errors import StoreError
from stream_pca.records.audit import use_actor
from stream_pca.web.auth import Authenticator, Caller, parse_bearer_credential
from stream_pca.web.errors import create_error_response, create_unauthorized_error
from stream_pca.web.revocation import RevocationGuard

logger = logging.getLogger(__name__)

PUBLIC_PATHS, STATIC_PATH_PREFIX = ("/", "/healthz"), "/page/"
"""An allowlist, so that a new route requires authentication by default."""

SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob: data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",  # an erased face must not remain in a browser's cache
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class SecurityMiddleware:
    """ASGI middleware that checks a request before it is routed and before its body is read.

    It belongs to an `Application`, whose `role_policy` gives each route's minimum role.

    Parameters
    ----------
    app : ASGIApp
    authenticator : Authenticator
    max_body_bytes : int
        A larger body gets status 413, as soon as its declared or received size exceeds this.
    """

    def __init__(self, app: ASGIApp, authenticator: Authenticator, max_body_bytes: int) -> None:
        self._app, self._authenticator, self._max_body_bytes = app, authenticator, max_body_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_response_started, received_bytes = False, 0

        async def receive_within_limit() -> Message:
            nonlocal received_bytes
            message = await receive()
            received_bytes += len(message.get("body", b""))
            self._check_body_size(received_bytes)
            return message

        async def send_with_headers(message: Message) -> None:
            nonlocal is_response_started
            if message["type"] == "http.response.start":
                is_response_started = True
                MutableHeaders(scope=message).update(SECURITY_HEADERS)
            await send(message)

        try:
            path, headers = scope["path"], Headers(scope=scope)
            is_public = path in PUBLIC_PATHS or path.startswith(STATIC_PATH_PREFIX)
            credential = parse_bearer_credential(headers)
            caller = None if is_public else await self._authorize_request(scope, credential)
            self._check_body_size(int(headers.get("content-length", 0)))
            if caller is None:
                return await self._app(scope, receive_within_limit, send_with_headers)
            scope.setdefault("state", {})["caller"] = caller
            guard = RevocationGuard(
                self._authenticator, credential, receive_within_limit, send_with_headers
            )
            with use_actor(caller.actor):
                return await guard.run_request(self._app, scope)
        except ClientDisconnect:
            return None
        except HTTPException as error:
            response = create_error_response(error.status_code, error.detail, error.headers)
        except StoreError:  # its message may contain a path, and the caller may be unverified
            response = create_error_response(503, "the store is unavailable")
        except asyncio.CancelledError:
            response = create_error_response(503, "the server is stopping")
        except Exception:
            logger.exception("Unhandled exception in a request handler")
            response = create_error_response(500, "internal server error; see the server's log")
        if not is_response_started:
            await response(scope, receive, send_with_headers)
        return None

    async def _authorize_request(self, scope: Scope, credential: str) -> Caller:
        if not credential:
            raise create_unauthorized_error("send Authorization: Bearer TOKEN")
        if (caller := await self._authenticator.authenticate_caller(credential)) is None:
            raise create_unauthorized_error("the token is wrong")
        role = scope["app"].role_policy.get_required_role(scope["method"], scope["path"])
        if not caller.role.includes_role(role):
            raise HTTPException(403, f"this requires the role {role}; the token has {caller.role}")
        return caller

    def _check_body_size(self, size_bytes: int) -> None:
        if size_bytes > self._max_body_bytes:
            limit = f"{self._max_body_bytes / 1e6:g} MB (web.max_upload_megabytes)"
            raise HTTPException(413, f"the request body exceeds the limit of {limit}")
