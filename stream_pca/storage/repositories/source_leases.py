"""Which host owns which source, and the detection of failed hosts by heartbeats."""

from collections.abc import Collection

from sqlalchemy import func, select

from stream_pca.storage.repositories.base import Repository
from stream_pca.storage.repositories.events import EventRepository
from stream_pca.storage.schema import source_leases as leases

MAX_MISSED_HEARTBEATS = 6
"""A host has failed after this many calls of `detect_failed_hosts` per host without a heartbeat."""


class SourceLeaseRepository(Repository):
    """A lease outlives its daemon, so that a restart removes no entity from Home Assistant."""

    def acquire_leases(
        self, sources: Collection[str], cameras: Collection[str], after_id: int | None = None
    ) -> dict[str, str]:
        """Replace this host's leases by `sources`, of which `cameras` is a subset.

        `after_id` is the last event before the daemon started, by default the newest event.
        Returns the previous host of each source that another host owned.
        """
        self._db.execute(leases.delete().filter_by(host=self._host))
        rows = self._db.execute(select(leases))
        previous_hosts = {row.source: row.host for row in rows if row.source in sources}
        if after_id is None:
            after_id = EventRepository(self._db).get_last_id()
        values = {"host": self._host, "after_id": after_id}
        for source in sources:
            is_camera = source in cameras
            self._replace_row(leases, source=source, is_camera=is_camera, missed=0, **values)
        return previous_hosts

    def list_sources(self) -> list[str]:
        """Return the sorted sources of all hosts."""
        return sorted(self._db.scalars(select(leases.c.source)))

    def get_local_sources(self) -> tuple[set[str], int]:
        """Return this host's sources, and the id of the last event before it acquired them."""
        rows = self._db.execute(select(leases).filter_by(host=self._host)).all()
        return {row.source for row in rows}, max((row.after_id for row in rows), default=0)

    def detect_failed_hosts(self) -> dict[str, str]:
        """Return the host of each camera whose host this call marks as failed.

        The timeout counts calls and not seconds, so neither clock skew nor a database outage,
        during which no call succeeds, can mark a running host as failed.
        """
        host_count = self._db.execute(select(func.count(leases.c.host.distinct()))).scalar_one()
        self._db.execute(leases.update().values(missed=leases.c.missed + 1))
        has_failed = leases.c.missed > MAX_MISSED_HEARTBEATS * host_count
        rows = self._db.execute(select(leases).where(has_failed)).all()
        self._db.execute(leases.update().where(has_failed).values(missed=None))
        return {row.source: row.host for row in rows if row.is_camera}

    def send_heartbeat(self) -> bool:
        """Reset this host's missed count. Return whether the host was marked as failed."""
        failed_leases = select(leases).filter_by(host=self._host, missed=None)
        was_failed = self._db.execute(failed_leases).first() is not None
        self._db.execute(leases.update().filter_by(host=self._host).values(missed=0))
        return was_failed
