"""Bearer authentication with the primary token, a named token, or a session key.

Credentials are accepted only in the `Authorization` header. Without cookies, a browser has no
credential to attach to a cross-site request (CSRF), or to send to another port of the same host.
"""

import hmac
import os
import re
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from fastapi.concurrency import run_in_threadpool

from stream_pca.errors import UsageError
from stream_pca.records.access import Role
from stream_pca.services.tokens import TokenService
from stream_pca.storage.errors import translate_errors
from stream_pca.storage.locks import acquire_file_lock

TOKEN_VARIABLE = "STREAM_PCA_TOKEN"
TOKEN_FILE_NAME = "token"
SESSION_LIFETIME_S = 90 * 24 * 3600
MAX_CLOCK_SKEW_S = 24 * 3600

_PRIMARY_TOKEN_ID = "0"

_SESSION_KEY_PATTERN = re.compile(
    r"(?P<claims>(?P<expires_at>[0-9]{1,12})\.(?P<token_id>[0-9a-f]{1,16})\.[0-9a-f]{32})"
    r"\.[0-9a-f]{64}"
)


@dataclass(frozen=True)
class Caller:
    """The owner of a verified credential."""

    role: Role
    token_id: str
    token_name: str | None
    """None for the primary token."""
    expires_at: int | None = None
    """The expiry of a session key. None if the credential is a token."""

    @property
    def actor(self) -> str:
        """The caller's name in the audit log."""
        return "token" if self.token_name is None else f"token:{self.token_name}"


class Authenticator:
    """Verifies credentials, and issues and revokes session keys.

    A session key is signed and not stored, so signing in works on a full disk. Only its revocation
    is stored. The primary token is verified without the store, so `/metrics` can report an outage.

    Parameters
    ----------
    token : str
        The primary token, which is an admin's. It is also the HMAC key of all session keys, so a
        copy of the store cannot forge one, and changing the token ends them all.
    clock : callable
        Returns seconds since the epoch.
    tokens : TokenService
        The named tokens.
    """

    def __init__(self, token: str, clock: Callable[[], float], tokens: TokenService) -> None:
        self._token, self._clock, self._tokens = token.encode(), clock, tokens

    async def authenticate_caller(self, credential: str) -> Caller | None:
        """Return the owner of a token or of a session key, or None if `credential` is not valid.

        Raises `StoreError` if the answer depends on the store, and the store cannot be read.
        """
        if hmac.compare_digest(credential.encode(), self._token):
            return Caller(Role.ADMIN, _PRIMARY_TOKEN_ID, token_name=None)
        verify = self._verify_session_key if "." in credential else self._verify_named_token
        return await run_in_threadpool(verify, credential)

    def create_session(self, caller: Caller) -> tuple[str, int]:
        """Return a new key for the token of `caller`, and its expiry in seconds since the epoch."""
        expires_at = int(self._clock()) + SESSION_LIFETIME_S
        claims = f"{expires_at}.{caller.token_id}.{secrets.token_hex(16)}"
        return self._sign_claims(claims), expires_at

    def revoke_session(self, key: str) -> None:
        """Make `key` invalid in every process, permanently."""
        self._tokens.revoke_session(key)

    def _verify_named_token(self, credential: str) -> Caller | None:
        if (verified := self._tokens.verify_token(credential)) is None:
            return None
        token_id, token = verified
        return Caller(token.role, token_id, token.name)

    def _verify_session_key(self, key: str) -> Caller | None:
        if not (match := _SESSION_KEY_PATTERN.fullmatch(key)):
            return None
        expires_at, token_id = int(match["expires_at"]), match["token_id"]
        # The upper bound rejects a key that was issued while the clock was far ahead.
        is_current = 0 < expires_at - self._clock() <= SESSION_LIFETIME_S + MAX_CLOCK_SKEW_S
        if not (is_current and hmac.compare_digest(key, self._sign_claims(match["claims"]))):
            return None
        if self._tokens.is_session_revoked(key):
            return None
        if token_id == _PRIMARY_TOKEN_ID:
            return Caller(Role.ADMIN, token_id, None, expires_at)
        token = self._tokens.find_token(token_id)
        return Caller(token.role, token_id, token.name, expires_at) if token else None

    def _sign_claims(self, claims: str) -> str:
        message = f"session {self._tokens.get_session_salt()} {claims}"
        return f"{claims}.{hmac.digest(self._token, message.encode(), 'sha256').hex()}"


def parse_bearer_credential(headers: Mapping[str, str]) -> str:
    """Return the credential of the `Authorization: Bearer` header, or "" if there is none."""
    scheme, _, credential = headers.get("authorization", "").partition(" ")
    return credential.strip() if scheme.lower() == "bearer" else ""


def resolve_token(directory: Path, token: str | None = None) -> tuple[str, str | None]:
    """Select `token`, else `STREAM_PCA_TOKEN`, else the token file, which is created if absent.

    Parameters
    ----------
    directory : Path
        The store's directory, which contains the token file.
    token : str, optional

    Returns
    -------
    token : str
    location : str or None
        The name of the variable or the path of the file. None if `token` was passed.

    Raises
    ------
    UsageError
        If an HTTP header cannot carry the token.
    StoreError
        If the token file cannot be read or written.
    """
    if token is not None:
        return _validate_token(token, "token"), None
    if token := os.environ.get(TOKEN_VARIABLE, "").strip():
        return _validate_token(token, TOKEN_VARIABLE), TOKEN_VARIABLE
    path = directory / TOKEN_FILE_NAME
    with acquire_file_lock(directory, "token", wait=True), translate_errors(path):
        path.touch(0o600)
        if not (token := path.read_text("latin-1").strip()):
            path.chmod(0o600)
            path.write_text((token := secrets.token_urlsafe(32)) + "\n")
    return _validate_token(token, f"the token in {path}"), str(path)


def _validate_token(token: str, label: str) -> str:
    if not re.fullmatch(r"[!-~]([ -~]*[!-~])?", token):
        raise UsageError(
            f"{label} must be non-empty printable ASCII without surrounding spaces, "
            "because it is sent in an HTTP header"
        )
    return token
