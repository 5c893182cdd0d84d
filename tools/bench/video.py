"""CPU time of processing video files, including start-up."""

import json
import math
import shutil
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import median

import av
import cv2
import numpy as np

from stream_pca.sources import Video, VideoWriter
from tools.bench.timing import BenchmarkConfig, print_cost_ratio, print_speedup, time_process

FPS, SEGMENT_S, ROUND_COUNT = 30, 8, 3
ALL_NAMES = {"a", "b", None}
PROBE_CLIPS = ("a/2", "b/2", "c/2", "a/3", "b/3", "c/3", "a/4", "c/1")
DECODE_SCRIPT = "import av, sys; [0 for _ in av.open(sys.argv[1]).decode(video=0)]"


def get_clip_path(config: BenchmarkConfig, name: str) -> Path:
    return config.data_directory / "video" / f"{name}.mkv"


def iterate_images(config: BenchmarkConfig, clip_names: Iterable[str]) -> Iterator[np.ndarray]:
    for name in clip_names:
        with Video(get_clip_path(config, name)) as video:
            yield from (frame.get_color() for frame in video)


def enroll_people(config: BenchmarkConfig, *options: object) -> None:
    options = options or ("--features", "gradients")
    for name in "ab":
        config.run_command("enroll", "--name", name, get_clip_path(config, f"{name}/1"), *options)


def write_video(path: Path, images: Iterable[np.ndarray]) -> Path:
    with VideoWriter(path) as writer:
        for index, image in enumerate(images):
            writer.write(image, index / FPS)
    return path


def upscale_to_1080p(image: np.ndarray) -> np.ndarray:
    scaled = cv2.resize(image, (1440, 1080), interpolation=cv2.INTER_CUBIC)
    return cv2.copyMakeBorder(scaled, 0, 0, 240, 240, cv2.BORDER_REFLECT)


def write_packets(path: Path, template: av.VideoStream, packets: Iterable[av.Packet]) -> Path:
    """Write `packets` without encoding them again, so that decoding costs what it did."""
    with av.open(str(path), "w") as output:
        stream = output.add_stream_from_template(template)
        for packet in packets:
            packet.stream = stream
            output.mux(packet)
    return path


def write_looped_video(source: Path, path: Path, loop_count: int) -> Path:
    def iterate_packets() -> Iterator[av.Packet]:
        for index in range(loop_count):
            with av.open(str(source)) as container:
                shift = index * container.streams.video[0].duration
                for packet in container.demux(video=0):
                    if packet.size:
                        packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                        yield packet

    with av.open(str(source)) as container:
        return write_packets(path, container.streams.video[0], iterate_packets())


def split_video(source: Path, output_directory: Path) -> list[Path]:
    """Cut `source` at keyframes into segments of at least `SEGMENT_S`."""
    segments: list[list[av.Packet]] = []
    with av.open(str(source)) as container:
        end_s = -math.inf
        for packet in (each for each in container.demux(video=0) if each.size):
            if packet.is_keyframe and (time_s := packet.pts * packet.time_base) >= end_s:
                end_s, origin = time_s + SEGMENT_S, packet.pts
                segments.append([])
            packet.pts, packet.dts = packet.pts - origin, packet.dts - origin
            segments[-1].append(packet)
        template = container.streams.video[0]
        return [
            write_packets(output_directory / f"{source.stem}-{index}.mp4", template, packets)
            for index, packets in enumerate(segments)
        ]


def time_recognition(config: BenchmarkConfig, paths: list[Path], expected_names: set) -> float:
    """Return the CPU time of `run` on a copy of the store, which has seen none of `paths`."""
    shutil.rmtree(copy := config.work_directory / "copy", ignore_errors=True)
    shutil.copytree(config.work_directory / "store", copy)
    result = config.run_command("run", "--json", *paths, store=copy.name)
    names = {json.loads(line).get("name") for line in result.stdout.splitlines()}
    assert names == expected_names, f"expected the names {expected_names}, got {names}"
    return result.cpu_s


def compare_with_cascade_loop(config: BenchmarkConfig, label: str, paths: list[Path]) -> None:
    peer_s = config.run_peer("run_cascade_loop", *paths).cpu_s
    cpu_s = median(time_recognition(config, paths, ALL_NAMES) for _ in range(ROUND_COUNT))
    print_speedup(f"`gradients`, {label}", cpu_s, "The cascade on every frame", peer_s)


def compare_with_neural_loop(
    config: BenchmarkConfig, label: str, paths: list[Path], expected_names: set = ALL_NAMES
) -> None:
    """Alternate the two sides, so that a change of the machine's speed affects both."""
    rounds = [
        (
            time_recognition(config, paths, expected_names),
            config.run_peer("run_neural_loop", config.detector, config.embedder, *paths).cpu_s,
        )
        for _ in range(ROUND_COUNT)
    ]
    cpu_s, peer_s = map(median, zip(*rounds, strict=True))
    print_speedup(label, cpu_s, "The 5 fps loop", peer_s)


def write_sd_video(config: BenchmarkConfig) -> Path:
    return write_video(config.work_directory / "sd.mp4", iterate_images(config, PROBE_CLIPS * 2))


def write_hd_video(config: BenchmarkConfig) -> Path:
    images = map(upscale_to_1080p, iterate_images(config, PROBE_CLIPS[:3]))
    return write_video(config.work_directory / "hd.mp4", images)


def benchmark_doorway(config: BenchmarkConfig) -> None:
    enroll_people(config, *config.get_network_options())
    source = config.data_directory / "doorway/doorway.mp4"
    path = write_looped_video(source, config.work_directory / "doorway.mp4", loop_count=6)
    compare_with_neural_loop(config, "`doorway`, a crowd, 800x600, 66 s", [path], {None})


def benchmark_clips(config: BenchmarkConfig) -> None:
    """Time one process on many short files: portraits, groups, backs of heads and no people."""
    enroll_people(config, *config.get_network_options())
    directory = config.data_directory / "video"
    with_faces = sorted([*directory.glob("*/*.mkv"), *directory.glob("scenes/*.gif")])
    room, bottles = (
        split_video(directory / "scenes" / name, config.work_directory)
        for name in ("room.mp4", "bottles.mp4")
    )
    mixed = with_faces + room[::3] + bottles[:4]
    compare_with_neural_loop(config, f"{len(mixed)} mixed clips of 2 to 10 s", mixed)
    label = f"The {len(with_faces)} of them that always show a face"
    compare_with_neural_loop(config, label, with_faces)


def benchmark_neural(config: BenchmarkConfig) -> None:
    enroll_people(config, *config.get_network_options())
    compare_with_neural_loop(config, "One face at a time, 640x480, 38 s", [write_sd_video(config)])
    compare_with_neural_loop(config, "One face at a time, 1080p, 6 s", [write_hd_video(config)])


def benchmark_cascade(config: BenchmarkConfig) -> None:
    enroll_people(config)
    compare_with_cascade_loop(config, "640x480, 38 s", [write_sd_video(config)])


def benchmark_cascade_hd(config: BenchmarkConfig) -> None:
    enroll_people(config)
    compare_with_cascade_loop(config, "1080p, 6 s", [write_hd_video(config)])


def benchmark_static_scene(config: BenchmarkConfig) -> None:
    """Time an empty room with sensor noise."""
    enroll_people(config)
    with Video(config.data_directory / "video/scenes/room.mp4") as video:
        room = cv2.resize(next(iter(video)).get_color(), (640, 480))
    noise = np.random.default_rng(0).normal(0, 3, (31, *room.shape))
    noisy_images = (room + noise).clip(0, 255).astype(np.uint8)
    images = (noisy_images[index % len(noisy_images)] for index in range(120 * FPS))
    path = write_video(config.work_directory / "still.mp4", images)
    cpu_s = config.run_command("run", path, run_count=3).cpu_s
    decode_s = time_process([sys.executable, "-c", DECODE_SCRIPT, path], 3).cpu_s
    print_cost_ratio("A still scene, 640x480, 120 s", cpu_s, "Decoding alone", decode_s)
