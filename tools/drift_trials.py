"""Measure the false alarms of drift detection, and its power on simulated changes.

    python -m tools.drift_trials vectors
    python -m tools.drift_trials faces DATA --cache DIRECTORY

DATA holds lfw/{strangers,gallery,probes} and days/PERSON. Faults are applied before detection for
crowds, and after detection for the simulated visits of a household. No image of a reference appears
again in a window.
"""

import argparse
import copy
import functools
import itertools
from collections import Counter
from pathlib import Path

import cv2
import numpy as np

from stream_pca.recognition.camera_faults.descriptor import compute_drift_descriptor
from stream_pca.recognition.camera_faults.monitor import CameraFaultMonitor
from stream_pca.recognition.camera_faults.statistics import CAMERA_DRIFT_CONFIG
from stream_pca.records.pipeline import PipelineConfig
from stream_pca.sources.photos import read_photo
from stream_pca.vision.pipeline import FacePipeline
from tools.drift_trials_vectors import NOISE_KINDS, run_vector_trials

FIRST_REFERENCE_SIZE = CAMERA_DRIFT_CONFIG.min_reference_size
MILD_SEVERITY = 1
MAX_DELAY_FACES = 200
STATIONARY_FACE_COUNT = 1100
FAULT_PHOTO_COUNT, FAULT_VISITS_PER_PERSON = 130, 60
HELD_OUT_FACE_COUNT = 130  # per pool, excluded from the reference so that no window has duplicates
HOUSEHOLD_PROPORTIONS = (0.5, 0.25, 0.13, 0.08, 0.04)
HOUSEHOLD_SIZE, VISITS_PER_PERSON = 5, 340
PHOTO_DIRECTORIES_BY_HOUSEHOLD = {"home-lfw": ("lfw/gallery", "lfw/probes"), "home-days": ("days",)}
RUN_LENGTHS_BY_STREAM = {"short-nights": (2, 10), "long-nights": (20, 300)}
STREAMS = ("crowd", *PHOTO_DIRECTORIES_BY_HOUSEHOLD, *RUN_LENGTHS_BY_STREAM)


def apply_defocus(image, severity, rng):
    return cv2.GaussianBlur(image, (0, 0), 1.25 * severity)


def apply_underexposure(image, severity, rng):
    return _clip_to_uint8(image * 0.55**severity + rng.normal(0, 3 * severity, image.shape))


def apply_side_light(image, severity, rng):
    """Apply a horizontal gain ramp of 30% per `severity` each way, across the middle half."""
    ramp = np.clip(np.linspace(-2, 2, image.shape[1]), -1, 1)
    return _clip_to_uint8(image * (1 + 0.3 * severity * ramp)[:, None])


def apply_smudge(image, severity, rng):
    """Simulate a spot of grease near the center of the lens, which scatters light."""
    height, width = image.shape[:2]
    y, x = np.mgrid[:height, :width]
    distance = np.hypot(x / width - 0.58, y / height - 0.56) / (0.06 + 0.03 * severity)
    opacity = 0.9 * np.exp(-(distance**4))[..., None]
    haze = 0.6 * cv2.blur(image, (width // 8, width // 8)) + 0.4 * 140
    return _clip_to_uint8(image * (1 - opacity) + haze * opacity)


def apply_night_mode(image, severity, rng):
    """Simulate an infrared image: gray, dim, blurred, noisy and vignetted."""
    gray = cv2.GaussianBlur(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), (0, 0), 0.8)
    vignette = np.outer(*(1 - 0.5 * np.linspace(-1, 1, side) ** 2 for side in gray.shape))
    noisy = gray * vignette * 0.6**severity + rng.normal(0, 2.5 * severity, gray.shape)
    return cv2.cvtColor(_clip_to_uint8(noisy), cv2.COLOR_GRAY2BGR)


def augment_crop(crop, rng):
    """Simulate another visit, by jittering the framing, illumination and exposure."""
    height, width = crop.shape[:2]
    transform = cv2.getRotationMatrix2D((width / 2, height / 2), rng.normal(0, 3), 1)
    transform[:, :2] += rng.normal(0, 0.02, (2, 2))
    transform[:, 2] += rng.normal(0, 1.5, 2)
    warped = cv2.warpAffine(crop, transform, (width, height), borderMode=cv2.BORDER_REPLICATE)
    gain = rng.normal(1, 0.08) + rng.normal(0, 0.1) * np.linspace(-1, 1, width)
    return _clip_to_uint8(warped * gain[:, None] + rng.normal(0, 2, (height, width, 1)))


def _clip_to_uint8(values):
    return np.clip(values, 0, 255).astype(np.uint8)


CAUSE_BY_FAULT = {
    apply_defocus: "blurrier",
    apply_underexposure: "darker",
    apply_side_light: "lit differently",
    apply_smudge: "partly covered",
}


class DescriptorExtractor:
    """Computes drift descriptors from images, by the same steps as for stored sightings."""

    def __init__(self, config, rng):
        self.pipeline, self.rng = FacePipeline(config), rng

    def detect_central_faces(self, images):
        """Yield the face nearest the center of each image that has a face."""
        for image in images:
            center = np.array(image.shape[1::-1]) / 2
            faces = self.pipeline.detect_faces(image)
            distances = [np.hypot(*(f.box[:2] + np.divide(f.box[2:], 2) - center)) for f in faces]
            if faces:
                yield faces[np.argmin(distances)]

    def describe_images(self, images, fault=None, severity=0):
        if fault:
            images = (fault(image, severity, self.rng) for image in images)
        return self.describe_faces(self.detect_central_faces(images))

    def describe_faces(self, faces):
        descriptors = []
        for face in faces:
            jpeg = cv2.imencode(".jpg", face.crop, [cv2.IMWRITE_JPEG_QUALITY, 90])[1]
            crop = cv2.imdecode(jpeg, cv2.IMREAD_COLOR)
            descriptors.append(compute_drift_descriptor(self.pipeline.embed_faces([face])[0], crop))
        return np.array(descriptors)

    def simulate_visits(self, crops, count, fault=None):
        """Describe `count` augmented copies of one person's `crops`, without detection."""
        visits = (augment_crop(crops[i], self.rng) for i in self.rng.choice(len(crops), count))
        if fault:
            visits = (fault(crop, MILD_SEVERITY, self.rng) for crop in visits)
        return self.describe_faces(map(self.pipeline.realign_crop, visits))


# A schedule yields, for each face of a stream, the index of the descriptor pool that supplies it.


def schedule_single_pool(rng, pool_count):
    return itertools.repeat(0)


def schedule_day_and_night(run_lengths, rng, pool_count):
    """Alternate between two pools, in runs whose length is in the range `run_lengths`."""
    for pool_index in itertools.cycle(rng.permutation(2)):
        yield from [pool_index] * rng.integers(*run_lengths)


def schedule_household(rng, pool_count):
    """Mix up to five people, in proportions redrawn every 200 faces after the first 100."""
    people = rng.permutation(pool_count)[: len(HOUSEHOLD_PROPORTIONS)]
    proportions = np.array(HOUSEHOLD_PROPORTIONS[: len(people)])
    yield from rng.choice(people, FIRST_REFERENCE_SIZE, p=proportions / proportions.sum())
    while True:
        yield from rng.choice(people, 200, p=rng.dirichlet([0.5] * len(people)))


def generate_faces(pools, pool_indices, monitor, rng):
    """Yield descriptors from the scheduled pools, none of which is in the reference of `monitor`.

    While the reference grows, each descriptor is used once, and a pool that is down to its held-out
    rows is skipped. Afterwards the unused rows are cycled.
    """
    pools = [list(rng.permutation(pool)) for pool in pools]
    while len(monitor.detector.reference) < CAMERA_DRIFT_CONFIG.max_reference_size:
        if max(map(len, pools)) <= HELD_OUT_FACE_COUNT:
            return
        if len(pool := pools[next(pool_indices)]) > HELD_OUT_FACE_COUNT:
            yield pool.pop()
    cycles = [itertools.cycle(pool) for pool in pools]
    yield from (next(cycles[pool_index]) for pool_index in pool_indices)


def measure_delay(monitor, faulty_pools, pool_indices, rng):
    """Return the number of faulty faces until an alarm, and its cause. None without an alarm."""
    monitor = copy.deepcopy(monitor)
    faces = [itertools.cycle(rng.permutation(pool)) for pool in faulty_pools]
    for delay, pool_index in enumerate(pool_indices, 1):
        change = monitor.observe_descriptor(next(faces[pool_index]), 0)
        if change and change.drifting:
            return delay, change.cause
    return None


def run_trials(title, pools, schedule, pools_by_fault, trial_count, rng):
    """Send unchanged faces, and start each fault in a copy of the monitor, early and late.

    A false alarm ends a trial. `pools_by_fault` holds the faulty counterparts of `pools`.
    """
    counts, results = Counter(), {"first": [], "grown": []}
    for _ in range(trial_count):
        monitor, pool_indices = CameraFaultMonitor(), schedule(rng, len(pools))
        onsets = {rng.integers(110, 160): "first", rng.integers(700, 800): "grown"}
        faces = generate_faces(pools, pool_indices, monitor, rng)
        for index, face in enumerate(itertools.islice(faces, STATIONARY_FACE_COUNT), 1):
            change = monitor.observe_descriptor(face, 0)
            counts["faces"] += index > FIRST_REFERENCE_SIZE
            if change:
                counts["alarms"] += 1
                print(f"  {change.cause} at face {index}")
                break
            if index in onsets and pools_by_fault:
                upcoming = list(itertools.islice(pool_indices, MAX_DELAY_FACES))
                for fault, faulty_pools in pools_by_fault.items():
                    result = measure_delay(monitor, faulty_pools, upcoming, rng)
                    results[onsets[index]].append((fault, result))
    window_count = counts["faces"] // CAMERA_DRIFT_CONFIG.window_size
    print(f"{title}: {counts['alarms']} alarms in {window_count} windows", flush=True)
    for stage, outcomes in results.items() if pools_by_fault else ():
        detected = [(fault, *result) for fault, result in outcomes if result]
        by_fault = [sum(each[0] is fault for each in detected) for fault in pools_by_fault]
        correct_count = sum(cause == CAUSE_BY_FAULT[fault] for fault, _, cause in detected)
        median_delay = np.median([delay for _, delay, _ in detected] or [np.nan])
        print(
            f"  {stage} reference: detected {by_fault} of {len(outcomes) // len(by_fault)} each, "
            f"correct cause {correct_count} of {len(detected)}, "
            f"median delay {median_delay:.0f} faces",
            flush=True,
        )


def extract_crowd_pools(data_directory, extractor):
    """Return descriptors by name: "day", "night" and each fault."""
    paths = extractor.rng.permutation(sorted((data_directory / "lfw/strangers").rglob("*.jpg")))
    photos = [read_photo(path) for path in paths]
    fault_photos, photos = photos[:FAULT_PHOTO_COUNT], photos[FAULT_PHOTO_COUNT:]
    pools = {
        fault.__name__: extractor.describe_images(fault_photos, fault, MILD_SEVERITY)
        for fault in CAUSE_BY_FAULT
    }
    pools["day"] = extractor.describe_images(photos)
    pools["night"] = extractor.describe_images(photos[len(photos) // 2 :], apply_night_mode, 2)
    return pools


def extract_household_pools(person_directories, extractor):
    """Return (people, visits, dimension) descriptors by name: "normal" and each fault."""
    people = [
        [face.crop for face in extractor.detect_central_faces(read_photos(*directories))]
        for directories in person_directories
    ]
    pools = {"normal": [extractor.simulate_visits(crops, VISITS_PER_PERSON) for crops in people]}
    for fault in CAUSE_BY_FAULT:
        pools[fault.__name__] = [
            extractor.simulate_visits(crops, FAULT_VISITS_PER_PERSON, fault) for crops in people
        ]
    return {name: np.array(pool) for name, pool in pools.items()}


def read_photos(*directories):
    return [read_photo(path) for directory in directories for path in sorted(directory.iterdir())]


def run_face_trials(args):
    cv2.setNumThreads(1)
    config = PipelineConfig(args.features, detector=args.detector, embedder=args.embedder)
    extractor = DescriptorExtractor(config, np.random.default_rng(0))
    args.cache.mkdir(parents=True, exist_ok=True)

    def load_pools(name, extract_pools, source):
        path = args.cache / f"{args.features}-{name}.npz"
        if not path.exists():
            np.savez(path, **extract_pools(source, extractor))
        return dict(np.load(path))

    def load_stream(name):
        """Return the pools, the schedule and the faulty pools of the stream `name`."""
        if name in PHOTO_DIRECTORIES_BY_HOUSEHOLD:
            parents = [args.data / each for each in PHOTO_DIRECTORIES_BY_HOUSEHOLD[name]]
            people = sorted(path.name for path in parents[0].iterdir())[:HOUSEHOLD_SIZE]
            directories = [[parent / person for parent in parents] for person in people]
            pools = load_pools(name, extract_household_pools, directories)
            faulty_pools = {fault: pools[fault.__name__] for fault in CAUSE_BY_FAULT}
            return pools["normal"], schedule_household, faulty_pools
        pools = load_pools("crowd", extract_crowd_pools, args.data)
        if name in RUN_LENGTHS_BY_STREAM:
            schedule = functools.partial(schedule_day_and_night, RUN_LENGTHS_BY_STREAM[name])
            return [pools["day"][: len(pools["day"]) // 2], pools["night"]], schedule, {}
        faulty_pools = {fault: [pools[fault.__name__]] for fault in CAUSE_BY_FAULT}
        return [pools["day"]], schedule_single_pool, faulty_pools

    for name in args.streams:
        run_trials(name, *load_stream(name), args.trials, np.random.default_rng(args.seed))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(required=True)
    vectors, faces = commands.add_parser("vectors"), commands.add_parser("faces")
    vectors.set_defaults(run_command=run_vector_trials)
    vectors.add_argument("--dimensions", type=int, nargs="+", default=[32, 64, 128, 384])
    vectors.add_argument("--noise", nargs="+", default=NOISE_KINDS, choices=NOISE_KINDS)
    vectors.add_argument("--window", type=int, default=200, help="vectors per batch")
    vectors.add_argument("--vector-stream", action="store_true", help="test through VectorStream")
    faces.set_defaults(run_command=run_face_trials)
    faces.add_argument("data", type=Path)
    faces.add_argument("--cache", type=Path, required=True, help="directory for descriptors")
    faces.add_argument("--streams", nargs="+", default=STREAMS, choices=STREAMS)
    faces.add_argument("--features", default="gradients", choices=["gradients", "pixels", "neural"])
    faces.add_argument("--detector", type=Path)
    faces.add_argument("--embedder", type=Path)
    for command in (vectors, faces):
        command.add_argument("--trials", type=int, default=5, help="per kind of stream")
        command.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    args.run_command(args)


if __name__ == "__main__":
    main()
