"""The stored text that can contain a person's name: paths, and names of sources and tokens."""

import secrets
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, count
from typing import Any

from sqlalchemy import Column, ColumnElement, Text, cast, select, type_coerce

from stream_pca.records.names import fold_name
from stream_pca.storage.columns import parse_json_array
from stream_pca.storage.repositories.base import Repository, split_into_batches
from stream_pca.storage.schema import (
    access_tokens,
    audit_log,
    events,
    former_names,
    people,
    receivers,
    source_leases,
    stored_sources,
)

EVENTS_PER_QUERY = 5000

_HAS_FILE = cast(events.c.detail, Text).contains('"file"')

Redactor = Callable[[str], str]


@dataclass(frozen=True)
class RedactedEvent:
    id: int
    source: str | None
    detail: dict[str, Any]


class MentionRepository(Repository):
    def find_redactions(self, redact: Redactor, person_id: int) -> Iterator[RedactedEvent]:
        """Yield each event that `redact` changes, except the sightings of `person_id`."""
        is_other = events.c.person_id.is_distinct_from(person_id)
        # The only text of an event without a file is its source, so each source is tested once.
        source_query = select(events.c.source).where(~_HAS_FILE).distinct()
        sources = [each for each in self._db.scalars(source_query) if each and redact(each) != each]
        with_source = (
            ~_HAS_FILE & events.c.source.in_(each) for each in split_into_batches(sources)
        )
        for condition in (_HAS_FILE, *with_source):
            for event_id, source, detail in self._iterate_events(is_other & condition):
                new_source, new_detail = source and redact(source), dict(detail)
                if "file" in detail:
                    new_detail["file"] = redact(detail["file"])
                # A message is prose, and its only user-supplied text is the source.
                if "message" in detail and new_source != source:
                    new_detail["message"] = redact(detail["message"])
                if new_source != source or new_detail != detail:
                    yield RedactedEvent(event_id, new_source, new_detail)

    def list_other_names(self, person_id: int) -> set[str]:
        """Return the current and the former names of everyone except `person_id`."""
        current = select(people.c.name).where(people.c.id != person_id)
        former = select(former_names.c.name).where(former_names.c.person_id != person_id)
        return {*self._db.scalars(current), *self._db.scalars(former)}

    def update_event(self, event: RedactedEvent) -> None:
        update = events.update().filter_by(id=event.id)
        self._db.execute(update.values(source=event.source, detail=event.detail))

    def redact_receivers(self, redact: Redactor) -> None:
        """Redact the stored copy of the alert settings, which a daemon writes when it starts."""
        for row in self._db.execute(select(receivers)).all():
            values = {
                "label": redact(row.label),
                "error": row.error and redact(row.error),
                "filter": row.filter | {"sources": list(map(redact, row.filter["sources"]))},
            }
            self._db.execute(receivers.update().filter_by(key=row.key).values(**values))

    def clear_audit_sources(self, redact: Redactor) -> None:
        """Remove from the audit log each source name that `redact` changes."""
        for source in self._list_values(audit_log.c.source):
            if redact(source) != source:
                self._db.execute(audit_log.update().filter_by(source=source).values(source=None))

    def rename_stored_sources(self, redact: Redactor) -> dict[str, str]:
        """Redact the names of the stored cameras. Return the new names by the old ones."""
        new_names = _redact_uniquely(self._list_values(stored_sources.c.name), redact)
        for name, new_name in new_names.items():
            update = stored_sources.update().filter_by(name=name)
            self._db.execute(update.values(name=new_name, revision=secrets.token_hex(8)))
        return new_names

    def rename_tokens(self, redact: Redactor) -> list[str]:
        """Redact token names, also in the audit log. Return the new names of the valid tokens.

        Distinct names stay distinct, so the log still attributes each action to one token.
        """
        valid_names = self._list_values(access_tokens.c.name)
        actors = [each.partition(":") for each in self._list_values(audit_log.c.actor)]
        names = valid_names | self._list_values(audit_log.c.token_name)
        new_names = _redact_uniquely(names | {name for _, _, name in actors if name}, redact)
        for name, new_name in new_names.items():
            for column, prefix in (
                (access_tokens.c.name, ""),
                (audit_log.c.token_name, ""),
                (audit_log.c.actor, "token:"),
            ):
                update = column.table.update().where(column == prefix + name)
                self._db.execute(update.values({column: prefix + new_name}))
        return [new_name for name, new_name in new_names.items() if name in valid_names]

    def remove_source_leases(self, redact: Redactor, *, is_daemon_running: bool) -> list[str]:
        """Delete the leases on sources that `redact` changes, unless a daemon holds them.

        `is_daemon_running` applies to this host. Returns the sources that are still leased.
        """
        active_sources = []
        for row in self._db.execute(select(source_leases)).all():
            if redact(row.source) == row.source:
                continue
            if is_daemon_running if row.host == self._host else row.missed is not None:
                active_sources.append(row.source)
            else:
                self._db.execute(source_leases.delete().filter_by(source=row.source))
        return active_sources

    def _iterate_events(
        self, condition: ColumnElement[bool]
    ) -> Iterator[tuple[int, str | None, dict[str, Any]]]:
        """Yield the id, source and detail of each event that meets `condition`."""
        query = select(*events.c["id", "source"], type_coerce(events.c.detail, Text))
        query = query.where(condition).order_by(events.c.id).limit(EVENTS_PER_QUERY)
        after_id = 0
        while rows := self._db.execute(query.where(events.c.id > after_id)).all():
            ids, sources, texts = zip(*rows, strict=True)
            yield from zip(ids, sources, parse_json_array(texts), strict=True)
            after_id = ids[-1]

    def _list_values(self, column: Column[str]) -> set[str]:
        return set(self._db.scalars(select(column).where(column.is_not(None)).distinct()))


def _redact_uniquely(names: Iterable[str], redact: Redactor) -> dict[str, str]:
    """Return a replacement for each name that `redact` changes. A number resolves a collision."""
    redacted_names = {name: redact(name) for name in sorted(names)}
    used_keys, new_names = set(map(fold_name, redacted_names)), {}
    for name, redacted in redacted_names.items():
        if redacted != name:
            candidates = chain([redacted], (f"{redacted} {number}" for number in count(2)))
            new_names[name] = next(each for each in candidates if fold_name(each) not in used_keys)
            used_keys.add(fold_name(new_names[name]))
    return new_names
