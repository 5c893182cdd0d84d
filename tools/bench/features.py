"""Each feature of the log and of administration, through the library, the command and the API.

The usual store is a month of an office. The small store is a tenth of it, the large one ten times.
"""

import json
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from stream_pca import Recognizer, SightingFilter, load_settings
from stream_pca.records.audit import AuditAction, AuditFilter
from stream_pca.synthetic import render_portrait
from stream_pca.vision.jpeg import encode_jpeg
from tools.bench import stores
from tools.bench.commands import open_api_client
from tools.bench.timing import BenchmarkConfig, format_duration, print_row

VISITOR_SEED, VISIT_COUNT = 1, 5


class StoreSize(NamedTuple):
    person_count: int
    sighting_count: int
    face_count: int
    scene_count: int
    audit_entry_count: int
    token_count: int
    """Also the number of stored cameras."""
    video_duration_s: int


SMALL_SIZE = StoreSize(6, 1000, 200, 50, 100, 1, 1)
LARGE_SIZE = StoreSize(200, 100_000, 20_000, 5000, 10_000, 50, 100)


class Timing(NamedTuple):
    wall_s: float
    cpu_s: float


@dataclass(frozen=True)
class Feature:
    """One operation in each interface. An interface that lacks it has None."""

    label: str
    call: Callable[[Recognizer], object]
    arguments: Sequence[object] | None
    request: str | None
    """The method and the path."""
    request_options: dict[str, Any] | None = None


class EndpointHandler(BaseHTTPRequestHandler):
    """A snapshot camera for GET, and a webhook receiver for POST."""

    def do_GET(self) -> None:
        self._send_response(encode_jpeg(np.full((480, 640, 3), 90, np.uint8)))

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self._send_response(b"")

    def log_message(self, *_: object) -> None:
        """Disable the access log."""

    def _send_response(self, body: bytes) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "image/jpeg")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@contextmanager
def serve_endpoint() -> Iterator[str]:
    """Yield the URL of an `EndpointHandler`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), EndpointHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/snapshot.jpg"
        finally:
            server.shutdown()


def list_features(recognizer: Recognizer, directory: Path, url: str) -> list[Feature]:
    """Return the features. Each interface creates and deletes rows of its own."""
    photo_path, video_path, zip_path = (directory / n for n in ("face.jpg", "clip.avi", "a.zip"))
    page_filter = SightingFilter("Person 4", source="camera 3")
    (scene_id,) = (each.id for each in recognizer.sightings(SightingFilter("Person 4"), limit=1))
    (visitor_id,) = (person.id for person in recognizer.people() if person.name == "Visitor")
    return [
        Feature(
            "A filtered page of the log",
            lambda r: list(r.sightings(page_filter, limit=50)),
            ["sightings", "--name", "Person 4", "--source", "camera 3"],
            "GET /api/sightings?name=Person 4&source=camera 3&limit=50",
        ),
        Feature(
            "One scene",
            lambda r: r.get_scene_jpeg(scene_id),
            None,
            f"GET /api/sightings/{scene_id}/scene",
        ),
        Feature("Attendance", Recognizer.get_attendance, ["attendance"], "GET /api/attendance"),
        Feature(
            "CSV of all sightings",
            lambda r: sum(map(len, r.export_sightings_csv())),
            ["sightings", "--csv"],
            "GET /api/sightings.csv",
        ),
        Feature(
            "Search by photo",
            lambda r: r.search_sightings(photo_path),
            ["search", photo_path],
            "POST /api/search",
            {"content": photo_path.read_bytes()},
        ),
        Feature(
            "Earlier sightings",
            lambda r: r.find_earlier_sightings("Visitor"),
            ["earlier-sightings", "Visitor"],
            f"GET /api/sightings/earlier?person_id={visitor_id}",
        ),
        Feature("Groups of strangers", Recognizer.strangers, ["strangers"], "GET /api/strangers"),
        Feature(
            "Export of a person",
            lambda r: r.export_person("Person 4", zip_path),
            ["export", "Person 4", zip_path],
            "GET /api/people/export?name=Person 4",
        ),
        Feature(
            "A filtered page of the audit log",
            lambda r: r.list_audit_entries(AuditFilter(action=AuditAction.SEARCH), limit=100),
            ["audit", "--action", "search", "--limit", 100],
            "GET /api/audit?action=search",
        ),
        Feature(
            "Creating a token",
            lambda r: r.create_token("library", "viewer"),
            ["tokens", "create", "command"],
            "POST /api/tokens",
            {"json": {"name": "api", "role": "viewer"}},
        ),
        Feature("Listing tokens", Recognizer.list_tokens, ["tokens", "list"], "GET /api/tokens"),
        Feature(
            "Revoking a token",
            lambda r: r.revoke_token("library"),
            ["tokens", "revoke", "command"],
            "DELETE /api/tokens?name=api",
        ),
        Feature(
            "Adding a camera",
            lambda r: r.add_source("library", url),
            ["sources", "add", "command", url],
            "POST /api/sources",
            {"json": {"name": "api", "url": url}},
        ),
        Feature(
            "Listing cameras",
            Recognizer.list_source_settings,
            ["sources", "list"],
            "GET /api/sources/settings",
        ),
        Feature(
            "Testing a camera",
            lambda r: r.preview_source(url=url),
            ["sources", "test", url],
            "POST /api/sources/test",
            {"json": {"url": url}},
        ),
        Feature(
            "Test alert", Recognizer.send_test_alerts, ["test-alerts"], "POST /api/alerts/test"
        ),
        Feature(
            "Running a video again",
            lambda r: list(r.watch(video_path)),
            ["run", video_path, "--once"],
            None,
        ),
        Feature(
            "Forgetting a person with scenes",
            lambda r: r.forget("Person 1"),
            ["forget", "Person 2", "--yes"],
            "DELETE /api/people?name=Person 3",
        ),
    ]


def time_in_process(function: Callable[[], object]) -> Timing:
    """Time one call. The CPU time is that of all threads of this process."""
    start = Timing(time.perf_counter(), time.process_time())
    function()
    return Timing(time.perf_counter() - start.wall_s, time.process_time() - start.cpu_s)


def write_video(path: Path, duration_s: int, fps: int = 5) -> None:
    portrait = render_portrait(VISITOR_SEED + 1)
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), fps, portrait.shape[:2])
    for index in range(duration_s * fps):
        writer.write(np.roll(portrait, round(12 * np.sin(index / 2)), axis=1))
    writer.release()


def populate_activity(recognizer: Recognizer, directory: Path, size: StoreSize, url: str) -> None:
    """Add what the features read, apart from the rows that `stores` inserts."""
    for shot in range(VISIT_COUNT):
        list(recognizer.watch(render_portrait(VISITOR_SEED, shot)))
    recognizer.enroll("Visitor", *(render_portrait(VISITOR_SEED, shot) for shot in (6, 7, 8)))
    assert len(recognizer.find_earlier_sightings("Visitor")) == VISIT_COUNT
    cv2.imwrite(str(directory / "face.jpg"), render_portrait(VISITOR_SEED, 9))
    write_video(directory / "clip.avi", size.video_duration_s)
    assert list(recognizer.watch(directory / "clip.avi"))
    for index in range(size.token_count):
        recognizer.create_token(f"token {index}", "viewer")
        recognizer.add_source(f"stored {index}", f"{url}?channel={index}")
    with recognizer.services.store.write() as tx:
        for index in range(size.audit_entry_count):
            tx.audit.record_action(AuditAction.EXPORT if index % 10 else AuditAction.SEARCH)


def measure_features(config: BenchmarkConfig, size: StoreSize, url: str) -> dict[str, Timing]:
    """Return the timing of each feature and interface, by label."""
    directory = config.work_directory / str(size.sighting_count)
    store_directory, settings_path = directory / "store", directory / "config.yaml"
    directory.mkdir()
    settings_path.write_text(json.dumps({"alerts": [{"webhook": url}]}))
    stores.populate_gallery(store_directory, size.person_count * stores.FACES_PER_PERSON)
    stores.populate_sightings(
        store_directory, size.sighting_count, face_count=size.face_count, day_count=30
    )
    stores.populate_scenes(store_directory, size.scene_count)
    timings = {}
    with Recognizer(store_directory, load_settings(settings_path)) as recognizer:
        recognizer.rebuild()
        process_backlog = recognizer.services.strangers.process_backlog
        timings["Grouping an upgraded store, library"] = time_in_process(process_backlog)
        populate_activity(recognizer, directory, size, url)
        features = list_features(recognizer, directory, url)
        for feature in features:
            timing = time_in_process(partial(feature.call, recognizer))
            timings[f"{feature.label}, library"] = timing
    for feature in filter(lambda each: each.arguments, features):
        arguments = *feature.arguments, "--config", settings_path
        result = config.run_command(*arguments, store=str(store_directory))
        timings[f"{feature.label}, command"] = Timing(result.wall_s, result.cpu_s)
    with (
        Recognizer(store_directory, load_settings(settings_path)) as recognizer,
        open_api_client(recognizer) as client,
    ):
        for feature in filter(lambda each: each.request, features):
            options = feature.request_options or {}
            send_request = partial(client.request, *feature.request.split(" ", 1), **options)
            timings[f"{feature.label}, API"] = time_in_process(send_request)
    return timings


def benchmark_features(config: BenchmarkConfig) -> None:
    with serve_endpoint() as url:
        small, large = (measure_features(config, size, url) for size in (SMALL_SIZE, LARGE_SIZE))
    for label in sorted(large):
        large_text, small_text = (
            f"{format_duration(each.wall_s)} (CPU {format_duration(each.cpu_s)})"
            for each in (large[label], small[label])
        )
        ratio = f"{large[label].cpu_s / small[label].cpu_s:.1f}x its CPU time"
        print_row(f"{label}, large store", large_text, "small store", small_text, ratio)
