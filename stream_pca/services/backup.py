"""Writing a backup, and restoring it without the people who were erased after it was written."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from stream_pca.errors import StoreError
from stream_pca.records.audit import AuditAction
from stream_pca.records.store import RestoreResult
from stream_pca.services.audit import try_record_action
from stream_pca.services.erasure.replay import read_erasure_history
from stream_pca.services.erasure.service import ErasureService
from stream_pca.services.retention.service import RetentionService
from stream_pca.settings.secrets import SecretUrl
from stream_pca.storage import Store
from stream_pca.storage.access_history import transfer_access_history
from stream_pca.storage.backup import write_backup
from stream_pca.storage.restore import stage_restore


def backup_store(store: Store, retention: RetentionService, file: Path) -> None:
    """Delete what has expired, and write the backup `file`. Raises as `write_backup` does."""
    retention.try_delete_expired()
    write_backup(store, file)
    try_record_action(store, AuditAction.BACKUP)


def restore_store(
    file: Path,
    directory: Path,
    database_url: SecretUrl | None,
    create_erasure_service: Callable[[Store], ErasureService],
    *,
    overwrite: bool,
) -> RestoreResult:
    """Replace a store by the backup `file`, after replaying the store's erasures in a copy of it.

    Parameters
    ----------
    file : Path
        The backup, which is not modified.
    directory, database_url : Path, SecretUrl or None
        The location of the store to replace.
    create_erasure_service : Callable[[Store], ErasureService]
        Builds the service for the staged copy of `file`.
    overwrite : bool
        Whether a non-empty store may be replaced.

    Raises
    ------
    BusyError
        If another process or `Recognizer` has the store open.
    """
    with stage_restore(
        file, directory, database_url, overwrite=overwrite, now=time.time()
    ) as restore:
        history = None
        if restore.replaced_store:
            with suppress(StoreError):  # the replaced store may be damaged
                history = read_erasure_history(restore.replaced_store)
        erased_count = 0
        if history is not None:
            erased_count = create_erasure_service(restore.staged_store).replay_erasures(history)
        dropped_token_count = transfer_access_history(restore, erased_count)
    erasures_known = history is not None and restore.has_history
    return RestoreResult(erased_count, erasures_known, dropped_token_count)
