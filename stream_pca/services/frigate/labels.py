"""Writing the name of each sighting to its object in Frigate."""

import time

from stream_pca.sources.frigate.client import FrigateClient
from stream_pca.storage import Store

LABELS_PER_BATCH = 100

RESCAN_INTERVAL_S = 2.0
"""A late match, or a correction without stored faces, adds no revision and no event."""


class LabelSynchronizer:
    """Reconciles Frigate's `sub_label`s with the store. For one thread only.

    It compares states and follows no event, so it covers every kind of correction, also one that
    another process made while the daemon was stopped.
    """

    def __init__(self, store: Store, client: FrigateClient, topic_prefix: str) -> None:
        self._store, self._client, self._topic_prefix = store, client, topic_prefix
        self._scanned_version: object = None
        self._failed_id: str | None = None

    def write_pending_labels(self) -> None:
        """Write one batch of labels, if the store may have changed since the last complete scan.

        After a `FrigateError` or a `StoreError`, the remaining labels stay pending.
        """
        prefix, period_index = self._topic_prefix, time.monotonic() // RESCAN_INTERVAL_S
        with self._store.read() as tx:
            version = tx.state.get_state().revision, tx.events.get_last_id(), period_index
            if version == self._scanned_version:
                return
            labels = tx.frigate_objects.list_pending_labels(prefix, LABELS_PER_BATCH)
        if not labels:
            self._scanned_version = version
            return
        # A label that Frigate keeps refusing must not block the others.
        for label in sorted(labels, key=lambda each: each.object_id == self._failed_id):
            with self._store.write() as tx:
                if not tx.frigate_objects.begin_label(prefix, label.object_id, label.name):
                    continue
            self._failed_id = label.object_id
            self._client.set_sub_label(label.object_id, label.name, label.score)
            self._failed_id = None
            with self._store.write() as tx:
                tx.frigate_objects.confirm_label(prefix, label.object_id, label.name)
