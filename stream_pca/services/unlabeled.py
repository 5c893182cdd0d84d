"""Ingestion of unlabeled faces as training data."""

from collections.abc import Callable, Sequence
from itertools import islice

from stream_pca.records.audit import AuditAction
from stream_pca.records.gallery import FaceRole
from stream_pca.records.results import FileDiagnostic, IngestResult
from stream_pca.services.compute import ComputeBackend
from stream_pca.services.extraction import NO_FACE_MESSAGE, ExtractionResult, FaceExtractor
from stream_pca.services.inputs import MediaInput
from stream_pca.services.model.loader import ModelLoader
from stream_pca.services.progress import ProgressCallback, iterate_with_progress
from stream_pca.services.training import TrainingService
from stream_pca.storage import Store, Transaction

MAX_SAMPLES_PER_TRACK = 3
FILES_PER_TRANSACTION = 100

NO_USABLE_FACE_MESSAGE = "each face is static or fails the quality gate"


class UnlabeledIngestService:
    """Implements `Recognizer.learn`."""

    def __init__(
        self,
        store: Store,
        model_loader: ModelLoader,
        training: TrainingService,
        clock: Callable[[], float],
        progress: ProgressCallback,
    ) -> None:
        self._store, self._model_loader, self._training = store, model_loader, training
        self._clock, self._progress = clock, progress

    def ingest_files(self, inputs: Sequence[MediaInput], backend: ComputeBackend) -> IngestResult:
        """Store the non-static faces of `inputs` that pass the quality gate, then rebuild.

        Returns
        -------
        IngestResult
            `refused` lists unreadable files and a rejected rebuild. A file without a usable face
            is only a hint, because a photo archive contains many.
        """
        _, pipeline = self._model_loader.ensure_model_loaded(load_gallery=False)
        extractor = FaceExtractor(pipeline, MAX_SAMPLES_PER_TRACK)
        results = extractor.extract_new_inputs(self._store, backend, inputs, person_id=None)
        results = iterate_with_progress(self._progress, "Finding faces", results, len(inputs))
        added_count, known_count, refused, hints = 0, 0, [], []
        while batch := list(islice(results, FILES_PER_TRANSACTION)):
            with self._store.write() as tx:
                face_counts = [self._add_faces(tx, result) for result in batch]
                if any(face_counts):
                    tx.audit.record_action(AuditAction.LEARN, face_count=sum(face_counts))
            added_count += sum(face_counts)
            for result, face_count in zip(batch, face_counts, strict=True):
                if result.is_known:
                    known_count += 1
                elif result.error:
                    refused.append(FileDiagnostic(result.label, result.error))
                elif not face_count:
                    message = NO_USABLE_FACE_MESSAGE if result.candidates else NO_FACE_MESSAGE
                    hints.append(FileDiagnostic(result.label, message))
        rebuild = self._training.rebuild_if_faces_pending(backend)
        if rebuild and not rebuild.accepted:
            refused.append(FileDiagnostic("the new faces", rebuild.message))
        return IngestResult(None, added_count, known_count, tuple(refused), tuple(hints))

    def _add_faces(self, tx: Transaction, result: ExtractionResult) -> int:
        samples = [s for each in result.candidates if not each.is_static for s in each.samples]
        tx.faces.add_faces(
            self._model_loader.reembed_stale_samples(tx, samples),
            FaceRole.LEARNED,
            now=self._clock(),
            content_hash=result.content_hash,
        )
        return len(samples)
