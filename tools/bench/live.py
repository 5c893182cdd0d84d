"""RTSP cameras on one daemon. The server and the publishers share its cores."""

import json
import os
import re
import subprocess
import threading
import time
import urllib.request
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple

import numpy as np

from tests.servers import RtspServer, find_free_port
from tools.bench import video
from tools.bench.timing import EXECUTABLE, TOKEN, BenchmarkConfig, print_row

CAMERA_COUNT, FPS, WARM_UP_S, DURATION_S = 32, 15, 10, 40
CLIP_NAMES = video.PROBE_CLIPS[:6]
EMPTY_S = 4
"""Longer than a lost track lasts, so that the next face appears in an empty scene."""


class LiveResult(NamedTuple):
    core_count: float
    peak_mb: float
    lags_s: list[float]
    latencies_s: list[float]
    visit_count: float
    """The number of appearances of enrolled people, each of which should have a latency."""


def benchmark_cameras(config: BenchmarkConfig) -> None:
    """Each camera loops over `CLIP_NAMES`, so the person changes about every two seconds."""
    result = _run_cameras(config, CAMERA_COUNT, empty_s=0)
    print_row(
        f"{CAMERA_COUNT} live cameras with faces, 640x480 at {FPS} fps",
        f"{result.core_count:.2f} cores, {result.peak_mb:.0f} MB; "
        f"lag {np.median(result.lags_s):.2f} s, at worst {max(result.lags_s):.2f} s",
    )
    _print_latencies(f"{CAMERA_COUNT} cameras, in place of another face", result)


def benchmark_latency(config: BenchmarkConfig) -> None:
    _print_latencies("8 cameras, in an empty scene", _run_cameras(config, 8, EMPTY_S))
    _print_latencies("8 cameras, in place of another face", _run_cameras(config, 8, empty_s=0))


def _print_latencies(label: str, result: LiveResult) -> None:
    median_s, p95_s = np.percentile(result.latencies_s, [50, 95])
    print_row(
        f"From a face's first frame to its name, {label}",
        f"{median_s:.2f} s; 95% within {p95_s:.2f} s; "
        f"{len(result.latencies_s)} of about {result.visit_count:.0f} visits named",
    )


def _run_cameras(config: BenchmarkConfig, camera_count: int, empty_s: int) -> LiveResult:
    """Run a daemon on cameras that show `empty_s` of a blank wall after each clip."""
    config = replace(config, work_directory=Path(mkdtemp(dir=config.work_directory)))
    video.enroll_people(config, *config.get_network_options())
    clips = [list(video.iterate_images(config, [name]))[::2] for name in CLIP_NAMES]
    clips = [clip + [np.full_like(clip[0], 150)] * (empty_s * FPS) for clip in clips]
    *clip_offsets_s, loop_s = np.cumsum([0, *map(len, clips)]) / FPS
    settings_path = config.work_directory / "config.yaml"
    settings_path.write_text("sightings: {repeat_after_s: 0}")
    address, publish_times_s = f"127.0.0.1:{find_free_port()}", {}
    with RtspServer(config.work_directory / "rtsp") as server:
        for camera in map(str, range(camera_count)):
            server.publish(camera, [image for clip in clips for image in clip], FPS)
            publish_times_s[camera] = time.monotonic()
        sources = [f"c{camera}={server.get_url(camera)}" for camera in publish_times_s]
        options = ["--json", "--listen", address, "--config", settings_path]
        with subprocess.Popen(
            [EXECUTABLE, "run", *sources, *options, "--data", config.work_directory / "store"],
            stdout=subprocess.PIPE,
            env=os.environ | {"STREAM_PCA_TOKEN": TOKEN},
        ) as daemon:
            events = []
            lines = ((time.monotonic(), json.loads(line)) for line in daemon.stdout)
            reader = threading.Thread(target=events.extend, args=[lines])
            reader.start()
            try:
                time.sleep(WARM_UP_S)
                start_s, start_cpu_s, lags_s = time.monotonic(), _read_cpu_time(daemon.pid), []
                while time.monotonic() < start_s + DURATION_S:
                    lags_s += _scrape_lags(address)
                    time.sleep(0.5)
                core_count = (_read_cpu_time(daemon.pid) - start_cpu_s) / DURATION_S
                peak_mb = _read_peak_memory_mb(daemon.pid)
            finally:
                daemon.terminate()
                reader.join()
    latency_by_visit = {}  # A visit that is reported twice counts once.
    for received_s, event in events:
        if start_s < received_s < start_s + DURATION_S and event.get("name"):
            elapsed_s = received_s - publish_times_s[event["source"][1:]]
            candidates_s = [
                (elapsed_s - offset_s) % loop_s
                for offset_s, name in zip(clip_offsets_s, CLIP_NAMES, strict=True)
                if name[0] == event["name"]
            ]
            latency_s = min(candidates_s)
            visit = event["source"], round((elapsed_s - latency_s) * FPS)
            latency_by_visit.setdefault(visit, latency_s)
    enrolled_count = sum(name[0] in video.ALL_NAMES for name in CLIP_NAMES)
    visit_count = camera_count * enrolled_count * DURATION_S / loop_s
    return LiveResult(core_count, peak_mb, lags_s, [*latency_by_visit.values()], visit_count)


def _scrape_lags(address: str) -> list[float]:
    """Return each camera's lag in seconds."""
    headers = {"Authorization": f"Bearer {TOKEN}"}
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(urllib.request.Request(f"http://{address}/metrics", headers=headers)) as body:
        lines = body.read().decode().splitlines()
    return [float(line.split()[-1]) for line in lines if "lag_seconds{" in line]


def _read_cpu_time(pid: int) -> float:
    """Return utime + stime of the process, in seconds."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _read_peak_memory_mb(pid: int) -> float:
    """Return the peak resident set size of the process."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1000
