"""Reconciles the configured alert receivers with the stored ones."""

import logging
from collections.abc import Callable, Sequence

from stream_pca.errors import BusyError
from stream_pca.records.receivers import Receiver
from stream_pca.storage import Store

log = logging.getLogger(__name__)


def register_receivers(store: Store, configured: Sequence[Receiver]) -> None:
    """Create a cursor for each new receiver, and log the backlogs of removed receivers.

    A new receiver inherits the cursor of a removed one if they are the only pair with the same
    destination, or else of the same kind. Any other new receiver starts at the newest event.
    """
    keys = {receiver.key for receiver in configured}
    with store.read() as tx:
        absent = [each for each in tx.receivers.list_local_receivers() if each.key not in keys]
        unregistered = [
            each for each in tx.receivers.list_unregistered_cursors() if each.key not in keys
        ]
        added = [each for each in configured if tx.cursors.get_position(each.key) is None]
    removed = [each for each in absent if not _is_in_use(store, each)]
    _warn_of_unknown_names(store, configured)
    if not (configured or removed or unregistered):
        return
    pairs = _pop_unique_pairs(removed, added, lambda receiver: receiver.destination)
    pairs += _pop_unique_pairs(removed, added, lambda receiver: receiver.kind)
    with store.write() as tx:
        last_id = tx.events.get_last_id()
        backlogs = {status.key: status.backlog for status in tx.receivers.list_statuses()}
        for old, new in pairs:
            if tx.cursors.get_position(new.key) is None:  # Another process may have been first.
                tx.receivers.transfer_backlog(old.key, new.key)
        for receiver in (*configured, *unregistered):
            tx.receivers.register_receiver(receiver, last_id)
        for receiver in (*removed, *unregistered):
            tx.receivers.retire_receiver(receiver.key, last_id)
        statuses = {status.key: status for status in tx.receivers.list_statuses()}
    for old, new in pairs:
        if backlogs.get(old.key):
            message = "%s inherits the backlog of %s: %d of its %d alert(s) pass the filter"
            log.warning(message, new.label, old.label, statuses[new.key].backlog, backlogs[old.key])
    for status in statuses.values():
        if status.backlog and not status.configured:
            message = "%s is not in the settings; %d alert(s) wait for it until they expire"
            log.warning(message, status.label, status.backlog)


def _warn_of_unknown_names(store: Store, configured: Sequence[Receiver]) -> None:
    """This is not an error, because the person can be enrolled while the daemon runs."""
    with store.read() as tx:
        for receiver in configured:
            for name in receiver.names:
                if not tx.receivers.find_person_ids([name]):
                    message = "%s: names has %r, but nobody is enrolled under that name%s"
                    log.warning(message, receiver.label, name, tx.people.suggest_name(name))


def _is_in_use(store: Store, receiver: Receiver) -> bool:
    """Whether a process with other settings, such as `serve` beside `run`, delivers to it."""
    try:
        with store.acquire_lock(receiver.key, wait=False):
            return False
    except BusyError:
        return True


def _pop_unique_pairs(
    removed: list[Receiver], added: list[Receiver], get_group: Callable[[Receiver], str]
) -> list[tuple[Receiver, Receiver]]:
    """Remove from both lists the pairs that are alone in their group, and return them."""
    pairs = []
    for group in sorted(set(map(get_group, added))):
        old = [receiver for receiver in removed if get_group(receiver) == group]
        new = [receiver for receiver in added if get_group(receiver) == group]
        if len(old) == len(new) == 1:
            pairs.append((old[0], new[0]))
            removed.remove(old[0])
            added.remove(new[0])
    return pairs
