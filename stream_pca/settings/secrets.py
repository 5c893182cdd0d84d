"""Parsing, escaping and redaction of URLs that contain credentials."""

import os
import re
from hashlib import sha256
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from pydantic_core import core_schema

from stream_pca.errors import UsageError

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_URL = re.compile(r"([a-z][a-z0-9+.-]*)://(.*)", re.IGNORECASE | re.DOTALL)
_HOST = re.compile(r"(?:\[[\w:.%]+\]|(?:[\w.-]|\$\{\w+\})+)(?::(?:\d+|\$\{\w+\}))?(?=[/?]|\Z)")
_IPV4_HOST = re.compile(r"\d+(\.\d+){3}(:\d+)?")
_USERINFO = re.compile(r"[^/?#:]*(:.*)?", re.DOTALL)
# A value extends to the next key, because a password may contain "&". Some vendors separate
# parameters with "_".
_SECRET_PARAMETER = re.compile(
    r"((?:use?r|login|account|pass|pwd?|psw|token|key|auth|secret|sig|session|credential)[a-z]*="
    r"|(?<![a-z])[up]=)"
    r".*?(?=[&;][a-z][\w-]+=|&[a-z]=|_(?:channel|stream|password)=|\Z)",
    re.IGNORECASE | re.DOTALL,
)
_LONG_TOKEN = re.compile(r"(?<=/)[A-Za-z0-9]{32,}")
_UNIFI_TOKEN = re.compile(r"(?<=^/)[A-Za-z0-9]{16,}")
_UNIFI_PORTS = (":7441", ":7447")


class UnsetVariableError(ValueError):
    """The environment variable of a `${NAME}` reference is not set."""


class UrlParts(NamedTuple):
    """The components of a URL."""

    scheme: str
    """In lowercase."""
    userinfo: str
    """`user:password`, or empty."""
    host: str
    """Includes the port. Empty if the URL has no recognizable host."""
    path_and_query: str


def split_url(url: str) -> UrlParts | None:
    """Split `url`, whose password may contain any character unescaped. None if it is not a URL."""
    match = _URL.fullmatch(url.strip())
    if match is None:
        return None
    scheme, remainder = match[1].lower(), match[2]
    host = _HOST.match(remainder)
    for at_sign in re.finditer("@", remainder):
        candidate = _HOST.match(remainder, at_sign.end())
        if candidate and _USERINFO.fullmatch(remainder, 0, at_sign.start()):
            host = host if host and _is_in_path_or_query(host, candidate) else candidate
    if host is None:
        return UrlParts(scheme, remainder, "", "")
    return UrlParts(scheme, remainder[: max(0, host.start() - 1)], host[0], remainder[host.end() :])


def _is_in_path_or_query(host: re.Match[str], candidate: re.Match[str]) -> bool:
    """Whether the "@" before `candidate` is in the path or query of `host`, not in a password."""
    if _IPV4_HOST.fullmatch(candidate[0]) and not _IPV4_HOST.fullmatch(host[0]):
        return False
    between = host.string[host.end() : candidate.start()]
    return "." in host[0] or host[0].startswith(("localhost", "[", "$")) or "=" in between


def redact_url(url: str) -> str:
    """Remove credentials from the userinfo, path and query of `url`. Other text is unchanged."""
    parts = split_url(url)
    if parts is None:
        return url
    path_and_query = _select_token_pattern(parts).sub(_redact_token, parts.path_and_query)
    return f"{parts.scheme}://{parts.host}" + _SECRET_PARAMETER.sub(r"\1***", path_and_query)


def redact_key(key: object) -> str:
    """Truncate a key of the settings at ":". Without a space after it, YAML includes the value."""
    return re.sub(r"(?s):.+", ":***", str(key))


def has_variable(text: str) -> bool:
    """Return whether `text` contains a `${NAME}` reference."""
    return _VARIABLE.search(text) is not None


def restore_credentials(url: str, previous: "SecretUrl") -> "SecretUrl":
    """Return the edited `url` with the credentials of `previous` that it omits or shows as `***`.

    They are restored only for the same scheme, host and port, so no other server receives them.

    Raises
    ------
    ValueError
        If `url` is invalid, or has a `***` that cannot be restored.
    """
    edited = SecretUrl(url)
    new, old = split_url(edited.reveal()), split_url(previous.reveal())
    if not (new and old):
        return edited
    userinfo, path = new.userinfo, new.path_and_query
    if (new.scheme, new.host.lower()) == (old.scheme, old.host.lower()):
        user, separator, _ = userinfo.partition(":")
        old_user, old_separator, old_password = old.userinfo.partition(":")
        if not separator:
            userinfo = (user or old_user) + old_separator + old_password
        path = _restore_path(path, old)
    if "***" in path or has_variable(path):
        raise ValueError("url contains *** in place of a secret; enter the secret again")
    return SecretUrl(f"{new.scheme}://{userinfo + '@' if userinfo else ''}{new.host}{path}")


def _restore_path(path: str, previous: UrlParts) -> str:
    """Undo the replacements of `redact_url` in `path`."""
    for token in _select_token_pattern(previous).finditer(previous.path_and_query):
        path = path.replace(_redact_token(token), token[0])
    for parameter in _SECRET_PARAMETER.finditer(previous.path_and_query):
        path = path.replace(f"{parameter[1]}***", parameter[0], 1)
    return path


def _select_token_pattern(parts: UrlParts) -> re.Pattern[str]:
    return _UNIFI_TOKEN if parts.host.endswith(_UNIFI_PORTS) else _LONG_TOKEN


def _redact_token(token: re.Match[str]) -> str:
    """Leave a short digest, so that two cameras keep distinct names."""
    return "***" + sha256(token[0].encode()).hexdigest()[:4]


def _read_variable(match: re.Match[str]) -> str:
    if match[1] not in os.environ:
        raise UnsetVariableError(f"the environment variable {match[1]} is not set")
    return os.environ[match[1]]


def _expand_variables(text: str, safe: str) -> str:
    """Substitute percent-encoded values. The characters in `safe` are not encoded."""
    return _VARIABLE.sub(lambda match: quote(os.fsencode(_read_variable(match)), safe), text)


def _escape_userinfo(userinfo: str) -> str:
    """Percent-encode `userinfo`, unless it is already encoded.

    It counts as encoded if it is a valid encoding without unnecessary escapes: `p%40ss` means
    `p@ss`, but `100%sure`, `top%41` and `p@ss%40` are literal.
    """
    is_encoded = "\ufffd" not in unquote(userinfo) and not re.search(
        r"[/?#\s]|:.*@|%(?![0-9a-f]{2})|%(?:[01].|3[0-9]|[46][1-9a-f]|[57][0-9a])", userinfo, re.I
    )
    return "".join(
        _expand_variables(f"${{{segment}}}", ":")
        if index % 2
        else quote(os.fsencode(segment), ":%" if is_encoded else ":")
        for index, segment in enumerate(_VARIABLE.split(userinfo))
    )


class Secret:
    """A string that `str`, `repr` and serialization show only in redacted form.

    Parameters
    ----------
    template : str
        Each `${NAME}` is replaced with the value of that environment variable.

    Raises
    ------
    UnsetVariableError
        If a referenced variable is not set.
    """

    def __init__(self, template: str) -> None:
        self._value = _VARIABLE.sub(_read_variable, template)
        self.redacted = "***"

    def reveal(self) -> str:
        """Return the unredacted value."""
        return self._value

    def __str__(self) -> str:
        return self.redacted

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.redacted!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Secret) and self._value == other._value

    def __hash__(self) -> int:
        return hash(self._value)

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> core_schema.CoreSchema:
        return core_schema.no_info_wrap_validator_function(
            lambda value, validate: value if isinstance(value, cls) else cls(validate(value)),
            core_schema.str_schema(),
            serialization=core_schema.to_string_ser_schema(when_used="always"),
        )


class SecretUrl(Secret):
    """A URL. `reveal()` is percent-encoded, and `redacted` omits the credentials.

    Parameters
    ----------
    template : str
        A variable at the start may contain the URL or a prefix of it. Any other variable contains
        an unencoded value, which `redacted` shows as `${NAME}` except in the host. Text that is
        not a URL, such as a path or a webcam index, only has its variables expanded.

    Raises
    ------
    ValueError
        If the host or port is invalid, or a referenced variable is not set.
    """

    def __init__(self, template: str) -> None:
        prefix = _VARIABLE.match(template)
        url = _read_variable(prefix) + template[prefix.end() :] if prefix else template
        parts = split_url(url)
        if parts is None:
            self._value = self.redacted = _VARIABLE.sub(_read_variable, template)
            return
        host = _VARIABLE.sub(_read_variable, parts.host)
        port = re.search(r":(\d+)\Z", host)
        if not _HOST.fullmatch(host) or (port and int(port[1]) > 65535):
            raise ValueError("the URL has no valid host and port")
        # "#" is encoded as data, because a fragment has no meaning to a camera or a receiver.
        encoded = quote(os.fsencode(parts.path_and_query), "!$%&'()*+,/:;=?@[]{}")
        path, separator, query = encoded.partition("?")
        path_and_query = _expand_variables(path, "/:") + separator + _expand_variables(query, "")
        userinfo = _escape_userinfo(parts.userinfo) + "@" if parts.userinfo else ""
        self._value = f"{parts.scheme}://{userinfo}{host}{path_and_query}"
        self.redacted = redact_url(f"{parts.scheme}://:@{host}{parts.path_and_query}")


class UnresolvedSecret(SecretUrl):
    """A placeholder for a URL or header with an unset variable. `reveal` raises `UsageError`.

    `redacted` is `url_template` without its credentials, or "***" if that is not a URL.
    """

    def __init__(self, error: UnsetVariableError, subject: str, url_template: str = "") -> None:
        self._value = f"{subject} in the settings cannot be used: {error}"
        self.redacted = redact_url(url_template) if split_url(url_template) else "***"

    def reveal(self) -> str:
        raise UsageError(self._value)
