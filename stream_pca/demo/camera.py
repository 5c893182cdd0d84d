"""An MJPEG camera that streams the synthetic scene."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread
from time import monotonic

from stream_pca.demo.scene import FPS, LIVE_VISITS, render_frames
from stream_pca.vision.jpeg import encode_jpeg

LOOP_PAUSE_S = 3.0
"""How long the scene is empty between repetitions."""


@contextmanager
def serve_camera() -> Iterator[str]:
    """Stream the scene in a loop, on a free port of the loopback interface. Yield its URL."""
    stop_event = Event()

    class MjpegHandler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            header = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n"
            with suppress(ConnectionError):
                for jpeg in _generate_jpegs(stop_event):
                    self.wfile.write(header % len(jpeg) + jpeg + b"\r\n")

        def log_message(self, format: str, *args: object) -> None:
            """Disable the access log."""

    with ThreadingHTTPServer(("127.0.0.1", 0), MjpegHandler) as server:
        Thread(target=server.serve_forever, args=(0.1,), name="demo camera", daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            stop_event.set()
            server.shutdown()


def _generate_jpegs(stop_event: Event) -> Iterator[bytes]:
    """Yield frames in real time until `stop_event` is set."""
    deadline_s = monotonic()
    while True:
        for image in render_frames(LIVE_VISITS, LOOP_PAUSE_S):
            yield encode_jpeg(image)
            deadline_s = max(deadline_s + 1 / FPS, monotonic())
            if stop_event.wait(deadline_s - monotonic()):
                return
