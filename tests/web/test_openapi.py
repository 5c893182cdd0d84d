"""Schemathesis generates requests from the OpenAPI document, and validates the responses."""

import json
import subprocess
import sys
from pathlib import Path

from tests.scenes import ANA, CY
from tests.web.harness import TOKEN, record_sighting, store_blur_alarm

# A well-formed request can still be rejected, for example because of a duplicate name.
EXCLUDED_CHECKS = "positive_data_acceptance"

# The stream never ends. The others are slow, or belong to a slow job.
SLOW_OPERATIONS = [
    "stream_events",
    "list_figures",
    "rebuild",
    "describe_conversion",
    "start_conversion",
]

# These connect to the URL that they receive, and a generated URL can name any host.
CONNECTING_OPERATIONS = ["add_source", "update_source", "test_source", "add_receiver"]


def test_responses_conform_to_the_openapi_document(server, enrolled_recognizer, tmp_path):
    record_sighting(enrolled_recognizer, ANA)
    record_sighting(enrolled_recognizer, CY)
    store_blur_alarm(enrolled_recognizer, "door")
    schema = server.get_json("/openapi.json")
    (document := tmp_path / "openapi.json").write_text(json.dumps(schema))
    operation_ids = {
        operation["operationId"] for item in schema["paths"].values() for operation in item.values()
    }
    options = {
        "--url": server.info.url,
        "--header": f"Authorization: Bearer {TOKEN}",
        "--checks": "all",
        "--exclude-checks": EXCLUDED_CHECKS,
        "--phases": "examples,coverage,fuzzing",
        "--max-examples": "10",
        "--seed": "1",
        "--generation-database": "none",
        "--suppress-health-check": "all",
    }
    command = [Path(sys.executable).with_name("schemathesis"), "run", document]
    command += [argument for option in options.items() for argument in option]
    # By id, because Schemathesis excludes only what matches all of its regex options at once.
    for operation_id in SLOW_OPERATIONS + CONNECTING_OPERATIONS:
        assert operation_id in operation_ids
        command += ["--exclude-operation-id", operation_id]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr
