"""Named access tokens, and the revocation of session keys."""

import hashlib
import hmac
import re
import secrets
from collections.abc import Callable

from stream_pca.errors import ConflictError, NotFoundError, UsageError
from stream_pca.records.access import AccessToken, CreatedToken, Role
from stream_pca.records.audit import AuditAction
from stream_pca.records.names import fold_name, normalize_name
from stream_pca.storage import Store, Transaction

_TIME_RESOLUTION_S = 0.001
"""That of a time in JSON."""

_TOKEN_PATTERN = re.compile(r"spca_(?P<token_id>[0-9a-f]{16})_[0-9a-f]{64}")


class TokenService:
    """Creates, verifies and revokes tokens. Nothing is cached, so a revocation acts at once.

    A token has 256 random bits, so its SHA-256 needs no salt and no key stretching.
    Token names match without regard to case.
    """

    def __init__(self, store: Store, clock: Callable[[], float]) -> None:
        self._store, self._clock = store, clock

    def create_token(self, name: str, role: Role | str) -> CreatedToken:
        """Raises `UsageError` if an argument is invalid, and `ConflictError` if `name` is taken."""
        if role not in list(Role):
            raise UsageError(f"role must be one of {', '.join(Role)}, got {role!r}")
        token_id = secrets.token_hex(8)
        secret = f"spca_{token_id}_{secrets.token_hex(32)}"
        token = CreatedToken(normalize_name(name), Role(role), self._clock(), secret)
        with self._store.write() as tx:
            if existing := _find_by_name(tx, token.name):
                raise ConflictError(f"a token named {existing.name!r} exists; revoke it first")
            tx.tokens.add_token(token_id, _hash_credential(secret), token)
            tx.audit.record_action(AuditAction.CREATE_TOKEN, token_name=token.name, role=token.role)
        return token

    def list_tokens(self) -> list[AccessToken]:
        with self._store.read() as tx:
            return tx.tokens.list_tokens()

    def revoke_token(self, name: str, expected_created_at: float | None = None) -> None:
        """Raises `NotFoundError` if no token has `name`, and `ConflictError` if it is another."""
        with self._store.write() as tx:
            if (token := _find_by_name(tx, normalize_name(name))) is None:
                raise NotFoundError(f"there is no token named {name!r}")
            if expected_created_at is not None and (
                abs(token.created_at - expected_created_at) > _TIME_RESOLUTION_S
            ):
                raise ConflictError(f"the token {name!r} has been replaced since it was read")
            tx.tokens.remove_token(token.name)
            tx.audit.record_action(AuditAction.REVOKE_TOKEN, token_name=token.name)

    def verify_token(self, credential: str) -> tuple[str, AccessToken] | None:
        """Return the id and the metadata of the token `credential`, or None if it is not valid."""
        if not (match := _TOKEN_PATTERN.fullmatch(credential)):
            return None
        with self._store.read() as tx:
            stored = tx.tokens.find_token(match["token_id"])
        if stored is None or not hmac.compare_digest(stored[1], _hash_credential(credential)):
            return None
        return match["token_id"], stored[0]

    def find_token(self, token_id: str) -> AccessToken | None:
        with self._store.read() as tx:
            stored = tx.tokens.find_token(token_id)
        return stored[0] if stored else None

    def get_session_salt(self) -> str:
        """Return the value that binds session keys to this store, until its next restore."""
        with self._store.read() as tx:
            return tx.tokens.get_session_salt()

    def revoke_session(self, key: str) -> None:
        with self._store.write() as tx:
            tx.tokens.revoke_session(_hash_credential(key))
            tx.audit.record_action(AuditAction.SIGN_OUT)

    def is_session_revoked(self, key: str) -> bool:
        with self._store.read() as tx:
            return tx.tokens.is_session_revoked(_hash_credential(key))


def _find_by_name(tx: Transaction, name: str) -> AccessToken | None:
    tokens = tx.tokens.list_tokens()
    return next((token for token in tokens if fold_name(token.name) == fold_name(name)), None)


def _hash_credential(credential: str) -> bytes:
    return hashlib.sha256(credential.encode()).digest()
