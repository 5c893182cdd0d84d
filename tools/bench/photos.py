"""CPU time of `identify`, including start-up."""

import os

import cv2
import numpy as np
import PIL.Image

from stream_pca import Recognizer
from tools.bench.timing import BenchmarkConfig, print_cost_ratio, print_speedup, time_call


def benchmark_identification(config: BenchmarkConfig) -> None:
    lfw = config.data_directory / "lfw"
    config.run_command("enroll", lfw / "gallery", *config.get_network_options())
    result = config.run_command("identify", lfw / "strangers", "--json")
    peer = config.run_peer("encode_directory", lfw / "strangers", len(os.sched_getaffinity(0)))
    photo_count, cores = len(result.stdout.splitlines()), result.cpu_s / result.wall_s
    label = f"`identify`, {photo_count:,} photos on {cores:.1f} cores"
    print_speedup(label, result.cpu_s, f"face_recognition ({peer.stdout.strip()})", peer.cpu_s)

    # An upscaled photo decodes unrealistically fast. Noise gives it the file size of a phone's.
    image = cv2.imread(str(min((lfw / "probes").rglob("*.jpg"))))
    image = cv2.resize(image, (3000, 3000), interpolation=cv2.INTER_CUBIC)
    image = cv2.copyMakeBorder(image, 500, 500, 0, 0, cv2.BORDER_REPLICATE)
    noise = np.random.default_rng(0).normal(0, 4, image.shape[:2])[..., None]
    path = config.work_directory / "large.jpg"
    cv2.imwrite(str(path), (image + noise).clip(0, 255).astype(np.uint8))
    with Recognizer(config.work_directory / "store") as recognizer:
        assert recognizer.identify(path)
        identify_s = time_call(lambda: recognizer.identify(path), 9)
    decode_s = time_call(lambda: PIL.Image.open(path).load(), 9)
    label = f"`identify`, one 12-megapixel photo of {path.stat().st_size / 1e6:.1f} MB"
    print_cost_ratio(label, identify_s, "Decoding alone", decode_s)
