"""The alert receivers that were added through the API, the command or the library."""

from dataclasses import asdict

from sqlalchemy import select

from stream_pca.records.receivers import StoredReceiver
from stream_pca.storage.repositories.base import Repository
from stream_pca.storage.schema import stored_receivers


class StoredReceiverRepository(Repository):
    """The rows belong to no host. The daemon that holds a receiver's lock delivers to it."""

    def list_receivers(self) -> list[StoredReceiver]:
        """Return the receivers, sorted by key."""
        rows = self._db.execute(select(stored_receivers).order_by(stored_receivers.c.key))
        return [StoredReceiver(row.key, row.kind, row.url, row.options) for row in rows]

    def add_receiver(self, receiver: StoredReceiver) -> None:
        self._db.execute(stored_receivers.insert(), asdict(receiver))

    def remove_receiver(self, key: str) -> bool:
        """Delete the row `key`, and return whether it existed."""
        return bool(self._db.execute(stored_receivers.delete().filter_by(key=key)).rowcount)
