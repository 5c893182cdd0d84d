"""Parses the YAML of a settings file."""

import logging
import os
import re
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import yaml

from stream_pca.errors import UsageError
from stream_pca.settings.secrets import redact_key

log = logging.getLogger(__name__)

_UNBRACED_VARIABLE = re.compile(r"\$([A-Z][A-Z0-9_]+)\b")
_NULL_TAG = "tag:yaml.org,2002:null"


class _StringLoader(yaml.SafeLoader):
    """Loads every scalar as a string, for Pydantic to convert.

    YAML's implicit typing would convert a camera named `no` to False, and the time 22:30 to 1350.
    """

    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012 (PyYAML's own attribute)

    def __init__(self, stream: bytes) -> None:
        super().__init__(stream)  # Decodes the whole file into `buffer`.
        # Text copied from a web page contains no-break spaces, which editors do not show.
        self.buffer: str = self.buffer.replace("\N{NO-BREAK SPACE}", " ")

    def construct_scalar(self, node: yaml.ScalarNode | yaml.MappingNode) -> str:
        text = super().construct_scalar(node)
        # A password may contain "$", so only the name of an existing variable is suspect.
        for name in filter(os.environ.__contains__, _UNBRACED_VARIABLE.findall(text)):
            message = "Line %d of the settings: $%s is read as text. For the variable, write ${%s}"
            log.warning(message, node.start_mark.line + 1, name, name)
        return text

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen_keys = set()
        for key, _ in node.value:
            if str(key.value) in seen_keys:
                problem = f"duplicate key {redact_key(key.value)!r}"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen_keys.add(str(key.value))
            if key.tag == _NULL_TAG:
                key.tag = self.DEFAULT_SCALAR_TAG
        return super().construct_mapping(node, deep)


_StringLoader.add_implicit_resolver(_NULL_TAG, re.compile(r"^(?:~|null|)$"), ["~", "n", ""])
_StringLoader.add_implicit_resolver("tag:yaml.org,2002:merge", re.compile(r"^<<$"), ["<"])


def read_yaml_file(file: Path) -> Any:
    """Return the document in `file`. Raises `UsageError` if it is unreadable or malformed."""
    try:
        return yaml.load(file.read_bytes(), _StringLoader)
    except OSError as error:
        raise UsageError(f"{file}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        # PyYAML's message quotes the line, which may contain a password.
        line_number = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UsageError(f"{file}, line {line_number}: {_describe_syntax_error(error)}") from None
    except yaml.YAMLError:
        raise UsageError(f"{file}: the file is not valid text; save it as UTF-8") from None


def _describe_syntax_error(error: yaml.MarkedYAMLError) -> str:
    """`error.problem` can quote a password that YAML has read as an alias or a tag."""
    problem = str(error.problem)
    if problem.startswith("duplicate key"):
        return problem
    if r"'\t'" in problem:
        return "YAML does not allow a tab here; use spaces"
    return (
        "invalid YAML. Check the indentation and the space after each `key:`, and put a value in "
        "'single quotes' if it begins with punctuation or contains `: `"
    )
