"""Column types that accept the same values on SQLite and PostgreSQL."""

import json
from collections.abc import Sequence
from typing import Any, cast

from sqlalchemy import BigInteger, Dialect, Integer, LargeBinary, Text, TypeDecorator
from sqlalchemy.types import TypeEngine

from stream_pca.errors import StoreError

_MAX_ID = 2**63 - 1


class RowId(TypeDecorator[int]):
    """A 64-bit id. A parameter outside that range is clamped, and so matches no row."""

    impl, cache_ok = BigInteger, True

    def load_dialect_impl(self, dialect: Dialect) -> TypeEngine[int]:
        return Integer() if dialect.name == "sqlite" else BigInteger()  # INTEGER aliases the rowid

    def process_bind_param(self, value: int | None, dialect: Dialect) -> int | None:
        return value and max(-_MAX_ID, min(int(value), _MAX_ID))


class EscapedText(TypeDecorator[str]):
    """User-supplied text. PostgreSQL rejects NUL, and both databases reject a lone surrogate."""

    impl, cache_ok = Text, True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\0", r"\x00").encode(errors="backslashreplace").decode()


class JsonText(TypeDecorator[Any]):
    """JSON in a text column, because PostgreSQL's JSON type rejects infinity."""

    impl, cache_ok = Text, True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else json.dumps(value, separators=(",", ":"))

    def process_result_value(self, value: str | bytes | None, dialect: Dialect) -> Any:
        return None if value is None else _parse_json(value)


class UnparsedJson(TypeDecorator[str | bytes]):
    """The target of a cast that reads a `JsonText` column without failing on a damaged value."""

    impl, cache_ok = Text, True

    def load_dialect_impl(self, dialect: Dialect) -> TypeEngine[Any]:
        # SQLite can hold text that is not UTF-8, which its driver refuses to return as `str`.
        return LargeBinary() if dialect.name == "sqlite" else Text()


def parse_json_array(values: Sequence[str | bytes]) -> list[Any]:
    """Parse many values of a `JsonText` column in one call, which is three times as fast."""
    try:
        items: list[Any] = _parse_json(f"[{','.join(cast(Sequence[str], values))}]")
    except TypeError:  # SQLite can return a BLOB from a text column.
        items = []
    return items if len(items) == len(values) else list(map(_parse_json, values))


def _parse_json(value: str | bytes) -> Any:
    try:
        return _JSON_DECODER.decode(value.decode() if isinstance(value, bytes) else value)
    except ValueError as error:
        raise StoreError("the store contains damaged JSON; restore a backup") from error


# Release 0.1.0 stored NaN as the score of a match against a damaged vector. It is read as 0.
_JSON_DECODER = json.JSONDecoder(parse_constant=lambda text: 0.0 if text == "NaN" else float(text))
