"""The calls whose output is pinned. They use released names only, so any version can run them."""

import json
import os
import shutil
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import httpx

from stream_pca import Daemon, Recognizer
from stream_pca.web import serve

FIXTURE_DIRECTORY = Path(__file__).with_name("release_0_1_0")

COMMANDS = {
    "people": "people",
    "faces": "faces Ana",
    "sightings": "sightings",
    "strangers": "strangers",
    "status": "status",
    "drift": "drift",
    "identify": "identify media/pair.jpg media/missing.jpg",
    "run": "run media/clip.mp4",
    "enroll": "enroll --name Eli media/people/p5 media/pair.jpg media/missing.jpg",
    "remove-face": "remove-face 1",
    "rename": "rename Ana Anna",
    "merge": "merge Zoë Ana",
    "forget": "forget Zoë --yes",
    "name": "name 3 Dee",
    "correct": "correct 1",
    "dismiss": "dismiss 3",
    "learn": "learn media/people/p6",
    "rebuild": "rebuild",
    "report": "report report.html",
    "evaluate": "evaluate media/people",
    "backup": "backup new.backup",
    "restore": "restore faces.backup --yes",
    "demo": "demo",
}

ROUTES = (
    "/api/people",
    "/api/faces?name=Ana",
    "/api/sightings",
    "/api/strangers",
    "/api/sources",
    "/api/events",
    "/api/model",
    "/api/live",
    "/api/limits",
    "/healthz",
    "/openapi.json",
)


def copy_fixture(directory):
    """Copy the store, the backup and the media files into `directory`."""
    shutil.copytree(FIXTURE_DIRECTORY, directory, dirs_exist_ok=True)
    return directory


def list_arguments(arguments):
    return [*arguments.split(), "--data", "store", "--json"]


def parse_output(directory, exit_code, stdout):
    """Return `exit_code` and the JSON lines of `stdout`, with paths relative to `directory`."""
    output = stdout.replace(f"{directory.resolve()}/", "")
    return {"exit_code": exit_code, "lines": [json.loads(line) for line in output.splitlines()]}


def run_command(directory, arguments):
    """Run the command on `directory`/store, and return its exit code and JSON lines."""
    process = subprocess.run(
        [sys.executable, "-m", "stream_pca", *list_arguments(arguments)],
        cwd=directory,
        env=os.environ | {"TZ": "UTC"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert "Traceback" not in process.stderr, process.stderr
    return parse_output(directory, process.returncode, process.stdout)


def fetch_routes(directory):
    """Return the JSON response of each of `ROUTES`, served from `directory`/store."""
    # At the time of the last event, no nightly rebuild is due that would add one.
    newest = run_command(directory, "sightings --limit 1")["lines"][0]
    now = datetime.fromisoformat(newest["time"]).timestamp() + 1
    with (
        Recognizer(directory / "store", clock=lambda: now) as recognizer,
        Daemon(recognizer, []) as daemon,
        serve(daemon, "127.0.0.1:0", "token") as server,
        httpx.Client(
            base_url=server.url,
            headers={"Authorization": "Bearer token"},
            trust_env=False,
            timeout=60,
        ) as client,
    ):
        return {route: client.get(route).raise_for_status().json() for route in ROUTES}
