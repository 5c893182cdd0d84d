"""Write docs/reference.md from the signatures and the docstrings of the public Python API.

    python -m tools.make_reference

Signatures are read from the source, so the result does not depend on the version of Python.
"""

import ast
import inspect
import re
import textwrap
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import stream_pca
from stream_pca import errors
from stream_pca.subspace import spectrum

REFERENCE_PATH = Path(__file__).parents[1] / "docs" / "reference.md"

INTRODUCTION = """\
# Python reference

`python -m tools.make_reference` generates this page from the docstrings. [The library](library.md)
has examples. Import each name from `stream_pca`, unless another module is given."""

MAIN_CLASSES = ("Recognizer", "Daemon", "VectorStream", "StreamingPCA")

MODULE_FUNCTIONS = ("web.serve", "cluster.connect", "records.audit.use_actor")
"""Public functions that `stream_pca` does not export."""

RECORD_NAMES_BY_MODULE = {
    "records.results": "IdentifiedFace IdentificationResult EmbeddedFace VerificationResult "
    "IngestResult FileDiagnostic FaceSelection FaceChoice",
    "records.gallery": "Person StoredFace",
    "records.sightings": "StrangerGroup NonFace ExpectedState CorrectionEffect",
    "schemas.search": "SightingMatch PhotoSearch",
    "records.attendance": "Attendance",
    "records.erasure": "ErasureSummary",
    "records.model": "DriftSummary",
    "records.store": "StoreStatus RestoreResult",
    "records.access": "AccessToken CreatedToken",
    "records.audit": "AuditEntry",
    "records.receivers": "ReceiverStatus ReceiverDetails AlertTestResult",
    "records.sources": "SourceEntry",
    "web": "ServerInfo",
}
"""The types that the public methods take or return."""

SECTION_HEADING = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)
LIST_SECTIONS = {"Parameters", "Attributes", "Returns", "Yields", "Raises"}


def render_reference() -> str:
    """Return the text of docs/reference.md."""
    blocks = [INTRODUCTION]
    for name in MAIN_CLASSES:
        blocks += [f"## {name}", *_render_definition(getattr(stream_pca, name))]
    blocks.append("## Other exported names")
    for name in stream_pca.__all__:
        if name not in MAIN_CLASSES and name not in vars(errors):
            blocks += [f"### {name}", *_render_definition(getattr(stream_pca, name))]
    blocks.append("## Functions of other modules")
    for name in MODULE_FUNCTIONS:
        function = resolve_name(f"stream_pca.{name}")
        blocks += [f"### stream_pca.{name}", *_render_definition(function)]
    blocks.append("## stream_pca.subspace.spectrum")
    for name in spectrum.__all__:
        blocks += [f"### {name}", *_render_definition(getattr(spectrum, name))]
    blocks += ["## Records", "`Event` and `Sighting` have the [JSON keys](alerts.md#payloads)."]
    for module, names in RECORD_NAMES_BY_MODULE.items():
        for name in names.split():
            record = resolve_name(f"stream_pca.{module}.{name}")
            blocks += [f"### {name}", f"In `stream_pca.{module}`.", *_render_definition(record)]
    blocks += ["## Errors", "In `stream_pca.errors`.", _render_errors()]
    return "\n\n".join(blocks) + "\n"


def _render_definition(definition: Any) -> Iterator[str]:
    """Yield the Markdown blocks of a function, or of a class and its public members."""
    (node,) = ast.parse(inspect.getsource(definition)).body
    if isinstance(node, ast.FunctionDef):
        yield from _render_function(node)
        return
    assert isinstance(node, ast.ClassDef)
    methods = [each for each in node.body if isinstance(each, ast.FunctionDef)]
    yield from (_format_signature(each, node.name) for each in methods if each.name == "__init__")
    yield from _render_docstring(ast.get_docstring(node) or "")
    documented = " ".join(RECORD_NAMES_BY_MODULE.values()).split()
    for base in map(ast.unparse, node.bases):
        if base in (*documented, "Sighting"):
            yield f"It also has the fields of `{base}`."
    if definition is stream_pca.Settings:
        yield "[Settings](configuration.md) lists the keys."
    elif fields := "\n".join(_render_fields(node)):
        yield fields
    for method in methods:
        if not method.name.startswith("_") and ast.get_docstring(method):
            yield f"#### {node.name}.{method.name}"
            yield from _render_function(method)


def _render_function(node: ast.FunctionDef) -> Iterator[str]:
    yield _format_signature(node, node.name)
    yield from _render_docstring(ast.get_docstring(node) or "")


def _format_signature(node: ast.FunctionDef, name: str) -> str:
    result = ast.unparse(node.returns) if node.returns else "None"
    if any(ast.unparse(each).endswith("property") for each in node.decorator_list):
        return f"`{name}: {result}`"
    parameters = re.sub(r"^(self|cls)(, |$)", "", ast.unparse(node.args)).replace("=", " = ")
    return f"`{name}({parameters})" + ("`" if result == "None" else f" -> {result}`")


def _render_fields(node: ast.ClassDef) -> Iterator[str]:
    """Yield a list item for each public field or enum member, with the docstring that follows."""
    for statement, successor in pairwise([*node.body, None]):
        match statement:
            case ast.AnnAssign(target=ast.Name(id=name), annotation=annotation):
                item = f"- `{name}: {ast.unparse(annotation)}`"
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Constant(value=value)):
                item = f"- `{name} = {value!r}`"
            case _:
                continue
        match successor:
            case ast.Expr(value=ast.Constant(value=str(docstring))):
                item += f": {_join_lines(docstring)}"
        if not name.startswith("_"):
            yield item


def _render_docstring(docstring: str) -> Iterator[str]:
    """Convert a numpydoc docstring to Markdown blocks."""
    summary, *parts = SECTION_HEADING.split(docstring)
    yield from _render_paragraphs(summary)
    for heading, body in zip(parts[::2], parts[1::2], strict=True):
        if heading not in LIST_SECTIONS:
            yield from (f"*{heading}*", *_render_paragraphs(body))
            continue
        items = []
        for entry in re.split(r"\n(?=\S)", body.strip()):
            term, _, description = entry.partition("\n")
            name, _, type_text = term.partition(" : ")
            item = f"- {name}" if "`" in name else f"- `{name}`"
            item += f" ({type_text})" if type_text else ""
            items.append(f"{item}: {_join_lines(description)}" if description.strip() else item)
        yield from (f"*{heading}*", "\n".join(items))


def _render_paragraphs(text: str) -> Iterator[str]:
    for paragraph in filter(None, text.strip("\n").split("\n\n")):
        is_literal = paragraph.startswith((" ", ">>>"))
        yield f"```text\n{textwrap.dedent(paragraph)}\n```" if is_literal else paragraph


def _render_errors() -> str:
    rows = ["| Error | Subclass of | Meaning |", "|---|---|---|"]
    for name, error in vars(errors).items():
        if inspect.isclass(error):
            meaning = _join_lines(error.__doc__ or "")
            rows.append(f"| `{name}` | `{error.__bases__[0].__name__}` | {meaning} |")
    return "\n".join(rows)


def _join_lines(text: str) -> str:
    return " ".join(text.split())


if __name__ == "__main__":
    REFERENCE_PATH.write_text(render_reference(), encoding="utf-8")
