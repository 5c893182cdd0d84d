"""Wall time of enrollment and search, and CPU time of a refit, against gallery size."""

import subprocess
import time
from functools import partial
from itertools import count

import cv2
import faiss
import numpy as np
from sklearn.decomposition import IncrementalPCA

from stream_pca import Recognizer, Settings
from stream_pca.services.model.fitting import SubspaceFitter
from stream_pca.synthetic import render_portrait
from tools.bench import stores
from tools.bench.timing import (
    PEERS_SCRIPT,
    BenchmarkConfig,
    ProcessResult,
    format_duration,
    print_cost_ratio,
    print_row,
    print_speedup,
    time_call,
)

RETRAIN_TIMEOUT_S = 240
PROBE_COUNT = 200
INTERFACES = ("library", "command")

_person_ids = count(1)


def benchmark_enrollment(config: BenchmarkConfig) -> None:
    stores.populate_gallery(config.work_directory / "store", 5000, weight=0)
    library_s, command_s = _time_enrollment(config, "store")
    peer = "Retraining EigenFaceRecognizer"
    try:
        command = [config.peer_python, PEERS_SCRIPT, "time_retraining", "5005"]
        retrain_s = float(subprocess.check_output(command, timeout=RETRAIN_TIMEOUT_S))
    except subprocess.TimeoutExpired:
        retrain_s, peer = RETRAIN_TIMEOUT_S, f"{peer}, stopped unfinished"
    print_speedup("Enrolling five photos among 5,000 faces, library", library_s, peer, retrain_s)
    print_speedup("The same, command", command_s, peer, retrain_s)


def benchmark_large_gallery(config: BenchmarkConfig) -> None:
    refits = {}
    for face_count in (1000, 10_000, 100_000):
        stores.populate_gallery(config.work_directory / str(face_count), face_count)
        refits[face_count] = config.run_command("rebuild", "--refit", store=str(face_count))
    # A child's peak memory includes its parent's, so these runs precede the large arrays.
    _benchmark_cold_start(config, "100000", 100_000)
    refit = refits[100_000]
    rows = np.concatenate(list(stores.iterate_batches(100_000))).reshape(100_000, -1)
    label = f"`rebuild --refit`, 100,000 faces, in {refit.peak_mb:,.0f} MB"
    start_s = time.process_time()
    _refit_with_sklearn(rows)
    peer_s = time.process_time() - start_s
    print_speedup(label, refit.cpu_s, "IncrementalPCA, transform, FAISS", peer_s)
    print_cost_ratio("The same", refit.cpu_s, "10,000 faces", refits[10_000].cpu_s)

    small, large = _time_enrollment(config, "1000"), _time_enrollment(config, "100000")
    for interface, small_s, large_s in zip(INTERFACES, small, large, strict=True):
        label = f"Enrolling among 100,000 faces, {interface}"
        print_cost_ratio(label, large_s, "Among 1,000", small_s)

    mean, probes = rows.mean(axis=0), _generate_probes()
    rows -= mean
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    start_s = time.perf_counter()
    scan_ids = [(rows @ (p[0] - mean)).argmax() // stores.FACES_PER_PERSON + 1 for p in probes]
    scan_s = (time.perf_counter() - start_s) / PROBE_COUNT
    search_s, person_ids = _time_search(config, "100000")
    agreement = np.mean(np.equal(person_ids, scan_ids))
    label = f"One search among 100,000 faces, {agreement:.1%} the same"
    print_speedup(label, search_s, "A numpy scan", scan_s)
    large_s, small_s = (
        config.run_command("report", config.work_directory / "report.html", store=store).wall_s
        for store in ("100000", "1000")
    )
    print_cost_ratio("`report`, 100,000 faces", large_s, "1,000 faces", small_s)


def benchmark_million_faces(config: BenchmarkConfig) -> None:
    stores.populate_gallery(config.work_directory / "store", 1_000_000, weight=0)
    print_row("`rebuild`, 1,000,000 faces", _format_usage(config.run_command("rebuild")))
    _benchmark_cold_start(config, "store", 1_000_000)
    search_s, person_ids = _time_search(config, "store")
    accuracy = np.mean(np.equal(person_ids, np.arange(1, PROBE_COUNT + 1)))
    print_row(f"One search among 1,000,000 faces, {accuracy:.1%} right", format_duration(search_s))
    for interface, duration_s in zip(INTERFACES, _time_enrollment(config, "store"), strict=True):
        print_row(f"Enrolling among 1,000,000 faces, {interface}", format_duration(duration_s))


def _create_person(config: BenchmarkConfig) -> list:
    """Return a new person's name, followed by the paths of five photos."""
    person, paths = next(_person_ids), [config.work_directory / f"{shot}.jpg" for shot in range(5)]
    for shot, path in enumerate(paths):
        cv2.imwrite(str(path), render_portrait(person, shot))
    return [f"Newcomer {person}", *paths]


def _time_enrollment(config: BenchmarkConfig, store: str) -> tuple[float, float]:
    """Return the median seconds through the library with the gallery loaded, and the command."""
    with Recognizer(config.work_directory / store) as recognizer:
        recognizer.identify(render_portrait(0))
        warm_s = [time_call(partial(recognizer.enroll, *_create_person(config))) for _ in range(5)]
    run_enroll = partial(config.run_command, "enroll", "--name", store=store)
    cold_s = [run_enroll(*_create_person(config)).wall_s for _ in range(3)]
    return float(np.median(warm_s)), float(np.median(cold_s))


def _benchmark_cold_start(config: BenchmarkConfig, store: str, face_count: int) -> None:
    result = config.run_command("identify", _create_person(config)[1], store=store)
    print_row(f"Start-up to a first name, {face_count:,} faces", _format_usage(result))


def _format_usage(result: ProcessResult) -> str:
    return f"{format_duration(result.wall_s)}, {result.peak_mb:,.0f} MB"


def _generate_probes() -> np.ndarray:
    """Return one face that is not in the gallery for each of the first `PROBE_COUNT` people."""
    return stores.generate_embeddings(0, range(9, 10))[:PROBE_COUNT]


def _time_search(config: BenchmarkConfig, store: str) -> tuple[float, list[int | None]]:
    """Return the mean seconds per search, and the person id of each probe's match."""
    probes = _generate_probes()
    with Recognizer(config.work_directory / store) as recognizer:
        matcher = recognizer.services.model_cache.refresh().matcher
    matcher.match_face(probes[0])
    start_s = time.perf_counter()
    person_ids = [matcher.match_face(probe).person_id for probe in probes]
    return (time.perf_counter() - start_s) / PROBE_COUNT, person_ids


def _refit_with_sklearn(rows: np.ndarray) -> None:
    """Fit from memory with stream-pca's batch size, which is much faster than the default."""
    rank = Settings().learning.components
    pca = IncrementalPCA(rank, batch_size=SubspaceFitter.batch_size).fit(rows)
    faiss.IndexFlatIP(rank).add(pca.transform(rows).astype(np.float32))
