"""The URL of an Apprise notification service, any part of which can be a secret."""

import os
import re
from hashlib import sha256
from urllib.parse import quote

from stream_pca.settings.secrets import Secret

_VARIABLE = re.compile(r"\$\{\w+\}")
_SCHEME = re.compile(r"([a-z][a-z0-9]*)://", re.IGNORECASE)
_BEFORE_PASSWORD_OR_QUERY_VALUE = re.compile(r"\w+://[^/@:]*:[^/@]*|.*\?.*")
_USERINFO = re.compile(r"([^/?:]*):([^/?]*)(?=@)")
_PASSWORD = re.compile(r"\A(\w+://[^/@:]*):[^/]*(?=@)|([?&]pass(?:word)?=)[^&]*")


class AppriseUrl(Secret):
    """A URL such as `tgram://TOKEN/CHAT`. `redacted` has only the scheme and a short digest.

    Parameters
    ----------
    template : str
        A variable at the start may contain the URL or a prefix of it. Any other variable contains
        an unencoded value.

    Attributes
    ----------
    address : str
        The URL without its password, which identifies the destination. It is still a secret.

    Raises
    ------
    ValueError
        If the URL has no scheme, or a referenced variable is not set.
    """

    def __init__(self, template: str) -> None:
        self._value = _VARIABLE.sub(_expand_variable, template.strip())
        if not (scheme := _SCHEME.match(self._value)):
            raise ValueError("the apprise URL must begin with a service, such as ntfy://")
        if userinfo := _USERINFO.match(self._value, scheme.end()):
            # Apprise would end the password at its first "@" or ":", and connect to another host.
            escaped = ":".join(quote(os.fsencode(each), "%+") for each in userinfo.groups())
            self._value = scheme[0] + escaped + self._value[userinfo.end() :]
        self.address = _PASSWORD.sub(r"\1\2", self._value)
        digest = sha256(os.fsencode(self.address)).hexdigest()[:4]
        self.redacted = f"{scheme[1].lower()}://***{digest}"


def _expand_variable(match: re.Match[str]) -> str:
    value, before = Secret(match[0]).reveal().strip("\r\n"), match.string[: match.start()]
    if not before:
        return value.strip()
    # Elsewhere, ":" and "/" are part of a token's syntax, as in those of Telegram and Slack.
    safe = "" if _BEFORE_PASSWORD_OR_QUERY_VALUE.fullmatch(before) else ":/"
    return quote(os.fsencode(value), safe)
