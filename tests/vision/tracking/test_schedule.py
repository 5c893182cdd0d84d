"""How soon and how often a real face is observed."""

import cv2
import pytest

from stream_pca.sources import Video
from stream_pca.vision.pipeline import FacePipeline
from tests.vision.scenes import create_frame

FPS = 15


@pytest.fixture(scope="module")
def pipeline(real_config):
    return FacePipeline(real_config)


def read_images(data, name):
    with Video(data / f"video/{name}.mkv") as video:
        return [frame.get_color() for frame in video][::2]


def iterate_tracks(tracker, images):
    """Yield the offset of each image, and the open tracks after it."""
    for index, image in enumerate(images):
        tracker.process_frame(create_frame(image, index / FPS))
        yield index / FPS, tracker.tracks


def test_a_clear_face_replacing_another_has_three_observations_within_half_a_second(pipeline, data):
    first, second = read_images(data, "b/2"), read_images(data, "c/2")
    ready_offsets_s = {}
    for offset_s, tracks in iterate_tracks(pipeline.create_tracker(is_live=True), first + second):
        for track in tracks:
            if len(track.observations) >= 3:
                ready_offsets_s.setdefault(track.id, offset_s)
    assert list(ready_offsets_s) == [1, 2]
    assert ready_offsets_s[1] < 0.3
    assert 0 < ready_offsets_s[2] - len(first) / FPS < 0.5


def test_a_decided_track_gets_fewer_observations(pipeline, data):
    images, counts = read_images(data, "b/3"), []
    for decided_ids in ([], [1]):
        tracker = pipeline.create_tracker()
        for _, tracks in iterate_tracks(tracker, images):
            if len(tracks[0].observations) >= 3:
                tracker.set_decided_tracks(decided_ids)
        [track] = tracker.close()
        assert track.end_s > 2
        counts.append(len(track.observations))
    assert counts[1] < counts[0]


@pytest.mark.parametrize("degrees", [-45, 45])
def test_a_rolled_face_is_not_screened_out(pipeline, data, degrees):
    matrix = cv2.getRotationMatrix2D((320, 200), degrees, 1)
    images = [cv2.warpAffine(each, matrix, (640, 480)) for each in read_images(data, "b/2")[:15]]
    *_, (_, tracks) = iterate_tracks(pipeline.create_tracker(), images)
    assert len(tracks) == 1
