"""`InspectionService`: reads the data that the report draws."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from stream_pca.recognition.snapshot import ModelSnapshot
from stream_pca.records.embedders import EmbedderSpec
from stream_pca.records.gallery import EnrolledIdentity
from stream_pca.records.model import DriftSummary
from stream_pca.records.pipeline import PipelineConfig
from stream_pca.services.compute import ComputeBackend
from stream_pca.services.drift.monitors import load_monitors
from stream_pca.services.drift.service import DriftService
from stream_pca.services.model.loader import ModelLoader
from stream_pca.services.retention.service import RetentionService
from stream_pca.storage import Store

if TYPE_CHECKING:  # the quick commands avoid importing NumPy
    from stream_pca.records.images import Image, Vectors
    from stream_pca.subspace import Subspace
    from stream_pca.vision.pipeline import FacePipeline

MAX_PERSON_COUNT, MAX_FACE_COUNT, MAX_SOURCE_COUNT = 12, 400, 12
"""These bound the time that the report takes on a large store."""


@dataclass(frozen=True, eq=False)
class Inspection:
    """The serving model, with a bounded sample of its training data."""

    pipeline_config: PipelineConfig
    spec: EmbedderSpec
    subspace: Subspace
    drift: DriftSummary
    illumination_changes: Mapping[str, Vectors | None]
    """The checked sources nearest their thresholds. A drifting one has an image of the change."""
    person_count: int
    identities: tuple[EnrolledIdentity, ...]
    """The people with the most faces."""
    embeddings: Vectors
    """The newest training faces, one per group."""
    chips: tuple[Image, ...]
    """The aligned images of `embeddings`."""


@dataclass(frozen=True, eq=False)
class InspectionService:
    """Samples the store."""

    store: Store
    retention: RetentionService
    model_loader: ModelLoader
    drift: DriftService
    backend: ComputeBackend

    def inspect_model(self) -> Inspection:
        """Update the drift monitors, repair the damaged faces in the sample, and return it."""
        self.drift.try_update_monitors()
        model = self.model_loader.ensure_model_loaded(load_gallery=False)
        inspection = self._read_inspection(*model)
        is_repaired = self.model_loader.repair_reported_faces()
        return self._read_inspection(*model) if is_repaired else inspection

    def _read_inspection(self, snapshot: ModelSnapshot, pipeline: FacePipeline) -> Inspection:
        from stream_pca.vision.jpeg import decode_jpeg

        with self.store.read(pipeline.spec.fingerprint) as tx:
            monitors, history = load_monitors(tx), tuple(tx.generations.list_generations())
            people = sorted(tx.people.list_people(), key=lambda person: -person.faces)
            names = {person.id: person.name for person in people[:MAX_PERSON_COUNT]}
            identities = tuple(tx.embeddings.iterate_identities(names))
            cutoff = self.retention.get_crop_cutoff(tx)
            faces = tx.embeddings.get_latest_training_faces(MAX_FACE_COUNT, cutoff)
            row_by_group = {group_id: row for row, group_id in enumerate(faces.group_ids)}
            face_ids = {row: faces.face_ids[row] for row in row_by_group.values()}
            jpegs = tx.faces.get_crops(list(face_ids.values()))
        crops = {}
        for row, face_id in face_ids.items():
            if (crop := decode_jpeg(jpegs.get(face_id, b""))) is None:
                self.store.vector_decoder.report_suspects([face_id])
            else:
                crops[row] = crop
        aligned_faces = self.backend.map_items(pipeline.realign_crop, crops.values())
        sources = tuple(monitor.get_status(source) for source, monitor in monitors.items())
        checked = sorted(
            (status for status in sources if status.history),
            key=lambda status: (not status.drifting, -max(status.history[-1].shares.values())),
        )
        return Inspection(
            pipeline_config=snapshot.pipeline_config,
            spec=snapshot.spec,
            subspace=snapshot.subspace,
            drift=DriftSummary(history, sources),
            illumination_changes={
                status.source: monitors[status.source].render_illumination_change()
                for status in checked[:MAX_SOURCE_COUNT]
            },
            person_count=len(people),
            identities=identities,
            embeddings=faces.embeddings[list(crops)],
            chips=tuple(face.chip for face in aligned_faces),
        )
