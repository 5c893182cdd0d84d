"""Write the fixture and the snapshots from `FIXTURE_DIRECTORY`/media with a released version.

Run `python -m contracts.record` in `tests/`, in an environment that has that release installed.
The media files show synthetic faces: p1 to p6 are six people, pair.jpg shows p1 and p3, and
clip.mp4 shows p2.
"""

import contextlib
import json
import shutil
import tempfile
from pathlib import Path

from stream_pca import Daemon, Recognizer, Settings

from .interface import COMMANDS, FIXTURE_DIRECTORY, copy_fixture, fetch_routes, run_command

SETTINGS = {
    "learning": {"components": 8},  # keeps the stored basis small
    "retention": {"faces_days": 36500, "sightings_days": 36500},  # the fixture must never expire
    "alerts": [{"file": "alerts.jsonl"}],
}


def write_store():
    """Fill every table, with every face role, in the current directory."""

    def record_sighting(person, shot):
        (sighting,) = recognizer.watch(f"media/people/{person}/{shot}.jpg", source="door")
        return sighting.id

    with Recognizer("store", Settings(**SETTINGS)) as recognizer:
        for name, person in ("Ana", "p1"), ("Zoë", "p2"), ("Gone", "p5"):
            recognizer.enroll(name, *(f"media/people/{person}/{shot}.jpg" for shot in (0, 1)))
        for person, shot in ("p1", 2), ("p2", 2), ("p3", 0), ("p3", 1):
            record_sighting(person, shot)
        recognizer.forget("Gone")
        recognizer.correct(record_sighting("p2", 3))
        recognizer.dismiss([record_sighting("p4", 0)], not_a_face=True)
        recognizer.enroll("ana", "media/people/p6/0.jpg")
        recognizer.learn("media/people/p5/3.jpg")
        Path("inbox").mkdir()
        shutil.copy("media/clip.mp4", "inbox")
        with Daemon(recognizer, ["inbox"], once=True) as daemon:
            list(daemon.events())
        record_sighting("p1", 3)
        recognizer.backup("faces.backup")


def write_snapshot(name, content):
    text = json.dumps(content, indent=1, ensure_ascii=False)
    (FIXTURE_DIRECTORY / name).write_text(text + "\n", "utf-8")


def main():
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        shutil.copytree(FIXTURE_DIRECTORY / "media", "media")
        write_store()
        (FIXTURE_DIRECTORY / "store").mkdir(exist_ok=True)
        for file in "store/store.sqlite", "faces.backup":
            shutil.copy(file, FIXTURE_DIRECTORY / file)
        outputs = {
            name: run_command(copy_fixture(Path(name)), arguments)
            for name, arguments in COMMANDS.items()
        }
        responses = fetch_routes(copy_fixture(Path("routes")))
    write_snapshot("commands.json", outputs)
    write_snapshot("openapi.json", responses.pop("/openapi.json"))
    write_snapshot("routes.json", responses)


if __name__ == "__main__":
    main()
