"""Checks the `alerts` settings before the daemon starts."""

import logging
import re
from collections.abc import Collection, Sequence
from difflib import get_close_matches

from stream_pca.errors import UsageError
from stream_pca.settings import Settings
from stream_pca.settings.alerts import AlertSettings
from stream_pca.settings.frigate import FRIGATE_SOURCE
from stream_pca.storage import Store

log = logging.getLogger(__name__)

MISSPELLING_SIMILARITY = 0.75
"""The `difflib` ratio of "doro" to "door"."""


def check_receivers(alerts: Sequence[AlertSettings]) -> None:
    """Raise `UsageError` for an unusable URL or header, or two entries that share a cursor."""
    first_by_key: dict[str, AlertSettings] = {}
    for index, alert in enumerate(alerts):
        alert.check_variables()
        if alert.apprise:
            from stream_pca.sinks import create_sink

            try:
                create_sink(alert, "").close()  # Only Apprise can validate its URLs.
            except UsageError as error:
                raise UsageError(f"alerts.{index}: {error}") from None
        if first_by_key.setdefault(alert.key, alert) != alert:
            raise UsageError(
                f"alerts.{index} has the destination and the filter of an earlier entry, so only "
                "one of them would receive events; use different URLs or topics"
            )


def check_source_filters(store: Store, settings: Settings, run_sources: Collection[str]) -> None:
    """Raise `UsageError` if an alert's `sources` has a name that cannot be a source's.

    `run_sources` are the source names of this run. A name that another run or another host can
    still supply only logs a warning.
    """
    with store.read() as tx:
        remote_sources = (
            set(tx.source_leases.list_sources()) - tx.source_leases.get_local_sources()[0]
        )
    known = {*settings.sources, *run_sources, *remote_sources}
    if frigate := settings.frigate:
        if frigate.cameras is None:  # Any name can be one of Frigate's cameras.
            return
        known |= {FRIGATE_SOURCE, *frigate.cameras}
    for index, alert in enumerate(settings.alerts):
        for name in sorted((alert.sources or set()) - known):
            problem = f"alerts.{index}.sources: no source is named {name!r}"
            if variants := sorted(each for each in known if each.casefold() == name.casefold()):
                raise UsageError(f"{problem}; names are case-sensitive, so write {variants[0]!r}")
            with store.read() as tx:
                is_plausible = settings.database or name in tx.events.list_sources()
            # "camera2" is a sibling of "camera1", not a misspelling.
            candidates = [each for each in known if _find_numbers(each) == _find_numbers(name)]
            similar = get_close_matches(name, candidates, 1, MISSPELLING_SIMILARITY)
            if similar and not is_plausible:
                raise UsageError(f"{problem}; did you mean {similar[0]!r}?")
            if (settings.sources or frigate) and not is_plausible:
                raise UsageError(f"{problem}; the sources are {sorted(known)}")
            if run_sources:
                log.warning("%s in this run, so the name matches none of its events", problem)


def _find_numbers(name: str) -> list[str]:
    return re.findall(r"\d+", name)
