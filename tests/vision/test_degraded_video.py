"""Dark, grainy and tilted video with neural features, through `Recognizer`."""

from itertools import islice

import cv2
import numpy as np
import pytest

from stream_pca import Recognizer
from stream_pca.sources import Video, VideoWriter
from tests.vision.degradations import degrade_exposure, roll_image


@pytest.fixture(scope="module")
def household(real_config, data, tmp_path_factory):
    networks = {"detector": real_config.detector, "embedder": real_config.embedder}
    with Recognizer(tmp_path_factory.mktemp("store"), **networks) as recognizer:
        recognizer.enroll("Ana", data / "video/a/1.mkv")
        recognizer.enroll("Ben", data / "video/b/1.mkv")
        yield recognizer


def add_night_grain(image, seed):
    gray = 255 * (cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) / 255) ** 0.75
    gray += np.random.default_rng(seed).normal(0, 8, gray.shape)
    return cv2.cvtColor(np.clip(gray, 0, 255).astype(np.uint8), cv2.COLOR_GRAY2BGR)


VIDEO_FAULTS = {
    "low_light": lambda image, seed: degrade_exposure(image, 0.45, 11, seed),
    "very_low_light": lambda image, seed: degrade_exposure(image, 0.15, 3, seed),
    "night_grain": add_night_grain,
    "tilted": lambda image, seed: roll_image(image, 45),
}


@pytest.mark.parametrize("fault", VIDEO_FAULTS)
@pytest.mark.parametrize(("clip", "expected"), [("a/2", "Ana"), ("b/3", "Ben"), ("c/2", None)])
def test_degraded_clip_names_only_the_resident(household, data, tmp_path, fault, clip, expected):
    path = tmp_path / f"{fault}_{clip[0]}.mp4"
    with Video(data / f"video/{clip}.mkv") as video, VideoWriter(path) as writer:
        for index, frame in enumerate(islice(video, 0, 64, 2)):
            image = frame.get_color()[:288, 128:512]
            writer.write(VIDEO_FAULTS[fault](image, index), frame.offset_s)
    sightings = list(household.watch(path))
    assert [sighting.name for sighting in sightings] == [expected], sightings
