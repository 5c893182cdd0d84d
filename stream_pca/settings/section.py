"""The base class of the settings sections, and the field types for paths."""

import os
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from stream_pca.settings.secrets import has_variable, redact_key
from stream_pca.settings.units import convert_unit

_KEYS_BY_SYNONYM = {
    "cameras": "sources",
    "notifications": "alerts",
    "receivers": "alerts",
    "ntfy": "apprise",
    "telegram": "apprise",
    "email": "apprise",
    "image": "include_image",
    "picture": "include_image",
    "zone": "region",
    "port": "listen",
    "host": "listen",
}
"""Suggestions for the keys that similarity of spelling does not find."""

_LOGIN_KEYS = ("user", "username", "password")


class Section(BaseModel):
    """An immutable model that rejects unknown keys, and converts values that have a unit."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _normalize_items(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        for key in values:
            if key not in cls.model_fields:
                hint = _suggest_key(redact_key(key), list(cls.model_fields))
                raise ValueError(f"unknown key {redact_key(key)!r}; {hint}")
        # A key without a value, as when its lines are commented out, keeps its default.
        return {key: convert_unit(key, value) for key, value in values.items() if value is not None}


def _suggest_key(key: str, valid_keys: list[str]) -> str:
    key = key.lower()
    if (synonym := _KEYS_BY_SYNONYM.get(key)) in valid_keys:
        return f"did you mean {synonym!r}?"
    if matches := get_close_matches(key, valid_keys, n=1, cutoff=0.65):
        return f"did you mean {matches[0]!r}?"
    if key in _LOGIN_KEYS and {"url", "mqtt"}.intersection(valid_keys):
        return "a login is part of the URL, as in SCHEME://user:${PASSWORD}@host"
    return f"the keys are {', '.join(valid_keys)}"


def resolve_path(path: Path, info: ValidationInfo) -> Path:
    """Expand `~`, and resolve a relative `path` against the directory of the settings file."""
    base_directory: Path = (info.context or {}).get("base_directory", Path())
    if has_variable(str(path)) or path.parts[:1] == ("$HOME",):
        raise ValueError("this path cannot contain a variable; use ~/ for the home directory")
    try:
        return base_directory / path.expanduser()
    except RuntimeError:
        raise ValueError(
            f"{path.parts[0]} is no user's home directory; write ~/ for yours"
        ) from None


def _keep_bare_name(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    """Leave a bare name unresolved, unless the directory of the settings file has such a file.

    A name that ends in ".onnx" is always a path, so that a missing model is not looked up in the
    working directory.
    """
    path = validate(value)
    is_bare_name = str(value) == path.name and path.suffix.lower() != ".onnx"
    # Unlike Path.is_file, os.path.isfile does not raise for an invalid name.
    return Path(value) if is_bare_name and not os.path.isfile(path) else path  # noqa: PTH113


LocalPath = Annotated[Path, AfterValidator(resolve_path)]

PathOrPluginName = Annotated[LocalPath, WrapValidator(_keep_bare_name)]
