"""Run a daemon for a simulated month, and check for resource leaks and loss of accuracy.

    python -m tools.soak [--days 31] [--sightings 100000] [--detector FILE --embedder FILE]

Photos of synthetic people arrive in a watched directory. Half of the faces are of 20 residents, and
half of 1,500 strangers. Each sighting advances the clock. The daemon also watches a camera that
disconnects once a day, and writes every event to an alert file. Every third day, a guest is
enrolled, sighted, exported and forgotten. Each day, the store's invariants and the age of its
oldest rows are verified. It reads /proc, so it needs Linux.
"""

import os

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
    os.environ.setdefault(variable, "1")  # as in stream_pca.cli.main

import argparse
import random
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from stream_pca import Daemon, Recognizer, Settings
from stream_pca.records.images import Box
from stream_pca.services.ingestion.directory_queue import MISSING_FILE_TIMEOUT_S
from stream_pca.services.training import NIGHTLY_CURSOR
from stream_pca.synthetic import draw_person, render_portrait
from tools.store_checks import query_store, verify_invariants, verify_names_erased

RESIDENT_COUNT, SHOTS_PER_RESIDENT, STRANGER_COUNT = 20, 15, 1500
FACES_PER_PHOTO, TILE_PX, FACE_PX = 8, 130, 90
BACKLOG_PHOTO_COUNT = 20
SAMPLING_INTERVAL = 50
"""The number of sightings between samples of the resource usage."""
DAY_S = 24 * 3600
FACES_DAYS, LOG_DAYS = 7, 9
"""The retention of pictures, and that of the sightings and the audit log."""
WARM_UP_DAYS = LOG_DAYS + 1
"""The store grows until the first sightings expire."""
GUEST_INTERVAL_DAYS = 3
GROWTH_TOLERANCE = 0.1

EXPIRY_RULES = {
    "events": ("min(stored_at) FROM events", LOG_DAYS),
    "faces": ("min(added_at) FROM faces WHERE role = 'seen'", FACES_DAYS),
    "scenes": ("min(stored_at) FROM scenes", FACES_DAYS),
    # Audit entries have the system clock's time, so a new one can be overdue in simulated time.
    "audit_log": ("min(time) FROM audit_log WHERE time < strftime('%s', 'now') - 60", LOG_DAYS),
    "ledger": ("min(missing_since) FROM ledger", MISSING_FILE_TIMEOUT_S / DAY_S),
}
"""By table, the query for its oldest timestamp, and its retention in days."""
EXPIRY_TOLERANCE_DAYS = 2
"""The daemon's timers use real time, of which a simulated day is a few seconds."""
BOUNDED_TABLES = ("events", "faces", "face_codes", "scenes", "scene_faces", "file_sightings")


@cache
def _render_tile(person: int, shot: int) -> np.ndarray:
    tile = np.full((TILE_PX, TILE_PX, 3), 90, np.uint8)
    draw_person(tile, person, Box(20, 20, FACE_PX, FACE_PX), shot)
    return tile


def render_photo(people: list[int], seed: int) -> np.ndarray:
    """Render `people` in a row, with a random shift, gain and noise.

    The tiles are cached, because rendering a face costs as much as recognizing it.
    """
    rng = np.random.default_rng(seed)
    shots = [10 + rng.integers(SHOTS_PER_RESIDENT) * (person < RESIDENT_COUNT) for person in people]
    tiles = [_render_tile(person, shot) for person, shot in zip(people, shots, strict=True)]
    shifted = np.roll(np.hstack(tiles), rng.integers(-3, 4, 2), (0, 1))
    scaled = cv2.convertScaleAbs(shifted, alpha=rng.uniform(0.8, 1))
    return cv2.add(scaled, rng.integers(0, 8, scaled.shape, np.uint8))


class MjpegHandler(BaseHTTPRequestHandler):
    """Streams one resident, and closes the connection when `disconnect_event` is set."""

    disconnect_event = threading.Event()
    jpegs = tuple(
        cv2.imencode(".jpg", render_photo([0], seed))[1].tobytes() for seed in range(10, 20)
    )

    def do_GET(self) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.end_headers()
        header = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n"
        with suppress(OSError):
            while not self.disconnect_event.wait(0.25):
                jpeg = random.choice(self.jpegs)
                self.wfile.write(header % len(jpeg) + jpeg + b"\r\n")
        self.disconnect_event.clear()

    def log_message(self, *_: object) -> None:
        """Disable the access log."""


class Workload:
    """Writes numbered photos to `directory`, and derives the time from `sighting_count`."""

    def __init__(self, directory: Path, sightings_per_day: int) -> None:
        self.directory, self.sightings_per_day = directory, sightings_per_day
        self.people_by_photo: dict[int, list[int]] = {}
        self.sighting_count = self._photo_count = 0
        self._start_time, self._rng = time.time(), random.Random(0)
        directory.mkdir()

    def get_time(self) -> float:
        """Return the simulated time, in seconds since the epoch."""
        return self._start_time + self.sighting_count / self.sightings_per_day * DAY_S

    def refill_backlog(self, current_photo_number: int) -> None:
        """Keep the photos within `BACKLOG_PHOTO_COUNT` of `current_photo_number`."""
        oldest_number = current_photo_number - BACKLOG_PHOTO_COUNT
        for number in [number for number in self.people_by_photo if number < oldest_number]:
            (self.directory / f"{number:08}.jpg").unlink()
            del self.people_by_photo[number]
        strangers = range(RESIDENT_COUNT, RESIDENT_COUNT + STRANGER_COUNT)
        while self._photo_count < current_photo_number + BACKLOG_PHOTO_COUNT:
            self._photo_count += 1
            people = self._rng.sample(range(RESIDENT_COUNT), FACES_PER_PHOTO // 2)
            people += self._rng.sample(strangers, FACES_PER_PHOTO // 2)
            self._rng.shuffle(people)
            self.people_by_photo[self._photo_count] = people
            path = self.directory / f"{self._photo_count:08}.jpg"
            cv2.imwrite(str(path), render_photo(people, 100 + self._photo_count))


def read_resource_usage() -> dict[str, float]:
    """Return the resident memory, the thread count and the open file count of this process.

    The memory excludes the workload's tile cache, which grows until every person has appeared.
    """
    tile_cache_mb = _render_tile.cache_info().currsize * TILE_PX**2 * 3 / 1e6
    status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    return {
        "memory_mb": int(status["VmRSS"].split()[0]) / 1000 - tile_cache_mb,
        "threads": int(status["Threads"]),
        "files": len(list(Path("/proc/self/fd").iterdir())),
    }


def simulate_guest(recognizer: Recognizer, directory: Path, day: int) -> None:
    """Enroll a person, put their name in a path and a token, query the log, and forget them."""
    name, person = f"Guest <{day}>", RESIDENT_COUNT + STRANGER_COUNT + day
    cv2.imwrite(str(photo_path := directory / f"{name}.jpg"), render_photo([1, person], day))
    recognizer.enroll(name, *(render_portrait(person, shot) for shot in range(4)))
    recognizer.create_token(name, "viewer")
    sightings = [event for event in recognizer.watch(photo_path) if event.kind == "sighting"]
    (guest_id,) = (sighting.id for sighting in sightings if sighting.name == name)
    assert guest_id in [match.id for match in recognizer.search_sightings(photo_path, face=2)]
    assert recognizer.strangers() and recognizer.get_attendance(name=name)
    recognizer.export_person(name, directory / "export.zip")
    assert recognizer.forget(name).scenes > 0
    verify_names_erased(directory / "store", [name])
    for token in recognizer.list_tokens():
        recognizer.revoke_token(token.name)


def verify_expiry(store_directory: Path, now: float) -> None:
    """Raise `AssertionError` if a row has outlived its retention in `EXPIRY_RULES`."""
    for table, (query, retention_days) in EXPIRY_RULES.items():
        [(oldest_time,)] = query_store(store_directory, f"SELECT {query}")
        age_days = (now - (oldest_time or now)) / DAY_S
        message = f"{table} has a row of {age_days:.1f} days, with a retention of {retention_days}"
        assert age_days <= retention_days + EXPIRY_TOLERANCE_DAYS, message


def count_rows(store_directory: Path) -> dict[str, int]:
    """Return the row count of each of `BOUNDED_TABLES`."""
    return {
        table: query_store(store_directory, f"SELECT count(*) FROM {table}")[0][0]
        for table in BOUNDED_TABLES
    }


def collect_daily_metrics(daemon: Daemon, workload: Workload, days: int) -> list[dict[str, float]]:
    """Consume the events of `daemon` for `days` simulated days. Print and return a row per day."""
    rows, counts, usage_samples = [], Counter[str](), []
    nightly_cursors, cpu_s = set(), 0.0
    store_directory = workload.directory.with_name("store")
    for event in daemon.events():
        if event.kind != "sighting" or event.source != "directory":
            counts["drops"] += event.kind == "camera" and not event.healthy
            counts["rebuilds"] += event.kind == "rebuild" and event.accepted
            counts["alarms"] += event.kind == "drift" and event.drifting
            continue
        photo_number, (x, _, width, _) = int(Path(event.file).stem), event.box
        person = workload.people_by_photo[photo_number][(x + width // 2) // TILE_PX]
        counts["residents" if person < RESIDENT_COUNT else "strangers"] += 1
        counts["correct" if event.name == str(person) else "incorrect"] += event.name is not None
        workload.sighting_count += 1
        workload.refill_backlog(photo_number)
        if workload.sighting_count % SAMPLING_INTERVAL == 0:
            usage_samples.append(read_resource_usage())
            with daemon.recognizer.services.store.read() as tx:
                nightly_cursors |= {tx.cursors.get_position(NIGHTLY_CURSOR)} - {None}
        if workload.sighting_count % workload.sightings_per_day == 0:
            # The CPU time of this thread is that of the workload, so it is excluded.
            previous_cpu_s, cpu_s = cpu_s, time.process_time() - time.thread_time()
            row = {key: median(sample[key] for sample in usage_samples) for key in usage_samples[0]}
            row |= {
                "ms_a_face": (cpu_s - previous_cpu_s) / workload.sightings_per_day * 1000,
                "named_%": 100 * counts["correct"] / counts["residents"],
                "wrong_%": 100 * counts["incorrect"] / counts["strangers"],
                "store_mb": daemon.recognizer.status().size_bytes / 1e6,
                **{key: counts[key] for key in ("drops", "rebuilds", "alarms")},
                **count_rows(store_directory),
            }
            rows.append(row)
            cells = (f"{key} {value:.4g}" for key, value in row.items())
            print(f"day {len(rows)}:", *cells, sep="  ", flush=True)
            counts, usage_samples = Counter(), []
            MjpegHandler.disconnect_event.set()
            verify_expiry(store_directory, workload.get_time())
            verify_invariants(store_directory)
            if len(rows) % GUEST_INTERVAL_DAYS == 0:
                simulate_guest(daemon.recognizer, store_directory.parent, len(rows))
            if len(rows) == days:
                break
    print(
        f"{workload.sighting_count:,} sightings, {len(nightly_cursors)} nightly rebuilds, "
        f"{sum(row['drops'] for row in rows)} camera drops"
    )
    return rows


def check_stability(rows: list[dict[str, float]]) -> bool:
    """Compare the first and the last third of the days after warm-up. Return whether all pass."""
    steady_rows, all_passed = rows[min(WARM_UP_DAYS, len(rows) // 3) :], True
    window_days = max(1, len(steady_rows) // 3)
    resource_keys = "memory_mb", "threads", "files", "ms_a_face", "store_mb"
    for key in (*resource_keys, *BOUNDED_TABLES, "named_%", "wrong_%"):
        values = [row[key] for row in steady_rows]
        first, last = np.mean(values[:window_days]), np.mean(values[-window_days:])
        accuracy_checks = {"named_%": last >= first - 1, "wrong_%": last <= 1}
        passed = bool(accuracy_checks.get(key, last <= first * (1 + GROWTH_TOLERANCE)))
        print(f"{key}: {first:.4g} -> {last:.4g} {'ok' if passed else 'FAILED'}")
        all_passed &= passed
    return all_passed


def main() -> None:
    parser = argparse.ArgumentParser(description="Soak-test the daemon with a simulated clock.")
    parser.add_argument("--days", type=int, default=31)
    parser.add_argument("--sightings", type=int, default=100_000)
    parser.add_argument("--detector", type=Path, help="YuNet, for neural features")
    parser.add_argument("--embedder", type=Path, help="an ArcFace-style network")
    options = parser.parse_args()
    with (
        TemporaryDirectory() as temporary_directory,
        ThreadingHTTPServer(("127.0.0.1", 0), MjpegHandler) as server,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        directory, camera_url = Path(temporary_directory), f"http://127.0.0.1:{server.server_port}/"
        workload = Workload(directory / "in", -(-options.sightings // options.days))
        settings = Settings(
            features=None if options.embedder else "gradients",
            detector=options.detector,
            embedder=options.embedder,
            retention={
                "faces_days": FACES_DAYS,
                "sightings_days": LOG_DAYS,
                "audit_days": LOG_DAYS,
            },
            sources={"directory": workload.directory, "camera": camera_url},
            alerts=[{"file": directory / "alerts.jsonl"}],
            faces={"min_size_px": FACE_PX - 10},
        )
        with (
            ThreadPoolExecutor(os.cpu_count()) as executor,
            Recognizer(
                directory / "store", settings, executor=executor, clock=workload.get_time
            ) as recognizer,
        ):
            for person in range(RESIDENT_COUNT):
                recognizer.enroll(
                    str(person), *(render_portrait(person, shot) for shot in range(4))
                )
            workload.refill_backlog(0)
            with Daemon(recognizer) as daemon:
                rows = collect_daily_metrics(daemon, workload, options.days)
    sys.exit(0 if check_stability(rows) else 1)


if __name__ == "__main__":
    main()
