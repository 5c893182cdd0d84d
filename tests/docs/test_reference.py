"""The reference tables in the manual agree with the code."""

import re
from typing import get_args, get_origin

import pytest
from pydantic import TypeAdapter

from stream_pca import AuditAction, Recognizer, Settings
from stream_pca.settings.section import Section
from stream_pca.settings.sources import SourceSettings
from tests.docs.commands import find_command_name, get_commands, list_options
from tests.docs.pages import ROOT, Page, list_code_spans
from tests.web.harness import run_web_server
from tools.make_reference import REFERENCE_PATH, render_reference


def list_setting_fields(section=Settings, prefix=""):
    """Yield the dotted key and the Pydantic field of every setting."""
    for name, field in section.model_fields.items():
        types = (field.annotation, *get_args(field.annotation))
        if child := next((each for each in types if Section in getattr(each, "__mro__", ())), None):
            suffix = {dict: ".NAME", tuple: "[]"}.get(get_origin(field.annotation), "")
            yield from list_setting_fields(child, f"{prefix}{name}{suffix}.")
        else:
            yield prefix + name, field


def list_body_keys(operation, document):
    content = operation.get("requestBody", {}).get("content", {}).get("application/json", {})
    schemas = document["components"]["schemas"]
    names = re.findall(r"#/components/schemas/([\w-]+)", str(content))
    return {key for name in names for key in schemas[name]["properties"]}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with (
        Recognizer(tmp_path_factory.mktemp("store"), features="gradients") as recognizer,
        run_web_server(recognizer) as instance,
    ):
        yield instance


def test_python_reference_is_current():
    is_current = REFERENCE_PATH.read_text(encoding="utf-8") == render_reference()
    assert is_current, "docs/reference.md is out of date; run: python -m tools.make_reference"


def test_settings_tables_have_every_key_and_its_default():
    """A default is either a literal, "Required", or prose for a field whose default is empty."""
    rows = Page("docs/configuration.md").list_table_rows("Key", "Default")
    fields = dict(list_setting_fields())
    assert sorted(row[0].strip("`") for row in rows) == sorted(fields)
    for key, text, _ in rows:
        field = fields[key.strip("`")]
        default = field.get_default(call_default_factory=True)
        if re.fullmatch("`[^`]+`", text):
            annotation = field.rebuild_annotation()
            assert TypeAdapter(annotation).validate_python(text.strip("`")) == default, key
        else:
            assert field.is_required() if text == "Required" else default in (None, {}), key


def test_environment_table_has_every_variable():
    rows = Page("docs/configuration.md").list_table_rows("Variable")
    source = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("stream_pca/**/*.py"))
    pattern = r"STREAM_PCA_[A-Z_]+"
    assert set(re.findall(pattern, str(rows))) == set(re.findall(pattern, source))


def test_command_table_has_every_command_and_option():
    options = {name: {each[0] for each in list_options(name)} for name in get_commands()}
    shared_options = set.intersection(*options.values())
    documented = {
        find_command_name(usage.strip("`").split()): set(list_code_spans(cell))
        for usage, cell, _ in Page("docs/commands.md").list_table_rows("Command", "Options")
    }
    assert documented == {name: each - shared_options for name, each in options.items()}


def test_route_tables_have_every_route_role_and_parameter(server):
    document, expected, documented = server.get_json("/openapi.json"), {}, {}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            query = {p["name"] for p in operation.get("parameters", ()) if p["in"] == "query"}
            route = f"{method.upper()} {re.sub('{.*?}', 'ID', path)}"
            role = operation.get("x-required-role", "none")
            expected[route] = role, query, list_body_keys(operation, document)
    for route, role, query, body, _ in Page("docs/api.md").list_table_rows("Route", "Role"):
        source_keys = SourceSettings.model_fields if "source settings" in body else ()
        body_keys = {*list_code_spans(body), *source_keys}
        documented[route.strip("`")] = role, set(list_code_spans(query)), body_keys
    assert documented == expected


def test_metric_table_has_every_metric(server):
    expected = re.findall(r"# TYPE stream_pca_(\w+)", server.client.get("/metrics").text)
    rows = Page("docs/api.md").list_table_rows("Metric")
    assert {name for row in rows for name in list_code_spans(row[0])} == set(expected)


def test_audit_table_has_every_action():
    rows = Page("docs/access.md").list_table_rows("Subject", "`action`")
    assert {name for row in rows for name in list_code_spans(row[1])} == set(AuditAction)
