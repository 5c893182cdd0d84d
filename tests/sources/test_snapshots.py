"""Cameras that return one image per request."""

import pytest

from tests.servers import wait_until
from tests.sources.media import compute_mean_error, create_gradient_image, create_noisy_frames
from tests.sources.snapshots import SnapshotCamera
from tests.sources.test_camera import PASSWORD, read_frame, run_camera, wait_for_error


@pytest.mark.parametrize(
    ("path", "options"),
    [
        ("/snapshot.jpg", {}),
        ("/cgi-bin/snapshot.cgi?channel=1", {"has_length": False}),
        ("/door%201.JPEG", {"has_length": False, "login": ("ana", PASSWORD)}),
        ("/image.jpg", {"login": ("ana", PASSWORD), "digest": True}),
        ("/latest.png", {"extension": ".png"}),
    ],
)
def test_snapshot_url_is_polled(path, options):
    server = SnapshotCamera(create_noisy_frames(5), **options)
    with server.run_server() as url:
        url = url.replace("//", f"//ana:{PASSWORD}@") + path
        with run_camera(url, poll_interval_s=0.05) as camera:
            for _ in range(4):
                image = read_frame(camera).get_color()
                assert compute_mean_error(image, create_gradient_image()) < 8
                assert camera.get_health().healthy
    assert set(server.paths) == {path}
    assert server.request_times_s[3] - server.request_times_s[0] > 0.05


def test_poll_interval_does_not_count_toward_the_timeout():
    server = SnapshotCamera(create_noisy_frames(5))
    with server.run_server() as url, run_camera(url, poll_interval_s=600, timeout_s=0.5) as camera:
        read_frame(camera)
        wait_until(lambda: camera.get_health().last_frame_age_s > 0.6)
        health = camera.get_health()
    assert (health.healthy, health.is_stalled, health.frame_interval_s) == (True, False, 600)
    assert len(server.paths) == 1


def test_single_failures_are_tolerated_and_truncated_images_are_skipped():
    server, states = SnapshotCamera(create_noisy_frames(5)), set()
    server.faults = [None, "busy", "truncated", None, *["busy"] * 1000]
    with server.run_server() as url, run_camera(url, poll_interval_s=0.01, timeout_s=20) as camera:
        read_frame(camera)
        wait_until(lambda: states.add(camera.get_health().healthy) or len(server.paths) > 5)
        assert (states, camera.get_health().frame_count) == ({True}, 2)


def test_lasting_failure_is_reported_and_recovers():
    server = SnapshotCamera(create_noisy_frames(5))
    with server.run_server() as url, run_camera(url, poll_interval_s=0.01, timeout_s=0.3) as camera:
        read_frame(camera)
        server.faults = ["busy"] * 1000
        wait_for_error(camera)
        server.faults = []
        wait_until(lambda: camera.get_health().healthy)


def test_unchanging_snapshot_is_frozen():
    server = SnapshotCamera([create_gradient_image()])
    options = {"poll_interval_s": 0.05, "frozen_timeout_s": 0.3}
    with server.run_server() as url, run_camera(url, **options) as camera:
        assert wait_for_error(camera) == "it keeps sending the same picture"
        server.show_images(create_noisy_frames(7))
        wait_until(lambda: camera.get_health().healthy)
