"""The export use case."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from stream_pca.records.audit import AuditAction
from stream_pca.services.export.archive import (
    check_destination,
    iterate_zip_chunks,
    write_private_file,
)
from stream_pca.services.export.members import PersonExport
from stream_pca.services.gallery import resolve_person
from stream_pca.services.retention.service import RetentionService
from stream_pca.services.sightings import SightingService
from stream_pca.storage import Store


@dataclass(frozen=True, eq=False)
class ExportService:
    """Each export is recorded in the audit log before any data is read."""

    store: Store
    retention: RetentionService
    sightings: SightingService
    clock: Callable[[], float]

    def stream_archive(self, name: str, expected_person_id: int | None = None) -> Iterator[bytes]:
        """Return the chunks of the archive. The errors of `resolve_person` are raised at once."""
        with self.store.write() as tx:
            person_id = resolve_person(tx, name, expected_person_id)
            tx.audit.record_action(AuditAction.EXPORT, person_id=person_id)
        export = PersonExport(self.store, self.retention, self.sightings, person_id)
        return iterate_zip_chunks(export.iterate_members(self.clock()))

    def write_archive(self, name: str, path: Path) -> None:
        """Write the archive to `path` atomically, with mode 0600."""
        destination = check_destination(path)
        write_private_file(destination, self.stream_archive(name))
