"""Retrieval of the sightings of one face, within one read transaction."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stream_pca.recognition.search import SightingMatcher
from stream_pca.recognition.similarity import MAX_STRANGER_GROUPS, FaceComparator
from stream_pca.records.images import Vectors
from stream_pca.records.retention import ExpiryCutoff
from stream_pca.services.search.index import IndexVersion
from stream_pca.storage import Transaction

FACES_PER_PAGE = 250
"""Candidates are scored in pages, in the order of their codes, until a page has no match."""

QUERY_COUNT = 2
"""The face itself, and then its mean with the best matches (average query expansion)."""

MAX_EXPANSION_SIGHTINGS = 10


@dataclass(frozen=True, eq=False)
class RetrievedSighting:
    id: int
    similarity: float
    embeddings: Vectors


@dataclass(frozen=True, eq=False)
class SightingRetriever:
    """Finds sightings, so that at most the fraction `false_name_rate` of calls has a false one."""

    tx: Transaction
    comparator: FaceComparator
    index: IndexVersion
    cutoff: ExpiryCutoff
    false_name_rate: float
    strangers_only: bool = False
    is_warped_side_view: bool = False
    """See `SightingMatcher`."""

    def find_sightings(
        self, embedding: Vectors, known_faces: Sequence[Vectors] = (), limit: int | None = None
    ) -> list[RetrievedSighting]:
        """Return the sightings of the face with `embedding`, most similar first.

        Parameters
        ----------
        embedding : ndarray of shape (dimension,)
        known_faces : sequence of ndarray of shape (dimension,)
            Other embeddings of the same person, which join the expanded query.
        limit : int, optional
            The scan may stop after twice this many matches. The result is not truncated.
        """
        if not (table := self.index.table):
            return []
        whitener = self.comparator.whitener
        matcher = SightingMatcher(
            self.comparator,
            self.false_name_rate,
            QUERY_COUNT * table.count_sightings(),
            self._read_cohort,
            whitener.compute_excess_energy_ratio(whitener.whiten_vectors(embedding)),
            self.is_warped_side_view,
        )
        matches = self._scan_candidates(matcher, embedding, limit)
        best = [each.mean(axis=0) for each in list(matches.values())[:MAX_EXPANSION_SIGHTINGS]]
        if best or known_faces:
            expanded = np.mean([embedding, *known_faces, *best], axis=0)
            matches |= self._scan_candidates(matcher, expanded, limit)
        scores = matcher.compute_scores(embedding, matches)
        order = sorted(matches, key=lambda key: (-scores[key], -key))
        return [RetrievedSighting(key, scores[key], matches[key]) for key in order]

    def _read_cohort(self) -> Vectors:
        """Return one normalized face of each of several sighted people."""
        face_ids = self.index.table.sample_faces(MAX_STRANGER_GROUPS)
        face_by_identity = {
            (state.person_id, state.person_id or state.stranger_id or key): face_ids[key]
            for key, state in sorted(self.tx.strangers.get_states(list(face_ids)).items())
        }
        sample = self.tx.embeddings.get_faces(list(face_by_identity.values()), self.cutoff)
        return self.comparator.select_distinct_strangers(sample)

    def _scan_candidates(
        self, matcher: SightingMatcher, query: Vectors, limit: int | None
    ) -> dict[int, Vectors]:
        """Return the embeddings of the sightings that match `query`, best first."""
        table = self.index.table
        if self.strangers_only:
            table = table.select_rows(table.rows["is_stranger"])
        (code,) = self.index.encoder.encode_faces(query)
        ranked_ids = table.rank_sightings(code, matcher.min_threshold)
        scores: dict[int, float] = {}
        matches: dict[int, Vectors] = {}
        scanned_ids: set[int] = set()
        for start in range(0, len(ranked_ids), FACES_PER_PAGE):
            page_ids = set(ranked_ids[start : start + FACES_PER_PAGE].tolist()) - scanned_ids
            scanned_ids |= page_ids
            faces = self.tx.embeddings.get_sighting_embeddings(
                sorted(page_ids), self.cutoff, strangers_only=self.strangers_only
            )
            page_scores = matcher.select_matches(query, faces)
            scores |= page_scores
            matches |= {key: faces[key] for key in page_scores}
            if (faces and not page_scores) or (limit and len(matches) >= 2 * limit):
                break
        return {key: matches[key] for key in sorted(scores, key=scores.__getitem__, reverse=True)}
