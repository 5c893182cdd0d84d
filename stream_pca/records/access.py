"""Roles and named access tokens."""

from dataclasses import dataclass, field
from enum import StrEnum


class Role(StrEnum):
    """What a token may do. Each role includes the preceding ones. The values are stored."""

    VIEWER = "viewer"
    """Reads."""
    OPERATOR = "operator"
    """Also enrolls, names and corrects."""
    ADMIN = "admin"
    """Also erases, exports, and manages sources, tokens and the model."""

    def includes_role(self, other: "Role") -> bool:
        """Return whether this role may do all that `other` may."""
        roles = list(Role)
        return roles.index(self) >= roles.index(other)


@dataclass(frozen=True)
class AccessToken:
    """The metadata of a named token. The secret itself is not stored."""

    name: str
    role: Role
    created_at: float
    """Seconds since the epoch."""


@dataclass(frozen=True)
class CreatedToken(AccessToken):
    """A new token, with the only copy of its secret."""

    token: str = field(repr=False)
