"""Images that are embedded in JSON."""

from base64 import b64encode
from typing import Annotated

from pydantic import Field

DataUrl = Annotated[str, Field(description="An image, as a data: URL")]


def encode_data_url(data: bytes, media_type: str) -> str:
    """Return `data` as a base64 `data:` URL (RFC 2397)."""
    return f"data:{media_type};base64,{b64encode(data).decode()}"
