"""`SubspaceFitter`: assigns sample weights to the stored faces, and fits the PCA to them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from stream_pca.recognition.snapshot import ModelSnapshot
from stream_pca.records.gallery import EmbeddingBatch
from stream_pca.records.retention import NO_CUTOFF, ExpiryCutoff
from stream_pca.services.compute import ComputeBackend, TrainingBatch
from stream_pca.services.progress import ProgressCallback
from stream_pca.services.retention.service import RetentionService
from stream_pca.settings.model import LearningSettings
from stream_pca.storage import Store

if TYPE_CHECKING:  # the quick commands avoid importing NumPy
    from stream_pca.subspace import Subspace

RECENT_GROUP_COUNT = 1000
"""The number of earlier groups that are searched for repeats of a person."""


@dataclass(frozen=True, eq=False)
class SubspaceFitter:
    """Reads the training faces in batches, each in a short transaction of its own."""

    store: Store
    settings: LearningSettings
    retention: RetentionService
    backend: ComputeBackend
    progress: ProgressCallback
    batch_size: int = 384
    """Faces per update. The cost per face is lowest between one and two times the rank."""

    def assign_sample_weights(self, snapshot: ModelSnapshot, up_to_id: int) -> None:
        """Store a weight for each unlabeled face that `snapshot` lacks, up to `up_to_id`.

        Whitening attenuates whatever dominates the training data. A group therefore has the total
        weight 1 / (1 + r)^2, where r is the number of earlier groups of the same person, so that a
        regular visitor or a poster sums to less than 2.
        """
        import numpy as np

        from stream_pca.recognition.templates import compute_group_indices

        comparator, after_id = snapshot.comparator, snapshot.generation.last_face_id
        recent_means = None
        for faces, _ in self._iterate_batches(None, after_id, up_to_id, unweighted=True):
            group_indices = np.array(compute_group_indices(faces))
            repeat_counts = np.zeros(group_indices.max() + 1, np.intp)
            if snapshot.spec.discounts_repeats:
                means = comparator.compute_group_means(faces)
                if recent_means is None:
                    with self.store.read() as tx:
                        earlier_faces = tx.embeddings.get_strangers(
                            up_to_id=faces.face_ids[0] - 1, limit=RECENT_GROUP_COUNT
                        )
                    recent_means = comparator.compute_group_means(earlier_faces)
                repeat_counts = comparator.count_earlier_repeats(means, recent_means)
                recent_means = np.vstack([recent_means, means])[-RECENT_GROUP_COUNT:]
            weights = (1 / (np.bincount(group_indices) * (1.0 + repeat_counts) ** 2))[group_indices]
            with self.store.write() as tx:
                tx.faces.set_weights(dict(zip(faces.face_ids, weights.tolist(), strict=True)))

    def fit_subspace(
        self,
        subspace: Subspace,
        fingerprint: str,
        after_id: int,
        up_to_id: int,
        *,
        backend: ComputeBackend | None = None,
        component_count: int | None = None,
    ) -> Subspace:
        """Return `subspace` updated with the training faces whose id is in (after_id, up_to_id].

        A refit (`after_id` 0) excludes pictures that are past their retention but not yet deleted.
        `backend` and `component_count` override those of the constructor.
        """
        from stream_pca.recognition.templates import compute_group_indices

        with self.store.read() as tx:
            cutoff = self.retention.get_crop_cutoff(tx) if after_id == 0 else NO_CUTOFF

        def iterate_training_batches() -> Iterator[TrainingBatch]:
            for faces, weights in self._iterate_batches(fingerprint, after_id, up_to_id, cutoff):
                yield TrainingBatch(faces.embeddings, weights, compute_group_indices(faces))
                self.progress("Learning", faces.face_ids[-1] - after_id, up_to_id - after_id)

        return (backend or self.backend).fit_subspace(
            subspace,
            iterate_training_batches(),
            rank=component_count or self.settings.components,
            half_life=self.settings.half_life,
        )

    def _iterate_batches(
        self,
        fingerprint: str | None,
        after_id: int,
        up_to_id: int,
        cutoff: ExpiryCutoff = NO_CUTOFF,
        *,
        unweighted: bool = False,
    ) -> Iterator[tuple[EmbeddingBatch, list[float]]]:
        """Yield faces and their weights. No batch ends inside a group."""
        while True:
            with self.store.read(fingerprint) as tx:
                faces, weights = tx.embeddings.get_training_faces(
                    after_id, up_to_id, self.batch_size, unweighted=unweighted, cutoff=cutoff
                )
            face_ids, group_ids = faces.face_ids, faces.group_ids
            if not (end := len(face_ids)):
                return
            if end == self.batch_size:
                end = group_ids.index(group_ids[-1]) or end
            batch = EmbeddingBatch(face_ids[:end], group_ids[:end], faces.embeddings[:end])
            yield batch, weights[:end]
            after_id = face_ids[end - 1]
