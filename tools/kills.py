"""Kill stream-pca at seeded times or simulate a full disk, and verify the store after each fault.

    python -m tools.kills [--kills 100] [--full-disks 20] [--seed 0]
                          [--detector FILE --embedder FILE]

Every result that a command has printed must be in the store, with its scene and its audit entry.
An erasure must be atomic. At the end, every file of the watched directory must have been stored
exactly once, and the store's files must contain no forgotten name.
"""

import argparse
import json
import random
import resource
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, TypeAlias

import cv2
import numpy as np

from stream_pca import Recognizer, load_settings
from stream_pca.records.audit import AuditAction
from stream_pca.records.erasure import ErasureSummary
from stream_pca.synthetic import render_portrait
from tools.store_checks import query_store, verify_invariants, verify_names_erased

BACKLOG_FILE_COUNT = 40
"""Unprocessed files at each start of `run`, so that the daemon is busy when the fault occurs."""

FILES_PER_VIDEO, VIDEO_DURATION_S, VIDEO_FPS = 20, 12, 3
"""A video's sighting is stored before the video ends, so a fault can precede its `end_time`."""

PHOTOS_PER_STRANGER, ENROLLMENT_PHOTO_COUNT = 2, 3

Fault: TypeAlias = Literal["kill", "full"]


class FaultInjector:
    """Runs commands on one store, and tracks the results that they have acknowledged."""

    def __init__(self, directory: Path, seed: int, networks: Mapping[str, Path]) -> None:
        self.rng = random.Random(seed)
        self.enrolled_names: set[str] = set()
        self._directory, self._store_directory = directory, directory / "store"
        self._generation_id = 0
        self._files: list[str] = []
        self._person_seeds: dict[str, int] = {}
        self._printed_ids: set[int] = set()
        self._files_by_id: dict[int, str] = {}
        self._stored_ids: set[int] = set()
        self._scene_keys: set[tuple[bytes]] = set()
        self._erased_ids: set[int] = set()
        self._attempted_erasure: ErasureSummary | None = None
        self._forgotten_names: set[str] = set()
        self._durations_s: dict[str, float] = {}
        config = {**networks} or {"features": "gradients"}
        config["learning"] = {"rebuild_after_faces": 20}
        (directory / "config.yaml").write_text(json.dumps(config, default=str))

    def run_command(self, command: str, fault: Fault | None = None) -> bool:
        """Run `command` and verify the store. Return whether `fault` made the command fail."""
        arguments = self._prepare_arguments(command)
        shared_options = ["--json", "--data", "store", "--config", "config.yaml"]
        start_s = time.monotonic()
        with subprocess.Popen(
            [sys.executable, "-m", "stream_pca", *arguments, *shared_options],
            cwd=self._directory,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        ) as process:
            if fault == "full":  # the write-ahead log is the file that reaches the limit
                max_bytes = self.rng.randrange(35_000, 90_000 if command == "enroll" else 1_500_000)
                resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (max_bytes, max_bytes))
            # A command spends the first 40% of its time on imports, where a kill tests nothing.
            fraction = self.rng.uniform(0.4, 1)
            timeout_s = fraction * self._durations_s[arguments[0]] if fault == "kill" else None
            try:
                stdout, stderr = process.communicate(timeout=timeout_s)
            except subprocess.TimeoutExpired:
                process.kill()
                stdout, stderr = process.communicate()
        assert "Traceback" not in stderr and (fault or not process.returncode), stderr
        if not process.returncode:
            self._durations_s[arguments[0]] = time.monotonic() - start_s
        for line in stdout.splitlines(keepends=True):
            if line.endswith("\n"):
                self._record_result(json.loads(line))
        self._verify_store()
        return bool(process.returncode)

    def verify_final_state(self) -> None:
        """Process the backlog, then verify exactly-once processing and complete erasure."""
        self.run_command("run")
        assert Counter(self._list_processed_files()) == dict.fromkeys(self._files, 1)
        with self._open_recognizer() as recognizer:
            present_names = {person.name for person in recognizer.people()}
            groups = recognizer.strangers()
            sightings = {sighting.id: sighting for sighting in recognizer.sightings()}
        for sighting in sightings.values():
            if sighting.file.endswith(".avi"):  # Its modification time counts as its end.
                error_s = (self._directory / sighting.file).stat().st_mtime - sighting.end_time
                assert abs(error_s) < 1, f"end_time of {sighting.file} is {error_s:.1f} s early"
        for group in groups:
            members = [sightings[sighting_id] for sighting_id in group.sightings]
            assert {member.stranger_id for member in members} == {group.id}
            visit_numbers = sorted(member.visit_number for member in members)
            assert visit_numbers == list(range(1, len(members) + 1))
        verify_names_erased(self._store_directory, self._person_seeds.keys() - present_names)

    def _open_recognizer(self) -> Recognizer:
        return Recognizer(self._store_directory, load_settings(self._directory / "config.yaml"))

    def _list_processed_files(self) -> list[str]:
        return [file for file in self._files_by_id.values() if file.startswith("in/")]

    def _prepare_arguments(self, command: str) -> list[str]:
        if command == "run":
            while len(self._files) < len(self._list_processed_files()) + BACKLOG_FILE_COUNT:
                self._files.append(self._write_backlog_file(len(self._files) + 1))
            return ["run", "in", "--once"]
        if command == "forget" and self.enrolled_names:
            # Until `forget` acknowledges the erasure, the person may be present or absent.
            self.enrolled_names.remove(name := min(self.enrolled_names))
            self._prepare_erasure(name)
            return ["forget", name, "--yes"]
        if command == "rebuild":
            return ["rebuild", "--refit"]
        person = len(self._person_seeds) + 1
        self._person_seeds[name := f"Person <{person}>"] = person
        shots = range(ENROLLMENT_PHOTO_COUNT)
        paths = [self._write_photo(f"photos/{i}.jpg", render_portrait(person, i)) for i in shots]
        return ["enroll", "--name", name, *paths]

    def _prepare_erasure(self, name: str) -> None:
        """Put the person in a stranger's scene, and `name` in a file name and a token's name."""
        person = self._person_seeds[name]
        photo = np.hstack([render_portrait(person, 5), render_portrait(500 + person)])
        path = self._directory / self._write_photo(f"photos/{name}.jpg", photo)
        with self._open_recognizer() as recognizer:
            assert name in [
                event.name for event in recognizer.watch(path) if event.kind == "sighting"
            ]
            recognizer.create_token(name, "viewer")
            self._verify_sightings(recognizer, None)
            self._attempted_erasure = recognizer.preview_forget(name)
        assert self._attempted_erasure.scenes > 0

    def _write_backlog_file(self, number: int) -> str:
        if number % FILES_PER_VIDEO:
            person = 1000 + number // PHOTOS_PER_STRANGER
            return self._write_photo(f"in/{number}.jpg", render_portrait(person, number))
        relative_path, portrait = f"in/{number}.avi", render_portrait(100_000 + number)
        path, codec = str(self._directory / relative_path), cv2.VideoWriter.fourcc(*"MJPG")
        writer = cv2.VideoWriter(path, codec, VIDEO_FPS, portrait.shape[:2])
        for index in range(VIDEO_DURATION_S * VIDEO_FPS):
            writer.write(np.roll(portrait, round(12 * np.sin(index / 2)), axis=1))
        writer.release()
        return relative_path

    def _write_photo(self, relative_path: str, image: np.ndarray) -> str:
        path = self._directory / relative_path
        path.parent.mkdir(exist_ok=True)
        cv2.imwrite(str(path), image)
        return relative_path

    def _record_result(self, result: dict[str, Any]) -> None:
        if result.get("event") == "sighting":
            if result["id"] > 0:  # A negative id marks a sighting that is not stored.
                self._printed_ids.add(result["id"])
        elif result.get("added"):
            self.enrolled_names.add(result["name"])
        elif "forgotten" in result:
            self._forgotten_names.add(result["forgotten"])
        self._generation_id = max(self._generation_id, result.get("generation", 0))

    def _verify_store(self) -> None:
        with self._open_recognizer() as recognizer:
            people = {person.name: person for person in recognizer.people()}
            assert self.enrolled_names <= people.keys()
            assert not self._forgotten_names & people.keys()
            face_counts = {person.faces for person in people.values()}
            assert face_counts <= {ENROLLMENT_PHOTO_COUNT}, "partial enrollment"
            erasure, self._attempted_erasure = self._attempted_erasure, None
            is_erased = erasure is not None and erasure.name not in people
            self._verify_sightings(recognizer, erasure if is_erased else None)
            _verify_audit_log(recognizer)
            generation = recognizer.status().generation
            assert generation and generation.id >= self._generation_id
            for name in sorted(self.enrolled_names)[:2]:
                (face,) = recognizer.identify(render_portrait(self._person_seeds[name], 9))
                assert face.nearest == name
        verify_invariants(self._store_directory)
        verify_names_erased(self._store_directory, self._forgotten_names)

    def _verify_sightings(self, recognizer: Recognizer, erasure: ErasureSummary | None) -> None:
        """Only a committed `erasure` may delete rows, and only as many as its preview counted."""
        files = {sighting.id: sighting.file for sighting in recognizer.sightings()}
        scene_keys = set(query_store(self._store_directory, "SELECT key FROM scenes"))
        deleted_ids = self._stored_ids - files.keys()
        expected_counts = (0, 0)
        if erasure:
            expected_counts = erasure.sightings + erasure.stranger_sightings, erasure.scenes
        assert (len(deleted_ids), len(self._scene_keys - scene_keys)) == expected_counts
        self._erased_ids |= deleted_ids
        assert self._printed_ids - self._erased_ids <= files.keys()
        for sighting_id in files.keys() - self._stored_ids:
            jpeg = np.frombuffer(recognizer.get_scene_jpeg(sighting_id), np.uint8)
            assert cv2.imdecode(jpeg, cv2.IMREAD_COLOR) is not None
        self._files_by_id |= files
        self._stored_ids, self._scene_keys = set(files), scene_keys


def _verify_audit_log(recognizer: Recognizer) -> None:
    """Each person id has one `enroll` entry, and one `forget` entry if the person is absent."""
    entries = recognizer.list_audit_entries()
    enrolled_ids = [entry.person_id for entry in entries if entry.action == AuditAction.ENROLL]
    forgotten_ids = [entry.person_id for entry in entries if entry.action == AuditAction.FORGET]
    present_ids = [person.id for person in recognizer.people()]
    assert sorted(enrolled_ids) == sorted(present_ids + forgotten_ids)


def run_fault_injection(
    directory: Path,
    seed: int,
    kill_count: int,
    full_disk_count: int,
    networks: Mapping[str, Path] | None = None,
) -> Counter[tuple[Fault, str]]:
    """Inject faults until the requested numbers took effect. Count them by fault and command.

    `networks` holds the settings `detector` and `embedder`. The default is the gradient features.
    """
    injector = FaultInjector(directory, seed, networks or {})
    fault_counts = Counter[tuple[Fault, str]]()
    for command in ("enroll", "enroll", "run", "rebuild", "forget"):  # measures their durations
        injector.run_command(command)
    requested_counts: dict[Fault, int] = {"kill": kill_count, "full": full_disk_count}
    for fault, remaining_count in requested_counts.items():
        while remaining_count > 0:
            command = injector.rng.choice(["run", "run", "run", "enroll", "rebuild", "forget"])
            if command == "forget" and not injector.enrolled_names:
                injector.run_command("enroll")
            if injector.run_command(command, fault):
                fault_counts[fault, command] += 1
                remaining_count -= 1
    injector.verify_final_state()
    return fault_counts


def main() -> None:
    parser = argparse.ArgumentParser(description="Check that the store survives kills.")
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--full-disks", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--detector", type=Path, help="YuNet, for neural features")
    parser.add_argument("--embedder", type=Path, help="an ArcFace-style network")
    options = parser.parse_args()
    paths = {"detector": options.detector, "embedder": options.embedder}
    networks = {key: path.resolve() for key, path in paths.items() if path}
    with TemporaryDirectory() as directory:
        counts = run_fault_injection(
            Path(directory), options.seed, options.kills, options.full_disks, networks
        )
    for (fault, command), count in sorted(counts.items()):
        print(f"{fault} during {command}: {count}")
    print("No acknowledged result was lost, and each file was stored exactly once.")


if __name__ == "__main__":
    main()
