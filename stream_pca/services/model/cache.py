"""`ModelCache`: keeps the serving snapshot of this process consistent with the store."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from threading import RLock
from typing import TYPE_CHECKING, TypeVar

from stream_pca.errors import StoreError
from stream_pca.recognition.snapshot import ModelSnapshot
from stream_pca.records.gallery import EnrolledIdentity
from stream_pca.records.model import Generation
from stream_pca.records.pipeline import PipelineConfig
from stream_pca.services.compute import ComputeBackend
from stream_pca.services.model.generations import (
    DamagedModelError,
    load_subspace,
    register_vector_format,
)
from stream_pca.services.model.reference import load_calibration_profile
from stream_pca.services.model.stored_gallery import StoredGallery
from stream_pca.storage import Store, Transaction
from stream_pca.storage.changes import model_changes

if TYPE_CHECKING:  # the quick commands avoid importing NumPy
    from stream_pca.recognition.non_faces import NonFaceFilter
    from stream_pca.recognition.similarity import FaceComparator
    from stream_pca.subspace import Subspace

log = logging.getLogger(__name__)

T = TypeVar("T")


class ModelCache:
    """Holds the serving `ModelSnapshot`, and replaces it atomically. It never writes to the store.

    Parameters
    ----------
    store : Store
    false_name_rate : float
        The highest fraction of strangers that may be accepted.
    backend : ComputeBackend
        Builds the templates of a large gallery in parallel.

    Attributes
    ----------
    snapshot : ModelSnapshot or None
        The result of the last refresh. Reading it needs no lock.
    stored_gallery : StoredGallery
        The source of a gallery that is not yet loaded. Other services save to it.
    """

    def __init__(self, store: Store, false_name_rate: float, backend: ComputeBackend) -> None:
        self._store, self._false_name_rate, self._backend = store, false_name_rate, backend
        self._lock = RLock()
        self._loaded_change_count = -1
        self.snapshot: ModelSnapshot | None = None
        self.stored_gallery = StoredGallery(store)

    @property
    def has_gallery(self) -> bool:
        return self.snapshot is not None and self.snapshot.has_gallery

    def get_snapshot(self) -> ModelSnapshot:
        """Return a snapshot that includes every change that this process has committed.

        Without such a change it makes no query and takes no lock, so it may be called per frame.
        """
        if self.snapshot is None:
            return self.refresh()
        if (change_count := model_changes.value) != self._loaded_change_count:
            try:
                self.refresh()
            except StoreError as error:  # cameras keep running; the periodic refresh retries
                log.warning("Cannot load the changed gallery: %s", error)
                self._loaded_change_count = change_count
        return self.snapshot

    def refresh(self, load_gallery: bool = True) -> ModelSnapshot:
        """Read what any process has changed since the last refresh.

        Parameters
        ----------
        load_gallery : bool
            If false, the `matcher` of the result may be empty or stale.

        Raises
        ------
        DamagedModelError
            If the serving generation is damaged. `ModelLoader` repairs it.
        """
        with self._lock:
            change_count = model_changes.value  # read first, so that no later commit is missed
            with self._store.read() as tx:
                snapshot = self._read_generation(tx)
                # Threads that identify faces must not see an empty gallery in a new generation.
                if load_gallery or (self.has_gallery and not snapshot.has_gallery):
                    snapshot = self.update_gallery(tx, snapshot)
            self.snapshot = snapshot
            if load_gallery:
                self._loaded_change_count = change_count
            return snapshot

    def swap_snapshot(self, snapshot: ModelSnapshot, commit: Callable[[], T]) -> T:
        """Serve `snapshot` once `commit` has stored its generation, and return commit's result.

        Refreshes wait meanwhile, so that no other thread builds the same snapshot again.
        """
        with self._lock:
            result = commit()
            self.snapshot = snapshot
        return result

    def create_snapshot(
        self, tx: Transaction, config: PipelineConfig, generation: Generation, subspace: Subspace
    ) -> ModelSnapshot:
        """Return a snapshot without a gallery, calibrated on the strangers of `generation`."""
        from stream_pca.recognition.gallery_index import GalleryIndex
        from stream_pca.recognition.matcher import STRANGER_SAMPLE_SIZE, GalleryMatcher
        from stream_pca.recognition.non_faces import NonFaceFilter
        from stream_pca.vision.embedders.specs import get_stored_spec

        spec = get_stored_spec(config, generation.fingerprint, subspace.n_features)
        register_vector_format(self._store, config, spec.fingerprint, spec.dimension)
        strangers = tx.embeddings.get_strangers(
            up_to_id=generation.last_face_id, limit=STRANGER_SAMPLE_SIZE
        )
        profile = load_calibration_profile(tx, spec)
        matcher = GalleryMatcher.create_empty(
            generation.id, subspace, profile, strangers, self._false_name_rate
        )
        matcher = replace(matcher, templates=GalleryIndex.create_empty(spec.index_kind))
        return ModelSnapshot(config, generation, spec, matcher, matcher, NonFaceFilter())

    def update_gallery(self, tx: Transaction, snapshot: ModelSnapshot) -> ModelSnapshot:
        """Return `snapshot` at the revision of `tx`. Only the changed people are read.

        A snapshot without a gallery starts from the stored copy, if there is one.
        """
        matcher, revision = snapshot.matcher, tx.state.get_state().revision
        if matcher.revision == revision:
            return snapshot
        missing_ids: list[int] = []
        if not snapshot.has_gallery:
            matcher = self.stored_gallery.load_matcher(tx, snapshot)
            if matcher.templates:
                missing_ids = matcher.templates.find_missing_ids(tx.people.list_ids())
        changed_names = tx.people.list_names(changed_after=matcher.revision)
        changed_names |= tx.people.get_names(missing_ids)
        unmatchable_ids = set(snapshot.unmatchable_ids) | changed_names.keys()
        absent_count = sum(person_id not in matcher.templates for person_id in unmatchable_ids)
        removed_ids: set[int] = set()
        if tx.people.count_people() != len(matcher.templates) + absent_count:
            existing_ids = tx.people.list_names().keys()
            removed_ids = matcher.templates.keys() - existing_ids
            unmatchable_ids &= existing_ids

        def iterate_upserts() -> Iterator[EnrolledIdentity]:
            for identity in tx.embeddings.iterate_identities(changed_names):
                unmatchable_ids.remove(identity.id)
                yield identity

        map_items = self._backend.map_items
        matcher = matcher.apply_changes(revision, iterate_upserts(), removed_ids, map_items)
        if stale_ids := unmatchable_ids & changed_names.keys():
            matcher = matcher.apply_changes(revision, [], stale_ids)
        templates = matcher.templates.project_templates(snapshot.subspace)
        return replace(
            snapshot,
            matcher=replace(matcher, templates=templates),
            non_faces=_load_non_face_filter(tx, matcher.comparator),
            unmatchable_ids=frozenset(unmatchable_ids),
        )

    def _read_generation(self, tx: Transaction) -> ModelSnapshot:
        """Return the cached snapshot, or one without a gallery if the generation has changed."""
        state, generation = tx.state.get_state(), tx.generations.get_serving_generation()
        if state.pipeline_config is None:
            raise StoreError("the store was emptied while it was open")
        if generation is None or generation.fingerprint != state.fingerprint:
            raise DamagedModelError("the summary of the serving generation is damaged")
        cached = self.snapshot
        # A revision below the cached one means that a backup was restored.
        if cached and cached.generation == generation and cached.matcher.revision <= state.revision:
            return replace(cached, pipeline_config=state.pipeline_config)
        return self.create_snapshot(tx, state.pipeline_config, generation, load_subspace(tx))


def _load_non_face_filter(tx: Transaction, comparator: FaceComparator) -> NonFaceFilter:
    from stream_pca.recognition.non_faces import MAX_NON_FACES, NonFaceFilter

    faces = tx.embeddings.get_non_faces(MAX_NON_FACES)
    return NonFaceFilter.from_faces(comparator, faces, tx.non_faces.get_detections(faces.face_ids))
