"""Loads `Settings` from a YAML file."""

from pathlib import Path

from pydantic import ValidationError

from stream_pca.errors import UsageError
from stream_pca.settings.model import Settings
from stream_pca.settings.secrets import redact_key

_MESSAGES_BY_TYPE = {
    "model_type": "expected lines of the form `key: value`",
    "dict_type": "expected lines of the form `key: value`",
    "string_type": "expected one value, on the line of its key; quote it if it begins with [ or {",
    "float_parsing": "expected a number such as 1500 or 0.5",
}
"""Replaces Pydantic's messages that name Python types."""


def load_settings(file: str | Path) -> Settings:
    """Read and validate a settings file.

    Parameters
    ----------
    file : str or Path
        A YAML file. Relative paths in it are resolved against its directory.

    Returns
    -------
    Settings

    Raises
    ------
    UsageError
        If `file` is unreadable or invalid. The message names the line or the key.
    """
    from stream_pca.settings.yaml_file import read_yaml_file  # most commands have no such file

    file = Path(file).expanduser()
    document = read_yaml_file(file)
    try:
        context = {"base_directory": file.absolute().parent}
        return Settings.model_validate({} if document is None else document, context=context)
    except OSError as error:
        raise UsageError(f"{file}: {error.strerror}") from None
    except ValidationError as error:
        raise UsageError(f"{file}: {format_validation_error(error)}") from None


def format_validation_error(error: ValidationError) -> str:
    """List the key and the cause of each error. Values are omitted, because they may be secret."""
    lines = []
    for detail in error.errors():
        message = _MESSAGES_BY_TYPE.get(detail["type"], detail["msg"].removeprefix("Value error, "))
        key_path = ".".join(map(redact_key, detail["loc"]))
        lines.append(f"{key_path}: {message}" if key_path else message)
    return "\n".join(lines)
