"""`StoredGallery`: a copy of the templates and their index, which makes start-up fast."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from hashlib import blake2b
from typing import TYPE_CHECKING

from stream_pca.errors import StoreError
from stream_pca.recognition.snapshot import ModelSnapshot
from stream_pca.records.gallery import FaceRole
from stream_pca.storage import Store, Transaction
from stream_pca.storage.codecs.arrays import Arrays, encode_arrays
from stream_pca.storage.repositories.gallery_parts import GalleryPart

if TYPE_CHECKING:  # the quick commands avoid importing NumPy
    from stream_pca.recognition.matcher import GalleryMatcher

log = logging.getLogger(__name__)

PART_VERSION = 1
"""Incremented whenever the arrays of a `TemplatePage` or of an index change their meaning."""

INDEX_PART = "index"
"""The name of the part that covers all people. A page of templates is named by its number."""

MAX_PERSON_ID = 2**63 - 1

MIN_UNSAVED_FACES = 1000
"""Computing the templates of this many faces takes about 0.1 s."""


class StoredGallery:
    """Loads and saves the gallery of a generation. The embeddings remain the source of truth.

    Attributes
    ----------
    min_unsaved_faces : int
        A save is due once a load would have to read this many faces. A smaller gallery is
        therefore never stored.
    """

    def __init__(self, store: Store) -> None:
        self._store, self.min_unsaved_faces = store, MIN_UNSAVED_FACES
        self._damaged_ids: set[str] = set()

    def load_matcher(self, tx: Transaction, snapshot: ModelSnapshot) -> GalleryMatcher:
        """Return `snapshot.empty_matcher` with the intact stored parts, at their oldest revision.

        The people of a missing or damaged page are absent. Nothing is written.
        """
        from stream_pca.recognition.template_pages import TemplatePage

        matcher = snapshot.empty_matcher
        pages, index, revisions = {}, None, []
        for part in tx.gallery_parts.list_parts(compute_gallery_key(snapshot)).values():
            try:
                arrays = tx.gallery_parts.load_arrays(part)
                if part.name == INDEX_PART:
                    index = matcher.templates.index.from_arrays(arrays)
                else:
                    page = TemplatePage.from_arrays(arrays)
                    pages[int(page.ids[0]) // matcher.templates.page_size] = page
            except (StoreError, LookupError, TypeError, ValueError):
                log.warning("Recomputing the damaged part %r of the stored gallery", part.name)
                self._damaged_ids.add(part.id)
            else:
                revisions.append(part.revision)
        if not pages:
            return matcher
        gallery = replace(matcher.templates, pages=pages)
        gallery = gallery.index_all_templates() if index is None else replace(gallery, index=index)
        return replace(matcher, revision=min(revisions), templates=gallery)

    def is_gallery_large(self) -> bool:
        """Return whether the gallery has enough faces to be stored."""
        with self._store.read() as tx:
            return tx.faces.count_faces(FaceRole.ENROLLED) >= self.min_unsaved_faces

    def is_save_due(self, snapshot: ModelSnapshot) -> bool:
        """Return whether the copy for the generation of `snapshot` is missing, damaged or stale."""
        if not self.is_gallery_large():
            return False
        with self._store.read() as tx:
            parts = tx.gallery_parts.list_parts(compute_gallery_key(snapshot)).values()
            page_counts = [part.person_count for part in parts if part.name != INDEX_PART]
            if len(page_counts) == len(parts) or self._damaged_ids & {part.id for part in parts}:
                return True
            person_count = tx.people.count_people()
            face_count = tx.faces.count_faces(FaceRole.ENROLLED)
            changed_count = tx.people.count_changed(min(part.revision for part in parts))
        unsaved_count = max(changed_count, person_count - sum(page_counts))
        return unsaved_count * face_count >= self.min_unsaved_faces * person_count

    def save_if_due(self, snapshot: ModelSnapshot) -> None:
        """Store the outdated parts of the serving or the next generation, one per transaction.

        A `StoreError` is logged and not raised, because a load does not depend on the copy.
        """
        try:
            if self.is_save_due(snapshot):
                self._save_parts(snapshot)
        except StoreError as error:
            log.warning("Cannot store the gallery's index, so start-up is slower: %s", error)

    def _save_parts(self, snapshot: ModelSnapshot) -> None:
        key = compute_gallery_key(snapshot)
        with self._store.write() as tx:
            if _get_serving_id(tx) == snapshot.generation.id:
                tx.gallery_parts.remove_other_keys(key)
            tx.gallery_parts.advance_revisions()
            stored_parts = tx.gallery_parts.list_parts(key)
        for part, export_arrays in _iterate_parts(snapshot, key):
            stored = stored_parts.get(part.name)
            if stored and stored.revision >= part.revision and part.id not in self._damaged_ids:
                continue
            content = encode_arrays(export_arrays())
            with self._store.write() as tx:
                # An earlier generation may have learned from a person who has been forgotten.
                if _get_serving_id(tx) > snapshot.generation.id:
                    return
                if tx.gallery_parts.save_part(part, content):
                    self._damaged_ids.discard(part.id)


def compute_gallery_key(snapshot: ModelSnapshot) -> str:
    """Return a digest of all that determines the stored arrays, apart from the enrolled faces."""
    from stream_pca.recognition.templates import TEMPLATE_VERSION

    generation, profile = snapshot.generation, snapshot.spec.calibration_profile
    gallery, subspace = snapshot.empty_matcher.templates, snapshot.subspace
    fields = (
        *(PART_VERSION, TEMPLATE_VERSION, gallery.page_size, type(gallery.index).__name__),
        *(generation.id, float(generation.created_at), generation.fingerprint),
        *(profile.whitening_regularization, profile.shrinkage_pseudocount),
        *(profile.clamp_to_pretrained, profile.ignores_brightness),
    )
    content = repr(fields).encode() + subspace.mean_float64.tobytes() + subspace.scatter.tobytes()
    return blake2b(content, digest_size=16).hexdigest()


def _iterate_parts(
    snapshot: ModelSnapshot, key: str
) -> Iterator[tuple[GalleryPart, Callable[[], Arrays]]]:
    """Yield each part, and the function that returns its arrays."""
    gallery, revision = snapshot.matcher.templates, snapshot.matcher.revision
    for number, page in gallery.pages.items():
        ids = range(number * gallery.page_size, (number + 1) * gallery.page_size)
        count = len(page) + sum(person_id in ids for person_id in snapshot.unmatchable_ids)
        yield GalleryPart(key, str(number), ids[0], ids[-1], count, revision), page.to_arrays
    count = len(gallery) + len(snapshot.unmatchable_ids)
    yield GalleryPart(key, INDEX_PART, 0, MAX_PERSON_ID, count, revision), gallery.index.to_arrays


def _get_serving_id(tx: Transaction) -> int:
    generation = tx.generations.get_serving_generation()
    return generation.id if generation else 0
