"""Read-only queries over the event log."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

from stream_pca.errors import NotFoundError
from stream_pca.records.sightings import SightingFilter
from stream_pca.schemas.events import Event, Sighting
from stream_pca.services.gallery import resolve_person
from stream_pca.services.retention.service import RetentionService
from stream_pca.storage import Store, Transaction


class SightingService:
    """Lists sightings, other events and sources.

    Parameters
    ----------
    store : Store
    retention : RetentionService
        Supplies the cutoff that hides expired images before they are deleted.
    page_size : int, default=2000
        Number of sightings that `iterate_sightings` reads per transaction.
    """

    def __init__(self, store: Store, retention: RetentionService, page_size: int = 2000) -> None:
        self._store, self._retention, self._page_size = store, retention, page_size

    def iterate_sightings(
        self, sighting_filter: SightingFilter, limit: int | None = None
    ) -> Iterator[Sighting]:
        """Return at most `limit` matching sightings, newest first.

        No transaction stays open between pages, so the consumer may be slow. An unknown
        `name` or `person_id` raises `NotFoundError` before the iteration starts.
        """
        with self._store.read() as tx:
            sighting_filter = resolve_filter(tx, sighting_filter)
        return self._iterate_pages(sighting_filter, math.inf if limit is None else limit)

    def get_sighting_jpeg(self, sighting_id: int) -> bytes:
        """Return a sighting's best crop. Raises `NotFoundError` if there is none or it expired."""
        with self._store.read() as tx:
            cutoff = self._retention.get_crop_cutoff(tx)
            samples = tx.embeddings.get_sighting_samples([sighting_id], cutoff).get(sighting_id)
        if not samples:
            raise NotFoundError(f"no image is stored for sighting {sighting_id}")
        return samples[0].crop_jpeg

    def get_scene_jpeg(self, sighting_id: int) -> bytes:
        """Return a sighting's scene. Raises `NotFoundError` if it is absent, expired or erased."""
        with self._store.read() as tx:
            if jpeg := tx.scenes.find_jpeg(sighting_id, self._retention.get_crop_cutoff(tx)):
                return jpeg
        raise NotFoundError(f"no scene is stored for sighting {sighting_id}")

    def list_events(self, after_id: int, limit: int) -> list[Event]:
        """Return at most `limit` events of any kind with ids above `after_id`, oldest first."""
        with self._store.read() as tx:
            return tx.events.list_events(after_id, limit)

    def get_newest_event_id(self) -> int:
        """Return the highest event id, or 0 if the log is empty."""
        with self._store.read() as tx:
            return tx.events.get_last_id()

    def list_sources(self) -> list[str]:
        """Return the name of every source in the log."""
        with self._store.read() as tx:
            return tx.events.list_sources()

    def _iterate_pages(
        self, sighting_filter: SightingFilter, remaining_count: float
    ) -> Iterator[Sighting]:
        while remaining_count > 0:
            with self._store.read() as tx:
                limit = int(min(remaining_count, self._page_size))
                page = tx.events.list_sightings(sighting_filter, limit)
            yield from page
            if len(page) < self._page_size:
                return
            last = page[-1]
            sighting_filter = replace(sighting_filter, before_id=last.id, before_time=last.time)
            remaining_count -= len(page)


def resolve_filter(tx: Transaction, sighting_filter: SightingFilter) -> SightingFilter:
    """Return `sighting_filter` with its person, if any, as `person_id`, which survives a rename.

    Raises `NotFoundError` for an unknown person, and `ConflictError` if `name` and `person_id`
    disagree.
    """
    name, person_id = sighting_filter.name, sighting_filter.person_id
    if person_id is not None:
        tx.people.get_name(person_id)
    if name is not None:
        person_id = resolve_person(tx, name, person_id)
    return replace(sighting_filter, name=None, person_id=person_id)
