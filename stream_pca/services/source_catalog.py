"""Adding, editing and removing the cameras that are kept in the store."""

import re
import secrets
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from stream_pca.errors import ConflictError, NotFoundError, UsageError
from stream_pca.records.audit import AuditAction
from stream_pca.records.names import normalize_name
from stream_pca.records.sources import SourceEntry, SourceOrigin, StoredSource
from stream_pca.settings.loader import format_validation_error
from stream_pca.settings.secrets import (
    SecretUrl,
    UnresolvedSecret,
    has_variable,
    restore_credentials,
    split_url,
)
from stream_pca.settings.sources import DEFAULT_PREVIEW_TIMEOUT_S, SourceSettings
from stream_pca.storage import Store
from stream_pca.storage.transaction import Transaction

MAX_URL_LENGTH = 2048

_CAMERA_URL = re.compile(r"(?i:rtsps?|https?)://[^\x00-\x1f]+|(/dev/video)?[0-9]{1,3}")
"""Excludes paths, so that a client of the API cannot read the files of the server."""


class SourceCatalog:
    """The sources of the settings, which are read-only, and the cameras of the store.

    Attributes
    ----------
    configured : mapping of str to SourceSettings
        The sources of the settings. A reload replaces them.
    """

    def __init__(self, store: Store, configured: Mapping[str, SourceSettings]) -> None:
        self._store, self.configured = store, configured

    def list_sources(self) -> list[SourceEntry]:
        """Return the configured sources, and then the stored ones by name."""
        with self._store.read() as tx:
            stored = tx.stored_sources.list_sources()
        entries = [describe_source(*item, "config") for item in self.configured.items()]
        return entries + [_describe_stored(source) for source in stored]

    def load_local_sources(self) -> dict[str, SourceSettings]:
        """Return the stored cameras that this host watches, and claim those of no host."""
        with self._store.read() as tx:
            has_imported = tx.stored_sources.has_imported_sources()
        with self._store.write() if has_imported else self._store.read() as tx:
            if has_imported:
                tx.stored_sources.claim_imported_sources()
            stored = tx.stored_sources.list_sources()
        return {source.name: _decode_settings(source) for source in stored if source.is_local}

    def add_source(self, name: str, url: str, options: Mapping[str, Any]) -> SourceEntry:
        """Store a camera. Raises `ConflictError` if `name` is taken, and else `UsageError`."""
        source = _encode_source(name, _create_settings({**options, "url": url}))
        with self._store.write() as tx:
            self._check_name_is_free(tx, source.name)
            tx.stored_sources.add_source(source)
            tx.audit.record_action(AuditAction.ADD_SOURCE, source=source.name)
        return _describe_stored(source)

    def update_source(
        self, name: str, changes: Mapping[str, Any], revision: str | None
    ) -> SourceEntry:
        """Apply `changes`, whose keys are `name` and source settings. None resets a setting."""
        with self._store.write() as tx:
            previous = self._get_editable_source(tx, name, revision)
            values = dict(changes)
            new_name = values.pop("name", None)
            settings = _create_settings(values, _decode_settings(previous))
            source = _encode_source(previous.name if new_name is None else new_name, settings)
            if is_renamed := source.name != previous.name:
                self._check_name_is_free(tx, source.name)
            tx.stored_sources.replace_source(previous.name, source)
            tx.audit.record_action(
                AuditAction.UPDATE_SOURCE,
                source=source.name,
                renamed=is_renamed,
                url_changed=source.url != previous.url,
            )
        return _describe_stored(source)

    def remove_source(self, name: str, revision: str | None) -> None:
        """Delete a stored camera. Its sightings remain."""
        with self._store.write() as tx:
            source = self._get_editable_source(tx, name, revision)
            tx.stored_sources.remove_source(source.name)
            tx.audit.record_action(AuditAction.REMOVE_SOURCE, source=source.name)

    def capture_preview(
        self,
        name: str | None,
        changes: Mapping[str, Any],
        timeout_s: float = DEFAULT_PREVIEW_TIMEOUT_S,
    ) -> bytes:
        """Connect to the source `name` with `changes`, or to a new one, and return one JPEG."""
        from stream_pca.services.previews import capture_preview

        with self._store.read() as tx:
            stored = tx.stored_sources.find_source(normalize_name(name)) if name else None
        if name is not None and stored is None:
            if name not in self.configured:
                raise NotFoundError(f"no source is named {name!r}")
            if changes:  # They could send the credentials of the settings file to another path.
                raise _create_read_only_error(name)
            settings = self.configured[name]
        else:
            settings = _create_settings(changes, _decode_settings(stored) if stored else None)
        with self._store.write() as tx:
            tx.audit.record_action(AuditAction.TEST_SOURCE, source=name)
        return capture_preview(settings, timeout_s)

    def _check_name_is_free(self, tx: Transaction, name: str) -> None:
        if name in self.configured or tx.stored_sources.find_source(name):
            raise ConflictError(f"a source is already named {name!r}")

    def _get_editable_source(
        self, tx: Transaction, name: str, revision: str | None
    ) -> StoredSource:
        source = tx.stored_sources.find_source(normalize_name(name))
        if source is None and name in self.configured:
            raise _create_read_only_error(name)
        if source is None:
            raise NotFoundError(f"no stored source is named {name!r}")
        if revision not in (None, source.revision):
            raise ConflictError(f"the source {name!r} has changed since it was read")
        return source


def describe_source(
    name: str, settings: SourceSettings, origin: SourceOrigin, revision: str | None = None
) -> SourceEntry:
    """Return `settings` without their secrets."""
    url = settings.url
    if isinstance(url, UnresolvedSecret):
        has_credentials = True
    else:
        parts = split_url(url.reveal())
        has_credentials = bool(parts and parts.userinfo) or "***" in url.redacted
    options = settings.model_dump(exclude={"url"})
    return SourceEntry(name, origin, url.redacted, has_credentials, options, revision)


def _create_read_only_error(name: str) -> UsageError:
    return UsageError(f"the source {name!r} is defined in the settings file; change it there")


def _create_settings(
    changes: Mapping[str, Any], previous: SourceSettings | None = None
) -> SourceSettings:
    values = {**dict(previous or {}), **changes}
    try:
        if "url" in changes or previous is None:
            url = _check_camera_url(changes.get("url"))
            values["url"] = restore_credentials(url, previous.url if previous else SecretUrl(""))
        return SourceSettings.model_validate(values)
    except ValidationError as error:
        raise UsageError(format_validation_error(error)) from None
    except UnicodeError:  # Its message quotes the URL.
        raise UsageError("url must be valid Unicode") from None
    except ValueError as error:
        raise UsageError(str(error)) from None


def _check_camera_url(value: object) -> str:
    url = "" if value is None else str(value).strip()
    if not _CAMERA_URL.fullmatch(url) or len(url) > MAX_URL_LENGTH:
        raise UsageError(
            "url must be an rtsp://, rtsps://, http:// or https:// URL of at most "
            f"{MAX_URL_LENGTH} characters, or a webcam index"
        )
    if has_variable(url):
        raise UsageError("url cannot contain ${NAME}; only the settings file expands variables")
    return url


def _encode_source(name: str, settings: SourceSettings) -> StoredSource:
    if split_url(name):
        raise UsageError("name must not be a URL")
    options = settings.model_dump(mode="json", exclude={"url"}, exclude_defaults=True)
    return StoredSource(normalize_name(name), settings.url.reveal(), options, secrets.token_hex(8))


def _decode_settings(source: StoredSource) -> SourceSettings:
    return SourceSettings.model_validate({**source.options, "url": source.url})


def _describe_stored(source: StoredSource) -> SourceEntry:
    return describe_source(source.name, _decode_settings(source), "store", source.revision)
