"""Translation of every exception to an `ErrorResponse` with an HTTP status."""

from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from stream_pca.errors import ConflictError, InputError, NotFoundError, StreamPCAError, UsageError
from stream_pca.schemas.http.system import ErrorResponse

_STATUS_CODES = {
    NotFoundError: 404,
    ConflictError: 409,
    UsageError: 400,
    InputError: 422,
    StreamPCAError: 503,
}
"""The first matching type applies, so a subclass precedes its base class."""

ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {
    status_code: {"model": ErrorResponse, "description": description}
    for status_code, description in {
        400: "The request is invalid. Nothing was changed",
        401: "The credential is missing or invalid",
        403: "The credential's role is too low",
        404: "The person, face, sighting or source does not exist",
        409: "The expected state has changed, or the name is taken. Nothing was changed",
        413: "The body exceeds the size limit",
        422: "A parameter is malformed, or the file cannot be decoded",
        503: "The store, a camera or a model is unavailable",
    }.items()
}


def create_error_response(
    status_code: int, message: str, headers: Mapping[str, str] | None = None
) -> JSONResponse:
    """Return an `ErrorResponse` with `message`."""
    # `message` may quote a JSON body with a lone surrogate, which UTF-8 cannot encode.
    body = ErrorResponse(error=message.encode(errors="replace").decode())
    return JSONResponse(body.as_json(), status_code, headers)


def create_unauthorized_error(message: str) -> HTTPException:
    """Return a 401 error with the challenge header that RFC 6750 requires."""
    return HTTPException(401, message, {"WWW-Authenticate": "Bearer"})


def register_error_handlers(app: FastAPI) -> None:
    """Make `app` respond to every expected exception with an `ErrorResponse`."""

    @app.exception_handler(StreamPCAError)
    async def handle_library_error(_: Request, error: StreamPCAError) -> JSONResponse:
        status_code = next(code for base, code in _STATUS_CODES.items() if isinstance(error, base))
        return create_error_response(status_code, str(error))

    @app.exception_handler(HTTPException)
    async def handle_http_error(request: Request, error: HTTPException) -> JSONResponse:
        headers = error.headers
        if error.status_code == 405 and (methods := app.openapi()["paths"].get(request.url.path)):
            # Starlette would list only the method of the first route with this path.
            headers = {"Allow": ", ".join(methods).upper()}
        return create_error_response(error.status_code, error.detail, headers)

    @app.exception_handler(RequestValidationError)
    async def handle_validation_error(_: Request, error: RequestValidationError) -> JSONResponse:
        detail = error.errors()[0]
        return create_error_response(422, f"{'.'.join(map(str, detail['loc']))}: {detail['msg']}")
