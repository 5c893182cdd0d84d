"""Timing of calls and subprocesses, and the output table."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import NamedTuple

PEERS_SCRIPT = Path(__file__).with_name("peers.py")
EXECUTABLE = Path(sys.executable).with_name("stream-pca")
TOKEN = "only-for-this-benchmark"


class ProcessResult(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float
    stdout: str


@dataclass(frozen=True)
class BenchmarkConfig:
    data_directory: Path
    work_directory: Path
    peer_python: Path
    detector: Path | None
    embedder: Path | None
    embeddings: Path | None = None

    def run_command(self, *args: object, store: str = "store", run_count: int = 1) -> ProcessResult:
        """Time `stream-pca` on `store`, a subdirectory of `work_directory`."""
        return time_process([EXECUTABLE, *args, "--data", self.work_directory / store], run_count)

    def get_network_options(self) -> list[object]:
        """Return the command options that select neural features."""
        if not (self.detector and self.embedder):
            raise SystemExit("this part needs --detector and --embedder")
        return ["--detector", self.detector, "--embedder", self.embedder]

    def run_peer(self, *args: object) -> ProcessResult:
        """Time the function of `peers` that `args[0]` names."""
        return time_process([self.peer_python, PEERS_SCRIPT, *args], 1)


def time_process(command: list[object], run_count: int) -> ProcessResult:
    """Return the run with the median wall time."""
    return sorted(_run_process(command) for _ in range(run_count))[run_count // 2]


def _run_process(command: list[object]) -> ProcessResult:
    # A child inherits this process's peak memory. Writing 5 resets that to the current size.
    Path("/proc/self/clear_refs").write_text("5")
    start_s = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        stdout = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    has_refused_file = command[0] == EXECUTABLE and process.returncode == 1
    assert process.returncode == 0 or has_refused_file, f"exit code {process.returncode}: {command}"
    wall_s, cpu_s = time.perf_counter() - start_s, usage.ru_utime + usage.ru_stime
    return ProcessResult(wall_s, cpu_s, usage.ru_maxrss / 1000, stdout)


def time_call(function: Callable[[], object], run_count: int = 1) -> float:
    """Return the median wall time of `function`, in seconds."""
    durations_s = []
    for _ in range(run_count):
        start_s = time.perf_counter()
        function()
        durations_s.append(time.perf_counter() - start_s)
    return median(durations_s)


def print_speedup(label: str, duration_s: float, peer_label: str, peer_s: float) -> None:
    ratio = f"{peer_s / duration_s:.1f}x as fast"
    print_row(label, format_duration(duration_s), peer_label, format_duration(peer_s), ratio)


def print_cost_ratio(label: str, duration_s: float, base_label: str, base_s: float) -> None:
    ratio = f"{duration_s / base_s:.1f}x its cost"
    print_row(label, format_duration(duration_s), base_label, format_duration(base_s), ratio)


def print_row(*cells: str) -> None:
    print("|", " | ".join([*cells, "", "", ""][:5]), "|", flush=True)


def format_duration(duration_s: float) -> str:
    return f"{duration_s * 1000:.3g} ms" if duration_s < 0.9995 else f"{duration_s:.3g} s"
