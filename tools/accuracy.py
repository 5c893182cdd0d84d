"""Measure identification accuracy and the false positive rate on real photos and clips.

    python tools/accuracy.py DATA_DIRECTORY [--only NAME] [--detector FILE --embedder FILE]

Each protocol uses `Recognizer` with the default settings, on one subdirectory of DATA_DIRECTORY.
The household protocol partitions a set's people into households of six, each with its own store.
Everyone outside a household is a stranger to it. These sets have a subdirectory per person:

days/      15 photos in time order. The first 3 are enrolled, and the last 7 are probes.
profiles/  frontal_* and profile_*. It enrolls 3 frontal photos and probes the other frontal ones,
           then enrolls 5 and probes the profiles.
poses/     *_front, *45 and *90. The frontal photos are enrolled, and those at 45 degrees probed.
webcam/    dayN_*. A person's first day is enrolled, and their other days are probes. Whoever has
           only one day is a stranger to every household.

The other protocols:

lfw/    gallery/ and probes/ with a subdirectory per person, strangers/ and passers_by/ with one
        photo per person. It enrolls gallery/, learns passers_by/ and rebuilds the model.
orl/    A subdirectory of photos per person. Each seeded draw enrolls five photos each of 1, 2, 5 or
        20 people. Their other photos are mated probes, and everyone else is a stranger.
video/  a/, b/ and c/, with clips of one person each. Every combination of one or two people is
        enrolled from their first clips. A clip is misidentified if any of its sightings is.

A photo is scored on the face nearest its center, and a missed detection counts as an error.
Parentheses hold 95% confidence intervals with the person as the sampling unit, also where several
draws are pooled.
"""

import argparse
import hashlib
import math
import os
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

import cv2
import numpy as np
from PIL import Image
from threadpoolctl import threadpool_limits

from stream_pca import Recognizer
from stream_pca.evaluation import Accuracy, ProbeResult, RateEstimate, compute_accuracy
from stream_pca.records.faces import Face
from stream_pca.records.images import Vectors
from stream_pca.records.results import IdentifiedFace
from stream_pca.schemas.events import Sighting
from stream_pca.vision.pipeline import FacePipeline

HOUSEHOLD_SIZE = 6
ORL_GALLERY_SIZES, ORL_ENROLLED_PHOTO_COUNT = (1, 2, 5, 20), 5
VIDEO_PEOPLE = ("a", "b", "c")

FilesByPerson: TypeAlias = Mapping[str, Sequence[Path]]
RecognizerFactory: TypeAlias = Callable[[], AbstractContextManager[Recognizer]]
ResultRows: TypeAlias = Iterator[tuple[str, Accuracy]]
PhotoSplit: TypeAlias = Callable[[Sequence[Path]], tuple[Sequence[Path], Sequence[Path]]]
"""Maps the sorted photos of one person to those that are enrolled and those that are probes."""


def select_photos(paths: Sequence[Path], pattern: str) -> list[Path]:
    return [path for path in paths if path.match(pattern)]


def split_by_day(paths: Sequence[Path]) -> tuple[Sequence[Path], Sequence[Path]]:
    """Without a second day, a person enrolls nothing and all of their photos are probes."""
    first_day = select_photos(paths, f"{paths[0].name.partition('_')[0]}_*")
    other_days = paths[len(first_day) :]
    return (first_day, other_days) if other_days else ((), paths)


HOUSEHOLD_ROWS: Mapping[str, Mapping[str, PhotoSplit]] = {
    "days": {"the first 3 photos, then the last 7": lambda paths: (paths[:3], paths[-7:])},
    "profiles": {
        "3 frontal, then the other frontal": lambda paths: (
            select_photos(paths, "frontal_*")[:3],
            select_photos(paths, "frontal_*")[3:],
        ),
        "5 frontal, then profiles": lambda paths: (
            select_photos(paths, "frontal_*")[:5],
            select_photos(paths, "profile_*"),
        ),
    },
    "poses": {
        "both frontal, then 45 degrees": lambda paths: (
            select_photos(paths, "*_front.*"),
            select_photos(paths, "*45.*"),
        ),
    },
    "webcam": {"one day, then another": split_by_day},
}


class PipelineMemo:
    """Lets the stores of one data set detect each photo and embed each chip only once."""

    def __init__(self) -> None:
        self._faces: dict[bytes, list[Face]] = {}
        self._embeddings: dict[bytes, Vectors] = {}

    def wrap_pipeline(self, pipeline: FacePipeline) -> None:
        """Memoize the two methods of `pipeline` by image content."""
        detect_faces, embed_faces = pipeline.detect_faces, pipeline.embed_faces

        def detect_once(image: Any) -> list[Face]:
            if (key := hash_image(image)) not in self._faces:
                self._faces[key] = detect_faces(image)
            return self._faces[key]

        def embed_once(faces: Sequence[Face]) -> Vectors:
            keys = [hash_image(face.chip) for face in faces]
            new = {k: f for k, f in zip(keys, faces, strict=True) if k not in self._embeddings}
            self._embeddings.update(zip(new, embed_faces(list(new.values())), strict=True))
            rows = np.array([self._embeddings[key] for key in keys], np.float32)
            return rows.reshape(-1, pipeline.spec.dimension)

        vars(pipeline).update(detect_faces=detect_once, embed_faces=embed_once)


def hash_image(image: Any) -> bytes:
    return hashlib.sha1(image.tobytes(), usedforsecurity=False).digest()


def evaluate_households(directory: Path, open_recognizer: RecognizerFactory) -> ResultRows:
    photos = list_files_by_person(directory)
    for title, split_photos in HOUSEHOLD_ROWS[directory.name].items():
        splits = {name: split_photos(paths) for name, paths in photos.items()}
        probes = {name: paths for name, (_, paths) in splits.items()}
        mated, non_mated = [], []
        for household, scored in draw_households([n for n in splits if splits[n][0]]):
            with open_recognizer() as recognizer:
                for name in household:
                    recognizer.enroll(name, *splits[name][0])
                results = probe_photos(recognizer, probes)
            mated += [result for result in results if result.person in scored]
            non_mated += [result for result in results if result.person not in household]
        yield f"{directory.name}: {title}", compute_accuracy(mated, non_mated)


def draw_households(names: Sequence[str]) -> Iterator[tuple[list[str], list[str]]]:
    """Yield each household, and its members who are in no earlier one and so are scored.

    People from the first household fill the last one, so that every person is scored once.
    """
    shuffled = random.Random(0).sample(list(names), len(names))
    for start in range(0, len(names), HOUSEHOLD_SIZE):
        end = start + HOUSEHOLD_SIZE
        yield (shuffled + shuffled[:start])[start:end], shuffled[start:end]


def evaluate_lfw(directory: Path, open_recognizer: RecognizerFactory) -> ResultRows:
    with open_recognizer() as recognizer:
        recognizer.enroll_folder(directory / "gallery")
        recognizer.learn(directory / "passers_by")
        recognizer.rebuild()
        strangers = {path.name: [path] for path in sorted((directory / "strangers").iterdir())}
        mated = probe_photos(recognizer, list_files_by_person(directory / "probes"))
        non_mated = probe_photos(recognizer, strangers)
        yield f"lfw, {len(recognizer.people())} enrolled", compute_accuracy(mated, non_mated)


def evaluate_orl(
    directory: Path, open_recognizer: RecognizerFactory, draw_count: int
) -> ResultRows:
    photos = list_files_by_person(directory)
    for gallery_size in ORL_GALLERY_SIZES:
        mated, non_mated = [], []
        for seed in range(draw_count):
            rng = random.Random(f"{gallery_size} {seed}")
            names = rng.sample(sorted(photos), gallery_size)
            shuffled = {name: rng.sample(photos[name], len(photos[name])) for name in names}
            probes = {name: paths[ORL_ENROLLED_PHOTO_COUNT:] for name, paths in shuffled.items()}
            strangers = {name: paths for name, paths in photos.items() if name not in names}
            with open_recognizer() as recognizer:
                for name, paths in shuffled.items():
                    recognizer.enroll(name, *paths[:ORL_ENROLLED_PHOTO_COUNT])
                mated += probe_photos(recognizer, probes)
                non_mated += probe_photos(recognizer, strangers)
        yield (
            f"orl, {gallery_size} enrolled, {draw_count} draws",
            compute_accuracy(mated, non_mated),
        )


def evaluate_video(directory: Path, open_recognizer: RecognizerFactory) -> ResultRows:
    clips = {name: sorted((directory / name).iterdir()) for name in VIDEO_PEOPLE}
    for gallery_size in (1, 2):
        mated, non_mated = [], []
        for enrolled_names in combinations(clips, gallery_size):
            with open_recognizer() as recognizer:
                for name in enrolled_names:
                    recognizer.enroll(name, clips[name][0])
                for name, paths in clips.items():
                    if name in enrolled_names:
                        mated += [probe_clip(recognizer, name, path) for path in paths[1:]]
                    else:
                        non_mated += [probe_clip(recognizer, name, path) for path in paths]
        yield f"video, {gallery_size} enrolled, every choice", compute_accuracy(mated, non_mated)


def list_files_by_person(directory: Path) -> FilesByPerson:
    subdirectories = (path for path in sorted(directory.iterdir()) if path.is_dir())
    return {subdirectory.name: sorted(subdirectory.iterdir()) for subdirectory in subdirectories}


def probe_photos(recognizer: Recognizer, photos: FilesByPerson) -> list[ProbeResult]:
    labels = {path: name for name, paths in photos.items() for path in paths}
    probes = []
    for (path, name), result in zip(labels.items(), recognizer.identify_all(*labels), strict=True):
        if result.error:
            raise SystemExit(f"{path}: {result.error}")
        if face := min(result.faces, key=partial(compute_center_distance, path), default=None):
            probes.append(ProbeResult(name, face.nearest, face.score, face.name is not None))
        else:
            probes.append(ProbeResult(name))
    return probes


def compute_center_distance(path: Path, face: IdentifiedFace) -> float:
    x, y, width, height = face.box
    with Image.open(path) as image:
        return math.hypot(x + (width - image.width) / 2, y + (height - image.height) / 2)


def probe_clip(recognizer: Recognizer, person: str, path: Path) -> ProbeResult:
    """A stranger's sighting omits the nearest person, so clips have no rank-1 rate or DIR."""
    sightings = [event for event in recognizer.watch(path) if isinstance(event, Sighting)]
    if not sightings:
        return ProbeResult(person)
    # A wrong name takes precedence over the right name, and that over "stranger".
    sighting = max(sightings, key=lambda each: (each.name not in (None, person), bool(each.name)))
    return ProbeResult(person, sighting.name, sighting.score, sighting.name is not None)


@contextmanager
def open_temporary_recognizer(memo: PipelineMemo, **options: Any) -> Iterator[Recognizer]:
    with TemporaryDirectory() as directory, Recognizer(directory, **options) as recognizer:
        _, pipeline = recognizer.services.model_loader.ensure_model_loaded()
        memo.wrap_pipeline(pipeline)
        yield recognizer


def format_rate(rate: RateEstimate) -> str:
    return f"{rate.value:.3f} ({rate.low:.2f}-{rate.high:.2f})"


def format_counts(rate: RateEstimate) -> str:
    return f"{rate.count} of {rate.total}"


def format_row(title: str, accuracy: Accuracy, *, has_ranks: bool) -> str:
    cells = (
        title,
        *(format_rate(rate) if has_ranks else "" for rate in (accuracy.rank1, accuracy.dir)),
        format_rate(accuracy.correct_accept_rate),
        format_counts(accuracy.misidentification_rate),
        f"{accuracy.fpir.value:.2%}, {format_counts(accuracy.fpir)}",
        format_counts(accuracy.detection_miss_rate),
    )
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure accuracy on real photos and clips.")
    parser.add_argument("data", type=Path, metavar="DATA_DIRECTORY")
    parser.add_argument("--only", choices=(*HOUSEHOLD_ROWS, "lfw", "orl", "video"), action="append")
    parser.add_argument("--draws", type=int, default=5, help="per orl gallery size (default: 5)")
    parser.add_argument("--threads", type=int, help="worker threads (default: one per core)")
    parser.add_argument(
        "--features",
        choices=("gradients", "pixels", "neural"),
        help="default: neural with --embedder, else gradients",
    )
    parser.add_argument("--detector", type=Path, help="YuNet, as ONNX")
    parser.add_argument("--embedder", type=Path, help="an ArcFace-style ONNX network")
    options = parser.parse_args()
    protocols: dict[str, Callable[[Path, RecognizerFactory], ResultRows]] = {
        **dict.fromkeys(HOUSEHOLD_ROWS, evaluate_households),
        "lfw": evaluate_lfw,
        "orl": partial(evaluate_orl, draw_count=options.draws),
        "video": evaluate_video,
    }
    selected_names = options.only or list(protocols)
    if missing_names := [name for name in selected_names if not (options.data / name).is_dir()]:
        parser.error(f"{options.data} has no {missing_names[0]}/")
    print("| Data | Rank-1 | DIR at 1% FPIR | Named | Named wrongly | Strangers named | Missed |")
    print("|---|---|---|---|---|---|---|")
    cv2.setNumThreads(1)
    with threadpool_limits(1), ThreadPoolExecutor(options.threads or os.cpu_count()) as executor:
        for name in selected_names:
            open_recognizer = partial(
                open_temporary_recognizer,
                PipelineMemo(),
                executor=executor,
                features=options.features or ("neural" if options.embedder else "gradients"),
                detector=options.detector,
                embedder=options.embedder,
            )
            for title, accuracy in protocols[name](options.data / name, open_recognizer):
                print(format_row(title, accuracy, has_ranks=name != "video"), flush=True)


if __name__ == "__main__":
    main()
