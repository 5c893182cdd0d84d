"""Stored cameras, and the description of a source without its secrets."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

SourceOrigin: TypeAlias = Literal["config", "argument", "store"]
"""Where a source is defined. Only those of the store can be changed at run time."""


@dataclass(frozen=True)
class StoredSource:
    """One row of the table `stored_sources`."""

    name: str
    url: str = field(repr=False)
    """Percent-encoded, with its credentials."""
    options: Mapping[str, Any]
    """The keys of `SourceOptions` that differ from their defaults."""
    revision: str
    """A random value that each write replaces, so a removed and re-added name has another."""
    is_local: bool = True
    """False if another host of a shared database watches the camera."""


@dataclass(frozen=True)
class SourceEntry:
    """The settings of a source. It contains no secret."""

    name: str
    origin: SourceOrigin
    url: str
    """Without the user name and the password. A secret in the path or the query is `***`."""
    has_credentials: bool
    """Whether `url` omits anything."""
    options: Mapping[str, Any]
    """The value of every other source setting, such as `region`."""
    revision: str | None = None
    """Changes with every edit. None unless `origin` is "store"."""
