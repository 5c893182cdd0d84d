"""Assignment of strangers' sightings to groups, within one write transaction."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from stream_pca.recognition.face_codes import FaceCodes
from stream_pca.recognition.similarity import FaceComparator
from stream_pca.records.images import Vectors
from stream_pca.records.retention import ExpiryCutoff
from stream_pca.services.search.index import IndexVersion
from stream_pca.storage import Transaction
from stream_pca.vectors.clustering import (
    BACKGROUND_SAMPLE_SIZE,
    MAX_LINKAGE_MEMBERS,
    MIN_THRESHOLD_RATIO,
    assign_clusters,
)

FACES_PER_BATCH = 400

NEIGHBOR_COUNT = 12
"""The number of nearest codes per sighting. A sighting has up to three faces."""

MAX_CANDIDATE_FACES = 100_000
"""A sighting is compared with the codes of this many of the newest faces, which bounds its cost."""


@dataclass(frozen=True, eq=False)
class StrangerGrouper:
    """Adds sightings to the group of an earlier sighting or to a new one. Groups never merge."""

    tx: Transaction
    comparator: FaceComparator
    index: IndexVersion
    """It includes the faces of `tx`."""
    cutoff: ExpiryCutoff

    def process_next_faces(self) -> bool:
        """Store the next batch of codes and group their sightings, or return False at the end."""
        table = self.index.table
        start = table.count_up_to(self.tx.face_codes.get_last_id())
        if not (batch := table.select_rows(slice(start, start + FACES_PER_BATCH))):
            return False
        codes = dict(zip(batch.rows["face_id"].tolist(), map(bytes, batch.codes), strict=True))
        if not self.tx.face_codes.add_codes(codes, self.index.fingerprint):
            return False  # deleted since `index` was read, so the position cannot advance
        sighting_ids = np.unique(batch.rows["sighting_id"][batch.rows["is_stranger"]]).tolist()
        earlier = table.select_rows(slice(start + len(batch)))
        self.group_sightings(sighting_ids, earlier)
        return True

    def group_sightings(
        self, sighting_ids: Sequence[int], table: FaceCodes, later_ids: Sequence[int] = ()
    ) -> None:
        """Group those of the ascending `sighting_ids` that have a usable face and no group.

        The candidates are the strangers of `table`, apart from the ungrouped `later_ids`.
        """
        states = self.tx.strangers.get_states(sighting_ids)
        faces = self._read_faces([key for key in states if states[key].stranger_id is None])
        if not (faces := dict(sorted(faces.items()))):
            return
        table = table.select_rows(table.rows["is_stranger"])
        table = table.select_rows(slice(-MAX_CANDIDATE_FACES, None))
        candidates = table.select_rows(~np.isin(table.rows["sighting_id"], [*faces, *later_ids]))
        means = self.comparator.compute_sighting_means(faces)
        member_means, member_labels = self._read_similar_groups(faces, means, candidates)

        def read_background() -> Vectors:
            face_ids = list(table.sample_faces(BACKGROUND_SAMPLE_SIZE).values())
            sample = self.tx.embeddings.get_faces(face_ids)
            return self.comparator.whitener.normalize_vectors(sample.embeddings)

        threshold = self.comparator.profile.same_identity_threshold
        labels = assign_clusters(
            means, list(faces), member_means, member_labels, threshold, read_background
        )
        self.tx.strangers.add_members(dict(zip(faces, labels, strict=True)))

    def _read_similar_groups(
        self, faces: Mapping[int, Vectors], means: Vectors, candidates: FaceCodes
    ) -> tuple[Vectors, list[int]]:
        """Return the means and group ids of members of the groups that `faces` might join."""
        min_score = MIN_THRESHOLD_RATIO * self.comparator.profile.same_identity_threshold
        codes = self.index.encoder.encode_faces(np.array([e.mean(axis=0) for e in faces.values()]))
        neighbor_ids = candidates.find_neighbors(codes, NEIGHBOR_COUNT, min_score)
        members = self._read_means(sorted(neighbor_ids))
        if members:
            scores = (np.array(list(members.values())) @ means.T).max(axis=1)
            members = {k: members[k] for k, s in zip(members, scores, strict=True) if s > min_score}
        states = self.tx.strangers.get_states(list(members))
        labels = {key: state.stranger_id for key, state in states.items() if state.stranger_id}
        for label in set(labels.values()):
            newest_ids = self.tx.strangers.list_newest_members(label, MAX_LINKAGE_MEMBERS)
            labels |= dict.fromkeys(newest_ids, label)
        members |= self._read_means([key for key in labels if key not in members])
        keys = sorted(members.keys() & labels.keys())
        rows = np.array([members[key] for key in keys], np.float32).reshape(-1, means.shape[1])
        return rows, [labels[key] for key in keys]

    def _read_faces(self, sighting_ids: Sequence[int]) -> dict[int, Vectors]:
        repository = self.tx.embeddings
        return repository.get_sighting_embeddings(sighting_ids, self.cutoff, strangers_only=True)

    def _read_means(self, sighting_ids: Sequence[int]) -> dict[int, Vectors]:
        faces = self._read_faces(sighting_ids)
        return dict(zip(faces, self.comparator.compute_sighting_means(faces), strict=True))
