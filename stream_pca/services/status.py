"""`StatusService`: counts and health, at a cost that does not depend on the size of the store."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from stream_pca.errors import StoreError
from stream_pca.records.drift import SourceDrift
from stream_pca.records.gallery import FaceRole
from stream_pca.records.model import Calibration, Generation
from stream_pca.records.store import StoreStatus
from stream_pca.schemas.events import CameraEvent
from stream_pca.services.drift.monitors import load_monitors
from stream_pca.services.model.cache import ModelCache
from stream_pca.services.model.repair import ModelRepairer
from stream_pca.services.retention.service import RetentionService
from stream_pca.settings import Settings
from stream_pca.storage import STORE_FORMAT, Store, Transaction
from stream_pca.vision.overrides import PipelineOverrides

HEALTH_CURSOR = "health"


@dataclass(frozen=True)
class ModelStatus:
    """What the health check and the metrics report about the model."""

    generation: Generation | None
    sources: Mapping[str, SourceDrift]
    person_count: int


@dataclass(frozen=True, eq=False)
class StatusService:
    """Reads the status, and caches the calibration in the store so that it needs no gallery."""

    store: Store
    settings: Settings
    cache: ModelCache
    repairer: ModelRepairer
    retention: RetentionService

    def get_status(self) -> StoreStatus:
        """Return the status. The gallery is loaded only if the stored calibration is stale."""
        is_daemon_running, size_bytes = self.store.is_daemon_running(), self.store.get_used_bytes()
        calibration = self._get_calibration()
        with self.store.read() as tx:
            state, generation = tx.state.get_state(), tx.generations.get_serving_generation()
            overrides, stored = PipelineOverrides(), state.pipeline_config
            hidden_count = tx.non_faces.count_hidden_sightings()
            return StoreStatus(
                location=self.store.location,
                size_bytes=size_bytes,
                format=STORE_FORMAT,
                pipeline_config=overrides.resolve_config(stored, self.settings),
                is_feature_choice_pending=not stored and overrides.is_automatic(self.settings),
                people=tx.people.count_people(),
                faces=tx.faces.count_faces(FaceRole.ENROLLED),
                sightings=tx.events.count_events("sighting") - hidden_count,
                generation=generation,
                waiting=tx.faces.count_training_faces(generation.last_face_id) if generation else 0,
                calibration=calibration,
                daemon_running=is_daemon_running,
                cameras=_read_camera_errors(tx) if is_daemon_running else {},
                receivers=tuple(tx.receivers.list_statuses()),
                retention=self.retention.get_status(tx),
                pending_erasures=state.pending_erasure_count,
                damaged_crops=tuple(tx.damage.list_damaged_crops()),
            )

    def get_model_status(self) -> ModelStatus:
        """Return the serving generation, and the drift state of each source at its last update."""
        with self.store.read() as tx:
            monitors = load_monitors(tx)
            sources = {source: monitor.get_status(source) for source, monitor in monitors.items()}
            generation = tx.generations.get_serving_generation()
            return ModelStatus(generation, sources, tx.people.count_people())

    def get_revision(self) -> int:
        """Return a number that each change to the gallery increments."""
        with self.store.read() as tx:
            return tx.state.get_state().revision

    def probe_store(self) -> None:
        """Commit a small write. Raise `StoreError` if that fails or the store was deleted."""
        with self.store.write() as tx:
            tx.cursors.set_position(HEALTH_CURSOR, time.time_ns())
        # SQLite keeps writing to a deleted file, and acquiring a file lock recreates the directory.
        path = self.store.directory if self.settings.database else self.store.file
        if not path.exists():
            raise StoreError(f"{path} does not exist")

    def update_calibration(self) -> None:
        """Repair a damaged generation summary, and recompute the stored calibration if stale."""
        self.repairer.repair_generation_summary()
        with self.store.read() as tx:
            is_stale = self._is_calibration_stale(tx)
        if is_stale:
            self.repairer.ensure_snapshot_loaded()
            self.save_calibration()

    def save_calibration(self) -> None:
        """Store the calibration of the cached gallery, if this process has loaded one."""
        snapshot = self.cache.snapshot
        if snapshot is None or not snapshot.has_gallery:
            return
        with self.store.read() as tx:
            stored = tx.state.get_state().calibration
        if not self._is_calibration_for(stored, snapshot.generation.id, snapshot.matcher.revision):
            calibration = snapshot.matcher.calibration
            with suppress(StoreError), self.store.write() as tx:  # a cache; the disk may be full
                tx.state.set_calibration(calibration)

    def _get_calibration(self) -> Calibration | None:
        with self.store.read() as tx:
            if not self._is_calibration_stale(tx):
                return tx.state.get_state().calibration if tx.people.count_people() else None
        return self.cache.refresh().matcher.calibration

    def _is_calibration_stale(self, tx: Transaction) -> bool:
        state, generation = tx.state.get_state(), tx.generations.get_serving_generation()
        if generation is None or not tx.people.count_people():
            return False
        return not self._is_calibration_for(state.calibration, generation.id, state.revision)

    def _is_calibration_for(
        self, calibration: Calibration | None, generation_id: int, revision: int
    ) -> bool:
        return (
            calibration is not None
            and (calibration.generation_id, calibration.revision) == (generation_id, revision)
            and calibration.false_name_rate == self.settings.matching.false_name_rate
        )


def _read_camera_errors(tx: Transaction) -> dict[str, str | None]:
    """Return the error of each camera of this host's daemon, or None for a healthy camera."""
    sources, after_id = tx.source_leases.get_local_sources()
    return {
        event.source: None if event.healthy else event.message
        for event in tx.events.list_latest_by_source(CameraEvent, after_id)
        if event.source in sources
    }
