"""The composition root: creates each service of a `Recognizer` and passes it its dependencies."""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent.futures import Executor
from functools import cached_property
from typing import TYPE_CHECKING

from stream_pca.services.alerts import AlertService
from stream_pca.services.attendance import AttendanceService
from stream_pca.services.audit import AuditService
from stream_pca.services.compute import LocalBackend
from stream_pca.services.corrections import CorrectionService
from stream_pca.services.csv_export import CsvExportService
from stream_pca.services.drift.service import DriftService
from stream_pca.services.erasure.service import ErasureService
from stream_pca.services.gallery import GalleryService
from stream_pca.services.inspection import InspectionService
from stream_pca.services.maintenance import MaintenanceService
from stream_pca.services.model.builder import GenerationBuilder
from stream_pca.services.model.cache import ModelCache
from stream_pca.services.model.face_repair import FaceRepairer
from stream_pca.services.model.fitting import SubspaceFitter
from stream_pca.services.model.loader import ModelLoader
from stream_pca.services.model.repair import ModelRepairer
from stream_pca.services.progress import ProgressCallback, add_progress_observer, ignore_progress
from stream_pca.services.receiver_catalog import ReceiverCatalog
from stream_pca.services.retention.service import RetentionService
from stream_pca.services.search.index import FaceIndex
from stream_pca.services.search.strangers import StrangerService
from stream_pca.services.sightings import SightingService
from stream_pca.services.source_catalog import SourceCatalog
from stream_pca.services.status import StatusService
from stream_pca.services.tokens import TokenService
from stream_pca.services.training import TrainingService
from stream_pca.settings import Settings
from stream_pca.storage import Store
from stream_pca.vision.cache import PipelineCache
from stream_pca.vision.model_files import ModelFileCache

if TYPE_CHECKING:
    from stream_pca.services.enrollment.service import EnrollmentService
    from stream_pca.services.export.service import ExportService
    from stream_pca.services.identification import IdentificationService
    from stream_pca.services.ingestion.service import IngestionService
    from stream_pca.services.recording import RecordingService
    from stream_pca.services.search.service import SearchService
    from stream_pca.services.unlabeled import UnlabeledIngestService


class ServiceGraph:
    """The services of one store. No service receives this object, only the parts that it uses.

    The constructor does no I/O and imports no numpy, which keeps commands such as `people` fast.
    The services that process images are therefore created on first use. They hold no state, so
    two threads may safely race to create one.
    """

    def __init__(
        self,
        store: Store,
        settings: Settings,
        executor: Executor | None = None,
        clock: Callable[[], float] = time.time,
        progress: ProgressCallback = ignore_progress,
    ) -> None:
        progress = add_progress_observer(progress)
        self.store, self.settings, self.clock, self.progress = store, settings, clock, progress
        self.backend = backend = LocalBackend(executor)
        self.pipelines = pipelines = PipelineCache(
            settings.faces.min_size_px,
            ModelFileCache(progress=progress),
            settings.execution_provider,
        )
        self.retention = retention = RetentionService(store, settings.retention, clock)
        self.model_cache = cache = ModelCache(store, settings.matching.false_name_rate, backend)

        face_repairer = FaceRepairer(store, pipelines)
        fitter = SubspaceFitter(store, settings.learning, retention, backend, progress)
        repairer = ModelRepairer(store, pipelines, cache, face_repairer, fitter, clock)
        builder = GenerationBuilder(store, cache, repairer, face_repairer, fitter, clock, progress)
        self.training = TrainingService(store, settings.learning, builder, backend, clock)
        self.model_loader = ModelLoader(
            store, settings, pipelines, cache, repairer, face_repairer, self.training, clock
        )

        self.tokens, self.audit = TokenService(store, clock), AuditService(store)
        self.receivers = ReceiverCatalog(store, settings.alerts)
        self.alerts = AlertService(store, self.receivers, retention, clock)
        self.attendance = AttendanceService(store)
        self.csv_export = CsvExportService(store, self.attendance)
        self.sources = SourceCatalog(store, settings.sources)
        self.gallery = GalleryService(store)
        self.sightings = SightingService(store, retention)
        face_index = FaceIndex(store)
        self.strangers = StrangerService(store, retention, self.model_loader, face_index)
        self.corrections = CorrectionService(store, retention, self.model_loader, clock)
        self.erasure = ErasureService(
            store, self.alerts, self.model_loader, self.training, retention, face_index
        )
        self.drift = DriftService(store, repairer, face_repairer, retention, clock)
        self.status = StatusService(store, settings, cache, repairer, retention)
        self.inspection = InspectionService(
            store, retention, self.model_loader, self.drift, backend
        )
        self.maintenance = MaintenanceService(
            store, self.erasure, self.drift, self.training, retention, self.status, self.strangers
        )

    def replace_settings(self, settings: Settings) -> None:
        """Pass the sections that a daemon can reload to the services that use them."""
        self.settings, self.sources.configured = settings, settings.sources
        self.receivers.configured = settings.alerts
        self.retention.replace_settings(settings.retention)

    @cached_property
    def enrollment(self) -> EnrollmentService:
        from stream_pca.services.enrollment.service import EnrollmentService

        return EnrollmentService(
            self.store, self.model_cache, self.model_loader, self.backend, self.clock, self.progress
        )

    @cached_property
    def export(self) -> ExportService:
        from stream_pca.services.export.service import ExportService

        return ExportService(self.store, self.retention, self.sightings, self.clock)

    @cached_property
    def unlabeled(self) -> UnlabeledIngestService:
        from stream_pca.services.unlabeled import UnlabeledIngestService

        return UnlabeledIngestService(
            self.store, self.model_loader, self.training, self.clock, self.progress
        )

    @cached_property
    def identification(self) -> IdentificationService:
        from stream_pca.services.identification import IdentificationService

        return IdentificationService(
            self.model_cache, self.pipelines, self.backend, self.clock, self.progress
        )

    @cached_property
    def search(self) -> SearchService:
        from stream_pca.services.search.service import SearchService

        return SearchService(self.store, self.retention, self.model_loader, self.strangers)

    @cached_property
    def recording(self) -> RecordingService:
        from stream_pca.services.recording import RecordingService

        return RecordingService(
            self.store, self.model_loader, self.clock, self.retention, self.strangers
        )

    @cached_property
    def ingestion(self) -> IngestionService:
        from stream_pca.services.ingestion.service import IngestionService

        return IngestionService(
            self.store,
            self.settings.sightings,
            self.model_cache,
            self.model_loader,
            self.pipelines,
            self.recording,
            self.backend,
            self.clock,
            self.progress,
        )
