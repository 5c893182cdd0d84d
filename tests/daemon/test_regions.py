"""A region selects the same faces in a photo, in a video and on a slow camera."""

import cv2
import pytest

from stream_pca import Daemon, Recognizer, Settings
from stream_pca.sources import VideoWriter
from tests.daemon.harness import list_sighted_names, run_daemon
from tests.scenes import ANA, BEN, FPS, render_frames, render_scene, save_image
from tests.servers import wait_until
from tests.sources.snapshots import SnapshotCamera

# The center of Ana's face is at (0.25, 0.48), and that of Ben's at (0.75, 0.48).
TRIANGLE = [(0, 0), (1, 0), (0, 1)]
NARROW_STRIP = (0.7, 0, 0.1, 1)


@pytest.mark.parametrize(
    ("region", "rotation_degrees", "expected"),
    [(TRIANGLE, 0, "Ana"), (NARROW_STRIP, 0, "Ben"), (TRIANGLE, 180, "Ben")],
)
def test_photo_and_video_agree(enrolled_recognizer, tmp_path, region, rotation_degrees, expected):
    images = list(render_frames((1.5, ANA, BEN)))
    if rotation_degrees:
        images = [cv2.rotate(image, cv2.ROTATE_180) for image in images]
    save_image(tmp_path / "photo.jpg", images[0])
    with VideoWriter(tmp_path / "video.mp4") as writer:
        for index, image in enumerate(images):
            writer.write(image, index / FPS)
    options = {"region": region, "rotation_degrees": rotation_degrees}
    sources = {name: {"url": tmp_path / name, **options} for name in ("photo.jpg", "video.mp4")}
    with Recognizer(settings=Settings(sources=sources)) as recognizer, Daemon(recognizer) as daemon:
        sightings = [(each.source, each.name) for each in daemon.events()]
    assert sightings == [("photo.jpg", expected), ("video.mp4", expected)]


def test_one_snapshot_names_a_person_without_a_second(enrolled_recognizer):
    camera = SnapshotCamera([render_scene(ANA, BEN)])
    with camera.run_server() as url:
        source = {"url": url, "poll_interval_s": 600, "region": TRIANGLE}
        with run_daemon(sources={"door": source}) as daemon:
            assert wait_until(lambda: list_sighted_names(enrolled_recognizer)) == ["Ana"]
            assert daemon.cameras["door"].render_preview(timeout_s=0)
    assert len(camera.paths) == 1
