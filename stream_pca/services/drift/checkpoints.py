"""Listing and deleting the stored drift checkpoints, without decoding them."""

from stream_pca.storage import Transaction

CHECKPOINT_PREFIX = "drift/"

DRIFT_CURSOR = "drift"
"""The id of the last event that the monitors have processed."""


def get_cursor_position(tx: Transaction) -> int:
    """Return the value of `DRIFT_CURSOR`, which is 0 in a new store."""
    return tx.cursors.get_position(DRIFT_CURSOR) or 0


def list_monitored_sources(tx: Transaction) -> list[str]:
    """Return the sources that have a checkpoint."""
    names = tx.checkpoints.list_names(CHECKPOINT_PREFIX)
    return [name.removeprefix(CHECKPOINT_PREFIX) for name in names]


def reset_monitors(tx: Transaction) -> None:
    """Delete every checkpoint, so that each source collects a new reference."""
    for name in tx.checkpoints.list_names(CHECKPOINT_PREFIX):
        tx.checkpoints.remove_checkpoint(name)


def delete_inactive_monitors(tx: Transaction) -> None:
    """Delete the checkpoints of the sources whose last event has expired."""
    for source in set(list_monitored_sources(tx)) - set(tx.events.list_sources()):
        tx.checkpoints.remove_checkpoint(CHECKPOINT_PREFIX + source)
