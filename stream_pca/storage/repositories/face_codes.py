"""The binary codes of sighted faces."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import bindparam, func, select

from stream_pca.records.gallery import FaceRole
from stream_pca.storage.columns import RowId
from stream_pca.storage.repositories.base import Repository, is_among_keys
from stream_pca.storage.schema import embeddings, face_codes, faces

_IS_SIGHTED = faces.c.role == FaceRole.SIGHTED
_IS_LATER_SIGHTED = _IS_SIGHTED & (faces.c.id > bindparam("face_id"))
_SIGHTED_PAGE = (
    select(*faces.c["id", "event_id", "stranger"], face_codes.c.code)
    .outerjoin_from(faces, face_codes, face_codes.c.face_id == faces.c.id)
    .where(_IS_LATER_SIGHTED)
    .order_by(faces.c.id)
    .limit(bindparam("limit", type_=RowId))
)
_LATER_SIGHTED_COUNT = select(func.count()).where(_IS_LATER_SIGHTED)
_STRANGER_COUNT = select(func.count()).where(faces.c.stranger, faces.c.id <= bindparam("face_id"))
_LAST_ID = select(func.max(face_codes.c.face_id))
_FINGERPRINTS = select(*embeddings.c["face_id", "fingerprint"]).where(
    is_among_keys(embeddings.c.face_id)
)


class FaceCounts(NamedTuple):
    """Among the faces up to one id. A deletion or a change of identity changes a count."""

    sighted_count: int = 0
    stranger_count: int = 0


class FaceCodeRepository(Repository):
    def list_sighted_faces(
        self, after_id: int, limit: int
    ) -> Sequence[tuple[int, int, bool, bytes | None]]:
        """Return the id, sighting id, stranger flag and code of the next `limit` sighted faces."""
        rows = self._db.execute(_SIGHTED_PAGE, {"face_id": after_id, "limit": limit}).all()
        return [(row[0], row[1], row[2], row[3]) for row in rows]

    def count_faces(self, up_to_id: int) -> FaceCounts:
        later_count, stranger_count = (
            self._db.execute(query, {"face_id": up_to_id}).scalar_one()
            for query in (_LATER_SIGHTED_COUNT, _STRANGER_COUNT)
        )
        sighted_count = self._read_counter(f"faces/{FaceRole.SIGHTED}") - later_count
        return FaceCounts(sighted_count, stranger_count)

    def get_last_id(self) -> int:
        """Return the highest face id that has a code, or 0. Codes are added in order of id."""
        return self._db.scalar(_LAST_ID) or 0

    def count_pending(self, limit: int) -> int:
        """Count the sighted faces after `get_last_id`, up to `limit`."""
        return len(self.list_sighted_faces(self.get_last_id(), limit))

    def add_codes(self, codes: Mapping[int, bytes], fingerprint: str) -> int:
        """Store `codes` by face id, and return their count. A deleted face is skipped."""
        rows = [
            {"face_id": row.face_id, "code": codes[row.face_id], "fingerprint": fingerprint}
            for row in self._select_by_keys(_FINGERPRINTS, list(codes))
            if row.fingerprint == fingerprint
        ]
        self._insert_rows(face_codes, rows)
        return len(rows)
