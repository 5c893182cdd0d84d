"""Parsing of source arguments, and their classification as cameras, directories and files."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from stream_pca.errors import UsageError
from stream_pca.records.names import escape_undecodable
from stream_pca.records.sources import SourceOrigin
from stream_pca.records.store import StrPath
from stream_pca.services.inputs import is_url
from stream_pca.settings import SourceSettings
from stream_pca.settings.secrets import SecretUrl, split_url
from stream_pca.sources import is_camera

log = logging.getLogger(__name__)


class SourceKind(Enum):
    """Selects the worker of a source."""

    CAMERA = auto()
    DIRECTORY = auto()
    FILE = auto()


@dataclass(frozen=True)
class Source:
    """One input of a daemon."""

    name: str
    kind: SourceKind
    settings: SourceSettings
    origin: SourceOrigin = "argument"

    @property
    def path(self) -> Path:
        """The location of a file or a directory."""
        return Path(self.settings.url.reveal())


def resolve_sources(
    arguments: Sequence[StrPath] | None, configured: Mapping[str, SourceSettings], *, once: bool
) -> list[Source]:
    """Return the distinct sources of `arguments`, or all of `configured` if it is None.

    An argument is a key of `configured`, a path, a URL or `NAME=URL`. Unless `once` is true, a
    configured directory may be missing. Raises `UsageError` for an invalid or ambiguous argument.
    """
    sources: dict[str, Source] = {}
    for text in configured if arguments is None else [os.fspath(each) for each in arguments]:
        name, settings = (text, configured[text]) if text in configured else _parse_argument(text)
        kind = _classify_source(name, settings, allow_missing=text in configured and not once)
        source = Source(name, kind, settings, "config" if text in configured else "argument")
        if sources.setdefault(name, source).settings != settings:
            raise UsageError(f"two sources have the name {name}; name them as NAME=URL")
    return list(sources.values())


def _parse_argument(text: str) -> tuple[str, SourceSettings]:
    if not text:
        raise UsageError("a source cannot be empty")
    name, separator, location = text.partition("=")
    has_name = separator and name and not {"/", os.sep} & set(name) and not os.path.lexists(text)
    try:
        url = SecretUrl(location if has_name else text)
        return escape_undecodable(name if has_name else url.redacted), SourceSettings(url=url)
    except ValueError as error:  # `text` and the later lines of `error` can hold a password.
        raise UsageError(f"a source cannot be used: {str(error).splitlines()[0]}") from None


def _classify_source(name: str, settings: SourceSettings, *, allow_missing: bool) -> SourceKind:
    location = settings.url.reveal()
    if os.path.isdir(location):  # noqa: PTH112 (unlike Path.is_dir, it never raises)
        return SourceKind.DIRECTORY
    if is_camera(location) and not os.path.isfile(location):  # noqa: PTH113
        return SourceKind.CAMERA
    if split_url(location):
        raise UsageError(
            f"{name}: only rtsp://, rtsps://, http:// and https:// URLs can be watched"
        )
    if is_url(location):
        raise UsageError("a source looks like a URL, but has no scheme such as rtsp:// or http://")
    if allow_missing and not os.path.lexists(location) and not Path(location).suffix:
        log.warning("%s: waiting for the missing directory %s", name, escape_undecodable(location))
        return SourceKind.DIRECTORY
    return SourceKind.FILE
