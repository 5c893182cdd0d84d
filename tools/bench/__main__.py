"""Benchmark stream-pca against its peers in one run, and print the ratios.

    python -m tools.bench DATA --peers PYTHON [--detector FILE --embedder FILE] [PART...]
    python -m tools.bench DATA vectors [vectors-million] [vectors-unclustered] [--embeddings FILE]

DATA contains `doorway/`, `lfw/` and `video/`. PYTHON has opencv-contrib-python-headless,
onnxruntime and face_recognition, which cannot share an environment with stream-pca. On both sides,
each library's thread pool is limited to one thread. The `vectors` parts read nothing from DATA. The
parts in `PEERLESS_PREFIXES` need no PYTHON.
"""

import os

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
    os.environ[variable] = "1"
# New stores use the gradient features, whatever weights the user has cached.
os.environ.update(HF_HUB_OFFLINE="1", STREAM_PCA_WEIGHTS=os.devnull)

import argparse
import compileall
from pathlib import Path
from tempfile import TemporaryDirectory

import stream_pca
from tools.bench import (
    commands,
    features,
    gallery,
    live,
    photos,
    search,
    shortlist,
    update,
    vectors,
    video,
)
from tools.bench.timing import BenchmarkConfig

BENCHMARKS = {
    "doorway": video.benchmark_doorway,
    "clips": video.benchmark_clips,
    "neural": video.benchmark_neural,
    "video": video.benchmark_cascade,
    "video-hd": video.benchmark_cascade_hd,
    "still": video.benchmark_static_scene,
    "live": live.benchmark_cameras,
    "latency": live.benchmark_latency,
    "photos": photos.benchmark_identification,
    "update": update.benchmark_partial_fit,
    "enroll": gallery.benchmark_enrollment,
    "large": gallery.benchmark_large_gallery,
    "quick": commands.benchmark_startup,
    "log": commands.benchmark_sighting_log,
    "reports": commands.benchmark_reports,
    "files": commands.benchmark_processed_files,
    "strangers": search.benchmark_strangers,
    "features": features.benchmark_features,
    "million": gallery.benchmark_million_faces,
    "shortlist": shortlist.benchmark_shortlists,
    "vectors": vectors.benchmark_vector_stream,
    "vectors-million": vectors.benchmark_million_vectors,
    "vectors-unclustered": vectors.benchmark_unclustered_vectors,
}
PEERLESS_PREFIXES = ("quick", "log", "reports", "files", "strangers", "features", "vectors")

parser = argparse.ArgumentParser(description="Benchmark stream-pca against its peers.")
parser.add_argument("data", type=Path)
parser.add_argument("parts", nargs="*", help=f"any of {', '.join(BENCHMARKS)}; by default all")
parser.add_argument("--peers", type=Path, help="the peers' Python interpreter")
parser.add_argument("--detector", type=Path, help="YuNet, for neural features")
parser.add_argument("--embedder", type=Path, help="an ArcFace-style network, for neural features")
parser.add_argument("--embeddings", type=Path, help="from embed_texts, for the vectors part")
options = parser.parse_intermixed_args()
parts = options.parts or list(BENCHMARKS)
peer_parts = [part for part in parts if not part.startswith(PEERLESS_PREFIXES)]
if peer_parts and not options.peers:
    parser.error(f"--peers is required for {', '.join(peer_parts)}")
compileall.compile_dir(Path(stream_pca.__file__).parent, quiet=1)  # as installation does
print("| Work | stream-pca | Beside | Its time | Ratio |\n|---|---|---|---|---|")
for part in parts:
    with TemporaryDirectory() as directory:
        files = options.peers, options.detector, options.embedder, options.embeddings
        config = BenchmarkConfig(options.data.resolve(), Path(directory), *files)
        BENCHMARKS[part](config)
