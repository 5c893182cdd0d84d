import logging
import subprocess
import sys
import threading
import time
from base64 import b64encode
from contextlib import contextmanager

import cv2
import pytest

from stream_pca.errors import UsageError
from stream_pca.sources import Camera, is_camera
from stream_pca.sources.frames import FrameConverter
from tests.servers import (
    HOST,
    RtspServer,
    create_certificate,
    find_free_port,
    run_http_server,
    wait_until,
)
from tests.sources.media import compute_mean_error, create_gradient_image, create_noisy_frames

PASSWORD = "Zq@x!7%/k#v?w:&="


@contextmanager
def run_camera(url, **options):
    defaults = {"timeout_s": 2, "initial_retry_delay_s": 0.05, "max_retry_delay_s": 0.2}
    camera = Camera(url, **defaults | options)
    camera.start()
    try:
        yield camera
    finally:
        camera.stop()


def read_frame(camera):
    camera.wait_for_frame(timeout_s=20)
    frame = camera.pop_frame()
    assert frame is not None, camera.get_health()
    return frame


def wait_for_error(camera):
    return wait_until(lambda: camera.get_health().error)


def create_mjpeg_handler(generate_images, credentials=None):
    """Return a request handler that sends `generate_images()` as a multipart MJPEG stream."""

    def handle_request(request):
        authorization = request.headers["Authorization"]
        if credentials and authorization != "Basic " + b64encode(credentials).decode():
            request.reply(401, {"WWW-Authenticate": 'Basic realm="camera"'})
            return
        request.reply(200, {"Content-Type": "multipart/x-mixed-replace; boundary=frame"})
        for image in generate_images():
            jpeg = cv2.imencode(".jpg", image)[1].tobytes()
            header = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
            request.wfile.write(header.encode() + jpeg + b"\r\n")
            time.sleep(0.02)

    return handle_request


def serve_mjpeg_loop(images, credentials=None, tls=None):
    """Serve `images` in an endless loop. Changes to the list take effect in the stream."""

    def generate_images():
        while True:
            yield from images

    return run_http_server(create_mjpeg_handler(generate_images, credentials), tls)


def test_is_camera_accepts_only_stream_urls_and_webcams():
    assert all(map(is_camera, ["rtsp://a", "RTSPS://a", "http://a", "0", "12", "/dev/video2"]))
    assert not any(map(is_camera, ["cam-12:30.mp4", "2024", "0.mp4", "rtsp", "file:///a", ""]))


def test_unsupported_url_is_rejected_and_redacted():
    with pytest.raises(UsageError, match="url=ftp://host/a "):
        Camera("ftp://ana:secret@host/a")


def test_only_latest_frame_is_buffered(rtsp_server):
    rtsp_server.publish("door", create_noisy_frames(15), fps=30)
    assert Camera(rtsp_server.get_url("door")).get_health().healthy is None
    with run_camera(rtsp_server.get_url("door")) as camera:
        first = read_frame(camera)
        assert compute_mean_error(first.get_color(), create_gradient_image()) < 8
        wait_until(lambda: camera.get_health().dropped_count >= 10)
        request_offset_s = time.monotonic() - camera.start_time_s
        second, third = read_frame(camera), read_frame(camera)
        assert first.offset_s < second.offset_s < third.offset_s
        assert request_offset_s - second.offset_s < 1
        assert camera.get_health().healthy


def test_reconnects_after_missing_stream_and_server_restart(rtsp_server):
    with run_camera(rtsp_server.get_url("door")) as camera:
        wait_until(lambda: camera.get_health().error == "it has no stream at that path")
        publisher = rtsp_server.publish("door", create_noisy_frames(15))
        before = read_frame(camera)
        rtsp_server.kill()
        publisher.stop()
        wait_until(lambda: "refused" in (camera.get_health().error or ""))
        assert camera.get_health().healthy is False
        camera.pop_frame()
        rtsp_server.start()
        rtsp_server.publish("door", create_noisy_frames(15, 160, 120))
        after = read_frame(camera)
        assert (before.get_gray().shape, after.get_gray().shape) == ((64, 96), (120, 160))
        assert after.offset_s > before.offset_s
        assert camera.get_health().healthy


def test_stalled_stream_is_unhealthy_and_recovers(rtsp_server):
    rtsp_server.publish("door", create_noisy_frames(15))
    with run_camera(rtsp_server.get_url("door"), timeout_s=1) as camera:
        assert read_frame(camera)
        rtsp_server.suspend()
        wait_until(lambda: camera.get_health().error == "it has stopped sending pictures")
        rtsp_server.resume()
        wait_until(lambda: camera.get_health().healthy)


def test_connection_without_frames_times_out_and_is_retried():
    connections, test_finished = [], threading.Event()

    def block_without_images():
        connections.append(None)
        test_finished.wait()
        return []

    with run_http_server(create_mjpeg_handler(block_without_images)) as url:
        with run_camera(url, timeout_s=0.1) as camera:
            wait_until(lambda: len(connections) > 1)
            assert camera.get_health().error == "it does not answer"
        test_finished.set()


def test_process_exits_cleanly_while_reader_is_blocked(rtsp_server):
    rtsp_server.suspend()
    script = (
        "import sys; from stream_pca.sources import Camera\n"
        "camera = Camera(sys.argv[1], timeout_s=600); camera.start()\n"
        "camera.wait_for_frame(1); assert camera.pop_frame() is None\n"
        "camera.stop(); camera.wait_for_frame(600); assert camera.pop_frame() is None"
    )
    command = [sys.executable, "-c", script, rtsp_server.get_url("door")]
    result = subprocess.run(command, capture_output=True, timeout=60)
    assert (result.returncode, result.stderr) == (0, b"")


# mediamtx rejects a colon in a password, and more characters with digest authentication.
@pytest.mark.parametrize(
    ("password", "digest"), [(PASSWORD.replace(":", ""), False), ("Zq@x!7#+&=", True)]
)
def test_unescaped_password_authenticates_and_is_never_exposed(
    password, digest, tmp_path, monkeypatch, capfd, caplog
):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("DOOR", password)
    with RtspServer(tmp_path, ("ana", password), digest) as server:
        server.publish("door", create_noisy_frames(15))
        for url_password in password, "${DOOR}":
            with run_camera(f"rtsp://ana:{url_password}@{HOST}:{server.port}/door") as camera:
                assert read_frame(camera)
        with run_camera(f"rtsp://ana:{password}x@{HOST}:{server.port}/door", timeout_s=9) as camera:
            assert "refused the user name or password" in wait_for_error(camera)
            output = [camera, vars(camera), threading.enumerate(), caplog.text, capfd.readouterr()]
        with run_camera(f"rtsp://{HOST}:{server.port}/door", timeout_s=9) as camera:
            assert "requires a user name" in wait_for_error(camera)
    assert "Zq" not in repr(output)


def test_authenticated_mjpeg_ignores_proxy_and_follows_size_change(monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://{HOST}:{find_free_port()}")
    monkeypatch.setenv("no_proxy", "")
    images = create_noisy_frames(10) + create_noisy_frames(10, 161, 121)
    with (
        serve_mjpeg_loop(images, f"ana:{PASSWORD}".encode()) as url,
        run_camera(url.replace("//", f"//ana:{PASSWORD}@") + "/video") as camera,
    ):
        for shape in (64, 96, 3), (121, 161, 3):
            wait_until(lambda shape=shape: read_frame(camera).get_color().shape == shape)


def test_frozen_stream_is_unhealthy_until_frame_changes():
    images = [create_gradient_image()]
    with serve_mjpeg_loop(images) as url, run_camera(url, frozen_timeout_s=0.6) as camera:
        wait_until(lambda: camera.get_health().error == "it keeps sending the same picture")
        initial_count = camera.get_health().frame_count
        wait_until(lambda: camera.get_health().frame_count > initial_count + 5)
        assert camera.get_health().healthy is False
        images[:] = create_noisy_frames(7)
        wait_until(lambda: camera.get_health().healthy)


def test_black_frames_are_not_frozen():
    images = [create_gradient_image() * 0]
    with serve_mjpeg_loop(images) as url, run_camera(url, frozen_timeout_s=0.6) as camera:
        wait_until(lambda: camera.get_health().frame_count > 60)
        assert camera.get_health().healthy


def test_slow_decoder_drops_packets(rtsp_server, monkeypatch):
    offsets_s, convert_frame = [], FrameConverter.convert_frame

    def convert_frame_slowly(self, decoded, offset_s):
        offsets_s.append(offset_s)
        time.sleep(0.2)
        return convert_frame(self, decoded, offset_s)

    monkeypatch.setattr(FrameConverter, "convert_frame", convert_frame_slowly)
    rtsp_server.publish("door", create_noisy_frames(15), fps=30)
    with run_camera(rtsp_server.get_url("door")) as camera:
        wait_until(lambda: len(offsets_s) >= 10)
        assert offsets_s[9] - offsets_s[0] > 1  # Ten consecutive frames would span 0.3 s.
        assert camera.get_health().dropped_count > 20


def test_login_page_reports_cause():
    body = b"<html>Please log in</html>"

    def handle_request(request):
        request.reply(200, {"Content-Type": "text/html", "Content-Length": len(body)})
        request.wfile.write(body)

    with run_http_server(handle_request) as url, run_camera(url) as camera:
        assert "not a video stream" in wait_for_error(camera)
        assert camera.get_health().frame_count == 0


def test_udp_only_camera_works_unless_tcp_is_required(tmp_path):
    with RtspServer(tmp_path, transport="udp") as server:
        server.publish("door", create_noisy_frames(15), fps=30)
        for options in {}, {"rtsp_transport": "udp"}:
            with run_camera(server.get_url("door"), **options) as camera:
                wait_until(lambda: camera.get_health().healthy is not None)
                assert camera.get_health().healthy
                image = read_frame(camera).get_color()
                assert compute_mean_error(image, create_gradient_image()) < 8
        with run_camera(server.get_url("door"), rtsp_transport="tcp") as camera:
            assert "rtsp_transport" in wait_for_error(camera)
            assert camera.get_health().frame_count == 0


def test_untrusted_certificate_is_rejected_unless_verification_is_disabled(tmp_path):
    with serve_mjpeg_loop(create_noisy_frames(9), tls=create_certificate(tmp_path)) as url:
        with run_camera(url) as camera:
            assert "certificate" in wait_for_error(camera)
        with run_camera(url, verify_tls=False) as camera:
            assert read_frame(camera)


def test_missing_webcam_is_unhealthy():
    with run_camera("/dev/video-absent") as camera:
        assert "No such file" in wait_for_error(camera)
