"""Which sources a daemon watches, given its arguments, the settings and the stored cameras."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from stream_pca.daemon.sources import Source, SourceKind, resolve_sources
from stream_pca.errors import UsageError
from stream_pca.records.store import StrPath
from stream_pca.settings import Settings, SourceSettings
from stream_pca.settings.frigate import FRIGATE_SOURCE, FrigateSettings


@dataclass(frozen=True)
class FixedSources:
    """The selected sources that only a reload can change."""

    sources: list[Source]
    frigate: FrigateSettings | None


class SourceSelection:
    """Applies the source arguments of a daemon to settings and stored cameras that can change.

    Parameters
    ----------
    arguments : sequence of str or path, or None
        None selects everything.
    settings : Settings
    stored_names : collection of str
    once : bool
        Whether directories are finite. Frigate and stored cameras are then selected only by name.
    include_stored : bool
        Whether every stored camera is selected beside `arguments`, if one of those is unbounded.

    Attributes
    ----------
    initial : FixedSources
    runs_until_stopped : bool
        False if the daemon ends when its sources do.
    """

    def __init__(
        self,
        arguments: Sequence[StrPath] | None,
        settings: Settings,
        stored_names: Collection[str],
        *,
        once: bool,
        include_stored: bool,
    ) -> None:
        self._arguments = None if arguments is None else [os.fspath(each) for each in arguments]
        self._once = once
        names = {*settings.sources, *stored_names, *([FRIGATE_SOURCE] if settings.frigate else [])}
        self._names = names.intersection(self._arguments or ())
        """The arguments that are names. They do not become paths when their source is removed."""
        self.initial = initial = self.select_fixed_sources(settings)
        selects_all = arguments is None and not once
        has_stored = bool(stored_names if selects_all else self._names.intersection(stored_names))
        has_unbounded = not all(map(self.is_finite, initial.sources)) or bool(initial.frigate)
        self.runs_until_stopped = has_unbounded or has_stored or not (initial.sources or once)
        self._selects_all_stored = self.runs_until_stopped and (selects_all or include_stored)

    @property
    def may_select_stored(self) -> bool:
        """Whether the result of `select_stored_sources` can be nonempty."""
        return self._selects_all_stored or bool(self._names)

    def is_finite(self, source: Source) -> bool:
        """Return whether `source` ends by itself."""
        is_directory = source.kind is SourceKind.DIRECTORY
        return source.kind is SourceKind.FILE or (is_directory and self._once)

    def select_fixed_sources(self, settings: Settings) -> FixedSources:
        """Raises `UsageError` if a selected source is invalid."""
        arguments, is_frigate_selected = self._arguments, FRIGATE_SOURCE in self._names
        if arguments is None:
            is_frigate_selected = not self._once
        else:
            absent_names = self._names.difference(settings.sources)
            arguments = [each for each in arguments if each not in absent_names]
        sources = resolve_sources(arguments, settings.sources, once=self._once)
        frigate = settings.frigate if is_frigate_selected else None
        if frigate and any(source.name == FRIGATE_SOURCE for source in sources):
            raise UsageError(f"the source name {FRIGATE_SOURCE!r} belongs to the frigate section")
        return FixedSources(sources, frigate)

    def select_stored_sources(
        self, stored: Mapping[str, SourceSettings], reserved_names: Collection[str]
    ) -> list[Source]:
        """Return the selected cameras of `stored`, except for those with a reserved name."""
        return [
            Source(name, SourceKind.CAMERA, settings, "store")
            for name, settings in stored.items()
            if (self._selects_all_stored or name in self._names) and name not in reserved_names
        ]
