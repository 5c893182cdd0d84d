"""The digests of named tokens, and of the session keys that were signed out."""

from typing import Any

from sqlalchemy import Row, select

from stream_pca.records.access import AccessToken, Role
from stream_pca.records.collation import compute_sort_key
from stream_pca.storage.repositories.base import Repository
from stream_pca.storage.schema import access_tokens, revoked_sessions, state


class TokenRepository(Repository):
    def add_token(self, token_id: str, digest: bytes, token: AccessToken) -> None:
        row = {"name": token.name, "role": token.role.value, "created_at": token.created_at}
        self._db.execute(access_tokens.insert(), row | {"id": token_id, "digest": digest})

    def list_tokens(self) -> list[AccessToken]:
        """Return all tokens, sorted by name without regard to case."""
        tokens = map(_decode_token, self._db.execute(select(access_tokens)))
        return sorted(tokens, key=lambda token: compute_sort_key(token.name))

    def find_token(self, token_id: str) -> tuple[AccessToken, bytes] | None:
        """Return the token with `token_id` and its digest."""
        row = self._db.execute(select(access_tokens).filter_by(id=token_id)).one_or_none()
        return None if row is None else (_decode_token(row), row.digest)

    def remove_token(self, name: str) -> None:
        self._db.execute(access_tokens.delete().filter_by(name=name))

    def get_session_salt(self) -> str:
        """Return a value that differs between stores, and changes with each restore."""
        row = self._db.execute(select(state.c.store_id, state.c.session_salt)).one()
        return f"{row.store_id}/{row.session_salt}"

    def revoke_session(self, digest: bytes) -> None:
        self._replace_row(revoked_sessions, digest=digest)

    def is_session_revoked(self, digest: bytes) -> bool:
        return self._db.scalar(select(revoked_sessions).filter_by(digest=digest)) is not None


def _decode_token(row: Row[Any]) -> AccessToken:
    return AccessToken(row.name, Role(row.role), row.created_at)
