"""Replaces a store by a backup, through a staged copy that is upgraded and adjusted first."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import func, select

from stream_pca.errors import InputError, StoreError, UsageError
from stream_pca.settings.secrets import SecretUrl
from stream_pca.storage import directories, schema
from stream_pca.storage.backends import sqlite_files
from stream_pca.storage.backends.base import DEFAULT_TIMEOUTS, StoreTimeouts
from stream_pca.storage.errors import CorruptStoreError, translate_errors
from stream_pca.storage.locks import DAEMON_LOCK, acquire_file_lock
from stream_pca.storage.repositories.gallery_parts import GalleryPartRepository
from stream_pca.storage.schema import cursors, events, faces, people, receivers, state
from stream_pca.storage.store import Store
from stream_pca.storage.verification import verify_structure

# If the ids that were assigned after the backup are unknown, new ones start beyond any that can
# have been. The rate also keeps apart two restores of one backup at different times.
MIN_SKIPPED_IDS = 1_000_000
SKIPPED_IDS_PER_S = 10


class StagedRestore(NamedTuple):
    staged_store: Store
    """A private copy of the backup, in the current format."""
    replaced_store: Store | None
    """None if it is too damaged to open."""
    has_history: bool
    """Whether `replaced_store` is the backup's store, and knows what happened after the backup."""


@contextmanager
def stage_restore(
    file: Path,
    directory: Path,
    url: SecretUrl | None,
    *,
    overwrite: bool,
    now: float,
    timeouts: StoreTimeouts = DEFAULT_TIMEOUTS,
) -> Iterator[StagedRestore]:
    """Yield a copy of the backup `file`, which replaces the store atomically when the block ends.

    Parameters
    ----------
    file : Path
        The backup, which is not modified.
    directory, url, timeouts
        The store, as for `Store`. It may be absent or damaged.
    overwrite : bool
        Whether a store that is not empty may be replaced.
    now : float
        Seconds since the epoch.

    Raises
    ------
    InputError
        If `file` does not exist.
    UsageError
        If `file` is the store itself, or the store is not empty and `overwrite` is false.
    BusyError
        If another process has the store open.
    StoreError
        If `file` is damaged or is not a backup, or if either has a newer format.
    """
    if not file.is_file():
        raise InputError(f"{file}: there is no such file")
    store_file = directory / directories.STORE_FILE_NAME
    if url is None and file.resolve() == store_file.resolve():
        raise UsageError(f"{file} is the store itself")
    verify_structure(file, file)
    with translate_errors(directory), ExitStack() as stack:
        directories.create_private_directory(directory)
        stack.enter_context(acquire_file_lock(directory, DAEMON_LOCK, wait=False))
        scratch_directory = stack.enter_context(directories.create_scratch_directory(directory))
        sqlite_files.copy_database(file, scratch_directory / directories.STORE_FILE_NAME)
        staged = stack.enter_context(closing(Store(scratch_directory)))
        verify_structure(staged.file, file)  # the expected tables are those of the current format
        replaced = None
        with suppress(CorruptStoreError):
            store = stack.enter_context(closing(Store(directory, url, timeouts=timeouts)))
            stack.enter_context(store.backend.acquire_exclusive_access("restore the store"))
            replaced = store
        if not (overwrite or (replaced and _is_empty(replaced))):
            location = replaced.location if replaced else directory
            raise UsageError(f"{location} already holds a store; to replace it, add --yes")
        yield StagedRestore(staged, replaced, _transfer_history(staged, replaced, now))
        staged.close()
        if replaced:
            replaced.backend.import_file(staged.file)
        else:
            sqlite_files.replace_corrupt_file(store_file, staged.file, timeouts.exclusive_s)


def _is_empty(store: Store) -> bool:
    try:
        with store.read() as tx:
            return not (
                tx.faces.get_last_id() or tx.events.get_last_id() or tx.people.count_people()
            )
    except StoreError:
        return False


def _transfer_history(staged: Store, replaced: Store | None, now: float) -> bool:
    """Copy the id sequences, revision and delivery state of `replaced`. Return `has_history`."""
    backup_ids, used_ids, has_history = staged.backend.read_last_ids(), {}, False
    if replaced:
        with suppress(StoreError):  # any table may be damaged
            used_ids = replaced.backend.read_last_ids()
            with replaced.read() as tx, staged.read() as staged_tx:
                replaced_state, store_id = (
                    tx.state.get_state(),
                    staged_tx.state.get_state().store_id,
                )
            if replaced_state.revision:
                _advance_revision(staged, replaced_state.revision)
            is_later = all(used_ids.get(table, 0) >= last for table, last in backup_ids.items())
            if is_later and replaced_state.store_id == store_id:
                _copy_receivers(staged, replaced)
                has_history = True
    skipped_count = 0 if has_history else _count_skipped_ids(staged, now)
    with staged.backend.begin_transaction(write=True) as connection:
        for table in schema.AUTOINCREMENT_TABLES:
            last_id = max(backup_ids.get(table, 0) + skipped_count, used_ids.get(table, 0))
            sqlite_files.set_last_id(connection, table, last_id)
    return has_history


def _count_skipped_ids(staged: Store, now: float) -> int:
    with staged.backend.begin_transaction(write=False) as connection:
        columns = events.c.stored_at, faces.c.added_at
        times = [connection.scalar(select(func.max(column))) for column in columns]
    last_write_time = max((time for time in times if time is not None), default=now)
    return MIN_SKIPPED_IDS + int(SKIPPED_IDS_PER_S * max(0, now - last_write_time))


def _advance_revision(staged: Store, replaced_revision: int) -> None:
    """Mark all people as changed, for a process that was disconnected during the restore."""
    with staged.backend.begin_transaction(write=True) as connection:
        staged_revision = connection.execute(select(state.c.revision)).scalar_one()
        # Only a part that is up to date can follow its people to the new revision.
        GalleryPartRepository(connection).advance_revisions()
        parts = schema.gallery_parts
        connection.execute(parts.delete().where(parts.c.revision != staged_revision))
        for table in (state, people, parts):
            revision = max(staged_revision, replaced_revision) + 1
            connection.execute(table.update().values(revision=revision))


def _copy_receivers(staged: Store, replaced: Store) -> None:
    """Copy the delivery state of `replaced`, so that no delivered event is sent again."""
    replaced_keys, staged_keys = map(_list_receiver_keys, (replaced, staged))
    with (
        replaced.backend.begin_transaction(write=False) as source,
        staged.backend.begin_transaction(write=True) as target,
    ):
        for table, key in (receivers, receivers.c.key), (cursors, cursors.c.name):
            target.execute(table.delete().where(key.in_(staged_keys)))
            for row in source.execute(select(table).where(key.in_(replaced_keys))):
                target.execute(table.insert(), row._asdict())


def _list_receiver_keys(store: Store) -> list[str]:
    with store.read() as tx:
        keys = [receiver.key for receiver in tx.receivers.list_unregistered_cursors()]
    with store.backend.begin_transaction(write=False) as connection:
        return [*keys, *connection.scalars(select(receivers.c.key))]
