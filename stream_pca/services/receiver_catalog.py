"""Adding and removing the alert receivers that are kept in the store."""

import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from urllib.parse import unquote

from pydantic import ValidationError

from stream_pca.errors import ConflictError, NotFoundError, UsageError
from stream_pca.records.audit import AuditAction
from stream_pca.records.receivers import StoredReceiver
from stream_pca.settings.alerts import AlertSettings
from stream_pca.settings.loader import format_validation_error
from stream_pca.settings.secrets import has_variable
from stream_pca.storage import Store

MAX_URL_LENGTH = 2048

STORABLE_KINDS = ("apprise", "webhook", "mqtt")
"""Excludes "file", so that a client of the API cannot write the files of the server."""

_APPRISE_FILE_PARAMETER = re.compile(
    r"[?&;][\s+]*(template|\w*file|pgp(?:pub|prv|key))[\s+]*=", re.IGNORECASE
)
"""The query parameters with which an Apprise service reads a file of the server."""

_APPRISE_LOCAL_SERVICE = re.compile(
    r"(syslog|windows|macosx|swiftdialog|gnome|glib|gio|dbus|kde|qt)://", re.IGNORECASE
)
"""The Apprise services that write to the log or the desktop of the server."""


class ReceiverCatalog:
    """The receivers of the settings, which are read-only, and those of the store.

    Attributes
    ----------
    configured : sequence of AlertSettings
        The receivers of the settings. A reload replaces them.
    """

    def __init__(self, store: Store, configured: Sequence[AlertSettings]) -> None:
        self._store, self.configured = store, configured

    def load_alerts(self) -> list[AlertSettings]:
        """Return the receivers in effect: the configured ones, and then the stored ones."""
        return merge_alerts(self.configured, self.load_stored_alerts())

    def load_stored_alerts(self) -> list[AlertSettings]:
        """Return the receivers of the store, sorted by key."""
        with self._store.read() as tx:
            stored = tx.stored_receivers.list_receivers()
        return [AlertSettings.model_validate({**r.options, r.kind: r.url}) for r in stored]

    def add_receiver(
        self, kind: str, url: str, only: Collection[str] | None, include_image: bool | None
    ) -> AlertSettings:
        """Store a receiver, whose backlog starts at the next event.

        Raises
        ------
        ConflictError
            If a receiver has the same destination and filter.
        UsageError
            If an argument is invalid, or is allowed only in the settings file.
        """
        url = url.strip()
        alert = _create_alert(kind, url, only, include_image)
        options = alert.model_dump(mode="json", include={"only", "include_image"})
        with self._store.write() as tx:
            stored_keys = (receiver.key for receiver in tx.stored_receivers.list_receivers())
            if alert.key in {*stored_keys, *map(find_key, self.configured)}:
                raise ConflictError(f"{alert.label} is already a receiver of the same events")
            tx.stored_receivers.add_receiver(StoredReceiver(alert.key, kind, url, options))
            tx.receivers.reset_receiver(alert.describe_receiver(), tx.events.get_last_id())
            tx.audit.record_action(AuditAction.ADD_RECEIVER, include_image=alert.sends_images)
        return alert

    def remove_receiver(self, key: str) -> AlertSettings:
        """Delete a stored receiver, discard its backlog, and return its settings.

        Raises `UsageError` for a receiver of the settings, and `NotFoundError` for another key.
        """
        alert = next((each for each in self.load_stored_alerts() if each.key == key), None)
        if alert is None and key in map(find_key, self.configured):
            raise UsageError(f"the receiver {key} is defined in the settings file; remove it there")
        with self._store.write() as tx:
            if alert is None or not tx.stored_receivers.remove_receiver(key):
                raise NotFoundError(f"no stored receiver has key={key!r}")
            tx.receivers.discard_backlog(key)
            tx.audit.record_action(AuditAction.REMOVE_RECEIVER)
        return alert

    def discard_backlogs(self, keys: Iterable[str]) -> None:
        """Repeat the discard of `remove_receiver`, which a running dispatcher can overwrite."""
        for key in keys:
            with self._store.write() as tx:
                tx.receivers.discard_backlog(key)


def merge_alerts(
    configured: Sequence[AlertSettings], stored: Sequence[AlertSettings]
) -> list[AlertSettings]:
    """Concatenate the two. An entry of `configured` replaces the stored one with its key."""
    configured_keys = set(map(find_key, configured))
    return [*configured, *(alert for alert in stored if alert.key not in configured_keys)]


def find_key(alert: AlertSettings) -> str:
    """Return the key of `alert`, or an empty string if its URL references an unset variable."""
    with suppress(UsageError):
        return alert.key
    return ""


def _create_alert(
    kind: str, url: str, only: Collection[str] | None, include_image: bool | None
) -> AlertSettings:
    if kind not in STORABLE_KINDS:
        raise UsageError(f"kind must be one of {', '.join(STORABLE_KINDS)}")
    if not url.isprintable() or not 0 < len(url) <= MAX_URL_LENGTH:
        raise UsageError(f"url must have 1 to {MAX_URL_LENGTH} printable characters")
    if has_variable(url):
        raise UsageError("url cannot contain ${NAME}; only the settings file expands variables")
    try:
        alert = AlertSettings.model_validate(
            {kind: url, "only": only, "include_image": include_image}
        )
    except ValidationError as error:
        raise UsageError(format_validation_error(error)) from None
    if alert.apprise:
        from stream_pca.sinks import create_sink

        if _APPRISE_LOCAL_SERVICE.match(url) or _APPRISE_FILE_PARAMETER.search(unquote(url)):
            raise UsageError(
                "url uses a file, the log or the desktop of the server, which only a receiver in "
                "the settings file may do"
            )
        create_sink(alert, "").close()  # Only Apprise can validate its URLs.
    return alert
