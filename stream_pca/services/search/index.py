"""`FaceIndex`: keeps the binary codes of the sighted faces in memory."""

from __future__ import annotations

from dataclasses import dataclass, replace
from threading import Lock
from typing import TYPE_CHECKING, Self

from stream_pca.errors import BusyError
from stream_pca.recognition.snapshot import ModelSnapshot
from stream_pca.services.model.generations import create_initial_subspace
from stream_pca.storage import Store, Transaction
from stream_pca.storage.repositories.face_codes import FaceCounts

if TYPE_CHECKING:  # the quick commands avoid importing NumPy
    from stream_pca.recognition.face_codes import FaceCodes, FaceEncoder

FACES_PER_QUERY = 2000


@dataclass(frozen=True, eq=False)
class IndexVersion:
    """The codes of the sighted faces at one instant. Any thread may use it without a lock.

    It only selects candidates. Their embeddings are read from the store, so a face that was
    deleted or has expired since is never a result.
    """

    fingerprint: str
    encoder: FaceEncoder
    table: FaceCodes

    def is_current(self, tx: Transaction) -> bool:
        """Return whether the store of `tx` has not been converted to another embedder."""
        return tx.state.get_state().fingerprint == self.fingerprint

    def add_later_faces(self, tx: Transaction, known: FaceCodes | None = None) -> Self:
        """Return a version with the faces of `tx` after `table.last_id`.

        A code that is neither stored nor in `known` is computed from the embedding.
        """
        from stream_pca.recognition.face_codes import FaceCodes
        from stream_pca.vectors.simhash import CODE_BYTES

        pages, after_id = [], self.table.last_id
        while faces := tx.face_codes.list_sighted_faces(after_id, FACES_PER_QUERY):
            codes = {
                face_id: code
                for face_id, _, _, code in faces
                if isinstance(code, bytes) and len(code) == CODE_BYTES
            }
            if known and len(codes) < len(faces):
                codes |= known.get_codes([face[0] for face in faces])
            batch = tx.embeddings.get_faces([face[0] for face in faces if face[0] not in codes])
            if batch.face_ids:
                new_codes = map(bytes, self.encoder.encode_faces(batch.embeddings))
                codes.update(zip(batch.face_ids, new_codes, strict=True))
            rows = [face[:3] for face in faces if face[0] in codes]
            pages.append(FaceCodes.from_rows(rows, [codes[row[0]] for row in rows]))
            after_id = faces[-1][0]
        return replace(self, table=self.table.append_tables(pages))


class FaceIndex:
    """Follows the committed faces of a store. It never writes. Threads may share an instance."""

    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, Lock()
        self._version: IndexVersion | None = None
        self._counts = FaceCounts()

    @property
    def is_loaded(self) -> bool:
        return self._version is not None

    def clear(self) -> None:
        """Discard the codes. The next `refresh` reads them again."""
        with self._lock:
            self._version = None

    def refresh(self, snapshot: ModelSnapshot) -> IndexVersion:
        """Return the codes of all sighted faces. Call it outside of any transaction.

        Only new faces are read, unless earlier ones were deleted or relabeled.

        Raises
        ------
        BusyError
            If the store was converted to another embedder than that of `snapshot`.
        """
        from stream_pca.recognition.face_codes import FaceCodes, FaceEncoder

        spec = snapshot.spec
        with self._lock, self._store.read() as tx:
            version, known = self._version, None
            if version is None or version.fingerprint != spec.fingerprint:
                subspace = create_initial_subspace(spec)
                encoder = FaceEncoder.from_initial_subspace(subspace, spec.calibration_profile)
                version = IndexVersion(spec.fingerprint, encoder, FaceCodes())
            elif tx.face_codes.count_faces(version.table.last_id) != self._counts:
                version, known = replace(version, table=FaceCodes()), version.table
            check_is_current(tx, version)
            self._version = version = version.add_later_faces(tx, known)
            self._counts = tx.face_codes.count_faces(version.table.last_id)
            return version


def check_is_current(tx: Transaction, version: IndexVersion) -> None:
    """Raise `BusyError` if the store of `tx` has another fingerprint than `version`."""
    if not version.is_current(tx):
        raise BusyError("the store was converted to another embedder during this call; repeat it")
