"""Wall time of the other operations on small and large stores: library, command and HTTP."""

import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import cv2
import httpx

from stream_pca import Daemon, Recognizer, SightingFilter, load_settings, web
from stream_pca.synthetic import render_portrait
from tests.postgres import PostgresServer
from tools.bench import stores
from tools.bench.timing import (
    EXECUTABLE,
    TOKEN,
    BenchmarkConfig,
    format_duration,
    print_cost_ratio,
    print_row,
    time_call,
    time_process,
)

Timings = Iterator[tuple[str, float]]


@contextmanager
def open_api_client(recognizer: Recognizer) -> Iterator[httpx.Client]:
    """Serve `recognizer` from a daemon without sources. The client raises on an error status."""
    with (
        Daemon(recognizer, []) as daemon,
        web.serve(daemon, "127.0.0.1:0", token=TOKEN) as server,
        httpx.Client(base_url=server.url, timeout=600, trust_env=False) as client,
    ):
        client.headers["Authorization"] = f"Bearer {TOKEN}"
        client.event_hooks["response"] = [httpx.Response.raise_for_status]
        yield client


@contextmanager
def serve_store(directory: Path) -> Iterator[tuple[Recognizer, Callable[[str], float]]]:
    """Yield the recognizer, and a function that times a GET request for a path."""
    with (
        Recognizer(directory, features="gradients") as recognizer,
        open_api_client(recognizer) as client,
    ):
        yield recognizer, lambda path: time_call(partial(client.get, path))


def compare_sizes(measure: Callable[[int], Timings], small: int, large: int, unit: str) -> None:
    for (label, small_s), (_, large_s) in zip(list(measure(small)), measure(large), strict=True):
        print_cost_ratio(f"{label}, {large:,} {unit}", large_s, f"{small:,}", small_s)


def benchmark_startup(config: BenchmarkConfig) -> None:
    config.run_command("enroll", config.data_directory / "lfw/gallery", "--features", "gradients")
    baseline = "`import numpy`", time_process([sys.executable, "-c", "import numpy"], 15).wall_s
    print_cost_ratio("`--help`", time_process([EXECUTABLE, "--help"], 15).wall_s, *baseline)
    for name in ("people", "status"):
        print_cost_ratio(f"`{name}`", config.run_command(name, run_count=15).wall_s, *baseline)


def benchmark_sighting_log(config: BenchmarkConfig) -> None:
    def measure_operations(count: int) -> Timings:
        directory, until = config.work_directory / str(count), datetime.now(UTC) - timedelta(5)
        stores.populate_gallery(directory, 100, weight=0)
        stores.populate_sightings(directory, count)
        run_command = partial(config.run_command, store=str(count))
        with serve_store(directory) as (recognizer, time_request):
            sighting_filter = SightingFilter("Person 3", source="camera 3", until=until)
            page_s = time_call(lambda: [*recognizer.sightings(sighting_filter, limit=50)], 5)
            yield "A filtered page, library", page_s
            yield "A page, HTTP", time_request("/api/sightings")
            yield "`/metrics`", time_request("/metrics")
            yield "Upkeep", time_call(recognizer.catch_up, 3)
        yield "`sightings`", run_command("sightings", "--name", "Person 3").wall_s
        yield "`sightings --csv`, all", run_command("sightings", "--csv").wall_s
        yield "`status`", run_command("status", run_count=3).wall_s
        yield "`rename`", run_command("rename", "Person 1", "Ana").wall_s
        yield "`merge`", run_command("merge", "Person 2", "Ana").wall_s
        yield "`forget`", run_command("forget", "Ana", "--yes").wall_s
        backup_path = config.work_directory / f"{count}.backup"
        yield "`backup`", run_command("backup", backup_path).wall_s
        yield "`restore`", run_command("restore", backup_path, "--yes").wall_s

    compare_sizes(measure_operations, 1000, 1_000_000, "sightings")


def benchmark_reports(config: BenchmarkConfig) -> None:
    """Time attendance and the CSV export, for 200 people with a million sightings in one month."""
    sighting_count, person_count = 1_000_000, 200
    month = "--since", "2025-10-01", "--until", "2025-11-01"
    with PostgresServer() as server:
        for backend, url in ("SQLite", None), ("PostgreSQL", server.new_database()):
            settings_path = config.work_directory / f"{backend}.yaml"
            settings_path.write_text(json.dumps({"database": url} if url else {}))
            directory, settings = config.work_directory / backend, load_settings(settings_path)
            with Recognizer(directory, settings=settings) as recognizer:
                start_time = datetime.fromisoformat(month[1]).timestamp()
                stores.populate_month(
                    recognizer.services.store, sighting_count, person_count, start_time
                )
            if url:
                server.execute_sql("VACUUM ANALYZE", url)  # as autovacuum would
            for label, arguments, line_count in (
                ("`attendance` for a month", ["attendance", "--json", *month], 31 * person_count),
                ("`sightings --csv`, all", ["sightings", "--csv"], sighting_count + 1),
            ):
                result = config.run_command(*arguments, "--config", settings_path, store=backend)
                assert result.stdout.count("\n") == line_count
                print_row(
                    f"{label}, {sighting_count:,} sightings, {backend}",
                    format_duration(result.wall_s),
                    "CPU time of the command",
                    format_duration(result.cpu_s),
                )


def benchmark_processed_files(config: BenchmarkConfig) -> None:
    def measure_operations(count: int) -> Timings:
        directory, store = config.work_directory / f"in-{count}", str(count)
        with (
            Recognizer(config.work_directory / store) as recognizer,
            recognizer.services.store.write() as tx,
        ):
            for index in range(count):
                path = directory / (relative_path := f"{index // 5000}/{index}.jpg")
                path.parent.mkdir(parents=True, exist_ok=True)
                path.touch()
                key, version = f"watch {directory.resolve()}", (0, path.stat().st_mtime_ns)
                tx.processed_files.mark_processed(key, relative_path, version)
        cv2.imwrite(str(directory / "new.jpg"), render_portrait(0))
        os.utime(directory / "new.jpg", (0, 0))
        result = config.run_command("run", directory, "--once", store=store)
        assert result.stdout.count("\n") == 1
        yield "`run --once` on one new photo", result.wall_s

    compare_sizes(measure_operations, 1000, 100_000, "files already taken")
