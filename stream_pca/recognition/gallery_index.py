"""Holds the templates of a gallery, and selects the shortlist of a probe."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Self

import numpy as np

from stream_pca.recognition.template_pages import TemplatePage, update_page
from stream_pca.recognition.templates import IdentityTemplate
from stream_pca.records.embedders import IndexKind
from stream_pca.records.images import Vectors
from stream_pca.subspace import Subspace
from stream_pca.vectors.index import Directions, HammingIndex, Ids, VectorIndex
from stream_pca.vectors.paging import PAGE_SIZE, update_pages
from stream_pca.vectors.projected.config import IndexConfig
from stream_pca.vectors.projected.index import ProjectedIndex
from stream_pca.vectors.whitening import l2_normalize

SHORTLIST_SIZE = 128
"""Number of directions that the index returns. A gallery up to this size bypasses the index."""

KEYS_PER_PERSON = 8
"""Direction i of a person has the key `person_id * KEYS_PER_PERSON + i` in the index."""

PROJECTED_CONFIG = IndexConfig(
    storage="int8", n_components=256, target_recall=0.995, neighbor_counts=(1,)
)
"""The projection keeps every learned component up to 256, since the minor ones also identify."""

CALIBRATION_QUERY_COUNT, CALIBRATION_SCORE = 512, 0.5
"""A `ProjectedIndex` is calibrated to find a template from a probe with this score. The acceptance
threshold of a gallery that is large enough to be projected is higher."""

MIN_SAMPLES_PER_COMPONENT = 4
"""The subspace of fewer faces does not describe the gallery, so the index fits its own."""


@dataclass(frozen=True, eq=False)
class GalleryIndex(Mapping[int, IdentityTemplate]):
    """An immutable mapping from person id to template, which iterates in ascending order of id.

    Its versions share their unmodified pages. Each lookup creates a new `IdentityTemplate`.
    """

    index: VectorIndex = field(default_factory=lambda: ProjectedIndex(PROJECTED_CONFIG))
    """Contains every direction of every template."""
    page_size: int = PAGE_SIZE
    pages: Mapping[int, TemplatePage] = field(default_factory=dict, repr=False)
    """By `person_id // page_size`."""

    @classmethod
    def create_empty(cls, index_kind: IndexKind) -> Self:
        """Return a gallery without people. See `EmbedderSpec.index_kind`."""
        return cls(HammingIndex(PAGE_SIZE * KEYS_PER_PERSON)) if index_kind == "hamming" else cls()

    def __getitem__(self, person_id: int) -> IdentityTemplate:
        return self.pages[person_id // self.page_size].get_template(person_id)

    def __iter__(self) -> Iterator[int]:
        return map(int, self.ids)

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def ids(self) -> Ids:
        """The person ids in ascending order."""
        ids = [np.empty(0, np.int64), *(page.ids for page in self.pages.values())]
        return np.sort(np.concatenate(ids), kind="stable")

    def find_missing_ids(self, person_ids: Sequence[int]) -> list[int]:
        """Return those of the distinct `person_ids` that have no template."""
        ids = np.array(person_ids, np.int64)
        return list(map(int, ids[~np.isin(ids, self.ids)]))

    def apply_changes(
        self, upserts: Iterable[IdentityTemplate], removed_ids: Collection[int] = ()
    ) -> Self:
        """Return a gallery with `removed_ids` removed, and then `upserts` added or replaced.

        `upserts` is consumed in batches, so that a large gallery is never in memory twice.
        """
        gallery = self._apply_batch({}, removed_ids) if removed_ids else self
        remaining = iter(upserts)
        while batch := {template.id: template for template in islice(remaining, self.page_size)}:
            gallery = gallery._apply_batch(batch, ())
        return gallery

    def index_all_templates(self) -> Self:
        """Return a gallery whose `index`, which must be empty, has the directions of `pages`."""
        index = self.index
        for page in self.pages.values():
            templates = map(page.get_template, page.ids.tolist())
            index = index.apply_changes(_key_directions(templates), ())
        return replace(self, index=index)

    def project_templates(self, subspace: Subspace) -> Self:
        """Return a gallery whose new templates are projected on `subspace`, as far as is due.

        Until then they are scanned exactly. The first call trains the index of a large gallery.
        """
        index = self.index
        if not isinstance(index, ProjectedIndex) or len(index) < index.config.min_trained_size:
            return self
        rank = min(index.config.rank, subspace.n_features)
        is_learned = subspace.n_samples >= MIN_SAMPLES_PER_COMPONENT * rank
        get_subspace = (lambda: subspace) if is_learned else None
        return replace(self, index=index.run_maintenance(get_subspace, _simulate_probes(index)))

    def select_shortlist(self, query: Vectors) -> list[IdentityTemplate]:
        """Return the templates of the people who may be nearest to the whitened (d,) `query`."""
        if len(self) <= SHORTLIST_SIZE:
            return self._all_templates
        _, keys = self.index.search_neighbors(query[None], SHORTLIST_SIZE)
        return [self[key] for key in dict.fromkeys((keys[0] // KEYS_PER_PERSON).tolist())]

    @cached_property
    def _all_templates(self) -> list[IdentityTemplate]:
        return list(self.values())

    def _apply_batch(
        self, upserts: Mapping[int, IdentityTemplate], removed_ids: Collection[int]
    ) -> Self:
        stale_keys = [
            person_id * KEYS_PER_PERSON + row
            for person_id in (*removed_ids, *upserts)
            for row in range(KEYS_PER_PERSON)
        ]
        return replace(
            self,
            index=self.index.apply_changes(_key_directions(upserts.values()), stale_keys),
            pages=update_pages(self.pages, self.page_size, upserts, removed_ids, update_page),
        )


def _simulate_probes(index: ProjectedIndex) -> Vectors:
    """Return sampled templates, mixed with noise that has the covariance of the gallery."""
    keys = np.random.default_rng(0).choice(index.ids, (5, CALIBRATION_QUERY_COUNT))
    targets, first, second, third, fourth = map(index.get_vectors, keys)
    noise = l2_normalize(first - second + third - fourth)
    return CALIBRATION_SCORE * targets + math.sqrt(1 - CALIBRATION_SCORE**2) * noise


def _key_directions(templates: Iterable[IdentityTemplate]) -> dict[int, Directions]:
    return {
        template.id * KEYS_PER_PERSON + row: direction
        for template in templates
        for row, direction in enumerate(template.quantized_directions[:KEYS_PER_PERSON])
    }
