"""The settings of one source."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, TypeAlias

from pydantic import Field, ValidationInfo, field_validator, model_validator

from stream_pca.settings.geometry import AspectRatio, RegionSetting, RotationDegrees
from stream_pca.settings.secrets import SecretUrl, UnresolvedSecret, UnsetVariableError, split_url
from stream_pca.settings.section import Section, resolve_path

RtspTransport: TypeAlias = Literal["auto", "tcp", "udp"]

DEFAULT_POLL_INTERVAL_S = 1.0

DEFAULT_PREVIEW_TIMEOUT_S = 10.0
"""How long a connection test waits for a frame."""
_MALFORMED_URL = re.compile(
    r"\W?(rtsps?|https?)(:|//)|[^/\\:]+:(?![/\\]).*@|[\w.-]{2,}:\d+(/|\Z)", re.IGNORECASE
)


class SourceOptions(Section):
    """The settings of a source other than its location."""

    region: RegionSetting | None = None
    """The region of interest, in fractions of the frame size: left, top, width and height, or the
    (x, y) vertices of a polygon."""
    rotation_degrees: RotationDegrees | None = None
    """The clockwise rotation that makes a frame upright. None estimates it from the faces."""
    aspect_ratio: AspectRatio | None = None
    """The true width / height of a frame, before the rotation. None estimates it from the faces."""
    verify_tls: bool = True
    rtsp_transport: RtspTransport = "auto"
    """The default tries TCP, and then UDP."""
    read_timeout_s: float | None = Field(default=None, gt=0, le=3600)
    """A camera is unhealthy after this time without a frame. None adapts to its frame interval."""
    poll_interval_s: float = Field(default=DEFAULT_POLL_INTERVAL_S, ge=0.01, le=86_400)
    """The time between requests to a URL that returns one image per request."""


class SourceSettings(SourceOptions):
    """A camera, directory or video file."""

    url: SecretUrl

    @model_validator(mode="wrap")
    @classmethod
    def _accept_bare_url(cls, value: Any, validate: Callable[[Any], Any]) -> Any:
        if value is None:
            raise ValueError("a source requires a URL or a path")
        return validate({"url": value} if isinstance(value, str | Path | SecretUrl) else value)

    @field_validator("url", mode="before")
    @classmethod
    def _parse_url(cls, value: Any) -> Any:
        try:
            return SecretUrl(str(value)) if isinstance(value, str | Path) else value
        except UnsetVariableError as error:  # Only a command that opens the source needs it.
            return UnresolvedSecret(error, "a source", str(value))

    @field_validator("url")
    @classmethod
    def _resolve_local_path(cls, url: SecretUrl, info: ValidationInfo) -> SecretUrl:
        if isinstance(url, UnresolvedSecret):
            return url
        text = url.reveal()
        if not text.strip():
            raise ValueError("url cannot be empty")
        if not info.context or split_url(text) or text.isdigit():
            return url
        if _MALFORMED_URL.match(text):  # As a path it would be displayed, with its password.
            raise ValueError("the URL must begin with a scheme such as rtsp:// or http://")
        return SecretUrl(str(resolve_path(Path(text), info)))
