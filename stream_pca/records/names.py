"""Validation and escaping of person names and file names."""

import unicodedata

from stream_pca.errors import UsageError

MAX_NAME_LENGTH = 200


def escape_undecodable(text: str) -> str:
    """Escape the non-UTF-8 bytes of a file name, which databases and terminals reject."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def normalize_name(name: str) -> str:
    """Return `name` as it is stored: in Unicode NFC, without surrounding whitespace.

    Raises `UsageError` if `name` is empty, is too long or contains a control character.
    """
    name = unicodedata.normalize("NFC", escape_undecodable(name)).strip()
    if not name:
        raise UsageError("name must not be empty")
    if len(name) > MAX_NAME_LENGTH:
        raise UsageError(f"name has {len(name)} characters; the limit is {MAX_NAME_LENGTH}")
    if any(unicodedata.category(character) == "Cc" for character in name):
        raise UsageError(f"name must not contain control characters, got {name!r}")
    return name


def fold_name(name: str) -> str:
    """Return the key under which names match: Unicode's canonical caseless form, in NFC."""
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", name).casefold())
