import logging
from functools import cache
from itertools import islice

import cv2
import numpy as np
import pytest

from stream_pca import Recognizer, Settings
from stream_pca.recognition.sightings import NewSighting
from stream_pca.records.images import Frame
from stream_pca.services.orientation.source import SourceGeometry
from stream_pca.sources import Video
from tests.daemon.harness import (
    list_logged_events,
    list_sighted_names,
    run_daemon,
    run_to_completion,
)
from tests.scenes import ANA, FPS, render_frames, render_scene, save_image
from tests.servers import wait_until
from tests.sources.media import write_video


@cache
def read_images(path):
    """Return the first two seconds of a video at `FPS`."""
    with Video(path) as video:
        frames = {int(frame.offset_s * FPS): frame for frame in video}
    return [frame.get_color() for index, frame in frames.items() if index < 2 * FPS]


def distort_image(image, counterclockwise_degrees=0, size=None):
    if size:
        image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    if counterclockwise_degrees % 90 == 0:
        return np.ascontiguousarray(np.rot90(image, counterclockwise_degrees // 90))
    height, width = image.shape[:2]
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), counterclockwise_degrees, 1)
    return cv2.warpAffine(image, matrix, (width, height))


def write_images(path, images):
    path.parent.mkdir(exist_ok=True)
    timestamps_ms = [1000 * index // FPS for index in range(len(images))]
    return write_video(path, images, "mpeg4", timestamps_ms=timestamps_ms)


def process_images(recognizer, images, file="clip", **geometry):
    """Return the sightings and the final correction."""
    ingestion, decisions = recognizer.services.ingestion, []
    processor = ingestion.create_stream_processor("door", SourceGeometry("door", **geometry), file)
    for index, image in enumerate(images):
        get_gray = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY).copy
        frame = Frame(index / FPS, image.shape[1], image.shape[0], get_gray, image.copy)
        decisions += processor.process_frame(frame)
    decisions += processor.close()
    return [each for each in decisions if isinstance(each, NewSighting)], processor.correction


@pytest.fixture(scope="module")
def neural_recognizer(tmp_path_factory, data, models):
    detector, embedder = models / "face_detection_yunet_2023mar.onnx", models / "mobilefacenet.onnx"
    directory = tmp_path_factory.mktemp("store")
    with Recognizer(directory, features="neural", detector=detector, embedder=embedder) as instance:
        instance.enroll("Ana", data / "video/a/1.mkv")
        sideways = [distort_image(each, 90) for each in read_images(data / "video/b/1.mkv")]
        instance.enroll("Ben", write_images(directory / "ben.mp4", sideways))
        yield instance


@pytest.mark.parametrize(
    ("person", "name", "degrees", "size", "aspect_ratio", "file"),
    [
        ("a", "Ana", 90, None, None, "clip"),
        ("a", "Ana", 180, None, None, None),
        ("b", "Ben", 270, None, None, "clip"),
        ("c", None, 180, None, None, "clip"),
        ("a", "Ana", 45, None, None, None),
        ("b", "Ben", 330, None, None, "clip"),
        ("a", "Ana", 0, (440, 480), 4 / 3, None),
        ("b", "Ben", 0, (640, 340), 4 / 3, "clip"),
        ("b", "Ben", 0, None, None, "clip"),
        ("c", None, 0, None, None, None),
    ],
)
def test_the_first_visitor_is_reported_once_under_the_estimate(
    neural_recognizer, data, person, name, degrees, size, aspect_ratio, file
):
    originals = read_images(data / f"video/{person}/2.mkv")
    images = [distort_image(each, degrees, size) for each in originals]
    sightings, correction = process_images(neural_recognizer, images, file)
    assert [each.match.name for each in sightings] == [name]
    assert correction.rotation_degrees == pytest.approx(degrees, abs=10 if degrees % 90 else 0)
    assert correction.aspect_ratio == aspect_ratio


def test_detections_from_before_the_correction_are_discarded(neural_recognizer, data, tmp_path):
    with Video(data / "video/a/2.mkv") as video:
        images = [distort_image(frame.get_color(), 180) for frame in video]
    clip = write_video(tmp_path / "inverted.mp4", images, timestamps_ms=range(0, 3000, 33))
    assert [event.name for event in neural_recognizer.watch(clip)] == ["Ana"]


def test_turned_faces_in_a_crowd_do_not_suggest_a_squeeze(neural_recognizer, data):
    with Video(data / "doorway/doorway.mp4") as video:
        images = [frame.get_color() for frame in islice(video, 1, 130, 3)]
    assert process_images(neural_recognizer, images)[1].aspect_ratio is None


def test_a_sideways_visitor_is_found_after_faceless_motion(neural_recognizer, data):
    visit = [distort_image(each, 90) for each in read_images(data / "video/a/2.mkv")]
    bars = [np.full_like(visit[0], 90) for _ in range(10)]
    for index, image in enumerate(bars):
        image[60 * index : 60 * index + 60] = 200
    sightings, _ = process_images(neural_recognizer, bars * 8 + visit)
    assert [each.match.name for each in sightings] == ["Ana"]


@pytest.mark.parametrize(("scene_degrees", "expected_degrees"), [(0, 0), (35, 35)])
def test_edges_distinguish_a_tilted_head_from_a_tilted_camera(
    enrolled_recognizer, scene_degrees, expected_degrees
):
    grid, images = np.full((360, 480, 3), 90, np.uint8), []
    grid[np.arange(360) % 30 < 4], grid[:, np.arange(480) % 30 < 4] = 255, 255
    for scene in render_frames((2, ANA)):
        image = distort_image(grid, scene_degrees).copy()
        image[100:260, 160:320] = distort_image(scene[35:195, :160], 35)
        images.append(image)
    _, correction = process_images(enrolled_recognizer, images)
    assert correction.rotation_degrees == pytest.approx(expected_degrees, abs=5)


def test_a_directory_may_mix_orientations_and_logs_each_once(enrolled_recognizer, tmp_path, caplog):
    for index, degrees in enumerate([90, 0, 90, 180]):
        images = [distort_image(each, degrees) for each in render_frames((2, ANA))]
        write_images(tmp_path / f"clips/{index}.mp4", images)
    with caplog.at_level(logging.WARNING, "stream_pca"):
        assert run_to_completion(enrolled_recognizer, tmp_path / "clips", once=True) == (
            ["Ana"] * 4,
            0,
        )
    logged_settings = sorted(record.args[1] for record in caplog.records)
    assert logged_settings == ["rotation_degrees: 180", "rotation_degrees: 90"]


@pytest.mark.parametrize(("region", "count"), [((0, 0.5, 1, 0.5), 2), ((0, 0, 1, 0.5), 0)])
def test_overrides_keep_regions_and_boxes_in_the_source_frame(
    enrolled_recognizer, tmp_path, region, count
):
    """The face is in the left half of the scene, which is the bottom half of the frames."""
    images = [distort_image(each, 90, (160, 240)) for each in render_frames((2, ANA))]
    write_images(tmp_path / "in/clip.mp4", images)
    save_image(tmp_path / "in/photo.png", distort_image(render_scene(ANA), 90, (160, 240)))
    source = {
        "url": tmp_path / "in",
        "region": region,
        "rotation_degrees": 90,
        "aspect_ratio": "3:4",
    }
    with Recognizer(settings=Settings(sources={"door": source})) as recognizer:
        assert run_to_completion(recognizer, "door", once=True) == (["Ana"] * count, 0)
    for x, y, w, h in (each.box for each in list_logged_events(enrolled_recognizer, "sighting")):
        assert (x + w / 2, y + h / 2, w, h) == pytest.approx((115, 120, 90, 45), abs=14)


def test_a_sideways_camera_is_recognized_and_previewed_upright(enrolled_recognizer, rtsp_server):
    rtsp_server.publish("door", [distort_image(each, 270) for each in render_frames((3, ANA))], FPS)
    with run_daemon(sources={"door": rtsp_server.get_url("door")}) as daemon:
        assert wait_until(lambda: list_sighted_names(enrolled_recognizer)) == ["Ana"]
        jpeg = wait_until(daemon.cameras["door"].render_preview)
        assert daemon.cameras["door"].correction.rotation_degrees == 270
    assert cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR).shape == (240, 320, 3)
