"""`MaintenanceService`: the periodic work behind recognition."""

from dataclasses import dataclass

from stream_pca.services.drift.checkpoints import get_cursor_position
from stream_pca.services.drift.service import DriftService
from stream_pca.services.erasure.service import ErasureService
from stream_pca.services.retention.service import RetentionService
from stream_pca.services.search.strangers import StrangerService
from stream_pca.services.status import StatusService
from stream_pca.services.training import TrainingService
from stream_pca.storage import Store


@dataclass(frozen=True, eq=False)
class MaintenanceService:
    """Runs the due work of the other services. A step whose lock is held is skipped."""

    store: Store
    erasure: ErasureService
    drift: DriftService
    training: TrainingService
    retention: RetentionService
    status: StatusService
    strangers: StrangerService

    def run_maintenance(self) -> None:
        """Complete erasures, update the drift monitors, rebuild if due, and delete expired data.

        Raises `StoreError` if the store cannot be read or written.
        """
        try:
            self.erasure.complete_pending_erasures()
            self.drift.update_monitors()
            self.training.rebuild_if_due()
            self.training.update_stored_gallery()
        finally:  # a fault in the model must not delay expiry
            self.retention.delete_expired()
        self.status.save_calibration()
        self.strangers.process_backlog()

    def run_without_daemon(self) -> None:
        """Call `run_maintenance`, unless a daemon on this host does so."""
        if not self.store.is_daemon_running():
            self.run_maintenance()

    def has_backlog(self, min_event_count: int) -> bool:
        """Return whether an erasure is pending, or the monitors lag by `min_event_count` events."""
        with self.store.read() as tx:
            event_count = tx.events.get_last_id() - get_cursor_position(tx)
            return event_count >= min_event_count or tx.state.get_state().pending_erasure_count > 0
