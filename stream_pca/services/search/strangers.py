"""`StrangerService`: gives each stranger's sighting a group whose id lasts."""

from __future__ import annotations

import logging
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from stream_pca.errors import BusyError, StoreError
from stream_pca.recognition.snapshot import ModelSnapshot
from stream_pca.records.sightings import SightingState, StrangerGroup
from stream_pca.services.model.loader import ModelLoader
from stream_pca.services.retention.service import RetentionService
from stream_pca.services.search.index import FaceIndex, IndexVersion, check_is_current
from stream_pca.storage import Store, Transaction

if TYPE_CHECKING:  # the quick commands avoid importing NumPy
    from stream_pca.services.search.grouping import StrangerGrouper

log = logging.getLogger(__name__)

MAX_INLINE_BACKLOG = 3000
"""With this many unprocessed faces, as after an upgrade, a new sighting does not wait for them. It
is stored without a group, and maintenance adds one."""


@dataclass(frozen=True, eq=False)
class StrangerService:
    """Stores the code of each sighted face and the group of each stranger, in order of face id."""

    store: Store
    retention: RetentionService
    model_loader: ModelLoader
    index: FaceIndex

    def prepare_grouping(self) -> IndexVersion | None:
        """Return the argument of `group_new_sightings`. Call it before that transaction begins."""
        if (snapshot := self.model_loader.cache.snapshot) is None:
            return None
        with self.store.read() as tx:
            if tx.face_codes.count_pending(MAX_INLINE_BACKLOG) == MAX_INLINE_BACKLOG:
                return None
        with suppress(BusyError):
            return self.index.refresh(snapshot)
        return None

    def group_new_sightings(self, tx: Transaction, index: IndexVersion | None) -> None:
        """Group the sightings that `tx` has added. Without a usable `index`, maintenance does."""
        snapshot = self.model_loader.cache.snapshot
        if index and snapshot and snapshot.spec.fingerprint == index.fingerprint:
            with suppress(BusyError):  # raised before any write
                grouper = self._create_grouper(tx, snapshot, index)
                while grouper.process_next_faces():
                    pass

    def process_backlog(self) -> None:
        """Process the faces of an upgraded or converted store, and drop deleted ones from memory.

        Each batch is one transaction, so that other writers can proceed.
        """
        with self.store.read() as tx:
            has_backlog = tx.face_codes.count_pending(1) > 0
        if not (has_backlog or self.index.is_loaded):
            return
        with suppress(BusyError):  # the next run continues
            snapshot, index = self._load_index()
            while has_backlog:
                with self.store.write() as tx:
                    grouper = self._create_grouper(tx, snapshot, index)
                    has_backlog = grouper.process_next_faces()
                index = self.index.refresh(snapshot)

    def list_groups(self) -> list[StrangerGroup]:
        """Return the groups that have an unexpired face, largest first, then most recent."""
        self.try_group_remaining_sightings()
        with self.store.read() as tx:
            groups = tx.strangers.list_groups(self.retention.get_crop_cutoff(tx))
        return sorted(groups, key=lambda g: (-len(g.sightings), -g.last_time, g.id))

    def list_members(self, sighting_id: int) -> dict[int, SightingState]:
        """Return by id the state of each sighting of the group with this id or this member."""
        with self.store.read() as tx:
            return tx.strangers.get_states(tx.strangers.list_member_ids(sighting_id))

    def try_group_remaining_sightings(self) -> None:
        """Group every stranger without a group, such as a sighting whose name was removed.

        A `StoreError` is logged and not raised, so that a listing works on a full disk.
        """
        try:
            self._group_remaining_sightings()
        except StoreError as error:
            log.warning("Some strangers' sightings have no group yet: %s", error)

    def repair_reported_faces(self) -> bool:
        """Repair the damaged faces that reads have omitted. Return whether any was repaired."""
        if is_repaired := self.model_loader.repair_reported_faces():
            self.index.clear()
        return is_repaired

    def _load_index(self) -> tuple[ModelSnapshot, IndexVersion]:
        """Return the current snapshot and index, after repairing any embedding that they lack."""
        snapshot = self.model_loader.ensure_snapshot_loaded(load_gallery=False)
        index = self.index.refresh(snapshot)
        return snapshot, self.index.refresh(snapshot) if self.repair_reported_faces() else index

    def _group_remaining_sightings(self) -> None:
        self.process_backlog()
        with self.store.read() as tx:
            sighting_ids = tx.strangers.list_ungrouped(self.retention.get_crop_cutoff(tx))
        if not sighting_ids:
            return
        from stream_pca.services.search.grouping import FACES_PER_BATCH

        for start in range(0, len(sighting_ids), FACES_PER_BATCH):
            batch = sighting_ids[start : start + FACES_PER_BATCH]
            self.model_loader.repair_sightings(batch)
            snapshot, index = self._load_index()
            with self.store.write() as tx:
                grouper = self._create_grouper(tx, snapshot, index)
                grouper.group_sightings(batch, index.table, sighting_ids[start:])

    def _create_grouper(
        self, tx: Transaction, snapshot: ModelSnapshot, index: IndexVersion
    ) -> StrangerGrouper:
        from stream_pca.services.search.grouping import StrangerGrouper

        check_is_current(tx, index)
        cutoff = self.retention.get_crop_cutoff(tx)
        return StrangerGrouper(tx, snapshot.comparator, index.add_later_faces(tx), cutoff)
