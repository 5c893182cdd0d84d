"""Spooling of uploaded files to a private temporary directory."""

import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile

from stream_pca.errors import UsageError
from stream_pca.services.inputs import MediaInput

FORM_FIELD, DEFAULT_LABEL = "file", "upload"


def describe_upload_body(file_count: int | None = None) -> dict[str, Any]:
    """Return the `openapi_extra` of a route that takes `file_count` files, or at least one.

    FastAPI cannot infer a body with two media types.
    """
    binary = {"type": "string", "format": "binary"}
    limits = {"minItems": file_count, "maxItems": file_count} if file_count else {"minItems": 1}
    field = binary if file_count == 1 else {"type": "array", "items": binary, **limits}
    form = {"type": "object", "properties": {FORM_FIELD: field}, "required": [FORM_FIELD]}
    content: dict[str, Any] = {"multipart/form-data": {"schema": form}}
    if file_count in (None, 1):
        content["application/octet-stream"] = {"schema": binary}
    return {"requestBody": {"required": True, "content": content}}


@asynccontextmanager
async def receive_uploads(request: Request) -> AsyncIterator[list[MediaInput]]:
    """Yield the `file` parts of a multipart form, or else the body, and delete them on exit.

    The client's file name is used only as a label, never in a path. Raises `UsageError` if
    `request` contains no file.
    """
    with TemporaryDirectory(prefix="stream-pca-") as directory:
        if request.headers.get("content-type", "").lower().startswith("multipart/"):
            yield await _save_form_parts(request, Path(directory))
        else:
            yield [await _save_body(request, Path(directory, DEFAULT_LABEL))]


async def _save_form_parts(request: Request, directory: Path) -> list[MediaInput]:
    inputs = []
    async with request.form() as form:
        for index, part in enumerate(form.getlist(FORM_FIELD)):
            if not isinstance(part, UploadFile):
                raise UsageError(f"form field {FORM_FIELD!r} must be a file, got text")
            await run_in_threadpool(_copy_to_file, part.file, path := directory / str(index))
            inputs.append(MediaInput(part.filename or DEFAULT_LABEL, path))
    if not inputs:
        raise UsageError(f"the form has no field {FORM_FIELD!r}")
    return inputs


async def _save_body(request: Request, path: Path) -> MediaInput:
    with path.open("wb") as file:
        async for chunk in request.stream():
            await run_in_threadpool(file.write, chunk)
    if not path.stat().st_size:
        raise UsageError(
            f"the body is empty; send a file as the body or as form field {FORM_FIELD!r}"
        )
    return MediaInput(DEFAULT_LABEL, path)


def _copy_to_file(stream: BinaryIO, path: Path) -> None:
    with path.open("wb") as file:
        shutil.copyfileobj(stream, file)
