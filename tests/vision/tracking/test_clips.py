"""The tracker on real video."""

from itertools import islice

import cv2
import pytest

from stream_pca.records.pipeline import PipelineConfig
from stream_pca.sources import Video
from stream_pca.vision.pipeline import FacePipeline
from tests.vision.scenes import (
    PIPELINE,
    add_noise,
    track_video,
)

CLIPS = ["a/1", "a/2", "a/3", "a/4", "b/1", "b/2", "b/3", "c/1", "c/2", "c/3"]

DEGRADATIONS = {
    "mirrored": lambda image: cv2.flip(image, 1),
    "dark": lambda image: cv2.convertScaleAbs(image, alpha=0.3),
    "compressed": lambda image: cv2.imdecode(
        cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 20])[1], cv2.IMREAD_COLOR
    ),
    "1080p": lambda image: cv2.resize(image, (1440, 1080)),
}


def track_file(path, pipeline):
    tracker = pipeline.create_tracker()
    with Video(path) as video:
        return [
            track for frame in video for track in tracker.process_frame(frame)
        ] + tracker.close()


def read_images(path):
    """Return every second frame, which gives 15 fps."""
    with Video(path) as video:
        return [frame.get_color() for frame in islice(video, 0, None, 2)]


def track_images(images, degradation=lambda image: image):
    return track_video(lambda offset_s: degradation(images[round(15 * offset_s)]), len(images) / 15)


@pytest.mark.parametrize("detector", ["cascade", "yunet"])
@pytest.mark.parametrize("clip", CLIPS)
def test_each_clip_is_one_moving_track(data, real_config, clip, detector):
    config = PipelineConfig(detector=real_config.detector if detector == "yunet" else None)
    [track] = track_file(data / f"video/{clip}.mkv", FacePipeline(config))
    assert not track.is_static
    assert track.start_s < 0.5
    assert len(track.observations) >= 4
    # The skull print on one shirt is below y=150.
    assert all(observation.face.box.y < 150 for observation in track.observations)


@pytest.mark.parametrize("degradation", DEGRADATIONS)
@pytest.mark.parametrize("clip", ["a/2", "b/2", "c/2"])
def test_hand_occlusion_splits_no_track_after_degradation(data, clip, degradation):
    assert (
        len(track_images(read_images(data / f"video/{clip}.mkv"), DEGRADATIONS[degradation])) == 1
    )


def test_each_cut_between_people_starts_a_track(data):
    parts = [read_images(data / f"video/{person}/1.mkv")[:24] for person in "abc"]
    tracks = track_images([image for part in parts for image in part])
    shots = [
        {round(15 * observation.offset_s) // 24 for observation in track.observations}
        for track in tracks
    ]
    assert shots == [{0}, {1}, {2}]


def test_frozen_face_is_static_under_sensor_noise(data):
    still = read_images(data / "video/c/1.mkv")[0]
    [track] = track_images([add_noise(still, 4, seed) for seed in range(7)] * 10)
    assert track.is_static


@pytest.mark.parametrize(
    ("name", "expected_count"), [("bottles.mp4", 0), ("two-heads.gif", 2), ("corridor.gif", 3)]
)
def test_track_count_in_other_scenes(data, name, expected_count):
    assert len(track_file(data / "video/scenes" / name, PIPELINE)) == expected_count
